"""One trial's files."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any

from ..metrics import catalog
from ..metrics.flatten import value_at
from ..metrics.names import Names
from ..metrics.notices import Notices, quoted
from ..metrics.stream import Measurement, TrialStream
from ..writers.file_names import (
    ERROR_TEXT,
    EVENTS_PREFIX,
    PARAMS_JSON,
    PROGRESS_CSV,
    RESULT_JSON,
)
from .csv_reader import CsvResults
from .json_reader import JsonResults, parse_object
from .result_file import Result, ResultFile
from .state import STATUSES, TrialState
from .store import Entry, Store

RECORDS_JSONL = "tune_metrics.jsonl"
#: What `RunLogger` writes in place of Tune's state file.
RUN_STATE_JSON = "run_state.json"

_TUNES_TAGS = "ray/tune/"
_FIRST_EVENTS_BYTES = 2**18


def is_event_file(name: str) -> bool:
    return name.startswith(EVENTS_PREFIX)


class PartialConfig(dict[str, Any]):
    """Stands in for the config of a stored result that has none, with what the stream needs."""


@dataclass(eq=False)
class StoredTrial:
    """One trial of a stored experiment. Its files are read when they are asked for."""

    #: Distinct among the trials that were loaded together.
    name: str
    #: The trial's folder, without the scheme if it came from a URI.
    path: str
    files: Mapping[str, Entry] = field(repr=False)
    state: TrialState | None = field(repr=False)
    store: Store = field(repr=False)
    notices: Notices = field(repr=False)
    #: The file to read, if the user named one or it is not called as Tune calls it.
    chosen_file: str | None = field(default=None, repr=False)
    #: Such as `seed1_` for `seed1_progress.csv`, where trials share a folder.
    file_prefix: str = field(default="", repr=False)
    #: From the path that the user gave. As distinct as `name`.
    relative_path: str = field(default="", repr=False)
    #: The folder of the trial's experiment.
    experiment_path: str = field(default="", repr=False)
    #: What `name` begins with, where trials of several experiments were loaded. Else empty.
    experiment: str = field(default="", repr=False)
    #: Whether its experiment shows signs of PBT or PB2.
    is_in_population: bool = field(default=False, repr=False)
    #: Told how far into its results a reader has come, in bytes.
    on_read: Callable[[int], None] | None = field(default=None, repr=False)
    #: The file that results were last read from.
    source: ResultFile | None = field(default=None, repr=False)
    #: Whether a file that should hold results was found empty or damaged.
    is_damaged: bool = field(default=False, repr=False)
    _last_read: Result | None = field(default=None, repr=False)

    @property
    def location(self) -> str:
        """The trial's folder as Ray takes it: a local path, or a URI without credentials."""
        return self.store.scheme + self.path

    @property
    def status(self) -> str | None:
        """As a state file last gave it. None without one."""
        status = self.state.status if self.state else self._run_state.get("status")
        return status if status in STATUSES else None

    @property
    def trainable(self) -> str | None:
        return self.state.trainable if self.state else None

    @property
    def failure_count(self) -> int:
        count = self.state.failure_count if self.state else self._run_state.get("num_failures")
        return count if type(count) is int else 0

    @property
    def trial_id(self) -> str | None:
        if self.state:
            return self.state.trial_id
        found = self._run_state.get("trial_id") or self._goal.get("trial_id")
        # Event files hold no id, and are slow to read.
        if not found and self._text_files:
            found = self.last_result.get("trial_id")
        return str(found) if found else None

    @property
    def is_pbt(self) -> bool:
        """Whether the trial is known to belong to a PBT or PB2 population."""
        return self.is_in_population or bool(self._goal.get("population"))

    @property
    def objectives(self) -> list[tuple[str, str | None]]:
        """The run's own (metric, mode) pairs. Stock Tune stores the metric without its mode."""
        recorded, plain_loop = self._goal.get("objectives"), self._run_state
        metric = self.state.metric if self.state else plain_loop.get("metric")
        pairs = recorded if isinstance(recorded, list) else None
        return [
            (pair[0], pair[1] if pair[1] in ("min", "max") else None)
            for pair in pairs or [[metric, plain_loop.get("mode")]]
            if isinstance(pair, list) and len(pair) == 2 and isinstance(pair[0], str)
        ]

    @cached_property
    def config(self) -> dict[str, Any]:
        """The latest config: from params.json, else the last result, else the state file."""
        params = self._json(self.file_prefix + PARAMS_JSON)
        if params is not None:
            return params
        own = (self.last_result if self._last_read is None else self._last_read).get(catalog.CONFIG)
        config = getattr(self.source, "parameters", {}) | (own if type(own) is dict else {})
        return config or (self.state.config if self.state else {})

    def note_config(self, last_result: Result) -> None:
        """For a caller that has read all results, which `config` then need not do again."""
        self._last_read = last_result

    @property
    def has_config(self) -> bool:
        """False if nothing is left but progress.csv or event files, which hold no parameters."""
        is_json = isinstance(self.source, JsonResults)
        return bool(self.config or self.state or is_json or PARAMS_JSON in self.files)

    @property
    def searched(self) -> dict[str, Any] | None:
        """The current values of the searched parameters, by slash path.

        Those that PBT has changed are among them. None without a state file, which lists them.
        """
        if self.state is None:
            return None
        first = self.state.searched
        return {path: value_at(self.config, path, value) for path, value in first.items()}

    @cached_property
    def last_result(self) -> Result:
        """Empty if the trial has reported nothing."""
        for file in self._result_files():
            self.source = file
            # Further and further back, past any damaged lines.
            for count in (2, 100, None):
                if latest := deque(file.read(last=count), maxlen=1):
                    return latest[0]
                if file.is_complete:
                    break
        return self.state.last_result if self.state else {}

    def results(self) -> Iterator[Result]:
        """Every result, in the order written. Those from progress.csv or event files are flat."""
        return self._read(shares_config=False, cuts_lists=False)

    def shared_results(self, whole_lists: bool = False) -> Iterator[Result]:
        """`results` for a `TrialStream`, read faster. They share objects: do not change them.

        Unless `whole_lists`, a long list of numbers may hold only its first few.
        """
        results = self._read(shares_config=True, cuts_lists=not whole_lists)
        first = next(results, None)
        if first is None:
            return iter(())
        results = chain([first], results)
        return results if catalog.CONFIG in first else map(self.with_config, results)

    def with_config(self, result: Result) -> Result:
        """progress.csv holds no config, and a stream needs one to tell when evaluation is due."""
        if self._partial_config:
            result.setdefault(catalog.CONFIG, self._partial_config)
        return result

    def replay(self, stream: TrialStream) -> Iterator[tuple[Result, Measurement]]:
        """Pushes every result through `stream`. Results share objects: do not change them."""
        for result in self.shared_results():
            measurement = stream.push(result)
            if type(result.get(catalog.CONFIG)) is PartialConfig:
                del result[catalog.CONFIG]
            yield result, measurement

    def measurements(self, names: Names, step: str | None = None) -> Iterator[Measurement]:
        """What each result measured. Give all trials that are compared the same `names`."""
        return map(TrialStream(names, step=step, notices=self.notices).push, self.shared_results())

    def records(self) -> Iterator[dict[str, Any]]:
        """The JSON objects that our loggers left in tune_metrics.jsonl, oldest first."""
        if self.file_prefix or not self.entry(RECORDS_JSONL).size:
            return iter(())
        return JsonResults(self.store, f"{self.path}/{RECORDS_JSONL}", self.notices).read()

    def error_text(self, tail_bytes: int) -> str:
        """The end of error.txt, or nothing."""
        size = 0 if self.file_prefix else self.entry(ERROR_TEXT).size
        try:
            if size:
                with self.store.open(f"{self.path}/{ERROR_TEXT}") as file:
                    file.seek(max(size - tail_bytes, 0))
                    return file.read().decode(errors="replace")
        except OSError as error:
            self.notices.once((self.path, ERROR_TEXT), f"Cannot read {ERROR_TEXT}: {error}.")
        return ""

    def entry(self, name: str) -> Entry:
        return self.files.get(name, Entry(is_folder=False))

    @property
    def result_entries(self) -> dict[str, Entry]:
        """The files that results are read from, unless those prove unreadable."""
        filled = [name for name in self._text_files if self.files[name].size]
        return {filled[0]: self.files[filled[0]]} if filled else self.event_files

    @property
    def result_bytes(self) -> int:
        return sum(entry.size for entry in self.result_entries.values())

    @property
    def modified(self) -> float:
        """When the results were last written, in seconds since 1970."""
        return max((entry.modified for entry in self.result_entries.values()), default=0)

    @property
    def event_files(self) -> dict[str, Entry]:
        names = [self.chosen_file] if self.chosen_file else sorted(self.files)
        return {name: self.files[name] for name in names if is_event_file(name)}

    @property
    def has_files(self) -> bool:
        others = (PARAMS_JSON, RECORDS_JSONL, RUN_STATE_JSON)
        return bool(self._text_files or self.event_files or self.files.keys() & others)

    @cached_property
    def has_tunes_events(self) -> bool:
        for name in self.event_files:
            try:
                with self.store.open(f"{self.path}/{name}") as file:
                    if _TUNES_TAGS.encode() in file.read(_FIRST_EVENTS_BYTES):
                        return True
            except OSError:
                continue  # The reader reports it.
        return False

    @property
    def _text_files(self) -> list[str]:
        names = [self.chosen_file] if self.chosen_file else [RESULT_JSON, PROGRESS_CSV]
        return [name for name in names if name in self.files and not is_event_file(name)]

    def _result_files(self) -> Iterator[ResultFile]:
        """The most complete first."""
        for name in self._text_files:
            if self.files[name].size:
                reader = CsvResults if name.lower().endswith(".csv") else JsonResults
                yield reader(self.store, f"{self.path}/{name}", self.notices)
        # Ray's logger begins a file of 40 bytes before the first result.
        if paths := [f"{self.path}/{n}" for n, e in self.event_files.items() if e.size > 40]:
            from .event_reader import EventResults

            prefix = _TUNES_TAGS if self.has_tunes_events else None
            # Beside Tune's own empty logs, other events are the training code's.
            if prefix or not self._text_files:
                yield EventResults(self.store, paths, prefix, self.notices)

    def _read(self, shares_config: bool, cuts_lists: bool) -> Iterator[Result]:
        """From the first file that holds any result, else the one that the state file keeps."""
        for file in self._result_files():
            self.source, file.on_read = file, self.on_read
            file.shares_config, file.cuts_lists = shares_config, cuts_lists
            results = file.read()
            if (first := next(results, None)) is not None:
                return chain([first], results)
            self.is_damaged |= file.is_damaged
        self.source = None
        last = self.state.last_result if self.state else {}
        # Tune creates its files empty, so that is a fault only where results are expected.
        if not self.is_damaged and (self.status is None or (last and self.status == "TERMINATED")):
            for name in (name for name in self._text_files if not self.files[name].size):
                path, self.is_damaged = f"{self.path}/{name}", True
                self.notices.once((self.path, "empty"), f"{quoted(path)} is empty.")
        return iter([last] if last else [])

    def _json(self, name: str) -> dict[str, Any] | None:
        if self.entry(name).size:
            path = f"{self.path}/{name}"
            try:
                with self.store.open(path) as file:
                    return parse_object(file.read())
            except (OSError, ValueError) as error:
                self.notices.once(path, f"Cannot read {quoted(path)}: {error}.")
        return None

    @cached_property
    def _partial_config(self) -> PartialConfig:
        config = self._json(self.file_prefix + PARAMS_JSON) or (self.state and self.state.config)
        interval = (config or {}).get("evaluation_interval")
        return PartialConfig({"evaluation_interval": interval} if interval else {})

    @cached_property
    def _run_state(self) -> dict[str, Any]:
        return self._json(self.file_prefix + RUN_STATE_JSON) or {}

    @cached_property
    def _goal(self) -> dict[str, Any]:
        goals = [record for record in self.records() if record.get("kind") == "goal"]
        return goals[-1] if goals else {}
