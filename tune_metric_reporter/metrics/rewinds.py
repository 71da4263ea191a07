"""Notices when a result does not carry on from the one before it."""

import math
from collections import deque
from collections.abc import Mapping
from enum import Enum, auto
from typing import Any

from . import catalog
from .flatten import flatten_tree
from .numbers import as_number

# How many results back a trial's own checkpoint can be told from another trial's.
REMEMBERED_RESULTS = 1000
# A spreadsheet saves fewer digits than Tune wrote.
_ROUNDING = 1e-7
# Two trials that have run for less than this may agree on their time to the clock's last digit.
_BRIEF_S = 0.02


class Rewind(Enum):
    #: Back to one of its own checkpoints, or to the start.
    RETRIED = auto()
    #: On from another trial's checkpoint, as after a PBT exploit.
    CLONED = auto()


class RewindFinder:
    """Follows one trial's iterations.

    A clone may carry on at the very next iteration, but it also takes over its donor's
    `time_total_s`. That gives it away, in stored logs as well as in a live run.
    """

    def __init__(self) -> None:
        #: The latest result's iteration. Results that have none are counted.
        self.iteration = 0
        self._total_times: deque[Any] = deque(maxlen=REMEMBERED_RESULTS)
        self._config: Any = None

    def follow(self, result: Mapping[Any, Any]) -> Rewind | None:
        previous, iteration = self.iteration, result.get(catalog.ITERATION)
        self.iteration = iteration if type(iteration) is int else previous + 1
        undone = previous + 1 - self.iteration
        rewind = None
        if (undone or result.get("iterations_since_restore") == 1) and self._total_times:
            rewind = self._rewind(result, undone)
        self._total_times.append(result.get(catalog.TOTAL_TIME))
        self._config = result.get(catalog.CONFIG)
        return rewind

    def _rewind(self, result: Mapping[Any, Any], undone: int) -> Rewind | None:
        """`undone` counts the iterations that the trial went back. Below 0, it skipped some."""
        times = self._total_times
        for _ in range(min(undone, len(times))):
            times.pop()
        if times and result.get("iterations_since_restore") == 1:
            seconds = (times[-1], result.get("time_this_iter_s"), result.get(catalog.TOTAL_TIME))
            before, spent, total = (as_number(value) or math.nan for value in seconds)
            if abs(before + spent - total) > _ROUNDING * total:
                return Rewind.CLONED
            if before < _BRIEF_S and _numbers(result.get(catalog.CONFIG)) != _numbers(self._config):
                return Rewind.CLONED
        if undone == 1 and (as_number(result.get("iterations_since_restore")) or 0) > 1:
            return None  # A second result of one iteration, such as its validation.
        return Rewind.RETRIED if undone > 0 else None


def _numbers(config: Any) -> dict[str, Any]:
    """What PBT changes in a clone's config. Copies of other objects need not be equal."""
    values = flatten_tree(config).items() if isinstance(config, Mapping) else ()
    return {path: n for path, value in values if (n := as_number(value)) is not None and n == n}
