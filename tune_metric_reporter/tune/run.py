"""The running experiment, as our reporter and callbacks find it during set-up."""

from collections.abc import Callable, Mapping
from typing import Any

from ray.tune import Callback
from ray.tune.experiment import Trial

from ..metrics import catalog
from ..metrics.names import Names
from ..metrics.notices import Notices
from .other_loggers import logging_once
from .ray_private import Controller, Part, is_available
from .ray_private.schedulers import SchedulerSettings
from .resolver.interceptor import Observer, ResultInterceptor

_STEPS_BETWEEN_TIDYING = 64


class Run(Callback):
    """One per experiment that holds any of our objects."""

    def __init__(self, controller: Controller) -> None:
        self._controller = controller
        self._scheduler = scheduler = SchedulerSettings.of(controller.scheduler)
        self._names = Names(sure=True)
        #: Shared, so that a problem with a result is reported once and not by each logger.
        self.notices = Notices()
        self._interceptor: ResultInterceptor | None = None
        #: Each is called with every result, before any part of Tune reads it.
        self.observers: list[Observer] = []
        #: Each is called when the experiment ends, also after an exception in the driver.
        self.on_end: list[Callable[[], None]] = []
        #: The user's callbacks and Ray's default ones.
        self.callbacks = controller.callbacks

        searcher = getattr(controller.search_algorithm, "searcher", None)
        metrics, modes = getattr(searcher, "metric", None), getattr(searcher, "mode", None)
        goals = [
            (controller.metric, controller.mode or scheduler.mode),
            (controller.scheduler.metric, scheduler.mode or controller.mode),
            (metrics, modes),
        ]
        named = (goal for goal in goals if isinstance(goal[0], str) and goal[0] != catalog.UNNAMED)
        self.metric, self.mode = next(named, (None, controller.mode or scheduler.mode))
        #: Each (metric, mode) that the run optimises: several under a multi-objective searcher.
        self.objectives = [(self.metric, self.mode)] if self.metric else []
        if isinstance(metrics, list | tuple) and isinstance(modes, list | tuple):
            self.objectives = list(zip(metrics, modes, strict=False))

        self.stop = controller.stop
        self.time_limit: tuple[str, float] | None = None
        if scheduler.time_attr and scheduler.max_t is not None:
            self.time_limit = (scheduler.time_attr, scheduler.max_t)
        budget = controller.time_budget_s
        self.time_budget_s: float | None = (
            budget.total_seconds() if hasattr(budget, "total_seconds") else budget
        )
        self.mutated_parameters = list(scheduler.mutated_parameters)
        self.filesystem, self.experiment_path = controller.filesystem, controller.experiment_path

        self._frees_results = is_available(Part.MEMORY)
        controller.run = self
        controller.callbacks = [*logging_once(self.callbacks), self]

    @property
    def aliases(self) -> Mapping[str, str]:
        """The user's own names, and those that a restored experiment had stored."""
        return self._names.aliases

    def resolve_names(self, aliases: Mapping[str, str] | None = None) -> None:
        if self._interceptor is None and is_available(Part.RESULTS):
            self._interceptor = ResultInterceptor(
                self._controller, self._scheduler, self._names, self.notices, self.observers
            )
            self.add_callback(self._interceptor)
        if self._interceptor and aliases:
            self._interceptor.requests.add_aliases(aliases)

    def add_callback(self, callback: Any) -> None:
        """Has Tune call one more callback, after all the user's. Tune does not call its `setup`."""
        self._controller.callbacks = [*self._controller.callbacks, callback]

    def waiting(self) -> list[str]:
        """The names that the run was given and that no trial has reported a value for."""
        return [r.name for r in self._interceptor.requests.waiting()] if self._interceptor else []

    def on_step_end(self, iteration: int, trials: list[Trial], **info: Any) -> None:
        if self._frees_results and iteration % _STEPS_BETWEEN_TIDYING == 0:
            self._controller.forget_handled_results()

    def on_experiment_end(self, trials: list[Trial], **info: Any) -> None:
        for end in self.on_end:
            end()


def join_run(resolves_names: bool = True) -> Run | None:
    """Call from a `setup` method. Returns the run that called it, if Tune did."""
    controller = Controller.calling()
    if controller is None:
        return None
    run: Run = controller.run or Run(controller)
    if resolves_names:
        run.resolve_names()
    return run
