"""Decides, once per shape of result, which values are charted and how they are encoded."""

from dataclasses import dataclass, field
from itertools import accumulate, compress
from typing import NamedTuple

import numpy as np

from ...metrics import catalog
from ...metrics.flatten import Shape, picker
from ...metrics.stream import Measurement
from . import wire
from .tags import MAX_REMEMBERED_TAGS, SCALAR, Tags, is_respelt

_NUMBER_TYPES = (int, float, np.integer, np.floating, np.bool_)
_FLOAT32 = np.dtype("<f4")
_TEMPLATES_KEPT = 8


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
        self.positions = [position for position in plan.scalars if position not in left_out]
        self.is_used = False
        self.pick = picker(self.positions)
        scalars = [plan.scalars[position] for position in self.positions]
        self.tags = frozenset(scalar.tag for scalar in scalars)
        self.non_scalars = [item for item in plan.non_scalars.items() if item[0] not in left_out]
        blanks = [scalar.blank for scalar in scalars]
        self._buffer = bytearray(b"".join(blanks))
        self._holes = np.array(list(accumulate(map(len, blanks))), np.intp) - wire.FLOAT_SIZE
        # A view with a float at every byte offset lets one assignment fill all the holes.
        offsets = max(len(self._buffer) - wire.FLOAT_SIZE + 1, 0)
        self._floats = np.ndarray(offsets, _FLOAT32, self._buffer, strides=(1,))

    def fill(self, packed: bytes) -> bytes:
        self._floats[self._holes] = np.frombuffer(packed, _FLOAT32)
        return bytes(self._buffer)


class Plan:
    """The charted keys of one shape, by their position among its values."""

    def __init__(self, keys: list[_Scalar | NonScalar | None], tags: Tags) -> None:
        self.scalars = {at: key for at, key in enumerate(keys) if isinstance(key, _Scalar)}
        self.non_scalars = {at: key for at, key in enumerate(keys) if isinstance(key, NonScalar)}
        self._tags = tags
        self._templates: dict[tuple[int, ...], Template] = {}

    def encode_scalars(self, measurement: Measurement) -> tuple[bytes, Template]:
        """All plain numbers at once, but for NaN and what the stream omits."""
        values, omitted = measurement.scan.values, measurement.omitted
        template = self._templates.get(omitted) or self._new_template(omitted, measurement)
        packed = wire.float32s(template.pick(values))
        # Quicker than asking numpy: only NaN and the very largest floats end in these bytes.
        last_bytes = packed[3::4]
        if 0x7F in last_bytes or 0xFF in last_bytes:
            is_nan = np.isnan(np.frombuffer(packed, _FLOAT32)).tobytes()
            omitted += tuple(compress(template.positions, is_nan))
            template = self._templates.get(omitted) or self._new_template(omitted, measurement)
            packed = wire.float32s(template.pick(values))
        if not template.is_used:
            template.is_used = True
            self._tags.written.update(template.tags)
        return template.fill(packed), template

    def _new_template(self, left_out: tuple[int, ...], measurement: Measurement) -> Template:
        if len(self._templates) >= _TEMPLATES_KEPT:
            del self._templates[next(iter(self._templates))]
        template = self._templates[left_out] = Template(self, set(left_out))
        self._tags.dropped_mirrors.update(measurement.mirrors)
        return template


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
