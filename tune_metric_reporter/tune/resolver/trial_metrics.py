"""What a trial's latest result measured under each name that the run was given."""

from collections.abc import Iterable, Mapping
from enum import Enum, auto
from typing import Any

from ...metrics import catalog
from ...metrics.names import Names, renamed
from ...metrics.numbers import same_value
from ...metrics.stream import Measurement, Reading, TrialStream


class Gap(Enum):
    """How a result left a name unmeasured, which tells what stock Ray would have seen."""

    #: The result has no such key.
    ABSENT = auto()
    #: The key of that very name holds None.
    NONE = auto()
    #: The key of that very name holds RLlib's NaN for "no episode", or a repeated evaluation.
    STALE = auto()
    #: The name means a key of another name, so stock Ray never finds it.
    RENAMED = auto()


class TrialMetrics:
    def __init__(self, names: Names, stream: TrialStream) -> None:
        self._names = names
        self.stream = stream
        #: The trial's stop keys and checkpoint score.
        self.stop_names: list[str] = []
        self.score_names: list[str] = []
        #: Of the latest result: the key of each name that has one, and its value or its gap.
        self.keys: dict[str, str] = {}
        self.measured: dict[str, Reading] = {}
        self.gaps: dict[str, Gap] = {}

    def read(
        self, measurement: Measurement, names: Iterable[str], restored_with: Mapping[str, Any]
    ) -> None:
        """`restored_with` are the metrics of the checkpoint that the trial began from."""
        self.keys, self.measured, self.gaps = {}, {}, {}
        for name in names:
            key = measurement.key_of(name)
            if key in restored_with and key in catalog.RESTORED_COUNTERS:
                key = _live_counter(key, restored_with[key], measurement)
            if key is not None:
                self.keys[name] = key
            if reading := measurement.read_key(key):
                self.measured[name] = reading
            else:
                self.gaps[name] = self._gap(name, key, measurement)

    def last_value(self, name: str) -> Any:
        """The last real value, or None if the trial's current attempt has had none."""
        reading = self.measured.get(name) or self.stream.last(name)
        return reading and reading.value

    def gaps_in(self, flat: Mapping[str, Any], names: Iterable[str]) -> dict[str, Gap]:
        """The gaps among `names`, but for those that a callback or scheduler has filled since."""
        gaps = {name: self.gaps[name] for name in names if name in self.gaps}
        return {
            name: gap
            for name, gap in gaps.items()
            if gap is Gap.STALE or flat.get(name) is None or f"{catalog.ALIASES}/{name}" in flat
        }

    def _gap(self, name: str, key: str | None, measurement: Measurement) -> Gap:
        if key != name:
            return Gap.ABSENT if self._names.keys(name) in ((), (name,)) else Gap.RENAMED
        return Gap.NONE if holds_none(measurement, name) else Gap.STALE


def holds_none(measurement: Measurement, key: str) -> bool:
    position = measurement.scan.shape.position_of.get(key)
    return position is None or measurement.scan.values[position] is None


def _live_counter(key: str, frozen: Any, measurement: Measurement) -> str:
    """RLlib's own counter, if `key` is only Tune repeating what a checkpoint held."""
    position_of, values = measurement.scan.shape.position_of, measurement.scan.values
    live = renamed(key, position_of) or key
    is_frozen = same_value(values[position_of[key]], frozen)
    return live if is_frozen and not same_value(values[position_of[live]], frozen) else key
