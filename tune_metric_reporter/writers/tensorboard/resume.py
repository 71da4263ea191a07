"""Reads what a trial's earlier event files hold: those of a run that is being restored, or of
another run that used the same folder."""

import io
import math
import re
from collections.abc import Container
from dataclasses import dataclass, field
from typing import Any

from pyarrow.fs import FileSelector

from ..file_names import EVENTS_PREFIX
from . import hparams, media, wire
from .schema import event_class

_NAME = re.compile(re.escape(EVENTS_PREFIX) + r"(?P<timestamp>\d+).*?(?P<ours>\.[0-9a-f]{6})?")
_RAYS_PREFIX = "ray/tune/"


@dataclass
class Earlier:
    #: The latest timestamp in a file's name. TensorBoard reads files in the order of their names.
    timestamp: int = 0
    last_steps: dict[str, int] = field(default_factory=dict)
    #: For each tag, an empty value of its kind.
    placeholders: dict[str, bytes] = field(default_factory=dict)
    #: The tags of the HParams records.
    sessions: set[str] = field(default_factory=set)

    @classmethod
    def read(cls, filesystem: Any, folder: str, skipped: Container[str] = ()) -> "Earlier":
        """Reads a folder of a pyarrow filesystem, but for the files of these names."""
        earlier = cls()
        for file in filesystem.get_file_info(FileSelector(folder, allow_not_found=True)):
            match = _NAME.fullmatch(file.base_name)
            if match and file.is_file and file.base_name not in skipped:
                earlier.timestamp = max(earlier.timestamp, int(match["timestamp"]))
                with io.BufferedReader(filesystem.open_input_stream(file.path)) as stream:
                    # A training script may write event files of its own beside ours or Ray's.
                    earlier._read_file(stream, "" if match["ours"] else _RAYS_PREFIX)
        return earlier

    def _read_file(self, stream: Any, prefix: str) -> None:
        last_steps, placeholders = self.last_steps, self.placeholders
        for event in map(event_class().FromString, wire.records(stream)):
            step = event.step
            for value in event.summary.value:
                tag = value.tag
                if tag in last_steps:
                    if step > last_steps[tag]:
                        last_steps[tag] = step
                elif tag in (hparams.START_TAG, hparams.END_TAG):
                    self.sessions.add(tag)
                elif tag.startswith(prefix) and (placeholder := _placeholder(value)):
                    last_steps[tag], placeholders[tag] = step, placeholder


def _placeholder(value: Any) -> bytes:
    if value.HasField("simple_value"):
        return wire.scalar_value(value.tag, wire.float32s([math.nan]))
    if value.HasField("histo"):
        return wire.histogram_header(value.tag, 0)
    if value.HasField("image"):
        return media.encoded_image_value(value.tag, b"", 0, 0, 0)
    is_text = value.metadata.plugin_data.plugin_name == "text"
    return media.text_value(value.tag, "") if is_text else b""
