"""One metric's values over a trial, and the score that they make."""

import math
from array import array
from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

from ..metrics.numbers import as_float

#: Ray's choices for `get_best_result(scope=)`.
SCOPES = ("last", "all", "avg", "last-5-avg", "last-10-avg")

_WINDOWS = {"last-5-avg": 5, "last-10-avg": 10}
_TREND_POINTS = 8

Number = int | float


class Summary(NamedTuple):
    """The running figures that Tune keeps per metric, in `trial.metric_analysis`."""

    min: float
    max: float
    avg: float

    def after(self, iteration: int, value: float) -> "Summary":
        # Tune's own arithmetic, so that the table and `get_best_result` name the same trial.
        # A NaN replaces both extremes, and the average weighs the past by the iteration.
        weight = iteration or 1
        average = 1 / weight * (value + (weight - 1) * self.avg)
        return Summary(min(value, self.min), max(value, self.max), average)


class Series:
    """The values measured under one key, oldest first. NaN is a value: the trial diverged.

    The values, the peak and the trend are those of the surviving attempt. Tune's running figures
    are not: they take in every value reported, so the scores that `get_best_result` reads from
    them do so here too.
    """

    __slots__ = (
        "_are_whole",
        "_folded",
        "_peaks",
        "_recalled",
        "_resumed_at",
        "_summary",
        "_tail",
        "iterations",
        "key",
        "values",
    )

    def __init__(
        self,
        key: str,
        iteration: int = 0,
        values: Sequence[Number] = (),
        summary: Summary | None = None,
    ) -> None:
        """Starts from the last `values` up to an iteration, if any, and Tune's summary of all."""
        self.key = key
        self.iterations = array("q", range(iteration + 1 - len(values), iteration + 1))
        self.values = array("d", map(as_float, values))
        self._are_whole = float not in map(type, values)
        self._recalled = self._summary = summary
        # How many of the values the summary takes in. It is brought up to date only when asked for.
        self._folded = len(values) if summary else 0
        # How many of the values have been searched for their least and greatest, and those two.
        self._peaks = 0, math.inf, -math.inf
        # The last values reported before the latest rewind, and where the values go on from there.
        self._tail: Sequence[float] = ()
        self._resumed_at = 0

    def append(self, iteration: int, value: Number) -> None:
        self._are_whole = self._are_whole and type(value) is int
        self.iterations.append(iteration)
        self.values.append(as_float(value))

    def forget_from(self, iteration: int) -> None:
        self._fold()
        self._tail = self._last_reported(max(_WINDOWS.values()))
        self._folded = self._resumed_at = kept = bisect_left(self.iterations, iteration)
        del self.iterations[kept:], self.values[kept:]
        self._peaks = 0, math.inf, -math.inf
        self._recalled = self._recalled if iteration > 1 else None

    def clear_score(self) -> None:
        """Leaves the trial without a score until its next value."""
        self._summary, self._tail = None, ()
        self._folded = self._resumed_at = len(self.values)

    def score(self, mode: str | None, scope: str) -> Number | None:
        if not self.values or (not self._tail and len(self.values) == self._resumed_at):
            return None
        if scope == "last" or (scope == "all" and not mode):
            return self._as_reported(self.values[-1])
        if window := _WINDOWS.get(scope):
            values = self._last_reported(window)
            return sum(values) / len(values)
        summary = self._fold()
        assert summary is not None
        if scope == "avg":
            return summary.avg
        return self._as_reported(summary.max if mode == "max" else summary.min)

    def peak(self, mode: str | None) -> Number | None:
        """The best value, unless a NaN made Tune forget it before we were watching."""
        recalled = self._recalled
        if not mode or not self.values or (recalled and math.isnan(recalled.avg)):
            return None
        searched, low, high = self._peaks
        unsearched = [*self.values[searched:], *(recalled[:2] if recalled else ())]
        # A NaN wins a comparison only from the first place.
        low, high = min(low, *unsearched, low), max(high, *unsearched, high)
        self._peaks = len(self.values), low, high
        return None if low > high else self._as_reported(high if mode == "max" else low)

    def trend(self) -> list[float]:
        """A few evenly spaced values, from the first to the latest."""
        if len(self.values) <= _TREND_POINTS:
            return list(self.values)
        stride = (len(self.values) - 1) / (_TREND_POINTS - 1)
        return [self.values[round(at * stride)] for at in range(_TREND_POINTS)]

    def value_at(self, iteration: int) -> Number | None:
        at = bisect_left(self.iterations, iteration)
        is_there = at < len(self.values) and self.iterations[at] == iteration
        return self._as_reported(self.values[at]) if is_there else None

    def _as_reported(self, value: float) -> Number:
        return int(value) if self._are_whole and value.is_integer() else value

    def _last_reported(self, count: int) -> list[float]:
        start = max(self._resumed_at, len(self.values) - count)
        return [*self._tail, *self.values[start:]][-count:]

    def _fold(self) -> Summary | None:
        summary = self._summary
        for at in range(self._folded, len(self.values)):
            value = self.values[at]
            summary = (
                Summary(value, value, value)
                if summary is None
                else summary.after(self.iterations[at], value)
            )
        self._folded, self._summary = len(self.values), summary
        return summary


def best_checkpoint_iteration(
    measured: Sequence[tuple[int, Number]], mode: str | None, scope: str
) -> int | None:
    """Picks from the (iteration, value) of checkpoints: the best under "all", else the latest."""
    finite = sorted(pair for pair in measured if math.isfinite(as_float(pair[1])))
    if finite and scope == "all" and mode:
        return (max if mode == "max" else min)(finite, key=lambda pair: pair[1])[0]
    return finite[-1][0] if finite else None
