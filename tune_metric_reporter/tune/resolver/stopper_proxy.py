"""Shows plateau stoppers measured values, under the names that they were given."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from ray.tune.stopper import ExperimentPlateauStopper, NoopStopper

from ..ray_private.schedulers import is_rays_own, plateau_length, plateau_metric
from .requested_names import RequestedNames
from .trial_metrics import Gap, TrialMetrics


class StopperProxy:
    """Stands in for the run's stopper while Tune handles a result."""

    def __init__(
        self, stoppers: Sequence[Any], requests: RequestedNames, trials: Mapping[str, TrialMetrics]
    ) -> None:
        stoppers = [stopper for stopper in stoppers if not isinstance(stopper, NoopStopper)]
        self._stoppers = list(stoppers)
        names = []
        for at, stopper in enumerate(stoppers):
            is_rays = is_rays_own(stopper, "__call__")
            is_fatal = is_rays and isinstance(stopper, ExperimentPlateauStopper)
            asker = type(stopper).__name__ + "(metric=NAME)"
            for name in requests.add_for_run(plateau_metric(stopper), asker, is_fatal):
                self._stoppers[at] = _Plateau(stopper, name, trials)
                names += [name] if is_rays else []
        #: The names of the plateau stoppers, if there is no other kind. Otherwise None.
        self.sole_names = names if len(names) == len(stoppers) else None

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return any(stopper(trial_id, result) for stopper in self._stoppers)


class _Plateau:
    def __init__(self, stopper: Any, name: str, trials: Mapping[str, TrialMetrics]) -> None:
        self._stopper, self._name, self._trials = stopper, name, trials
        self._is_of_experiment = isinstance(stopper, ExperimentPlateauStopper)
        # Per trial: how many results in a row have measured the name, now and at the most.
        self._streak: Counter[str] = Counter()
        self._longest_streak: Counter[str] = Counter()

    def __call__(self, trial_id: str, result: dict[str, Any]) -> Any:
        metrics, name = self._trials[trial_id], self._name
        if reading := metrics.measured.get(name):
            # Stock Ray looks only at the top level, so it never finds a slash path.
            is_at_top = reading.key == name and name in result
            streak = self._streak[trial_id] = self._streak[trial_id] + 1 if is_at_top else 1
            self._longest_streak[trial_id] = max(streak, self._longest_streak[trial_id])
            # NaN would stay among the experiment's top values for good.
            if self._is_of_experiment and reading.number != reading.number:
                return False
            return self._stopper(trial_id, result if is_at_top else {**result, name: reading.value})
        self._streak[trial_id] = 0
        if metrics.gaps[name] in (Gap.ABSENT, Gap.NONE) and self._counts_gaps(trial_id):
            with suppress(KeyError, TypeError):
                return self._stopper(trial_id, result)
        return False

    def _counts_gaps(self, trial_id: str) -> bool:
        """Whether to pass a gap on, as stock Ray does. It then interrupts the plateau.

        Not for a metric that comes only now and then: under stock Ray it never has a plateau.
        """
        if not is_rays_own(self._stopper, "__call__"):
            return True
        longest = self._longest_streak[trial_id]
        return not self._is_of_experiment and not 0 < longest < plateau_length(self._stopper)
