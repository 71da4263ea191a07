"""The private names that we rely on, and what a run loses if a Ray release moves one."""

import inspect
from collections.abc import Iterable
from enum import Enum
from pkgutil import resolve_name
from typing import Any, NamedTuple

import ray

from ...metrics.notices import Notices


class Part(Enum):
    """A part of this package that needs private names. The value says what is lost without it."""

    CONSOLE = "Ray will ignore MetricReporter unless RAY_AIR_NEW_OUTPUT=0 is set."
    QUIET = "Ray will print each result beside the table."
    RUN = "Metric names will not be resolved, and the table will not know the run's settings."
    RESULTS = "Metric names will not be resolved, nor gaps bridged."
    SCHEDULER = "The scheduler will see gaps and NaN as under stock Ray."
    STOPPERS = "Plateau stoppers will see gaps as under stock Ray."
    CHECKPOINTS = "Checkpoints will be ranked as under stock Ray."
    BEST_CHECKPOINT = "The best checkpoint will be looked for as under stock Ray, and not be shown."
    SPEED = "Tune will handle results more slowly."
    MEMORY = "The driver will keep every result in memory until its trial ends, as under stock Ray."


class PrivateNames(NamedTuple):
    part: Part
    #: A module, class or function, as `pkgutil.resolve_name` takes it.
    owner: str
    #: Its attributes, those of its instances, or a function's variables. Separated by spaces.
    names: str
    #: If set, they matter only in a run whose scheduler or stopper is of the class of this name.
    used_by: str | None = None


_CONTROLLER = "ray.tune.execution.tune_controller:TuneController"
_ACTORS = "ray.air.execution._internal:RayActorManager"
_EVENTS = "ray.air.execution._internal.event_manager:RayEventManager"
_SCHEDULERS = "ray.tune.schedulers"
_CHECKPOINTS = "ray.train._internal.checkpoint_manager:_CheckpointManager"
_METADATA = "ray.tune.trainable.metadata:_TrainingRunMetadata"


def _of(part: Part, module: str, class_name: str, names: str) -> PrivateNames:
    return PrivateNames(part, f"{module}:{class_name}", names, used_by=class_name)


