"""Decides, once for each shape of result, what is charted and how."""

import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import accumulate, combinations, compress
from typing import Any

import numpy as np

from ...metrics import catalog
from ...metrics.flatten import Shape, picker
from ...metrics.mirrors import mirror_groups
from ...metrics.numbers import as_float, equal_numbers, same_value
from . import wire
from .charting import SCALAR, Charting, is_respelt

_NUMBER_TYPES = (int, float, np.integer, np.floating, np.bool_)
_FLOAT32 = np.dtype("<f4")
_TEMPLATES_KEPT = 4


@lru_cache(maxsize=256)
def _packer(count: int) -> Callable[..., bytes]:
    return struct.Struct(f"<{count}f").pack


def as_float32(numbers: Sequence[Any]) -> bytes:
    """TensorBoard's scalars are 32-bit. A number beyond their range becomes infinite."""
    try:
        return _packer(len(numbers))(*numbers)
    except (OverflowError, struct.error):
        with np.errstate(over="ignore"):
            return np.array(list(map(as_float, numbers)), _FLOAT32).tobytes()


@dataclass(slots=True)
class Other:
    """A value that must be looked at each time: a list, an array, a string, an object."""

    position: int
    path: str
    #: The positions of the keys that it is known to repeat.
    originals: list[int] = field(default_factory=list)
    #: Whether another key is known to repeat it.
    is_mirrored: bool = False
    #: Its tag for each kind of data that it has held.
    tags: dict[str, str] = field(default_factory=dict)


class Plan:
    def __init__(self, shape: Shape, charting: Charting) -> None:
        charting.make_room(len(shape.paths))
        keys, decided = list(zip(shape.paths, shape.types, strict=True)), charting.decided
        # Of two keys that Ray would give one tag, the one already spelt that way gets it.
        for key in sorted((k for k in keys if k not in decided), key=lambda k: is_respelt(k[0])):
            decided[key] = _decide(*key, charting)
        numbers: dict[int, bytes] = {}
        others: dict[int, Other] = {}
        for position, decision in enumerate(map(decided.__getitem__, keys)):
            if decision:
                numbers[position] = decision
            elif decision is not None:
                others[position] = Other(position, shape.paths[position])
        mirrors = []
        for original, mirror in shape.derived(_mirror_pairs, _mirror_pairs):
            if original in numbers and mirror in numbers:
                mirrors.append((original, mirror))
            elif original in others and mirror in others:
                others[mirror].originals.append(original)
                others[original].is_mirrored = True
        self.scalars = Scalars(numbers, mirrors, shape.paths, charting)
        # Originals first, so that their content is at hand for their mirrors.
        self.others = sorted(others.values(), key=lambda other: len(other.originals))


def _mirror_pairs(shape: Shape) -> list[tuple[int, int]]:
    at = shape.position_of
    return [(at[a], at[b]) for group in mirror_groups(at) for a, b in combinations(group, 2)]


def _decide(path: str, kind: type, charting: Charting) -> bytes | None:
    """A scalar's encoding, empty bytes for any other value, or None if the key is not charted."""
    is_number = kind is not np.timedelta64 and issubclass(kind, _NUMBER_TYPES)
    is_label = path in catalog.BOOKKEEPING and not is_number
    if is_label or kind is type(None) or path in catalog.NOT_CHARTED or not charting.selects(path):
        return None
    if is_number and not charting.is_histogram(path):
        return wire.scalar_value(charting.tag(path, SCALAR))
    return b""


class _Template:
    """Some of a plan's scalars, encoded, with a hole for each number."""

    def __init__(self, values: list[bytes], is_kept: list[bool]) -> None:
        self._buffer = bytearray(b"".join(values))
        self._kept = np.flatnonzero(is_kept)
        self._holes = np.array(list(accumulate(map(len, values))), np.intp) - wire.FLOAT_SIZE
        # A view with a float at every byte offset lets one assignment fill all the holes.
        offsets = max(len(self._buffer) - wire.FLOAT_SIZE + 1, 0)
        self._floats = np.ndarray(offsets, _FLOAT32, self._buffer, strides=(1,))

    def fill(self, floats: Any) -> bytes:
        self._floats[self._holes] = floats[self._kept]
        return bytes(self._buffer)


class Scalars:
    """Encodes all the plain numbers of a result at once."""

    def __init__(
        self,
        encodings: dict[int, bytes],
        mirrors: list[tuple[int, int]],
        paths: list[str],
        charting: Charting,
    ) -> None:
        self._charting = charting
        self._paths = paths
        self._encodings = encodings
        self._mirrors = [mirror for _, mirror in mirrors]
        self._pick = picker(list(encodings))
        self._pick_originals = picker([original for original, _ in mirrors])
        self._pick_mirrors = picker(self._mirrors)
        self._templates: dict[tuple[Any, ...], _Template] = {}

    def encode(self, values: Sequence[Any], repeats: Sequence[int]) -> bytes:
        """Leaves out NaN, mirrors that equal their original, and the positions in `repeats`."""
        floats = np.frombuffer(as_float32(self._pick(values)), _FLOAT32)
        originals, mirrors = self._pick_originals(values), self._pick_mirrors(values)
        equal = None if same_value(originals, mirrors) else equal_numbers(originals, mirrors)
        left_out = (np.isnan(floats).tobytes(), equal, tuple(repeats))
        template = self._templates.get(left_out) or self._template(*left_out)
        return template.fill(floats)

    def _template(
        self, nan: bytes, equal: tuple[bool, ...] | None, repeats: tuple[int, ...]
    ) -> _Template:
        """`equal` is None where every mirror equals its original."""
        mirrors = self._mirrors if equal is None else list(compress(self._mirrors, equal))
        left_out = {*compress(self._encodings, nan), *mirrors, *repeats}
        is_kept = [position not in left_out for position in self._encodings]
        values = list(compress(self._encodings.values(), is_kept))
        self._charting.written_tags.update(values)
        self._charting.dropped_mirrors.update(self._paths[position] for position in mirrors)
        if len(self._templates) >= _TEMPLATES_KEPT:
            del self._templates[next(iter(self._templates))]
        template = _Template(values, is_kept)
        self._templates[nan, equal, repeats] = template
        return template
