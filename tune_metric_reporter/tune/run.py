"""The running experiment, as our reporter and callbacks find it during set-up."""

from collections.abc import Mapping
from typing import Any

from ..metrics import catalog
from ..metrics.notices import quoted
from . import ray_private
from .resolver.interceptor import Resolution

_URI_SCHEMES = {"s3": "s3://", "gcs": "gs://", "hdfs": "hdfs://"}


class Run(Resolution):
    """One for each experiment that holds any of our objects."""

    def __init__(self, controller: ray_private.Controller) -> None:
        scheduler = ray_private.SchedulerSettings.of(controller.scheduler)
        super().__init__(controller, scheduler)
        searcher = getattr(controller.search_algorithm, "searcher", None)
        goals = [
            (controller.metric, controller.mode or scheduler.mode),
            (controller.scheduler.metric, scheduler.mode or controller.mode),
            (getattr(searcher, "metric", None), getattr(searcher, "mode", None)),
        ]
        named = (goal for goal in goals if isinstance(goal[0], str) and goal[0] != catalog.UNNAMED)
        self.metric, self.mode = next(named, (None, controller.mode or scheduler.mode))
        #: Each (metric, mode) that the run optimises: several under a multi-objective searcher.
        self.objectives = [(self.metric, self.mode)] if self.metric else []
        metrics, modes = goals[-1]
        if isinstance(metrics, list | tuple) and isinstance(modes, list | tuple):
            self.objectives = list(zip(metrics, modes, strict=False))
        self.callbacks = list(controller.callbacks)
        self.filesystem, self.experiment_path = controller.filesystem, controller.experiment_path
        self.stop = controller.stop
        self.time_limit: tuple[str, float] | None = None
        if scheduler.time_attr and scheduler.max_t is not None:
            self.time_limit = (scheduler.time_attr, scheduler.max_t)
        budget = controller.time_budget_s
        self.time_budget_s: float | None = (
            budget.total_seconds() if hasattr(budget, "total_seconds") else budget
        )
        self.mutated_parameters = scheduler.mutated_parameters
        scheme = _URI_SCHEMES.get(controller.filesystem.type_name, "")
        self.storage_uri = scheme + controller.experiment_path

    @property
    def aliases(self) -> Mapping[str, str]:
        return self.watch.aliases

    def add_aliases(self, aliases: Mapping[str, str]) -> None:
        self.watch.aliases.update(aliases)
        for name, target in aliases.items():
            asker = f"MetricResolver(aliases={{{quoted(name)}: {quoted(target)}}})"
            self.watch.request(name, asker, is_vital=False)

    def add_callback(self, callback: Any) -> None:
        """Has Tune call one more callback, after all the user's. Tune does not call its `setup`."""
        self._controller._runner._callbacks._callbacks.append(callback)

    def waiting(self) -> list[str]:
        """The names that the run was given and that no trial has reported a value for."""
        return [request.name for request in self.watch.waiting()]


def join_run(resolves_names: bool = True) -> Run | None:
    """Call from a `setup` method. Turns name resolution on, and returns the run that called."""
    try:
        controller = ray_private.Controller.calling()
        return None if controller is None else controller.interceptor or Run(controller)
    except ray_private.MOVED as error:
        ray_private.tell_moved("Metric names will not be resolved, nor gaps bridged.", error)
        return None
