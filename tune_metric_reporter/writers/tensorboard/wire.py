"""The bytes of an event file.

A file is a series of records: length (8 bytes), its checksum (4), an Event message, its checksum
(4). The few messages written for every result are encoded here, because building protobuf objects
costs several times as much as all the other work together. A "value" is one encoded entry of
`Summary.value`, so values join by concatenation.
"""

import struct
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import IO, Any

import numpy as np
from google_crc32c import value as crc32c
from tensorboardX.proto.event_pb2 import Event
from tensorboardX.proto.summary_pb2 import Summary

from ...metrics.numbers import as_float

FLOAT_SIZE = 4

_LENGTH = struct.Struct("<Q")
_CHECKSUM = struct.Struct("<I")
_WALL_TIME = struct.Struct("<BdB")  # Event.wall_time, then the key of Event.step.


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


def value(tag: str, content: bytes) -> bytes:
    return field(1, field(1, tag.encode()) + content)


def scalar_value(tag: str, number: bytes = bytes(FLOAT_SIZE)) -> bytes:
    """Ends with the number's four bytes, so a caller may overwrite them."""
    return value(tag, b"\x15" + number)


@lru_cache(maxsize=1024)
def histogram_header(tag: str, size: int) -> bytes:
    """All of a histogram's value that comes before a HistogramProto of this size."""
    return value(tag, field(5, bytes(size)))[:-size]


def message_value(message: Summary.Value) -> bytes:
    return field(1, message.SerializeToString())


def summary_record(wall_time: float, step: int, values: bytes) -> bytes:
    start = _WALL_TIME.pack(0x09, wall_time, 0x10) + varint(step) + field_header(5, len(values))
    return _record(start + values)


def first_record(wall_time: float) -> bytes:
    return _record(Event(wall_time=wall_time, file_version="brain.Event:2").SerializeToString())


def stored_steps(stream: IO[bytes]) -> Iterator[int]:
    """The step of each event, up to the end or to a record that is cut off or damaged."""
    while (length := stream.read(_LENGTH.size)) and stream.read(_CHECKSUM.size) == _checksum(
        length
    ):
        event = stream.read(*_LENGTH.unpack(length))
        if stream.read(_CHECKSUM.size) != _checksum(event):
            return
        yield Event.FromString(event).step


def _record(event: bytes) -> bytes:
    return b"".join((_record_header(len(event)), event, _checksum(event)))


@lru_cache(maxsize=256)
def _record_header(size: int) -> bytes:
    length = _LENGTH.pack(size)
    return length + _checksum(length)


def _checksum(data: bytes) -> bytes:
    crc = crc32c(data)
    return _CHECKSUM.pack(((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)
