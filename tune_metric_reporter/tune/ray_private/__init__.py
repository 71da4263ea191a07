"""Every touch of a private Ray name. tests/test_ray_contract.py holds Ray to each of them.

The wrappers sit on Ray's classes and modules, because Tune pickles its controller. They act only
in runs that hold one of our objects.
"""

import copy
import logging
import math
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, wraps
from importlib import import_module
from operator import attrgetter
from typing import Any, ParamSpec, Protocol, TypeVar

import ray
from ray.tune.experiment import Trial
from ray.tune.schedulers import (
    AsyncHyperBandScheduler,
    HyperBandScheduler,
    MedianStoppingRule,
    PopulationBasedTraining,
)
from ray.tune.stopper import CombinedStopper

from ...metrics.flatten import flatten_tree
from ...metrics.notices import Notices

P = ParamSpec("P")
T = TypeVar("T")

# What Ray's own AttributeError, ImportError or KeyError means here: a name has moved.
MOVED = (AttributeError, ImportError, KeyError)

_TRAINING_METHODS = ("train", "train_buffered")

_controller_log = logging.getLogger("ray.tune.execution.tune_controller")
_notices = Notices()
_console_owners: list[type] = []


def _misfit(error: Exception, consequence: str) -> str:
    return (
        f"tune_metric_reporter does not fit Ray {ray.__version__}, which has moved a name that it "
        f"relies on ({type(error).__name__}: {error}). {consequence} "
        "Upgrade tune_metric_reporter, or use a Ray version that it lists as tested."
    )


def tell_moved(consequence: str, error: Exception) -> None:
    _notices.once(consequence, _misfit(error, consequence))


