"""Carries records from runners to the algorithm inside RLlib's metrics, and hands each out once.

RLlib offers the same parcel again and again: in the old stack's smoothing window, and in the
iteration after an evaluation on the new. It is always the same object, so taking one empties it.
"""

from collections.abc import Iterable
from typing import Any

from .runner.recorder import Record

ENV_RUNNERS = "env_runners"
EVALUATION = "evaluation"

# One episode's records, by track name.
Parcel = dict[str, Record]


class Route:
    """The key that one set of tracks travels under. `logger` is None on the old stack."""

    def __init__(self, names: Iterable[str], logger: Any) -> None:
        # Sets of tracks share no name, so any one name tells them apart.
        self._key = f"_episode_metrics_{min(names)}"
        self._logger = logger

    def send(self, episode: Any, parcel: Parcel) -> None:
        if self._logger is None:
            episode.media[self._key] = parcel  # The one field that RLlib passes on untouched.
        else:
            # Every other reducer averages, or cannot merge several runners.
            self._logger.log_value(self._key, parcel, reduce="item_series")

    def take(self, section: dict[str, Any]) -> list[Parcel]:
        """Removes the parcels from an `env_runners` dict and returns those not taken before."""
        holder = section.get("episode_media", {}) if self._logger is None else section
        return _take(holder.pop(self._key, None))

    def take_evaluation(self, section: dict[str, Any]) -> list[Parcel]:
        if self._logger is None:
            return self.take(section)
        # `section` shows the last merge only, and a custom evaluation function may make several.
        merged = self._logger.peek((EVALUATION, ENV_RUNNERS, self._key), default=[])
        return _take(merged) + self.take(section)

    def clear(self) -> None:
        """Keeps emptied parcels out of later results and checkpoints."""
        if self._logger is not None:
            self._logger.delete(ENV_RUNNERS, self._key, key_error=False)
            self._logger.delete(EVALUATION, ENV_RUNNERS, self._key, key_error=False)


def _take(series: Any) -> list[Parcel]:
    taken = []
    # The new stack unwraps a series of one, and can give NaN for a series of none.
    for parcel in series if isinstance(series, list) else [series]:
        if isinstance(parcel, dict) and parcel:
            taken.append(parcel.copy())
            parcel.clear()
    return taken
