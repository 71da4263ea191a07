"""Decides, once for each shape of result, what is charted and how."""

import struct
from collections.abc import Sequence
from itertools import accumulate, combinations, compress
from operator import eq
from typing import Any, NamedTuple

import numpy as np

from ...metrics import catalog
from ...metrics.mirrors import mirror_groups
from ...metrics.shape import Shape, picker
from ...metrics.values import as_float
from . import wire
from .charting import SCALAR, Charting

_NUMBER_TYPES = (int, float, np.integer, np.floating, np.bool_)
_TEMPLATES_KEPT = 4


def as_float32(numbers: Sequence[Any]) -> bytes:
    """TensorBoard's scalars are 32-bit. A number beyond their range becomes infinite."""
    try:
        return struct.pack(f"<{len(numbers)}f", *numbers)
    except (OverflowError, struct.error):
        with np.errstate(over="ignore"):
            return np.array(list(map(as_float, numbers)), "<f4").tobytes()


class Other(NamedTuple):
    """A value that must be looked at each time: a list, an array, a string, an object."""

    position: int
    path: str
    #: The positions of the keys that it is known to repeat.
    originals: list[int]
    #: Its tag for each kind of data that it has held.
    tags: dict[str, str]


class Plan:
    def __init__(self, shape: Shape, charting: Charting) -> None:
        kind_at = dict(zip(shape.paths, shape.types, strict=True))
        charted = charting.reserve(
            [path for path, kind in kind_at.items() if _is_charted(path, kind, charting)]
        )
        numbers = {
            path: shape.position_of[path]
            for path in charted
            if _is_number(kind_at[path]) and not charting.is_histogram(path)
        }
        others = {
            path: Other(shape.position_of[path], path, [], {})
            for path in charted
            if path not in numbers
        }
        mirrors = []
        # Found among all keys, since an excluded one may be what shows there are several agents.
        for group in mirror_groups(shape.position_of):
            for original, mirror in combinations(group, 2):
                if original in numbers and mirror in numbers:
                    mirrors.append((original, mirror))
                elif original in others and mirror in others:
                    others[mirror].originals.append(others[original].position)
        self.scalars = Scalars(numbers, mirrors, charting)
        self.others = list(others.values())


def _is_number(kind: type) -> bool:
    return issubclass(kind, _NUMBER_TYPES) and kind is not np.timedelta64


def _is_charted(path: str, kind: type, charting: Charting) -> bool:
    is_label = path in catalog.BOOKKEEPING and not _is_number(kind)
    is_blank = kind is type(None)
    return not (is_label or is_blank or path in catalog.NOT_CHARTED) and charting.selects(path)


class _Template:
    """Some of a plan's scalars, encoded, with a hole for each number."""

    def __init__(self, values: list[bytes], kept: list[int]) -> None:
        self._buffer = bytearray(b"".join(values))
        self._kept = np.array(kept, np.intp)
        self._holes = np.array(list(accumulate(map(len, values))), np.intp) - wire.FLOAT_SIZE
        # A view with a float at every byte offset lets one assignment fill all the holes.
        offsets = max(len(self._buffer) - wire.FLOAT_SIZE + 1, 0)
        self._floats = np.ndarray(offsets, "<f4", self._buffer, strides=(1,))

    def fill(self, floats: Any) -> bytes:
        self._floats[self._holes] = floats[self._kept]
        return bytes(self._buffer)


class Scalars:
    """Encodes all the plain numbers of a result at once."""

    def __init__(
        self, positions: dict[str, int], mirrors: list[tuple[str, str]], charting: Charting
    ) -> None:
        self._charting = charting
        self._paths = list(positions)
        self._positions = list(positions.values())
        self._tags = [charting.tag(path, SCALAR) for path in positions]
        self._values = list(map(wire.scalar_value, self._tags))
        self._mirrors = [mirror for _, mirror in mirrors]
        self._pick = picker(self._positions)
        self._pick_originals = picker([positions[original] for original, _ in mirrors])
        self._pick_mirrors = picker([positions[mirror] for mirror in self._mirrors])
        self._templates: dict[tuple[Any, ...], _Template] = {}

    def encode(self, values: Sequence[Any], repeats: Sequence[int]) -> bytes:
        """Leaves out NaN, mirrors that equal their original, and the positions in `repeats`."""
        floats = np.frombuffer(as_float32(self._pick(values)), "<f4")
        equal = tuple(map(eq, self._pick_originals(values), self._pick_mirrors(values)))
        left_out = (np.isnan(floats).tobytes(), equal, tuple(repeats))
        template = self._templates.get(left_out) or self._template(*left_out)
        return template.fill(floats)

    def _template(self, nan: bytes, equal: tuple[bool, ...], repeats: tuple[int, ...]) -> _Template:
        mirrors, repeated = set(compress(self._mirrors, equal)), set(repeats)
        kept = [
            index
            for index, (path, position) in enumerate(zip(self._paths, self._positions, strict=True))
            if not (nan[index] or path in mirrors or position in repeated)
        ]
        self._charting.written_tags.update(self._tags[index] for index in kept)
        self._charting.dropped_mirrors.update(mirrors)
        if len(self._templates) >= _TEMPLATES_KEPT:
            del self._templates[next(iter(self._templates))]
        template = _Template([self._values[index] for index in kept], kept)
        self._templates[nan, equal, repeats] = template
        return template
