"""Stand-ins that show Tune's schedulers, searchers and stoppers only values they can judge."""

import math
from collections.abc import Callable, Container, Mapping, Sequence
from typing import Any

from ray.tune.experiment import Trial
from ray.tune.schedulers import (
    AsyncHyperBandScheduler,
    HyperBandScheduler,
    MedianStoppingRule,
    PopulationBasedTraining,
    TrialScheduler,
)
from ray.tune.stopper import ExperimentPlateauStopper, TrialPlateauStopper

from ...metrics import catalog
from ...metrics.flatten import as_reported
from .. import ray_private
from .watch import Reading

PLATEAU_STOPPERS = (TrialPlateauStopper, ExperimentPlateauStopper)

#: Gives a trial's last real values, by trial id and then by name.
LastValues = Callable[[str], Mapping[str, Any]]


class StandIn:
    """Passes for the object that it wraps, and forwards all that it does not define."""

    def __init__(self, wrapped: Any) -> None:
        self._wrapped = wrapped

    def __getattr__(self, name: str) -> Any:
        return getattr(self._wrapped, name)

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return type(self._wrapped)


def _is_nan(value: Any) -> bool:
    return isinstance(value, float) and math.isnan(value)


def _fill(result: dict[str, Any], names: Sequence[str], values: Mapping[str, Any]) -> bool:
    """Puts the last real values into a flat result, and says whether every name has one."""
    result.update((name, values[name]) for name in names if name in values)
    return all(name in values for name in names)


class SchedulerGate(StandIn):
    """Hides a trial from the scheduler until it can be ranked, but for the time limit."""

    def __init__(
        self,
        scheduler: Any,
        settings: ray_private.SchedulerSettings,
        names: Sequence[str],
        last_values: LastValues,
    ) -> None:
        super().__init__(scheduler)
        self._settings, self._ranker = settings, settings.ranker
        self._names = names
        self._last_values = last_values
        self._late: set[str] = set()
        #: The restored counters that the current result owes to us.
        self.lent_counters: Sequence[str] = ()

    def on_trial_result(self, tune_controller: Any, trial: Trial, result: dict[str, Any]) -> Any:
        values = self._last_values(trial.trial_id)
        time, limit = values.get(self._settings.time_attr or ""), self._settings.max_t
        out_of_time = time is not None and limit is not None and time >= limit
        # A user's own scheduler may decide by anything, so it sees all that stock Ray shows it.
        is_exempt = not self._settings.ranks and all(name in result for name in self._names)
        if not _fill(result, self._names, values) and not is_exempt:
            self._late.add(trial.trial_id)
            return TrialScheduler.STOP if out_of_time else TrialScheduler.CONTINUE
        if isinstance(self._ranker, HyperBandScheduler) and trial.trial_id in self._late:
            if out_of_time:
                return TrialScheduler.STOP
            # HyperBand never resumes a trial that has skipped a milestone.
            milestone = ray_private.hyperband_milestone(self._ranker, trial)
            result[self._settings.time_attr or ""] = min(time or 0, milestone)
        self._rank_divergence_last(result)
        decision = self._wrapped.on_trial_result(tune_controller, trial, result)
        if isinstance(self._ranker, PopulationBasedTraining):
            # PBT restores clones with this very dict.
            for name in self.lent_counters:
                result.pop(name, None)
        return decision

    def on_trial_complete(self, tune_controller: Any, trial: Trial, result: dict[str, Any]) -> None:
        self._late.discard(trial.trial_id)
        if _fill(result, self._names, self._last_values(trial.trial_id)):
            self._rank_divergence_last(result)
        elif isinstance(self._ranker, MedianStoppingRule | AsyncHyperBandScheduler):
            return  # All they do at the end is to rank.
        self._wrapped.on_trial_complete(tune_controller, trial, result)

    def choose_trial_to_run(self, tune_controller: Any) -> Any:
        trial = self._wrapped.choose_trial_to_run(tune_controller)
        is_pbt = isinstance(self._ranker, PopulationBasedTraining)
        if trial is None and (is_pbt or isinstance(self._ranker, HyperBandScheduler)):
            live = tune_controller.get_live_trials()
            if all(waiting.status == Trial.PAUSED for waiting in live):
                if is_pbt:
                    ray_private.release_synchronous_pbt(self._ranker, live)
                else:
                    ray_private.release_hyperband(self._ranker, tune_controller, live)
        return trial

    def _rank_divergence_last(self, result: dict[str, Any]) -> None:
        # These sort scores, and one NaN misplaces the others. PB2 cannot fit an infinite score.
        ranker, metric = self._ranker, self._wrapped.metric
        sorts = isinstance(
            ranker, HyperBandScheduler | MedianStoppingRule | PopulationBasedTraining
        )
        if sorts and not self._settings.is_pb2 and _is_nan(result.get(metric)):
            result[metric] = -math.inf if self._settings.mode == "max" else math.inf


class SearcherGate(StandIn):
    """Tells the searcher of a trial's results only once they hold all its metrics."""

    def __init__(self, algorithm: Any, names: Sequence[str], last_values: LastValues) -> None:
        super().__init__(algorithm)
        self._names = names
        self._last_values = last_values

    def on_trial_result(self, trial_id: str, result: dict[str, Any]) -> None:
        result = dict(result)  # The scheduler may have kept this dict, with scores of its own.
        if _fill(result, self._names, self._last_values(trial_id)):
            self._wrapped.on_trial_result(trial_id, result)

    def on_trial_complete(
        self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False
    ) -> None:
        if result is not None and not _fill(result, self._names, self._last_values(trial_id)):
            result = None
        self._wrapped.on_trial_complete(trial_id, result=result, error=error)


class StopperGate:
    """Shows plateau stoppers measured values only, under the names that they were given."""

    def __init__(self, stopper: Any, names: Container[str]) -> None:
        self._names = names
        self.stoppers = list(ray_private.single_stoppers(stopper))
        self.readings: Mapping[str, Reading] = {}

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return any(self._ask(stopper, trial_id, result) for stopper in self.stoppers)

    def _ask(self, stopper: Any, trial_id: str, result: dict[str, Any]) -> Any:
        name = ray_private.plateau_metric(stopper) if isinstance(stopper, PLATEAU_STOPPERS) else ""
        if name not in self._names:
            return stopper(trial_id, result)
        value = self.readings[name].value if name in self.readings else None
        # NaN would stay among the experiment's top values for good.
        if value is None or (_is_nan(value) and isinstance(stopper, ExperimentPlateauStopper)):
            return False
        return stopper(trial_id, {**result, name: value})


class AliasGate(StandIn):
    """Keeps aliases from Ray's own TensorBoard logger, which would chart each a second time."""

    def on_trial_result(self, result: dict[str, Any], **info: Any) -> None:
        reported = as_reported(result) if catalog.ALIASES in result else result
        self._wrapped.on_trial_result(result=reported, **info)
