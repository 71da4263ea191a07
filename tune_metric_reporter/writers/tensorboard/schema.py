"""The part of TensorBoard's `Event` message that tells which tags a file holds.

tensorboardX has the whole message, but importing it imports torch. That takes seconds, and is not
safe in the thread that reads from storage.
"""

from functools import cache
from typing import Any

from google.protobuf import descriptor_pb2, message_factory  # type: ignore[import-untyped, unused-ignore]

_PACKAGE = "tune_metric_reporter"
# Each field's name, number and type. A list stands for a repeated field.
_MESSAGES: dict[str, list[tuple[str, int, Any]]] = {
    "Event": [("step", 2, "int64"), ("summary", 5, "Summary")],
    "Summary": [("value", 1, ["Value"])],
    "Value": [
        ("tag", 1, "string"),
        ("simple_value", 2, "float"),
        ("image", 4, "bytes"),
        ("histo", 5, "bytes"),
        ("metadata", 9, "Metadata"),
    ],
    "Metadata": [("plugin_data", 1, "PluginData")],
    "PluginData": [("plugin_name", 1, "string")],
}


@cache
def event_class() -> Any:
    file = descriptor_pb2.FileDescriptorProto(name=f"{_PACKAGE}.proto", package=_PACKAGE)
    for message_name, fields in _MESSAGES.items():
        message = file.message_type.add(name=message_name)
        for name, number, kind in fields:
            label, kind = ("REPEATED", kind[0]) if isinstance(kind, list) else ("OPTIONAL", kind)
            typed = {"type": f"TYPE_{kind.upper()}"}
            if kind in _MESSAGES:
                typed = {"type": "TYPE_MESSAGE", "type_name": f".{_PACKAGE}.{kind}"}
            message.field.add(name=name, number=number, label=f"LABEL_{label}", **typed)
    return message_factory.GetMessages([file])[f"{_PACKAGE}.Event"]
