"""Keeps the other loggers of a run from writing anything twice because of us."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from ray.tune import Callback
from ray.tune.logger import CSVLoggerCallback, JsonLoggerCallback, TBXLoggerCallback

from ..metrics import catalog
from ..metrics.flatten import as_reported
from .pickling import Public
from .proxy import Proxy

_REPLACED = (JsonLoggerCallback, CSVLoggerCallback, TBXLoggerCallback)
# Ray's loggers that draw a chart for every key.
_CHARTING_MODULES = ("ray.air.integrations.", "ray.tune.logger.aim", "ray.tune.logger.tensorboardx")


def logging_once(callbacks: Sequence[Any]) -> list[Any]:
    """The callbacks to call in place of these. Each keeps its index, by which Tune stores state."""
    adapted: list[Any] = [_WithoutAliases(c) if _charts_aliases(c) else c for c in callbacks]
    for base in _REPLACED:
        # `Dedup(callback)` passes for its callback with `isinstance`, but not with `type`.
        found = [at for at, callback in enumerate(callbacks) if isinstance(callback, base)]
        public = [at for at in found if isinstance(callbacks[at], Public)]
        ours = [at for at in public if issubclass(type(callbacks[at]), base)]
        if not ours:
            continue
        # A user's subclass of our logger does all that our logger does.
        ours.sort(key=lambda at: type(callbacks[at]) is callbacks[at]._public_class)
        logger, subclasses = callbacks[ours[0]], {}
        for at in found:
            other = callbacks[at]
            if other.__class__ is base or (at in ours[1:] and _writes_the_same(other, logger)):
                adapted[at] = Callback()
            elif at not in public:
                adapted[at] = subclasses[at] = _Subclass(other, base)
        if subclasses:
            # Results wait for the last of them, so that each sees what it would have seen.
            places = [ours[0], *subclasses]
            for at in places:
                adapted[at] = _Deferred(adapted[at])
            adapted[max(places)].write = _merging(list(subclasses.values()), logger)
    return adapted


def _charts_aliases(callback: Any) -> bool:
    is_rays = any(cls.__module__.startswith(_CHARTING_MODULES) for cls in type(callback).__mro__)
    return is_rays and not isinstance(callback, Public)


def _writes_the_same(first: Any, second: Any) -> bool:
    """Whether `second` makes `first` needless. Only TensorBoard loggers have files of their own."""
    has_own_charts = first._arguments != second._arguments and isinstance(first, TBXLoggerCallback)
    return isinstance(second, type(first)) and not has_own_charts


class _WithoutAliases(Proxy):
    """An alias would get a chart of its own, and `timesteps_total` would change the x axis."""

    def on_trial_result(self, result: dict[str, Any], **info: Any) -> None:
        reported = as_reported(result) if catalog.ALIASES in result else result
        self._wrapped.on_trial_result(result=reported, **info)


class _Subclass(Proxy):
    """A user's subclass of one of Ray's loggers, beside our logger of that kind.

    Its own code runs as ever. What it passes to `super().log_trial_result` is only noted, for our
    logger to write.
    """

    def __init__(self, wrapped: Any, base: type) -> None:
        super().__init__(wrapped)
        own_class: type = type(wrapped)
        self._noting = _noting_class(own_class, base)

    def __getattr__(self, name: str) -> Any:
        logger = self._wrapped
        if not name.startswith("on_"):
            return getattr(logger, name)

        def hook(*args: Any, **info: Any) -> Any:
            own_class, logger.__class__ = type(logger), self._noting
            try:
                return getattr(logger, name)(*args, **info)
            finally:
                logger.__class__ = own_class

        return hook

    def take_noted(self) -> dict[str, Any]:
        noted: dict[str, Any] = vars(self._wrapped).pop("_noted_result", {})
        return noted


@cache
def _noting_class(own_class: type, base: Any) -> type:
    """A subclass of `own_class` whose calls of `super()` reach `Noting` before Ray's class."""

    class Noting(base):  # type: ignore[misc]
        def log_trial_result(self, iteration: int, trial: Any, result: dict[str, Any]) -> None:
            self._noted_result = result

        def _restore_from_remote(self, file_name: str, trial: Any) -> None:
            """Ray's would copy the older, stored file over the rows that our logger has written."""

    return type(own_class.__name__, (own_class, Noting), {})


class _Deferred(Proxy):
    """Gets every hook but that for results, which goes to `write` if there is one."""

    write: Callable[..., None] | None = None

    def on_trial_result(self, **info: Any) -> None:
        if self.write:
            self.write(**info)


def _merging(subclasses: Sequence[_Subclass], logger: Any) -> Callable[..., None]:
    def write(result: dict[str, Any], **info: Any) -> None:
        added: dict[str, Any] = {}
        for subclass in subclasses:
            subclass.on_trial_result(result=result, **info)
            added |= subclass.take_noted()
        logger.on_trial_result(result={**result, **added}, **info)

    return write
