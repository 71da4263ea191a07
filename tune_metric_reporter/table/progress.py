"""How far an experiment has come, how fast it goes, and how long it has left."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..metrics import catalog
from ..metrics.numbers import as_float, as_number
from .trial import FINISHED, RUNNING, TrialSnapshot

_COUNTER = re.compile(catalog.COUNTER)
# Below this, an estimate of the time left is mostly start-up time.
_LEAST_ADVANCE = 0.005


class Progress(NamedTuple):
    elapsed_s: float
    #: How many trials there will be, if that is known.
    total: int | None = None
    fraction: float | None = None
    left_s: float | None = None
    #: Summed over the running trials.
    steps_per_s: float = 0
    iterations_per_s: float = 0


class _Share(NamedTuple):
    version: int
    fraction: float
    steps_per_s: float
    iterations_per_s: float


class Pace:
    """Follows one experiment. A trial ends when any counter in `limits` reaches its limit."""

    def __init__(
        self,
        total: int | None = None,
        limits: Sequence[tuple[str, Any]] = (),
        time_budget_s: float | None = None,
    ) -> None:
        self._total = total
        self._budget = time_budget_s
        # A target reward also ends a trial, but says nothing of when.
        self._limits = [
            (name, as_float(number))
            for name, limit in limits
            if (number := as_number(limit)) and 0 < as_float(number) < math.inf
            if _COUNTER.fullmatch(catalog.HEADERS.get(name, name))
        ]
        self._shares: Mapping[TrialSnapshot, _Share] = {}
        self._start: tuple[float, float] | None = None

    def measure(self, trials: Sequence[TrialSnapshot], elapsed_s: float) -> Progress:
        self._shares = {t: self._share(t) for t in trials if t.status not in FINISHED}
        running = [share for trial, share in self._shares.items() if trial.status == RUNNING]
        total = self._total and max(self._total, len(trials))
        fractions, times_left = [], []
        if total and (total > 1 or self._limits):
            finished = len(trials) - len(self._shares)
            fraction = (finished + sum(share.fraction for share in self._shares.values())) / total
            fractions.append(fraction)
            # From the first look, so that what a restored run did earlier is no sign of speed.
            self._start = self._start or (elapsed_s, fraction)
            spent, advance = elapsed_s - self._start[0], fraction - self._start[1]
            if advance >= _LEAST_ADVANCE:
                times_left.append(spent * (1 - fraction) / advance)
        if self._budget:
            fractions.append(min(elapsed_s / self._budget, 1))
            times_left.append(max(self._budget - elapsed_s, 0))
        return Progress(
            elapsed_s,
            total,
            max(fractions, default=None),
            min(times_left, default=None),
            sum(share.steps_per_s for share in running),
            sum(share.iterations_per_s for share in running),
        )

    def _share(self, trial: TrialSnapshot) -> _Share:
        share = self._shares.get(trial)
        if share and share.version == trial.history.version:
            return share
        reached = max((_count(trial, name) / n for name, n in self._limits), default=0)
        seconds = _count(trial, catalog.TOTAL_TIME) or math.inf
        steps, iterations = _count(trial, catalog.HEADERS["ts"]), _count(trial, catalog.ITERATION)
        return _Share(trial.history.version, min(reached, 1), steps / seconds, iterations / seconds)


def _count(trial: TrialSnapshot, name: str) -> float:
    reading = trial.history.last(name)
    number = as_float(reading.number or 0) if reading else 0
    return number if 0 < number < math.inf else 0
