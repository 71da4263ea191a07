"""Adds to a plain loop's results the counters that Tune would have added."""

import os
import platform
import time
from array import array
from bisect import bisect_left
from collections.abc import Mapping
from typing import Any

from ..metrics import catalog
from ..metrics.numbers import as_float, as_number

_TOTAL_OF = {"timesteps_this_iter": "timesteps_total", "episodes_this_iter": "episodes_total"}


class _RunningTotal:
    """A total after each iteration, so that it can go back with the loop."""

    def __init__(self) -> None:
        self._iterations, self._totals = array("q"), array("d")

    def before(self, iteration: int) -> float:
        position = bisect_left(self._iterations, iteration)
        return self._totals[position - 1] if position else 0.0

    def set(self, iteration: int, total: float) -> None:
        position = bisect_left(self._iterations, iteration)
        del self._iterations[position:], self._totals[position:]
        self._iterations.append(iteration)
        self._totals.append(total)


class Counters:
    """A counter that a result has already, as RLlib's do, stands.

    Each result is an iteration, unless the loop counts them itself. Then a result without a
    `training_iteration` belongs to the latest one.
    """

    def __init__(self) -> None:
        self._iteration = self._results_since_restore = 0
        self._totals = {key: _RunningTotal() for key in (catalog.TOTAL_TIME, *_TOTAL_OF.values())}
        self._seconds_since_restore = 0.0
        self._loop_counts = self._loop_keeps_time = False
        self._host = {"done": False, "pid": os.getpid(), "hostname": platform.node()}
        self.start_clock()

    def start_clock(self) -> None:
        """The next result's `time_this_iter_s` counts from now."""
        self._started = time.monotonic()

    def recall(self, result: Mapping[str, Any]) -> None:
        """Goes on from this result."""
        self._iteration = self._iteration_of(result)
        for key, totals in self._totals.items():
            if (total := as_number(result.get(key))) is not None:
                totals.set(self._iteration, as_float(total))

    def fill(self, result: dict[str, Any]) -> None:
        iteration = self._iteration_of(result)
        self._loop_counts |= result.get(catalog.ITERATION) is not None
        result[catalog.ITERATION] = iteration
        if iteration < self._iteration:  # The loop has restored a checkpoint.
            self._results_since_restore, self._seconds_since_restore = 0, 0.0
        # A second result of one iteration, such as its validation, adds to the totals of the first.
        is_second = iteration == self._iteration and self._results_since_restore > 0
        totals = {key: total.before(iteration + is_second) for key, total in self._totals.items()}
        # Where the loop keeps the time itself, its next total will leave this result's time out.
        self._loop_keeps_time |= catalog.TOTAL_TIME in result
        elapsed = 0.0 if is_second and self._loop_keeps_time else time.monotonic() - self._started
        seconds = as_float(as_number(result.setdefault("time_this_iter_s", elapsed)) or 0)
        self._results_since_restore += 1
        self._seconds_since_restore += seconds
        for increment_key, key in _TOTAL_OF.items():
            if increment_key in result and (step := as_number(result[increment_key])) is not None:
                total = totals[key] + as_float(step)
                result.setdefault(key, int(total) if total.is_integer() else total)
        counters = {
            **self._host,
            "date": time.strftime("%Y-%m-%d_%H-%M-%S"),
            "timestamp": int(time.time()),
            catalog.TOTAL_TIME: totals[catalog.TOTAL_TIME] + seconds,
            "time_since_restore": self._seconds_since_restore,
            "iterations_since_restore": self._results_since_restore,
        }
        for key, value in counters.items():
            result.setdefault(key, value)
        self.recall(result)

    def _iteration_of(self, result: Mapping[str, Any]) -> int:
        reported = result.get(catalog.ITERATION)
        if reported is None:
            return self._iteration + (not self._loop_counts)
        number = as_number(reported)
        if number is None or not 0 <= number < 2**62 or number != int(number):
            raise ValueError(f"{catalog.ITERATION} must be a whole number, not {reported!r}")
        return int(number)