PRIVATE_NAMES = (
    PrivateNames(Part.CONSOLE, "ray.tune.tune", "get_air_verbosity"),
    PrivateNames(Part.CONSOLE, "ray.tune.tune:run", "get_air_verbosity progress_reporter"),
    PrivateNames(Part.QUIET, "ray.tune.utils.log", "has_verbosity set_verbosity"),
    PrivateNames(Part.QUIET, "ray.tune.utils.log:Verbosity", "V1_EXPERIMENT V2_TRIAL_NORM"),
    PrivateNames(Part.RUN, "ray.tune.tune:run", "runner metric mode experiments"),
    PrivateNames(Part.RUN, _CONTROLLER, "_callbacks _scheduler_alg _search_alg _stopper _storage"),
    PrivateNames(Part.RUN, "ray.tune.callback:CallbackList", "_callbacks"),
    PrivateNames(Part.RESULTS, _CONTROLLER, "_process_trial_result _validate_result_metrics"),
    PrivateNames(Part.RESULTS, "ray.tune.experiment:Trial", "run_metadata"),
    PrivateNames(Part.RESULTS, _METADATA, "last_result"),
    PrivateNames(Part.CHECKPOINTS, _CONTROLLER, "_process_trial_save"),
    PrivateNames(Part.CHECKPOINTS, _METADATA, "checkpoint_manager"),
    PrivateNames(Part.CHECKPOINTS, _CHECKPOINTS, "_checkpoint_config latest_checkpoint_result"),
    PrivateNames(Part.CHECKPOINTS, _CHECKPOINTS, "_get_checkpoint_score"),
    PrivateNames(Part.BEST_CHECKPOINT, _METADATA, "checkpoint_manager"),
    PrivateNames(Part.BEST_CHECKPOINT, _CHECKPOINTS, "best_checkpoint_results"),
    PrivateNames(
        Part.BEST_CHECKPOINT, "ray.tune:ExperimentAnalysis", "_get_trial_checkpoints_with_metric"
    ),
    PrivateNames(Part.SPEED, _CONTROLLER, "_actor_manager"),
    PrivateNames(Part.SPEED, _ACTORS, "schedule_actor_task"),
    PrivateNames(Part.MEMORY, _CONTROLLER, "_actor_manager"),
    PrivateNames(Part.MEMORY, _ACTORS, "_tracked_actors_to_task_futures _actor_task_events"),
    PrivateNames(Part.MEMORY, _EVENTS, "get_futures"),
    _of(Part.STOPPERS, "ray.tune.stopper", "CombinedStopper", "_stoppers"),
    _of(Part.STOPPERS, "ray.tune.stopper", "ExperimentPlateauStopper", "_metric"),
    _of(Part.STOPPERS, "ray.tune.stopper", "TrialPlateauStopper", "_metric _num_results"),
    _of(Part.SCHEDULER, _SCHEDULERS, "ResourceChangingScheduler", "_base_scheduler"),
    _of(Part.SCHEDULER, _SCHEDULERS, "MedianStoppingRule", "_mode _time_attr _best_result"),
    _of(
        Part.SCHEDULER,
        _SCHEDULERS,
        "AsyncHyperBandScheduler",
        "_mode _time_attr _max_t _stop_last_trials",
    ),
    _of(
        Part.SCHEDULER,
        _SCHEDULERS,
        "HyperBandScheduler",
        "_mode _time_attr _max_t_attr _stop_last_trials _trial_info",
    ),
    PrivateNames(
        Part.SCHEDULER,
        _SCHEDULERS + ".hyperband:_Bracket",
        "_cumul_r finished cleanup_full",
        used_by="HyperBandScheduler",
    ),
    _of(
        Part.SCHEDULER,
        _SCHEDULERS,
        "PopulationBasedTraining",
        "_mode _time_attr _require_attrs _hyperparam_mutations _quantiles _trial_state _synch"
        " _next_perturbation_sync _perturbation_interval",
    ),
    PrivateNames(
        Part.SCHEDULER,
        _SCHEDULERS + ".pbt:_PBTTrialState",
        "last_score last_train_time",
        used_by="PopulationBasedTraining",
    ),
    _of(Part.SCHEDULER, _SCHEDULERS + ".pb2", "PB2", "_hyperparam_bounds"),
)

_notices = Notices()


def is_available(part: Part, objects: Iterable[Any] = ()) -> bool:
    """Whether this Ray has the part's names. If not, tells the user once what is lost.

    `objects` are the run's own controller, schedulers or stoppers, which are checked as they are.
    """
    by_class = {cls.__name__: item for item in objects for cls in type(item).__mro__}
    moved = [
        name
        for entry in PRIVATE_NAMES
        if entry.part is part and (entry.used_by is None or entry.used_by in by_class)
        for name in moved_names(entry, by_class.get(entry.owner.partition(":")[2]))
    ]
    if moved:
        _notices.once(
            part,
            f"tune_metric_reporter does not fit Ray {ray.__version__}, which has moved "
            f"{', '.join(moved)}. {part.value} Upgrade tune_metric_reporter, or use a Ray version "
            "that it lists as tested.",
        )
    return not moved


def moved_names(entry: PrivateNames, instance: Any = None) -> list[str]:
    try:
        owner = resolve_name(entry.owner) if instance is None else instance
    except (ImportError, AttributeError):
        return [entry.owner]
    known = _variables(owner)
    moved = (name for name in entry.names.split() if name not in known and not hasattr(owner, name))
    return [f"{entry.owner.rpartition(':')[2]}.{name}" for name in moved]


def _variables(owner: Any) -> set[str]:
    """The names that a function uses, or that a class's constructors do.

    At start-up there is no trial yet, so its attributes can only be looked for in the code.
    """
    classes = owner.__mro__ if isinstance(owner, type) else ()
    functions = [vars(cls).get("__init__") for cls in classes] or [owner]
    codes = [inspect.unwrap(f).__code__ for f in functions if inspect.isfunction(f)]
    return {name for c in codes for name in (*c.co_names, *c.co_varnames, *c.co_cellvars)}
