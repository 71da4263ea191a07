"""What the table remembers of one trial's results, in constant space."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence, Set
from itertools import compress
from typing import Any, NamedTuple

from ..metrics import catalog
from ..metrics.flatten import Scan, Shape, picker, scan
from ..metrics.gaps import nan_is_gap
from ..metrics.kinds import rewarded_policy
from ..metrics.names import column_matches
from ..metrics.numbers import as_float, as_number, is_float
from ..metrics.renames import spellings
from ..metrics.stream import TrialStream

#: Gives the key that a name means among some paths.
Finder = Callable[[str, Collection[str]], str | None]

_TREND_POINTS = 8
_KEPT_POINTS = 32
_MAX_OLDER_VALUES = 5000
_NOTHING = scan({})


def measured(path: str, value: Any) -> int | float | None:
    number = as_number(value)
    return None if number != number and nan_is_gap(path) else number


def exact(name: str, paths: Collection[str]) -> str | None:
    return name if name in paths else None


def resolved(name: str, paths: Collection[str]) -> str | None:
    found = column_matches(name, paths)
    return found[0] if len(found) == 1 else None


class Goal:
    """What to rank by: the reward, unless a metric is named. Only a reward needs no mode."""

    def __init__(self, metric: str | None = None, mode: str | None = None) -> None:
        if metric is not None and not isinstance(metric, str):
            raise TypeError(f"metric= takes one metric's name, not {metric!r}")
        if mode not in (None, "min", "max"):
            raise ValueError(f'mode= is "min" or "max", not {mode!r}')
        # Tune's schedulers hold its key for a bare number when they were given no metric.
        self.metric = metric = None if metric in ("", catalog.UNNAMED) else metric
        unnamed = [catalog.HEADERS["reward"], "reward", *([catalog.UNNAMED] if mode else [])]
        self._names = (metric,) if metric else tuple(unnamed)
        self.mode = mode or ("max" if _is_reward(self._names[0]) else None)

    def key_among(self, paths: Collection[str]) -> str | None:
        return next(filter(None, (resolved(name, paths) for name in self._names)), None)

    def key_in(self, shape: Shape) -> str | None:
        return shape.derived((Goal, self._names), lambda _: self.key_among(shape.position_of))


def _is_reward(name: str) -> bool:
    rewards = {*spellings("reward"), *spellings("eval reward")}
    return not rewards.isdisjoint(spellings(name)) or rewarded_policy(name) is not None


class Reading(NamedTuple):
    value: Any
    #: Whether the latest result did not measure it.
    older: bool = False


class _GapKeys:
    """Where a shape can hold a key without holding a measurement."""

    def __init__(self, shape: Shape) -> None:
        typed = list(enumerate(zip(shape.paths, shape.types, strict=True)))
        floats = [at for at, (path, kind) in typed if is_float(kind) and nan_is_gap(path)]
        self.pick = picker(floats)
        self.paths = self.pick(shape.paths)
        self.empty = [path for _, (path, kind) in typed if kind is type(None)]


def _gaps(scanned: Scan) -> list[str]:
    keys = scanned.shape.derived(_GapKeys, _GapKeys)
    return [*compress(keys.paths, map(math.isnan, keys.pick(scanned.values))), *keys.empty]


class History:
    """A trial's latest values, the last real value behind each gap, and the course of the goal."""

    def __init__(self, goal: Goal, complete: bool = True) -> None:
        """`complete` says whether every result since the trial's first will be added."""
        self._goal = goal
        self.complete = complete
        self.latest = _NOTHING
        self.older: dict[str, Any] = {}
        #: Rises with every change.
        self.version = 0
        self.goal_key: str | None = None
        #: The goal's last real value; NaN if it diverged.
        self.score: int | float | None = None
        self._evaluations = TrialStream()
        self._repeats: Sequence[int] = ()
        self._forget_course()

    def _forget_course(self) -> None:
        #: How often the goal was measured.
        self.count = 0
        self._peak: int | float | None = None
        self._points: list[int | float] = []
        self._stride = 1

    def add(self, result: Mapping[Any, Any], scanned: Scan | None = None) -> None:
        """Takes the trial's next result, and its scan if the caller has one."""
        scanned = scanned or scan(result)
        self._repeats = self._evaluations.push(result, scanned).gaps
        self._replace_latest(scanned)
        position = scanned.shape.position_of.get(self.goal_key or "")
        if position is not None and position not in self._repeats:
            self._record(measured(scanned.shape.paths[position], scanned.values[position]))

    def amend(self, result: Mapping[Any, Any]) -> None:
        """Takes a later edition of the latest result, which is no new point of the trend."""
        repeated = [self.latest.shape.paths[position] for position in self._repeats]
        self._replace_latest(scan(result))
        position_of = self.latest.shape.position_of
        self._repeats = [position_of[path] for path in repeated if path in position_of]
        self._rescore()

    def recall(self, keys: Set[str], recent: Callable[[str], Iterable[Any]]) -> None:
        """Stands in for results never added. `recent` gives a key's last values, oldest first."""
        unmeasured = keys - self.latest.shape.position_of.keys()
        for path in [*sorted(unmeasured), *(p for p in _gaps(self.latest) if p in keys)]:
            if real := [value for value in recent(path) if measured(path, value) is not None]:
                self.older[path] = real[-1]
        self.goal_key = key = self.goal_key or self._goal.key_among(self.older)
        if key and key in keys:
            self._forget_course()
            for value in recent(key):
                self._record(measured(key, value))
        self._rescore()
        self.version += 1

    def recall_extremes(self, extremes: Iterable[Any]) -> None:
        """Counts values that the goal is known to have reached towards its peak."""
        for value in extremes:
            self._raise_peak(as_number(value))

    def read(self, name: str, find: Finder = resolved) -> Reading | None:
        """The last real value of a metric, or None if there has been none."""
        shape = self.latest.shape
        key = shape.derived((find, name), lambda _: find(name, shape.position_of))
        if key is not None and (value := self._current(key)) is not None:
            return Reading(value, shape.position_of[key] in self._repeats)
        key = key or (find(name, self.older) if self.older else None)
        return Reading(self.older[key], older=True) if key in self.older else None

    @property
    def peak(self) -> int | float | None:
        """The goal's best value, if that is known."""
        return self._peak if self.complete else None

    @property
    def trend(self) -> list[float]:
        """A few evenly spaced values of the goal, from the first to the latest."""
        if self.score is None or not self._points:
            return []
        ends_on_a_point = (self.count - 1) % self._stride == 0
        points = [*(self._points[:-1] if ends_on_a_point else self._points), self.score]
        if len(points) > _TREND_POINTS:
            step = (len(points) - 1) / (_TREND_POINTS - 1)
            points = [points[round(at * step)] for at in range(_TREND_POINTS)]
        return [as_float(point) for point in points]

    def _current(self, path: str) -> Any:
        position = self.latest.shape.position_of.get(path)
        value = None if position is None else self.latest.values[position]
        return None if is_float(type(value)) and measured(path, value) is None else value

    def _replace_latest(self, scanned: Scan) -> None:
        shape, previous = scanned.shape, self.latest.shape
        if previous.paths:
            lost = _gaps(scanned)
            if shape is not previous:
                lost += [path for path in previous.paths if path not in shape.position_of]
            for path in lost:
                has_room = len(self.older) < _MAX_OLDER_VALUES or path in self.older
                if has_room and (value := self._current(path)) is not None:
                    self.older[path] = value
        if shape is not previous:
            self._follow_goal(self._goal.key_in(shape))
        self.latest = scanned
        self.version += 1

    def _follow_goal(self, key: str | None) -> None:
        """A short name keeps the key it first meant, unless that very name turns up."""
        if key is None or key == self.goal_key:
            return
        if self.goal_key is None or key in spellings(self.goal_key):
            self.goal_key = key
        elif key == self._goal.metric:
            self.goal_key = key
            self._forget_course()

    def _rescore(self) -> None:
        if self.goal_key and (reading := self.read(self.goal_key, exact)):
            self.score = as_number(reading.value)
            self._raise_peak(self.score)

    def _record(self, number: int | float | None) -> None:
        if number is None:
            return
        self.score = number
        self._raise_peak(number)
        if self.count % self._stride == 0:
            if len(self._points) == _KEPT_POINTS:
                del self._points[1::2]
                self._stride *= 2
            self._points.append(number)
        self.count += 1

    def _raise_peak(self, number: int | float | None) -> None:
        if number is not None and number == number and self._goal.mode:
            best = max if self._goal.mode == "max" else min
            self._peak = number if self._peak is None else best(self._peak, number)
