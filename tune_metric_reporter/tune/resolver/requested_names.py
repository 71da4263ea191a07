"""Collects the metric names that the parts of a run were given."""

import os
from typing import Any

from ray.tune.experiment import Trial
from ray.tune.stopper import ExperimentPlateauStopper, NoopStopper

from ...metrics import catalog
from ...metrics.notices import quoted
from .. import ray_private
from .proxies import PLATEAU_STOPPERS
from .watch import Watch


class Askers:
    """Registers each name with the watch. A name is vital only where stock Ray would raise for
    it, or where nothing else would end the trials."""

    def __init__(
        self,
        watch: Watch,
        controller: ray_private.Controller,
        scheduler: ray_private.SchedulerSettings,
    ) -> None:
        self._watch = watch
        strict = os.environ.get("TUNE_DISABLE_STRICT_METRIC_CHECKING") != "1"
        stoppers = list(ray_private.single_stoppers(controller.stopper))
        self._ways_to_end = sum(not isinstance(s, NoopStopper) for s in stoppers)
        self._ways_to_end += scheduler.max_t is not None

        self._ask(controller.metric, "TuneConfig(metric={})", strict)
        ranker = type(scheduler.ranker).__name__
        self.scheduler_names = [
            *self._ask(controller.scheduler.metric, ranker + "(metric={})", strict),
            *self._ask(scheduler.time_attr, ranker + "(time_attr={})", scheduler.needs_time),
        ]
        # A wrapper hands TuneConfig's metric inwards, and keeps none itself.
        innermost = _innermost(controller.search_algorithm)
        metrics = innermost.metric or controller.search_algorithm.metric
        searcher = type(innermost).__name__
        self.searcher_names = [
            name
            for metric in (metrics if isinstance(metrics, list | tuple) else [metrics])
            for name in self._ask(metric, searcher + "(metric={})", strict)
        ]
        for stopper in stoppers:
            if isinstance(stopper, PLATEAU_STOPPERS):
                is_vital = self._ways_to_end == 1 or isinstance(stopper, ExperimentPlateauStopper)
                asker = type(stopper).__name__ + "(metric={})"
                self._ask(ray_private.plateau_metric(stopper), asker, is_vital)

    def add_trial(self, trial: Trial) -> None:
        """Each trial carries its own criteria, which for a restored one are its first run's."""
        is_sole = self._ways_to_end + len(trial.stopping_criterion) == 1
        for name in trial.stopping_criterion:
            self._ask(name, "stop={{{}: ...}}", is_sole)
        score = ray_private.checkpoint_score_attribute(trial)
        self._ask(score, "CheckpointConfig(checkpoint_score_attribute={})", is_vital=False)

    def _ask(self, name: Any, asker: str, is_vital: bool) -> list[str]:
        # Ray fills these in itself, and they are no measurements.
        if not isinstance(name, str) or name.split("/")[0] in ("", catalog.UNNAMED, catalog.CONFIG):
            return []
        self._watch.request(name, asker.format(quoted(name)), is_vital)
        return [name]


def _innermost(searcher: Any) -> Any:
    while hasattr(searcher, "searcher"):
        searcher = searcher.searcher
    return searcher
