"""One metric's values over a trial, and the score that they make."""

import math
from array import array
from bisect import bisect_left
from collections.abc import Iterable, Sequence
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
    """The values measured under one key, oldest first. NaN is a value: the trial diverged."""

    __slots__ = (
        "_are_whole",
        "_folded",
        "_peaks",
        "_recalled",
        "_summary",
        "iterations",
        "key",
        "values",
    )

    def __init__(self, key: str) -> None:
        self.key = key
        self.iterations, self.values = array("q"), array("d")
        self._are_whole = True
        # Tune's summary of the values up to some position, where the earliest are not known.
        self._recalled: tuple[int, Summary] | None = None
        self._summary: Summary | None
        self._unfold()

    def append(self, iteration: int, value: Number) -> None:
        self._are_whole = self._are_whole and type(value) is int
        self.iterations.append(iteration)
        self.values.append(as_float(value))

    def recall(self, summary: Summary) -> None:
        """Takes the summary of the values so far, and of earlier ones that were never appended."""
        self._recalled = len(self.values), summary
        self._unfold()

    def forget_from(self, iteration: int) -> None:
        kept = bisect_left(self.iterations, iteration)
        del self.iterations[kept:], self.values[kept:]
        if self._recalled and kept < self._recalled[0]:
            self._recalled = (kept, self._recalled[1]) if iteration > 1 else None
        self._unfold()

    def score(self, mode: str | None, scope: str) -> Number | None:
        if not self.values:
            return None
        if window := _WINDOWS.get(scope):
            return sum(self.values[-window:]) / len(self.values[-window:])
        if scope == "last" or (scope == "all" and not mode):
            return self._as_reported(self.values[-1])
        summary = self._fold()
        if scope == "avg":
            return summary.avg
        return self._as_reported(summary.max if mode == "max" else summary.min)

    def peak(self, mode: str | None) -> Number | None:
        """The best value, unless a NaN made Tune forget it before we were watching."""
        if not mode or not self.values or (self._recalled and math.isnan(self._recalled[1].avg)):
            return None
        self._fold()
        low, high = self._peaks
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

    def _unfold(self) -> None:
        self._folded, self._summary = self._recalled or (0, None)
        known = self._summary
        self._peaks = (known.min, known.max) if known else (math.inf, -math.inf)

    def _fold(self) -> Summary:
        """Brings the summary and the peaks up to date. Left until asked for, to spare results."""
        summary, (low, high) = self._summary, self._peaks
        for at in range(self._folded, len(self.values)):
            value = self.values[at]
            summary = (
                summary.after(self.iterations[at], value) if summary else Summary(*[value] * 3)
            )
            low, high = min(low, value), max(high, value)  # In this order they pass over NaN.
        assert summary is not None
        self._folded, self._summary, self._peaks = len(self.values), summary, (low, high)
        return summary


def score_of(
    iterations: Iterable[int], values: Iterable[Number], mode: str | None, scope: str
) -> Number | None:
    """The score that `get_best_result(scope=)` gives a trial with these measured values.

    >>> score_of([1, 2, 3], [0.5, 0.9, 0.7], "max", "all")
    0.9
    """
    series = Series("")
    for iteration, value in zip(iterations, values, strict=True):
        series.append(int(iteration), value)
    return series.score(mode, scope)


def best_checkpoint_iteration(
    measured: Sequence[tuple[int, Number]], mode: str | None, scope: str
) -> int | None:
    """Picks from the (iteration, value) of checkpoints: the best under "all", else the latest."""
    finite = sorted(pair for pair in measured if math.isfinite(as_float(pair[1])))
    if finite and scope == "all" and mode:
        return (max if mode == "max" else min)(finite, key=lambda pair: pair[1])[0]
    return finite[-1][0] if finite else None
