"""Gives any callback the cleaned results."""

from collections.abc import Callable
from typing import Any

from ray.tune import Callback
from ray.tune.experiment import Trial
from ray.tune.logger import CSVLoggerCallback, LoggerCallback

from ..metrics import catalog
from ..metrics.stream import Measurement, TrialStream
from ..tune.pickling import Public, public
from ..tune.run import join_run
from .cleaning import Cleaning, Globs

# Ray's TensorBoard, Aim and MLflow callbacks step by this key, or else by the iteration.
_STEP_KEY = "timesteps_total"


class _StepZero(int):
    """Those callbacks would take a plain 0 for a missing step."""

    def __bool__(self) -> bool:
        return True


@public
class Dedup(Public, LoggerCallback):
    """Gives a callback each metric once, without gaps. Also turns name resolution on.

    >>> from ray import tune
    >>> class Printer(tune.logger.LoggerCallback):
    ...     def log_trial_result(self, iteration, trial, result):
    ...         print(result["timesteps_total"], result.get("env_runners"))
    >>> run_config = tune.RunConfig(callbacks=[Dedup(Printer(), include="env_runners/episode_*")])

    Results stay nested. They always hold `config` and `training_iteration`, and hold the step as
    `timesteps_total` unless it is the iteration. Every other hook and attribute is the callback's.

    Args:
        callback: A `LoggerCallback`, or any other Tune callback.
        include: Glob patterns. If given, only the keys that match one are passed on.
        exclude: Glob patterns of keys to leave out.
        noise: False leaves out timers, worker health and Tune's bookkeeping.
        step: The metric for the x axis. By default lifetime env steps, or else the iteration.
    """

    def __init__(
        self,
        callback: Callback,
        *,
        include: Globs = (),
        exclude: Globs = (),
        noise: bool = True,
        step: str | None = None,
    ) -> None:
        if not isinstance(callback, Callback):
            raise TypeError(
                f"Dedup takes a Tune callback, such as AimLoggerCallback(), not {callback!r}"
            )
        self.callback: Any = callback
        self._cleaning = Cleaning(include, exclude, noise, step)
        self._arguments = {"callback": callback, **self._cleaning.arguments}
        self._streams: dict[Trial, TrialStream] = {}

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        """Tune adds each default logger that `isinstance` does not find among the callbacks."""
        return self.callback.__class__ if "callback" in vars(self) else type(self)

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        # The default would go by `__class__`.
        return object.__new__, (type(self),), self.__getstate__()

    def __getattr__(self, name: str) -> Any:
        if name == "callback" or name.startswith("__"):
            raise AttributeError(name)
        return getattr(self.callback, name)

    def __repr__(self) -> str:
        return f"Dedup({self.callback!r})"

    def setup(self, *args: Any, **info: Any) -> None:
        join_run()
        self._cleaning.reset()
        self._streams = {}
        self.callback.setup(*args, **info)

    def on_trial_start(
        self, iteration: int, trials: list[Trial], trial: Trial, **info: Any
    ) -> None:
        self._stream_of(trial)  # Now, while the trial's last result is still an earlier one.
        self.callback.on_trial_start(iteration=iteration, trials=trials, trial=trial, **info)

    def on_trial_result(
        self, iteration: int, trials: list[Trial], trial: Trial, result: dict[str, Any], **info: Any
    ) -> None:
        cleaned = self._cleaned(trial, result)
        self.callback.on_trial_result(
            iteration=iteration, trials=trials, trial=trial, result=cleaned, **info
        )

    def log_trial_result(self, iteration: int, trial: Trial, result: dict[str, Any]) -> None:
        self.callback.log_trial_result(iteration, trial, self._cleaned(trial, result))

    def on_trial_complete(
        self, iteration: int, trials: list[Trial], trial: Trial, **info: Any
    ) -> None:
        self._streams.pop(trial, None)
        self.callback.on_trial_complete(iteration=iteration, trials=trials, trial=trial, **info)

    def on_trial_error(
        self, iteration: int, trials: list[Trial], trial: Trial, **info: Any
    ) -> None:
        self._streams.pop(trial, None)
        self.callback.on_trial_error(iteration=iteration, trials=trials, trial=trial, **info)

    def on_experiment_end(self, trials: list[Trial], **info: Any) -> None:
        self._streams = {}
        self.callback.on_experiment_end(trials=trials, **info)

    def _stream_of(self, trial: Trial) -> TrialStream:
        if trial not in self._streams:
            self._streams[trial] = self._cleaning.stream_for(trial)
        return self._streams[trial]

    def _cleaned(self, trial: Trial, result: dict[str, Any]) -> dict[Any, Any]:
        measurement = self._stream_of(trial).push(result)
        cleaned = _nested(measurement, self._kept_values(measurement))
        cleaned[catalog.CONFIG] = result.get(catalog.CONFIG, getattr(trial, "config", {}))
        cleaned[catalog.ITERATION] = measurement.iteration
        is_by_iteration = measurement.step == measurement.iteration
        if not is_by_iteration or _STEP_KEY in cleaned or measurement.key_of(_STEP_KEY):
            cleaned[_STEP_KEY] = measurement.step or _StepZero()
        return cleaned

    def _kept_values(self, measurement: Measurement) -> dict[str, Any]:
        values = dict(measurement.items())
        if isinstance(self.callback, CSVLoggerCallback):
            # Its columns are those of the first result, so a gap there would lose a metric.
            gaps = (measurement.scan.shape.paths[position] for position in measurement.gaps)
            values.update(dict.fromkeys(filter(self._cleaning.selection.selects, gaps)))
        return values


def _nested(measurement: Measurement, values: dict[str, Any]) -> dict[Any, Any]:
    """Puts values back under the keys that they were reported with, in new dicts."""
    shape = measurement.scan.shape
    tree: dict[Any, Any] = {}
    groups: dict[tuple[Any, ...], dict[Any, Any]] = {(): tree}
    for path, keys in zip(shape.paths, shape.chains, strict=True):
        if path in values:
            group = groups.get(keys[:-1])
            if group is None:
                group = tree
                for key in keys[:-1]:
                    group = group.setdefault(key, {})
                groups[keys[:-1]] = group
            group[keys[-1]] = values[path]
    return tree


def _forwarder(name: str) -> Callable[..., Any]:
    def forward(self: Dedup, *args: Any, **kwargs: Any) -> Any:
        return getattr(self.callback, name)(*args, **kwargs)

    return forward


# `__getattr__` never sees the hooks that the base classes define, whichever those are in this Ray.
for _name in dir(LoggerCallback):
    if _name.startswith(("on_", "log_", "get_state", "set_state")) and _name not in vars(Dedup):
        setattr(Dedup, _name, _forwarder(_name))
