"""Has a scheduler judge only what a result measured, and rank a diverged trial last."""

import math
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from ray.tune.experiment import Trial
from ray.tune.schedulers import (
    AsyncHyperBandScheduler,
    HyperBandScheduler,
    MedianStoppingRule,
    PopulationBasedTraining,
    TrialScheduler,
)

from ...metrics import catalog
from ...metrics.numbers import as_number
from ..proxy import Proxy
from ..ray_private import schedulers
from ..ray_private.schedulers import SchedulerSettings, is_rays_own
from .requested_names import RequestedNames, is_strict
from .trial_metrics import Gap, TrialMetrics

# ASHA interpolates between scores, so an infinite one would make every cut-off NaN.
_WORST_FINITE = 1e300


class SchedulerProxy(Proxy):
    """`before_result` is called first for each result, with the flat dict that Tune passes on."""

    def __init__(
        self,
        scheduler: Any,
        settings: SchedulerSettings,
        requests: RequestedNames,
        trials: Mapping[str, TrialMetrics],
        before_result: Callable[[dict[str, Any]], None],
    ) -> None:
        super().__init__(scheduler)
        self._settings, self._ranker = settings, settings.ranker
        self._requests, self._trials, self._before_result = requests, trials, before_result
        self._is_strict = is_strict()
        # A subclass may work its metric out by itself, or decide by something else.
        ranker = scheduler if self._ranker is None else self._ranker
        self._is_rays = all(is_rays_own(item, "on_trial_result") for item in (scheduler, ranker))
        title = type(ranker).__name__
        is_fatal = self._is_strict or (self._is_rays and settings.needs_metric)
        self._metrics = requests.add_for_run(scheduler.metric, title + "(metric=NAME)", is_fatal)
        is_fatal = self._is_rays and settings.needs_time
        times = requests.add_for_run(settings.time_attr, title + "(time_attr=NAME)", is_fatal)
        self._names = [*self._metrics, *times]
        # The trials that passed one of HyperBand's milestones in a gap.
        self._overdue: set[str] = set()
        self._failed: list[Trial] = []

    def on_trial_result(self, tune_controller: Any, trial: Trial, result: dict[str, Any]) -> Any:
        self._before_result(result)
        metrics = self._trials[trial.trial_id]
        if self._ranker is None:
            return self._wrapped.on_trial_result(tune_controller, trial, result)
        gaps = metrics.gaps_in(result, self._names)
        changes = self._changes_for_hyperband(trial, metrics, gaps)
        if (gaps or trial.trial_id in self._overdue) and self._is_out_of_time(metrics):
            return TrialScheduler.STOP
        shown = self._shown(result, gaps, changes)
        if shown is None:
            return TrialScheduler.CONTINUE
        if self._failed and isinstance(self._ranker, PopulationBasedTraining):
            schedulers.excuse_from_meeting(self._ranker, self._failed)
        with self._ranking_divergence_last(result):
            decision = self._wrapped.on_trial_result(tune_controller, trial, shown)
        if shown is not result:
            # The searcher gets `result` next, and BOHB's scheduler leaves it a note there.
            result.update({key: value for key, value in shown.items() if key not in result})
        if isinstance(self._ranker, PopulationBasedTraining):
            # PBT restores clones with this very dict, and they would report such a counter frozen.
            for name in catalog.RESTORED_COUNTERS:
                if metrics.keys.get(name, name) != name:
                    shown.pop(name, None)
        return decision

    def on_trial_complete(self, tune_controller: Any, trial: Trial, result: dict[str, Any]) -> None:
        self._overdue.discard(trial.trial_id)
        metrics = self._trials.get(trial.trial_id)
        # These two rank the last result once more. The others only tidy up.
        if metrics and isinstance(self._ranker, AsyncHyperBandScheduler | MedianStoppingRule):
            gaps = metrics.gaps_in(result, self._names)
            if gaps and isinstance(self._ranker, MedianStoppingRule) and self._is_rays:
                return  # It would keep the result, and later raise for the missing key.
            shown = self._shown(result, gaps, {})
            if shown is None:
                return
            result = shown
        self._wrapped.on_trial_complete(tune_controller, trial, result)

    def on_trial_error(self, tune_controller: Any, trial: Trial) -> None:
        self._failed.append(trial)
        self._wrapped.on_trial_error(tune_controller, trial)

    def choose_trial_to_run(self, tune_controller: Any) -> Any:
        trial = self._wrapped.choose_trial_to_run(tune_controller)
        is_pbt = isinstance(self._ranker, PopulationBasedTraining)
        if trial is None and (is_pbt or isinstance(self._ranker, HyperBandScheduler)):
            # Tune counts a trial that has failed for good as live.
            live = [other for other in tune_controller.get_live_trials() if not other.is_finished()]
            if all(waiting.status == Trial.PAUSED for waiting in live):
                if is_pbt:
                    schedulers.release_synchronous_pbt(self._ranker, live)
                else:
                    schedulers.release_hyperband(self._ranker, tune_controller, live)
        return trial

    def _shown(
        self, result: dict[str, Any], gaps: Mapping[str, Gap], changes: Mapping[str, Any]
    ) -> dict[str, Any] | None:
        """What the scheduler gets to see of a flat result, if anything."""
        if not gaps:
            changes = {**changes, **self._score_if_diverged(result)}
            return {**result, **changes} if changes else result
        if self._is_rays:
            if self._settings.needs_time:
                return None
            # Ray's other schedulers let a result without their keys pass.
            return {key: value for key, value in result.items() if key not in gaps}
        # The user's own code gets what it would under stock Ray, where that would not have raised.
        as_on_stock = {Gap.ABSENT} if self._settings.ranks else {Gap.ABSENT, Gap.NONE, Gap.STALE}
        would_raise = self._is_strict and Gap.ABSENT in map(gaps.get, self._metrics)
        if would_raise or not as_on_stock.issuperset(gaps.values()):
            return None
        stale = {name: math.nan for name, gap in gaps.items() if gap is Gap.STALE}
        return {**result, **stale} if stale else result

    def _is_out_of_time(self, metrics: TrialMetrics) -> bool:
        limit = self._settings.max_t
        time = None if limit is None else self._time(metrics)
        if limit is None or time is None or time < limit:
            return False
        # Without strict checking, a metric that we have never seen leaves all to stock Ray.
        is_known = self._is_strict or all(self._requests[name].was_found for name in self._metrics)
        return is_known or (self._is_rays and self._settings.needs_time)

    def _time(self, metrics: TrialMetrics) -> float | None:
        return as_number(metrics.last_value(self._settings.time_attr or ""))

    def _changes_for_hyperband(
        self, trial: Trial, metrics: TrialMetrics, gaps: Mapping[str, Gap]
    ) -> dict[str, Any]:
        """HyperBand never resumes a trial that is past its next milestone, so it is told less."""
        if not isinstance(self._ranker, HyperBandScheduler):
            return {}
        time = self._time(metrics) or 0
        milestone = schedulers.hyperband_milestone(self._ranker, trial)
        is_hidden = bool(gaps) and self._shown({}, gaps, {}) is None
        if is_hidden and time >= milestone:
            self._overdue.add(trial.trial_id)
        is_overdue = trial.trial_id in self._overdue
        return {self._settings.time_attr or "": min(time, milestone)} if is_overdue else {}

    def _worst(self) -> float:
        return -math.inf if self._settings.mode == "max" else math.inf

    def _has_diverged(self, result: Mapping[str, Any]) -> bool:
        score = as_number(result.get(self._wrapped.metric)) if self._settings.ranks else None
        return score is not None and (score != score or score == self._worst())

    def _score_if_diverged(self, result: Mapping[str, Any]) -> dict[str, float]:
        if not self._has_diverged(result):
            return {}
        score = self._worst()
        if isinstance(self._ranker, PopulationBasedTraining):
            score = math.nan
        elif isinstance(self._ranker, AsyncHyperBandScheduler):
            score = math.copysign(_WORST_FINITE, score)
        return {self._wrapped.metric: score}

    def _ranking_divergence_last(self, result: Mapping[str, Any]) -> AbstractContextManager[Any]:
        if isinstance(self._ranker, PopulationBasedTraining):
            return schedulers.pbt_ranking_nan_last(self._ranker)
        if isinstance(self._ranker, MedianStoppingRule) and self._has_diverged(result):
            return schedulers.median_rule_judging_by(self._ranker, self._worst())
        return nullcontext()
