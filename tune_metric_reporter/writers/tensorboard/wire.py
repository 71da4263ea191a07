"""The bytes of an event file.

A file is a series of records: length (8 bytes), its checksum (4), an Event message, its checksum
(4). The messages are encoded here, by the field numbers of TensorBoard's event.proto and
summary.proto. Building protobuf objects would cost several times as much as all the other work
together, and importing tensorboardX's imports torch. A "value" is one encoded entry of
`Summary.value`, so values join by concatenation.
"""

import struct
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import IO, Any

import numpy as np
from google_crc32c import value as crc32c

from ...metrics.numbers import as_float

FLOAT_SIZE = 4

_SESSION_START = 1
_LENGTH = struct.Struct("<Q")
_CHECKSUM = struct.Struct("<I")
_WALL_TIME = struct.Struct("<BdB")  # Event.wall_time, then the key of Event.step.


@dataclass(frozen=True)
class StoredValue:
    """A histogram or an image from an event file, to be written again as it is."""

    #: "histogram" or "image".
    kind: str
    #: The encoded `Summary.Value`, without its tag.
    content: bytes


def varint(number: int) -> bytes:
    encoded = bytearray()
    while number > 0x7F:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    encoded.append(number)
    return bytes(encoded)


@lru_cache(maxsize=256)
def _packer(count: int) -> Callable[..., bytes]:
    return struct.Struct(f"<{count}f").pack


def float32s(numbers: Sequence[Any]) -> bytes:
    """TensorBoard's scalars are 32-bit. A number beyond their range becomes infinite."""
    try:
        return _packer(len(numbers))(*numbers)
    except (OverflowError, struct.error):
        with np.errstate(over="ignore"):
            return np.array(list(map(as_float, numbers)), "<f4").tobytes()


@lru_cache(maxsize=1024)
def field_header(number: int, length: int) -> bytes:
    return varint(number << 3 | 2) + varint(length)


def field(number: int, payload: bytes) -> bytes:
    """A protobuf field that holds a string, a packed array or a message."""
    return field_header(number, len(payload)) + payload


def text_field(number: int, text: str) -> bytes:
    # Protobuf refuses the lone surrogates that file names can hold.
    return field(number, text.encode(errors="backslashreplace"))


def integer_field(number: int, integer: int) -> bytes:
    return varint(number << 3) + varint(integer)


def double_field(number: int, double: float) -> bytes:
    return varint(number << 3 | 1) + struct.pack("<d", double)


def metadata(plugin: str, content: bytes = b"") -> bytes:
    """The part of a value that names the dashboard which shows it."""
    return field(9, field(1, text_field(1, plugin) + field(2, content)))


def value(tag: str, content: bytes) -> bytes:
    return field(1, field(1, tag.encode()) + content)


def scalar_value(tag: str, number: bytes = bytes(FLOAT_SIZE)) -> bytes:
    """Ends with the number's four bytes, so a caller may overwrite them."""
    return value(tag, b"\x15" + number)


@lru_cache(maxsize=1024)
def histogram_header(tag: str, size: int) -> bytes:
    """All of a histogram's value that comes before a HistogramProto of this size."""
    start = text_field(1, tag) + field_header(5, size)
    return field_header(1, len(start) + size) + start


def summary_record(wall_time: float, step: int, values: bytes) -> bytes:
    start = _WALL_TIME.pack(0x09, wall_time, 0x10) + varint(step) + field_header(5, len(values))
    return _record(start + values)


def first_record(wall_time: float) -> bytes:
    return _record(double_field(1, wall_time) + text_field(3, "brain.Event:2"))


def start_record(wall_time: float, step: int) -> bytes:
    """A `SessionLog.START` event."""
    session_log = field(7, integer_field(1, _SESSION_START))
    return _record(double_field(1, wall_time) + integer_field(2, step) + session_log)


def eraser_record(wall_time: float, step: int, tag: str) -> bytes:
    """An empty `TaggedRunMetadata` event, which has a tag and yet is no summary value."""
    run_metadata = field(8, text_field(1, tag))
    return _record(double_field(1, wall_time) + integer_field(2, step) + run_metadata)


def records(stream: IO[bytes]) -> Iterator[bytes]:
    """Each encoded Event of a file, up to its end or to a record that is cut off or damaged."""
    while length := stream.read(_LENGTH.size):
        if stream.read(_CHECKSUM.size) != _checksum(length):
            return
        event = stream.read(*_LENGTH.unpack(length))
        if stream.read(_CHECKSUM.size) != _checksum(event):
            return
        yield event


def _record(event: bytes) -> bytes:
    return b"".join((_record_header(len(event)), event, _checksum(event)))


@lru_cache(maxsize=256)
def _record_header(size: int) -> bytes:
    length = _LENGTH.pack(size)
    return length + _checksum(length)


def _checksum(data: bytes) -> bytes:
    crc = crc32c(data)
    return _CHECKSUM.pack(((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)