def _mid_run(touch: Callable[P, T]) -> Callable[P, T]:
    """For a touch that comes too late to leave the run to stock Ray."""

    @wraps(touch)
    def explained(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return touch(*args, **kwargs)
        except AttributeError as error:
            raise RuntimeError(_misfit(error, "The run cannot go on.")) from error

    return explained


# The console


def claim_console(reporter_class: type) -> None:
    """Makes Tune use a reporter of this class, which it would discard outside notebooks."""
    if reporter_class not in _console_owners:
        _console_owners.append(reporter_class)
    try:
        _wrap_output_choice()
    except MOVED as error:
        tell_moved("Ray will ignore MetricReporter unless RAY_AIR_NEW_OUTPUT=0 is set.", error)


@cache
def _wrap_output_choice() -> None:
    module: Any = import_module("ray.tune.tune")
    choose = module.get_air_verbosity
    code = _run_code()
    if "get_air_verbosity" not in code.co_names or "progress_reporter" not in code.co_varnames:
        raise AttributeError("tune.run no longer asks get_air_verbosity about progress_reporter")

    @wraps(choose)
    def get_air_verbosity(*args: Any, **kwargs: Any) -> Any:
        reporter = sys._getframe(1).f_locals.get("progress_reporter")
        return None if isinstance(reporter, tuple(_console_owners)) else choose(*args, **kwargs)

    module.get_air_verbosity = get_air_verbosity


def silence_result_dumps() -> None:
    """Stops Ray printing each result. Each run sets the verbosity anew, so none inherits this."""
    try:
        log: Any = import_module("ray.tune.utils.log")
        if log.has_verbosity(log.Verbosity.V2_TRIAL_NORM):
            log.set_verbosity(log.Verbosity.V1_EXPERIMENT)
    except MOVED as error:
        tell_moved("Ray will print each result beside the table.", error)


# The controller


def _run_code() -> Any:
    return import_module("ray.tune.tune").run.__code__


def _run_frame(frame: Any) -> Any:
    """The frame of `tune.run` at or above this one, if there is one."""
    code = _run_code()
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
        self.metric: str | None = run_locals["metric"]
        self.mode: str | None = run_locals["mode"]
        spec = run_locals["experiments"][0].spec
        self.stop: Mapping[str, Any] = spec["stop"]
        self.time_budget_s = spec["time_budget_s"]
        self.scheduler = runner._scheduler_alg
        self.search_algorithm = runner._search_alg
        self.stopper = runner._stopper
        self.callbacks: list[Any] = runner._callbacks._callbacks
        self.filesystem = runner._storage.storage_filesystem
        self.experiment_path: str = runner._storage.experiment_fs_path

    @classmethod
    def calling(cls) -> "Controller | None":
        """The experiment whose start-up has called us, if one has."""
        frame = _run_frame(sys._getframe())
        return None if frame is None else cls(frame.f_locals)

    @property
    def interceptor(self) -> Any:
        return _interceptor_of(self._runner)

    def intercept(
        self, interceptor: Interceptor, scheduler: Any, search_algorithm: Any, callbacks: list[Any]
    ) -> None:
        """Puts stand-ins in place of three parts that Tune leaves out of its pickled state."""
        _wrap_controller(self._runner.__class__)
        self._runner._callbacks._metric_interceptor = interceptor
        self._runner._callbacks._callbacks = callbacks
        self._runner._scheduler_alg = scheduler
        self._runner._search_alg = search_algorithm
        try:
            _spare_debug_messages(self._runner._actor_manager)
        except MOVED as error:
            tell_moved("Tune will handle results more slowly.", error)

    def set_stopper(self, stopper: Any) -> None:
        """Tune pickles its stopper, so put `self.stopper` back before the step ends."""
        self._runner._stopper = stopper

    def trials(self) -> list[Trial]:
        return list(self._runner.get_trials())


def _interceptor_of(runner: Any) -> Any:
    return getattr(runner._callbacks, "_metric_interceptor", None)


@cache
def _wrap_controller(cls: Any) -> None:
    process, validate = cls._process_trial_result, cls._validate_result_metrics
    save = cls._process_trial_save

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

    @wraps(save)
    def process_save(runner: Any, trial: Trial, checkpoint_value: Any) -> Any:
        ours = _interceptor_of(runner)
        if ours is not None and getattr(checkpoint_value, "checkpoint", None):
            checkpoint_value.metrics = ours.prepare_checkpoint(trial, checkpoint_value.metrics)
        return save(runner, trial, checkpoint_value)

    cls._process_trial_result, cls._validate_result_metrics = process_result, validate_result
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


# Schedulers and stoppers

_RANKING_SCHEDULERS = (
    AsyncHyperBandScheduler,
    HyperBandScheduler,
    MedianStoppingRule,
    PopulationBasedTraining,
)


@dataclass(frozen=True)
class SchedulerSettings:
    #: The scheduler that ranks: the run's own, or the one inside a ResourceChangingScheduler.
    ranker: Any
    #: Whether it is one of Ray's that compare trials.
    ranks: bool
    mode: str | None
    time_attr: str | None
    max_t: float | None
    #: Whether Ray raises for a result without `time_attr`.
    needs_time: bool
    #: Told without importing PB2, which loads scikit-learn.
    is_pb2: bool
    mutated_parameters: list[str]

    @classmethod
    def of(cls, scheduler: Any) -> "SchedulerSettings":
        ranker = getattr(scheduler, "_base_scheduler", scheduler)
        ranks = isinstance(ranker, _RANKING_SCHEDULERS)
        if ranks and not hasattr(ranker, "_time_attr"):
            raise AttributeError(f"{type(ranker).__name__} has no _time_attr")
        mutated = getattr(ranker, "_hyperparam_bounds", None) or {}
        mutated = getattr(ranker, "_hyperparam_mutations", None) or mutated
        max_t = getattr(ranker, "_max_t", None) or getattr(ranker, "_max_t_attr", None)
        return cls(
            ranker,
            ranks,
            mode=getattr(ranker, "_mode", None),
            time_attr=getattr(ranker, "_time_attr", None),
            max_t=max_t if getattr(ranker, "_stop_last_trials", True) else None,
            needs_time=getattr(ranker, "_require_attrs", hasattr(ranker, "_hyperbands")),
            is_pb2=hasattr(ranker, "_hyperparam_bounds"),
            mutated_parameters=list(flatten_tree(mutated)),
        )


@_mid_run
def hyperband_milestone(scheduler: Any, trial: Trial) -> float:
    """The time at which HyperBand will next compare this trial with its bracket."""
    return float(scheduler._trial_info[trial][0]._cumul_r)


@_mid_run
def release_hyperband(scheduler: Any, controller: Any, live: Iterable[Trial]) -> None:
    """Ends the trials that wait in a bracket whose last trial did not end on HyperBand's word."""
    for bracket in {scheduler._trial_info[trial][0] for trial in live}:
        if bracket.finished():
            bracket.cleanup_full(controller)


@_mid_run
def release_synchronous_pbt(scheduler: PopulationBasedTraining, live: Iterable[Trial]) -> None:
    """Moves the next meeting on if all trials wait beyond it, which would never end."""
    if scheduler._synch:
        times = [scheduler._trial_state[trial].last_train_time for trial in live]
        if times and min(times) >= scheduler._next_perturbation_sync:
            scheduler._next_perturbation_sync = min(times) + scheduler._perturbation_interval


def single_stoppers(stopper: Any) -> Iterator[Any]:
    """A stopper, or all those combined in it, in the order that Ray asks them."""
    if isinstance(stopper, CombinedStopper) and type(stopper).__call__ is CombinedStopper.__call__:
        for part in stopper._stoppers:
            yield from single_stoppers(part)
    else:
        yield stopper


plateau_metric: Callable[[Any], str] = attrgetter("_metric")


# Trials


@_mid_run
def checkpoint_score_attribute(trial: Trial) -> str | None:
    manager: Any = trial.run_metadata.checkpoint_manager
    attribute: str | None = manager.checkpoint_config.checkpoint_score_attribute
    return attribute


@_mid_run
def worst_checkpoint_score(trial: Trial) -> float:
    manager: Any = trial.run_metadata.checkpoint_manager
    return math.inf if manager.checkpoint_config.checkpoint_score_order == "min" else -math.inf


@_mid_run
def set_checkpoint_score_attribute(trial: Trial, key: str) -> None:
    manager: Any = trial.run_metadata.checkpoint_manager
    manager._checkpoint_config = copy.copy(manager._checkpoint_config)
    manager._checkpoint_config.checkpoint_score_attribute = key


@_mid_run
def latest_checkpoint_metrics(trial: Trial) -> Mapping[str, Any]:
    """The metrics that the trial was, or would be, restored with."""
    manager: Any = trial.run_metadata.checkpoint_manager
    latest = manager.latest_checkpoint_result
    return (latest and latest.metrics) or {}


def stored_result(trial: Trial) -> Mapping[str, Any]:
    """`trial.last_result`, which is slow, and waits for the actor of a trial yet to report."""
    try:
        result = trial.run_metadata.last_result
    except AttributeError:
        return trial.last_result
    return result if isinstance(result, dict) else trial.last_result


def set_last_result(trial: Trial, result: dict[str, Any]) -> None:
    trial.run_metadata.last_result = result


@contextmanager
def statistics_kept(trial: Trial, keys: Iterable[str]) -> Iterator[None]:
    """Undoes what the block adds, under these keys, to the figures `get_best_result` reads."""
    records: list[Any] = [trial.run_metadata.metric_analysis, trial.run_metadata.metric_n_steps]
    before = [
        (record, key, {name: copy.copy(figure) for name, figure in record.get(key, {}).items()})
        for record in records
        for key in keys
    ]
    yield
    for record, key, figures in before:
        if figures:
            record[key] = figures
        else:
            record.pop(key, None)
