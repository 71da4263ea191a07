"""Reads the settings of Ray's schedulers and stoppers, and reaches into the few that need it."""

import math
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from ray.tune.experiment import Trial
from ray.tune.schedulers import (
    AsyncHyperBandScheduler,
    HyperBandScheduler,
    MedianStoppingRule,
    PopulationBasedTraining,
)
from ray.tune.stopper import CombinedStopper, ExperimentPlateauStopper, TrialPlateauStopper

from ...metrics.flatten import flatten_tree
from .names import Part, is_available
from .overrides import overridden

_RANKING = AsyncHyperBandScheduler, HyperBandScheduler, MedianStoppingRule, PopulationBasedTraining


def is_rays_own(item: Any, method: str) -> bool:
    """Whether no subclass of the user's has overridden the method."""
    return bool(getattr(type(item), method).__module__.startswith("ray."))


@dataclass(frozen=True)
class SchedulerSettings:
    #: The scheduler that ranks: the run's own, or the one inside a ResourceChangingScheduler.
    #: None if its private names have moved, and it is left to stock Ray.
    ranker: Any = None
    #: Whether it is one of Ray's that compare trials, or a subclass of one.
    ranks: bool = False
    mode: str | None = None
    time_attr: str | None = None
    max_t: float | None = None
    #: Whether Ray's code raises for a result without `time_attr`, or without the metric.
    needs_time: bool = False
    needs_metric: bool = False
    mutated_parameters: tuple[str, ...] = ()

    @classmethod
    def of(cls, scheduler: Any) -> "SchedulerSettings":
        ranker = getattr(scheduler, "_base_scheduler", scheduler)
        if not is_available(Part.SCHEDULER, [scheduler, ranker]):
            return cls()
        mutated = getattr(ranker, "_hyperparam_bounds", None) or {}
        mutated = getattr(ranker, "_hyperparam_mutations", None) or mutated
        ranks = isinstance(ranker, _RANKING)
        max_t = getattr(ranker, "_max_t", None) or getattr(ranker, "_max_t_attr", None)
        needs_both = getattr(ranker, "_require_attrs", False)
        return cls(
            ranker,
            ranks,
            mode=getattr(ranker, "_mode", None),
            time_attr=getattr(ranker, "_time_attr", None),
            max_t=max_t if ranks and getattr(ranker, "_stop_last_trials", True) else None,
            needs_time=needs_both or isinstance(ranker, HyperBandScheduler),
            needs_metric=needs_both,
            mutated_parameters=tuple(flatten_tree(mutated)),
        )


def hyperband_milestone(scheduler: Any, trial: Trial) -> float:
    """The time at which HyperBand will next compare this trial with its bracket."""
    return float(scheduler._trial_info[trial][0]._cumul_r)


def release_hyperband(scheduler: Any, controller: Any, live: Iterable[Trial]) -> None:
    """Ends the trials that wait in a bracket whose last trial did not end on HyperBand's word."""
    for bracket in {scheduler._trial_info[trial][0] for trial in live}:
        if bracket.finished():
            bracket.cleanup_full(controller)


def release_synchronous_pbt(scheduler: PopulationBasedTraining, live: Iterable[Trial]) -> None:
    """Moves the next meeting on if all trials wait beyond it, which would never end."""
    if scheduler._synch:
        times = [scheduler._trial_state[trial].last_train_time for trial in live]
        if times and min(times) >= scheduler._next_perturbation_sync:
            scheduler._next_perturbation_sync = min(times) + scheduler._perturbation_interval


def excuse_from_meeting(scheduler: Any, trials: Iterable[Trial]) -> None:
    """Synchronous PBT would wait for ever for these trials, which have failed."""
    for trial in trials if scheduler._synch else ():
        scheduler._trial_state[trial].last_train_time = scheduler._next_perturbation_sync


def pbt_ranking_nan_last(scheduler: Any) -> AbstractContextManager[None]:
    """A context in which PBT and PB2 replace a diverged trial, and never clone one.

    The score itself stays NaN, because PB2 cannot fit its model to an infinite one.
    """
    quantiles, states = scheduler._quantiles, scheduler._trial_state

    def with_nan_last() -> tuple[list[Trial], list[Trial]]:
        for state in states.values():
            if state.last_score != state.last_score:
                state.last_score = -math.inf
        lower, upper = quantiles()
        upper = [trial for trial in upper if states[trial].last_score > -math.inf]
        return (lower, upper) if upper else ([], [])

    return overridden(scheduler, "_quantiles", with_nan_last)


def median_rule_judging_by(scheduler: Any, score: float) -> AbstractContextManager[None]:
    """A context in which MedianStoppingRule takes `score` for the trial's best so far."""
    return overridden(scheduler, "_best_result", lambda trial: score)


def single_stoppers(stopper: Any) -> list[Any] | None:
    """A stopper, or all those combined in it, in Ray's order. None if their names have moved."""
    stoppers = list(_with_parts(stopper))
    if not is_available(Part.STOPPERS, stoppers):
        return None
    return [single for single in stoppers if not _only_combines(single)]


def _only_combines(stopper: Any) -> bool:
    return isinstance(stopper, CombinedStopper) and is_rays_own(stopper, "__call__")


def _with_parts(stopper: Any) -> Iterator[Any]:
    yield stopper
    for part in getattr(stopper, "_stoppers", ()) if _only_combines(stopper) else ():
        yield from _with_parts(part)


def plateau_metric(stopper: Any) -> str | None:
    is_plateau = isinstance(stopper, TrialPlateauStopper | ExperimentPlateauStopper)
    return stopper._metric if is_plateau else None


def plateau_length(stopper: TrialPlateauStopper) -> int:
    return int(stopper._num_results)
