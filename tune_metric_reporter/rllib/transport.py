"""Carries records from env runners to the algorithm, along with RLlib's own metrics.

Each kind of RLlib needs its own `Route`. On some, RLlib offers the same parcel again and again: in
the old stack's smoothing window, and in the iteration after an evaluation on the new. It is always
the same object, so taking a parcel empties it, and that counts each episode once.
"""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from .runner.recorder import Record

ENV_RUNNERS = "env_runners"
EVALUATION = "evaluation"

# One episode's records, by track name.
Parcel = dict[str, Record]


class Route(ABC):
    """One end of the way that a set of tracks travels. `logger` is that end's `MetricsLogger`."""

    def __init__(self, names: Iterable[str], logger: Any) -> None:
        # Sets of tracks share no name, so any one name tells them apart.
        self._key = f"_episode_metrics_{min(names)}"
        self._logger = logger

    @abstractmethod
    def send(self, episode: Any, parcel: Parcel) -> None:
        """Called on an env runner when an episode has finished."""

    @abstractmethod
    def take(self, section: dict[str, Any], is_evaluation: bool) -> list[Parcel]:
        """The new parcels for an `env_runners` dict. Leaves none of ours in the dict."""

    def discard(self, section: dict[str, Any]) -> None:
        """Removes the old parcels from an evaluation that RLlib only repeats."""
        section.pop(self._key, None)

    def end_iteration(self) -> None:  # noqa: B027
        """Called once an iteration's parcels have been taken."""


def make_route(names: Iterable[str], logger: Any) -> Route:
    """The route for this Ray version. `logger` is None on the old API stack."""
    if logger is None:
        return _MediaRoute(names, logger)
    from ray.rllib.utils.metrics import stats

    kind = _ItemSeriesRoute if hasattr(stats, "ItemSeriesStats") else _EnvelopeRoute
    return kind(names, logger)


class _MediaRoute(Route):
    """The old stack: `episode.media` is the one field that RLlib passes on untouched."""

    def send(self, episode: Any, parcel: Parcel) -> None:
        episode.media[self._key] = parcel

    def take(self, section: dict[str, Any], is_evaluation: bool) -> list[Parcel]:
        return _take(section.get("episode_media", {}).pop(self._key, None))

    def discard(self, section: dict[str, Any]) -> None:
        self.take(section, is_evaluation=True)


class _ItemSeriesRoute(Route):
    """The new stack from Ray 2.53. Its other reducers average, or cannot merge several runners."""

    def send(self, episode: Any, parcel: Parcel) -> None:
        self._logger.log_value(self._key, parcel, reduce="item_series")

    def take(self, section: dict[str, Any], is_evaluation: bool) -> list[Parcel]:
        merged = []
        if is_evaluation:
            # `section` shows the last merge only, and a custom evaluation may make several.
            merged = self._logger.peek((EVALUATION, ENV_RUNNERS, self._key), default=[])
        return _take(merged) + _take(section.pop(self._key, None))

    def end_iteration(self) -> None:
        # Keeps emptied parcels out of later results and checkpoints.
        self._logger.delete(ENV_RUNNERS, self._key, key_error=False)
        self._logger.delete(EVALUATION, ENV_RUNNERS, self._key, key_error=False)


class _Envelope(dict[str, Any]):
    """An empty dict to RLlib, which finds no metric in it and so leaves it alone."""

    parcels: list[Parcel]


class _EnvelopeRoute(Route):
    """The new stack of Ray 2.40 to 2.52, whose `MetricsLogger` cannot carry a list safely.

    With `reduce=None` it loses values, or raises, when a runner has finished one episode or none.
    So parcels go around it: the runner's logger adds them to what its `reduce()` returns, and the
    algorithm's logger hands them over as it merges that. Only these two objects are changed.
    """

    def __init__(self, names: Iterable[str], logger: Any) -> None:
        super().__init__(names, logger)
        self._outbox: list[Parcel] = []
        # By the key that they were merged under.
        self._inboxes: defaultdict[tuple[str, ...], list[Parcel]] = defaultdict(list)
        self._logger_reduce, logger.reduce = logger.reduce, self._reduce
        for name in ("aggregate", "merge_and_log_n_dicts", "log_dict"):
            if hasattr(logger, name):
                setattr(logger, name, partial(self._merge, getattr(logger, name)))

    def send(self, episode: Any, parcel: Parcel) -> None:
        self._outbox.append(parcel)

    def take(self, section: dict[str, Any], is_evaluation: bool) -> list[Parcel]:
        key = (EVALUATION, ENV_RUNNERS) if is_evaluation else (ENV_RUNNERS,)
        return self._inboxes.pop(key, [])

    def end_iteration(self) -> None:
        # What a custom training step merged under other keys is never taken.
        self._inboxes.clear()

    def _reduce(self, *args: Any, **kwargs: Any) -> Any:
        metrics = self._logger_reduce(*args, **kwargs)
        if self._outbox and not args and not kwargs:
            envelope = metrics[self._key] = _Envelope()
            envelope.parcels, self._outbox = self._outbox, []
        return metrics

    def _merge(self, merge: Callable[..., Any], *args: Any, key: Any = None, **kwargs: Any) -> Any:
        """Stands in for each of the logger's methods that take one runner's metrics or a list."""
        named = (kwargs.get(name) for name in ("stats_dicts", "stats_dict", "value_dict"))
        given = args[0] if args else next(filter(None, named), ())
        inbox = self._inboxes[tuple(key) if isinstance(key, tuple | list) else (key,)]
        for metrics in [given] if isinstance(given, dict) else given:
            if isinstance(envelope := metrics.get(self._key), _Envelope):
                inbox += _take(envelope.parcels)
        return merge(*args, key=key, **kwargs)


def _take(series: Any) -> list[Parcel]:
    taken = []
    # The new stack unwraps a series of one, and can give NaN for a series of none.
    for parcel in series if isinstance(series, list) else [series]:
        if isinstance(parcel, dict) and parcel:
            taken.append(parcel.copy())
            parcel.clear()
    return taken
