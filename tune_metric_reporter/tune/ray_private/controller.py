"""Finds the running experiment's controller, and gets in ahead of its handling of a result."""

import logging
import sys
import threading
from collections.abc import Callable, Mapping
from functools import cache, wraps
from importlib import import_module
from typing import Any, Protocol

from ray.tune.experiment import Trial

from .names import Part, is_available
from .trials import ranking_unscored_checkpoints_last

_TRAINING_METHODS = ("train", "train_buffered")

_controller_log = logging.getLogger("ray.tune.execution.tune_controller")


def _run_frame(frame: Any) -> Any:
    """The frame of `tune.run` at or above this one, if there is one."""
    code = import_module("ray.tune.tune").run.__code__
    while frame is not None and frame.f_code is not code:
        frame = frame.f_back
    return frame


def watch_calling_run() -> Callable[[], bool]:
    """Returns a test of whether the `tune.run` that called us may still be going.

    Tune tells no one when a second Ctrl-C ends it. Only its own thread can find that out.
    """
    thread, frame = threading.get_ident(), _run_frame(sys._getframe())
    return lambda: threading.get_ident() != thread or _run_frame(sys._getframe()) is frame


class Interceptor(Protocol):
    def process_result(
        self, trial: Trial, result: dict[str, Any], process: Callable[[dict[str, Any]], Any]
    ) -> Any:
        """Surrounds Tune's handling of a result, which is `process`."""

    def prepare_flat_result(self, flat: dict[str, Any]) -> None:
        """Replaces Tune's check of metric names. The stop dict is held against `flat` next."""

    def prepare_checkpoint(self, trial: Trial, metrics: dict[str, Any]) -> dict[str, Any]:
        """Returns the metrics that a new checkpoint is ranked by and stored with."""


class Controller:
    """The parts of a running experiment that no public hook hands over."""

    def __init__(self, run_locals: Mapping[str, Any]) -> None:
        self._runner = runner = run_locals["runner"]
        # What we attach goes on the list of callbacks, which Tune leaves out of its pickled state.
        self._callback_list = runner._callbacks
        self.metric: str | None = run_locals["metric"]
        self.mode: str | None = run_locals["mode"]
        spec = run_locals["experiments"][0].spec
        self.stop: Mapping[str, Any] = spec["stop"]
        self.time_budget_s = spec["time_budget_s"]
        self.scheduler = runner._scheduler_alg
        self.search_algorithm = runner._search_alg
        self.stopper = runner._stopper
        self.filesystem = runner._storage.storage_filesystem
        self.experiment_path: str = runner._storage.experiment_fs_path

    @classmethod
    def calling(cls) -> "Controller | None":
        """The experiment whose start-up has called us, if one has."""
        frame = _run_frame(sys._getframe())
        if frame is None or not is_available(Part.RUN, [frame.f_locals.get("runner")]):
            return None
        return cls(frame.f_locals)

    @property
    def run(self) -> Any:
        """Our own object for this experiment, so that all our callbacks share one."""
        return getattr(self._callback_list, "_metric_run", None)

    @run.setter
    def run(self, run: Any) -> None:
        self._callback_list._metric_run = run

    @property
    def callbacks(self) -> list[Any]:
        return list(self._callback_list._callbacks)

    @callbacks.setter
    def callbacks(self, callbacks: list[Any]) -> None:
        self._callback_list._callbacks = callbacks

    def intercept(self, interceptor: Interceptor, scheduler: Any, search_algorithm: Any) -> None:
        """Needs Part.RESULTS. Tune pickles neither its scheduler nor its searcher with itself."""
        _wrap_results(self._runner.__class__)
        self._callback_list._metric_interceptor = interceptor
        self._runner._scheduler_alg = scheduler
        self._runner._search_alg = search_algorithm
        if is_available(Part.SPEED, [self._runner]):
            _spare_debug_messages(self._runner._actor_manager)

    def intercept_checkpoints(self) -> None:
        """Needs Part.CHECKPOINTS."""
        _wrap_checkpoints(self._runner.__class__)
        self._callback_list._metric_ranks_checkpoints = True

    def set_stopper(self, stopper: Any) -> None:
        """Tune pickles its stopper, so put `self.stopper` back before the step ends."""
        self._runner._stopper = stopper

    def forget_handled_results(self) -> None:
        """Needs Part.MEMORY. Tune keeps the reference to every finished task until its actor
        stops, and with it the pickled result."""
        manager = self._runner._actor_manager
        awaited = manager._actor_task_events.get_futures()
        for futures in manager._tracked_actors_to_task_futures.values():
            futures.intersection_update(awaited)

    def trials(self) -> list[Trial]:
        return list(self._runner.get_trials())


def _interceptor_of(runner: Any) -> Any:
    return getattr(runner._callbacks, "_metric_interceptor", None)


@cache
def _wrap_results(cls: Any) -> None:
    process, validate = cls._process_trial_result, cls._validate_result_metrics

    @wraps(process)
    def process_result(runner: Any, trial: Trial, result: dict[str, Any]) -> Any:
        if (ours := _interceptor_of(runner)) is None:
            return process(runner, trial, result)
        if type(result) is _UnprintedResult:
            result = dict(result)
        return ours.process_result(trial, result, lambda ready: process(runner, trial, ready))

    @wraps(validate)
    def validate_result(runner: Any, result: dict[str, Any]) -> Any:
        ours = _interceptor_of(runner)
        return validate(runner, result) if ours is None else ours.prepare_flat_result(result)

    cls._process_trial_result, cls._validate_result_metrics = process_result, validate_result


@cache
def _wrap_checkpoints(cls: Any) -> None:
    save = cls._process_trial_save

    @wraps(save)
    def process_save(runner: Any, trial: Trial, checkpoint_value: Any) -> Any:
        is_ours = hasattr(runner._callbacks, "_metric_ranks_checkpoints")
        if not is_ours or not getattr(checkpoint_value, "checkpoint", None):
            return save(runner, trial, checkpoint_value)
        ours = _interceptor_of(runner)
        checkpoint_value.metrics = ours.prepare_checkpoint(trial, checkpoint_value.metrics)
        with ranking_unscored_checkpoints_last(trial, checkpoint_value.metrics):
            return save(runner, trial, checkpoint_value)

    cls._process_trial_save = process_save


class _UnprintedResult(dict[str, Any]):
    """A result between its actor and `_process_trial_result`. On that way Tune prints it into two
    debug messages, shown or not, which takes up to a third of the driver's time."""

    def __repr__(self) -> str:
        return super().__repr__() if _controller_log.isEnabledFor(logging.DEBUG) else "{...}"


def _unprinted(returned: Any) -> Any:
    if type(returned) is list:
        return list(map(_unprinted, returned))
    return _UnprintedResult(returned) if type(returned) is dict else returned


def _spare_debug_messages(actor_manager: Any) -> None:
    """Each run has an actor manager of its own, and Tune does not pickle it."""
    schedule = actor_manager.schedule_actor_task

    def schedule_actor_task(*args: Any, **task: Any) -> Any:
        if task.get("method_name") in _TRAINING_METHODS and (deliver := task.get("on_result")):
            task["on_result"] = lambda actor, returned: deliver(actor, _unprinted(returned))
        return schedule(*args, **task)

    actor_manager.schedule_actor_task = schedule_actor_task
