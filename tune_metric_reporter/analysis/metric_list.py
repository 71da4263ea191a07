"""Lists the metrics of stored trials, and says what a name means among them."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ..metrics import catalog
from ..metrics.errors import MetricError
from ..metrics.flatten import flatten_tree, value_at
from ..metrics.kinds import Kind, kind_of
from ..metrics.notices import quoted
from ..metrics.stream import TrialStream
from ..stored.progress import with_progress
from ..stored.store import ExperimentError
from ..stored.stored_trial import StoredTrial
from ..table import Goal, keys_named
from ..table.headers import PARAMETER_PREFIX
from .standings import read_history, require_results


class Line(NamedTuple):
    key: str
    #: The last one measured, or None.
    value: Any
    remark: str = ""


class MetricList:
    def __init__(self, trials: Sequence[StoredTrial]) -> None:
        # Where trials differ, a key's last value is that of the trial written to last.
        self._trials = sorted(trials, key=lambda trial: -trial.modified)
        goal = Goal()
        histories = [read_history(trial, goal) for trial in with_progress(self._trials)]
        require_results(trials, histories)
        self._keys = goal.keys
        self._streams = [history.stream for history in histories if history.stream.latest]
        if not self._streams:
            raise ExperimentError("No trial has reported a result yet.")

    def lines(self) -> list[Line]:
        """One per key: first the metrics, then their mirrors, noise and bookkeeping."""
        # Every evaluation key has a short name, which is too many to list.
        aliases = [name for name in self._keys.names.aliases if not name.startswith("eval ")]
        short_names: dict[str, list[str]] = {}
        for name in [*catalog.HEADERS, *aliases]:
            for key in self._holders(name).keys() - {name}:
                short_names.setdefault(key, []).append(quoted(name))
        mirrors = {
            k: v for s in self._streams[::-1] if s.latest for k, v in s.latest.mirrors.items()
        }
        keys = self._keys.paths.keys() | {key for s in self._streams for key in s.paths()}
        lines: dict[bool, list[Line]] = {False: [], True: []}
        for key in sorted(keys):
            remarks = [f"or {', '.join(short_names[key])}"] if key in short_names else []
            if key in mirrors:
                remarks.append(f"mirror of {mirrors[key]}")
            if kind_of(key) in (Kind.NOISE, Kind.BOOKKEEPING):
                remarks.append(kind_of(key).value)
            is_minor = bool(remarks) and key not in short_names
            lines[is_minor].append(Line(key, _last(key, self._streams), "; ".join(remarks)))
        return lines[False] + lines[True]

    def meanings(self, name: str) -> Iterator[Line]:
        """One line per key, since trials of different Ray versions have different ones."""
        holders, total = self._holders(name), len(self._streams)
        for key, streams in holders.items():
            share = f"in {len(streams)} of {total} trials" if len(streams) < total else ""
            yield Line(f"{name} -> {key}", _last(key, streams), share)
        for key in () if holders else self._other_keys(name):
            path = key.removeprefix(PARAMETER_PREFIX)
            values = (value_at(trial.config, path) for trial in self._trials)
            value = next((v for v in values if v is not None), None) if path != key else None
            yield Line(f"{name} -> {key}", _last(key, self._streams) if path == key else value)

    def _holders(self, name: str) -> dict[str, list[TrialStream]]:
        """The trials that have measured a name, by their key for it."""
        holders: dict[str, list[TrialStream]] = {}
        for stream in self._streams if self._keys.key_of(name) else ():
            reading = stream.last(name)
            if key := reading.key if reading else stream.latest and stream.latest.key_of(name):
                holders.setdefault(key, []).append(stream)
        return holders

    def _other_keys(self, name: str) -> list[str]:
        """What a glob or a parameter's name means. Raises a `MetricError` for any other name."""
        parameters = {path: None for t in self._trials for path in flatten_tree(t.config)}
        try:
            return keys_named(name, self._keys.paths, parameters, self._keys.names)
        except MetricError as error:
            raise error.asked_by(quoted(name), "the trials report") from None


def _last(key: str, streams: Sequence[TrialStream]) -> Any:
    readings = (stream.last_of_key(key) for stream in streams)
    return next((reading.value for reading in readings if reading), None)
