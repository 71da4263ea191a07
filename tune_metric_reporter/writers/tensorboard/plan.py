"""Decides, once per shape of result, which values are charted and how they are encoded."""

from dataclasses import dataclass, field
from itertools import accumulate, compress
from typing import Any, NamedTuple

import numpy as np

from ...metrics import catalog
from ...metrics.flatten import Shape, picker
from ...metrics.stream import Measurement
from . import wire
from .tags import MAX_REMEMBERED_TAGS, SCALAR, Tags, is_respelt

_NUMBER_TYPES = (int, float, np.integer, np.floating, np.bool_)
_FLOAT32 = np.dtype("<f4")
_TEMPLATES_KEPT = 4


class _Scalar(NamedTuple):
    tag: str
    #: Its encoding, which ends with room for the number.
    blank: bytes


@dataclass(slots=True)
class NonScalar:
    """A key whose value must be looked at each time: a list, an array, a string, an object."""

    path: str
    #: Its tag for each kind of data that it has held.
    tags: dict[str, str] = field(default_factory=dict)


class Template:
    """What is left of a plan without one pattern of gaps and mirrors.

    The scalars are encoded once, with a hole for each number, so a result only fills the holes.
    """

    def __init__(self, plan: "Plan", left_out: set[int]) -> None:
        is_kept = [position not in left_out for position in plan.scalars]
        scalars = list(compress(plan.scalars.values(), is_kept))
        self.tags = frozenset(scalar.tag for scalar in scalars)
        self.non_scalars = [item for item in plan.non_scalars.items() if item[0] not in left_out]
        blanks = [scalar.blank for scalar in scalars]
        self._buffer = bytearray(b"".join(blanks))
        self._kept = np.flatnonzero(is_kept)
        self._holes = np.array(list(accumulate(map(len, blanks))), np.intp) - wire.FLOAT_SIZE
        # A view with a float at every byte offset lets one assignment fill all the holes.
        offsets = max(len(self._buffer) - wire.FLOAT_SIZE + 1, 0)
        self._floats = np.ndarray(offsets, _FLOAT32, self._buffer, strides=(1,))

    def fill(self, floats: Any) -> bytes:
        self._floats[self._holes] = floats[self._kept]
        return bytes(self._buffer)


class Plan:
    """The charted keys of one shape, by their position among its values."""

    def __init__(self, keys: list[_Scalar | NonScalar | None], tags: Tags) -> None:
        self.scalars = {at: key for at, key in enumerate(keys) if isinstance(key, _Scalar)}
        self.non_scalars = {at: key for at, key in enumerate(keys) if isinstance(key, NonScalar)}
        self._tags = tags
        self._pick_scalars = picker(list(self.scalars))
        self._templates: dict[tuple[bytes, tuple[int, ...]], Template] = {}

    def encode_scalars(self, measurement: Measurement) -> tuple[bytes, Template]:
        """All plain numbers at once, but for NaN and what the stream omits."""
        numbers = self._pick_scalars(measurement.scan.values)
        floats = np.frombuffer(wire.float32s(numbers), _FLOAT32)
        is_nan, omitted = pattern = np.isnan(floats).tobytes(), measurement.omitted
        template = self._templates.get(pattern)
        if template is None:
            if len(self._templates) >= _TEMPLATES_KEPT:
                del self._templates[next(iter(self._templates))]
            left_out = {*compress(self.scalars, is_nan), *omitted}
            template = self._templates[pattern] = Template(self, left_out)
            self._tags.written.update(template.tags)
            self._tags.dropped_mirrors.update(measurement.mirrors)
        return template.fill(floats), template


class Planner:
    """Remembers its decision on each key, since a new shape mostly holds known keys."""

    def __init__(self, tags: Tags) -> None:
        self._tags = tags
        self._decided: dict[tuple[str, type], _Scalar | NonScalar | None] = {}

    def plan(self, shape: Shape) -> Plan:
        tags, decided = self._tags, self._decided
        if len(decided) > MAX_REMEMBERED_TAGS + 2 * len(shape.paths):
            for remembered in (decided, tags.owners, tags.written, tags.dropped_mirrors):
                remembered.clear()
        keys = list(zip(shape.paths, shape.types, strict=True))
        # Of two keys that Ray would give one tag, the one already spelt that way gets it.
        for key in sorted((k for k in keys if k not in decided), key=lambda k: is_respelt(k[0])):
            decided[key] = self._decide(*key)
        return Plan(list(map(decided.__getitem__, keys)), tags)

    def _decide(self, path: str, kind: type) -> _Scalar | NonScalar | None:
        """None means that the key is not charted."""
        is_number = kind is not np.timedelta64 and issubclass(kind, _NUMBER_TYPES)
        is_label = path in catalog.BOOKKEEPING and not is_number
        if is_label or path in catalog.NOT_CHARTED or not self._tags.selection.selects(path):
            return None
        if not is_number or self._tags.is_histogram(path):
            return NonScalar(path)
        tag = self._tags.tag(path, SCALAR)
        return _Scalar(tag, wire.scalar_value(tag))
