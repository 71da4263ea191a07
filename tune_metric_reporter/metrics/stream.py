"""Reads each result of a trial once: what it measured, under which key, and at which step.

The resolver, the table, the loggers and the data frame all ask a `TrialStream`, and hold no such
rule of their own.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from . import catalog
from .flatten import Scan, Shape, scan, value_at
from .gaps import GapFinder
from .mirrors import MirrorFinder
from .names import Names, resolve_metric
from .notices import Notices
from .numbers import as_number, as_scalar, same_value
from .rewinds import Rewind, RewindFinder
from .selection import Selection
from .steps import StepAxis
from .totals import group_sum

# Last values are kept as whole results, one per pattern of keys and gaps. Past this many
# patterns, the oldest result is taken apart into single values.
_KEPT_PATTERNS = 16
_KEPT_VALUES = 5000

_EVERYTHING = Selection()


class Reading(NamedTuple):
    """A value that was really measured."""

    key: str
    #: A Python number for any library's scalar, NaN if it diverged. Anything else as reported.
    value: Any
    iteration: int

    @property
    def number(self) -> int | float | None:
        """The value, if it can be ranked. Ray stores an array of one number as a list."""
        is_single = type(self.value) is list and len(self.value) == 1
        return as_number(self.value[0] if is_single else self.value)


class _Selected:
    """What a selection makes of one shape."""

    def __init__(self, shape: Shape, selection: Selection) -> None:
        self.positions = [at for at, path in enumerate(shape.paths) if selection.selects(path)]
        self.mirrors = MirrorFinder(shape, set(self.positions))


@dataclass(slots=True, eq=False)
class Measurement:
    """One result, read. Positions are those of `scan.values` and `scan.shape.paths`."""

    scan: Scan
    iteration: int
    step: int
    #: Whether the trial went back, in a retry, an exploit or a restore, just before this result.
    rewound: bool
    #: Whether that was to another trial's checkpoint.
    cloned: bool
    #: The step from which the points so far have left the curve, if any have: after a rewind, or
    #: when the step itself went back. Never above `step`.
    superseded_from: int | None
    #: The positions of None, of NaN where no episode ended, and of repeated evaluations.
    gaps: tuple[int, ...]
    _names: Names
    _selection: Selection

    @property
    def supersedes(self) -> bool:
        return self.superseded_from is not None

    @property
    def omitted(self) -> tuple[int, ...]:
        """The positions that a chart leaves out: gaps, and mirrors that equal their original."""
        mirrors = self._selected.mirrors
        return self.gaps + mirrors.find(self.scan.values) if mirrors.pairs else self.gaps

    @property
    def mirrors(self) -> dict[str, str]:
        """Each key that only repeats another, with that key."""
        paths, values = self.scan.shape.paths, self.scan.values
        pairs = reversed(self._selected.mirrors.pairs)
        return {paths[b]: paths[a] for a, b in pairs if same_value(values[a], values[b])}

    def items(self) -> Iterator[tuple[str, Any]]:
        """The selected (path, value) pairs that are not omitted. NaN here has diverged."""
        paths, values, omitted = self.scan.shape.paths, self.scan.values, set(self.omitted)
        return ((paths[at], values[at]) for at in self._selected.positions if at not in omitted)

    def key_of(self, name: str) -> str | None:
        """The key that a name means in this result, whether it was measured or not."""
        return self._names.key_in(name, self.scan.shape)

    def read(self, name: str) -> Reading | None:
        """What this result measured under a name. None in a gap."""
        return self.read_key(self.key_of(name))

    def read_key(self, key: str | None) -> Reading | None:
        """`read` for an exact key."""
        position = self.scan.shape.position_of.get(key) if key is not None else None
        if key is None or position in self.gaps:
            return None
        if position is None:
            total = group_sum(key, self.scan)
            return None if total is None else Reading(key, total, self.iteration)
        value = self.scan.values[position]
        if type(value) is list and not value:
            return None  # RLlib's series of no episodes.
        return Reading(key, as_scalar(value), self.iteration)

    @property
    def _selected(self) -> _Selected:
        return self.scan.shape.derived(self._selection.identity, self._select)

    def _select(self, shape: Shape) -> _Selected:
        return _Selected(shape, self._selection)


class TrialStream:
    """Give it one trial's results in order, nested or flat.

    >>> stream = TrialStream()
    >>> stream.push({"env_runners": {"episode_return_mean": 41.5}}).read("reward").value
    41.5
    >>> stream.push({"env_runners": {"episode_return_mean": float("nan")}}).read("reward")
    >>> stream.last("reward")
    Reading(key='env_runners/episode_return_mean', value=41.5, iteration=1)

    Args:
        names: The run's names, shared with its other trials.
        step: The metric for the x axis. By default lifetime env steps, or else the iteration.
        selection: Which keys `Measurement.items` gives.
        notices: Where to report a problem, shared so that a run reports it once.
        keeps_last: False saves the time and memory that `last` and `paths` need.
    """

    def __init__(
        self,
        names: Names | None = None,
        *,
        step: str | None = None,
        selection: Selection = _EVERYTHING,
        notices: Notices | None = None,
        keeps_last: bool = True,
    ) -> None:
        self._keeps_last = keeps_last
        self.names = names or Names()
        self.latest: Measurement | None = None
        self._selection = selection
        self._notices = notices or Notices()
        self._rewinds = RewindFinder()
        self._gaps = GapFinder()
        self._steps = StepAxis(step, self.names, self._notices)
        # Both oldest first.
        self._recent: dict[tuple[Shape, tuple[int, ...]], Measurement] = {}
        self._older: dict[str, Reading] = {}

    def push(self, result: Mapping[Any, Any], scanned: Scan | None = None) -> Measurement:
        """Reads the next result. Pass its `scan` if you have one."""
        scanned = scanned or scan(result)
        if scanned.problem:
            self._notices.once(scanned.problem, scanned.problem)
        if catalog.ALIASES in result:
            self.names.learn_aliases(result)
        if self.latest is None or scanned.shape is not self.latest.scan.shape:
            self.names.learn_shape(scanned.shape)
        rewind, iteration = self._rewinds.follow(result), self._rewinds.iteration
        rewound = rewind is not None
        cloned = rewound and rewind is Rewind.CLONED
        if rewound:
            self._forget_from(0 if cloned else iteration)
        is_restored = iteration > 1 and (rewound or self.latest is None)
        gaps = self._gaps.find(result, scanned, is_restored)
        step, superseded = self._steps.advance(scanned, iteration, rewound)
        self.latest = Measurement(
            scanned, iteration, step, rewound, cloned, superseded, gaps, self.names, self._selection
        )
        if self._keeps_last:
            self._keep(self.latest)
        return self.latest

    def last(self, name: str) -> Reading | None:
        """The last real value under a name, of the attempt that the trial is on."""
        # Every shape has its say first, since an older one may hold the surer key.
        keys = [(measurement, measurement.key_of(name)) for measurement in self._recent.values()]
        for measurement, key in reversed(keys):
            if key and self.names.means(name, key) and (reading := measurement.read_key(key)):
                return reading
        key = self.names.key_among(name, self._older) if self._older else None
        return self._older.get(key) if key else None

    def last_of_key(self, key: str) -> Reading | None:
        """`last` for an exact key."""
        readings = (measurement.read_key(key) for measurement in reversed(self._recent.values()))
        return next(filter(None, readings), self._older.get(key))

    def paths(self) -> list[str]:
        """The latest result's keys, and then those that only earlier results held."""
        shapes = (shape for shape, _ in reversed(self._recent))
        return list(dict.fromkeys([*(path for s in shapes for path in s.paths), *self._older]))

    def recall(self, reading: Reading) -> None:
        """Takes a value from before the first result pushed, as after `Tuner.restore`."""
        self._older[reading.key] = reading

    def _keep(self, measurement: Measurement) -> None:
        pattern = (measurement.scan.shape, measurement.gaps)
        self._recent.pop(pattern, None)
        self._recent[pattern] = measurement
        if len(self._recent) > _KEPT_PATTERNS:
            oldest = self._recent.pop(next(iter(self._recent)))
            # The other keys have a newer value, in a result that is still kept.
            paths, old_paths = measurement.scan.shape.paths, oldest.scan.shape.position_of
            lost = (old_paths.keys() - paths).union(paths[at] for at in measurement.gaps)
            for reading in filter(None, map(oldest.read_key, sorted(lost))):
                if len(self._older) < _KEPT_VALUES or reading.key in self._older:
                    self._older[reading.key] = reading

    def _forget_from(self, iteration: int) -> None:
        self._recent = {p: m for p, m in self._recent.items() if m.iteration < iteration}
        self._older = {key: r for key, r in self._older.items() if r.iteration < iteration}


def get_metric(name: str, result: Mapping[Any, Any]) -> Any:
    """Returns the value that `name` means in a nested or flat result.

    Any library's scalar comes back as a Python number. NaN and None come back as reported. Raises
    as `resolve_metric` does.

    >>> get_metric("episode_reward_mean", {"env_runners": {"episode_return_mean": 41.5}})
    41.5
    """
    key, scanned = resolve_metric(name, result), scan(result)
    if (total := group_sum(key, scanned)) is not None:
        return total
    shape, values, _ = scanned
    value = values[shape.position_of[key]] if key in shape.position_of else value_at(result, key)
    return as_scalar(value)
