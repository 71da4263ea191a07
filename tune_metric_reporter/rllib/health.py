"""Warns about a track that gives no numbers. Runs on the algorithm, so once for all runners."""

from collections.abc import Sequence

from ..metrics.notices import Notices, quoted
from .runner.recorder import MAX_INFO_KEYS, Record
from .track import Track


class TrackHealth:
    def __init__(self, name: str, track: Track) -> None:
        self._title = f"Track {quoted(name)}:"
        is_key = isinstance(track.source, str)
        self._source = f"info key {quoted(track.source)}" if is_key else "its function"
        self._absence = "has not appeared" if is_key else "has returned only None"
        self._has_reported = False
        self._notices = Notices()

    def check(self, records: Sequence[Record], episodes_finished: bool) -> None:
        problem = next((record["problem"] for record in records if record["problem"]), None)
        if problem:
            self._warn("problem", problem, records)
        elif self._has_reported:
            return
        elif records and all(record["value"] is None for record in records):
            self._warn("absence", f"{self._absence} in {len(records)} episode(s) so far.", records)
        elif episodes_finished and not records:
            self._notices.once(
                "no on_episode_end",
                f"{self._title} episodes have finished without episode_metrics() being told."
                " Does a subclass override on_episode_end without calling super()?",
            )
        self._has_reported |= bool(records)

    def _warn(self, topic: str, what: str, records: Sequence[Record]) -> None:
        keys = sorted({key for record in records for key in record["info_keys"]})
        listed = ", ".join(map(quoted, keys[:MAX_INFO_KEYS])) or "none"
        self._notices.once(topic, f"{self._title} {self._source} {what} Info keys seen: {listed}")
