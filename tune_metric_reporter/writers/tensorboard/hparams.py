"""A trial's row in the HParams dashboard.

No experiment summary is written: with one, TensorBoard shows a single trial's columns.
"""

import math
from collections.abc import Mapping
from typing import Any

from tensorboardX.proto.api_pb2 import Status
from tensorboardX.proto.plugin_hparams_pb2 import HParamsPluginData
from tensorboardX.proto.summary_pb2 import Summary

from ...metrics.numbers import as_float, as_number
from ..jsonable import without_addresses
from . import wire
from .media import storable

Parameter = bool | float | str

_MAX_TEXT = 1000
_FIELDS: dict[type, str] = {bool: "bool_value", float: "number_value"}


def as_parameter(value: Any) -> Parameter:
    """One of the three types that HParams holds. Copies of an object give equal strings."""
    if isinstance(value, str):
        return storable(value)
    number = as_number(value)
    if number is not None and math.isfinite(as_float(number)):
        return bool(number) if type(value).__name__ in ("bool", "bool_") else float(number)
    name = getattr(value, "__name__", None)
    return storable(name if isinstance(name, str) else without_addresses(str(value))[:_MAX_TEXT])


def session_start(parameters: Mapping[str, Parameter], wall_time: float) -> bytes:
    data = HParamsPluginData()
    data.session_start_info.start_time_secs = wall_time
    for name, value in parameters.items():
        field = _FIELDS.get(type(value), "string_value")
        setattr(data.session_start_info.hparams[storable(name)], field, value)
    return _value("session_start_info", data)


def session_end(failed: bool, wall_time: float) -> bytes:
    data = HParamsPluginData()
    data.session_end_info.status = Status.STATUS_FAILURE if failed else Status.STATUS_SUCCESS
    data.session_end_info.end_time_secs = wall_time
    return _value("session_end_info", data)


def _value(name: str, data: HParamsPluginData) -> bytes:
    value = Summary.Value(tag=f"_hparams_/{name}")
    value.metadata.plugin_data.plugin_name = "hparams"
    value.metadata.plugin_data.content = data.SerializeToString()
    return wire.message_value(value)
