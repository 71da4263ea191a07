"""One trial's files."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ..metrics import catalog
from ..metrics.flatten import Scan, scan, value_at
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

_ERROR_TAIL_BYTES = 20_000


def is_event_file(name: str) -> bool:
    return name.startswith(EVENTS_PREFIX)


@dataclass(eq=False)
class StoredTrial:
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

    @property
    def location(self) -> str:
        """The trial's folder as Ray takes it: a local path, or a URI without credentials."""
        return self.store.scheme + self.path

    @property
    def status(self) -> str | None:
        """As the experiment's state file, or else the trial's records, last gave it."""
        if self.state:
            return self.state.status
        status = self._last_record("status").get("status")
        return status if status in STATUSES else None

    @property
    def trial_id(self) -> str | None:
        if self.state:
            return self.state.trial_id
        found = self.last_result.get("trial_id") or self._last_record("goal").get("trial_id")
        return None if found is None else str(found)

    @cached_property
    def objectives(self) -> list[tuple[str, str | None]]:
        """The run's own (metric, mode) pairs. Stock Tune stores the metric without its mode."""
        recorded = self._last_record("goal").get("objectives")
        objectives = [
            (pair[0], pair[1] if pair[1] in ("min", "max") else None)
            for pair in (recorded if isinstance(recorded, list) else ())
            if isinstance(pair, list) and len(pair) == 2 and isinstance(pair[0], str)
        ]
        metric = self.state and self.state.metric
        return objectives or ([(metric, None)] if metric else [])

    @cached_property
    def config(self) -> dict[str, Any]:
        """The latest config: from params.json, else the last result, else the state file."""
        params = self._params()
        config = self.last_result.get(catalog.CONFIG) if params is None else params
        return config if isinstance(config, dict) else self.state.config if self.state else {}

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
        file, count = self.result_file(), 2
        while file is not None:
            results = list(file.read(last=count))
            if results or file.is_complete:
                return results[-1] if results else {}
            count *= 10
        return self.state.last_result if self.state else {}

    def results(self) -> Iterator[Result]:
        """Every result, in the order written. Those from progress.csv are flat."""
        file = self.result_file()
        return file.read() if file else filter(None, [self.last_result])

    def replay(self, stream: TrialStream) -> Iterator[tuple[Result, Measurement]]:
        """Pushes every result through `stream`. Results may share objects: do not change them."""
        for result in self.results():
            yield result, stream.push(result)

    def measurements(self, names: Names, step: str | None = None) -> Iterator[Measurement]:
        """What each result measured. Give all trials that are compared the same `names`."""
        stream = TrialStream(names, step=step, notices=self.notices)
        return (measurement for _, measurement in self.replay(stream))

    def records(self) -> Iterator[dict[str, Any]]:
        """The JSON objects that our loggers left in tune_metrics.jsonl, oldest first."""
        if self.file_prefix or not self.entry(RECORDS_JSONL).size:
            return iter(())
        return JsonResults(self.store, f"{self.path}/{RECORDS_JSONL}", self.notices).read()

    def scan(self, result: Result) -> Scan:
        scanned = scan(result)
        if scanned.problem:
            self.notices.once(scanned.problem, scanned.problem)
        return scanned

    @property
    def result_name(self) -> str:
        """The name of the file that results are read from, which need not exist."""
        return self.chosen_file or (RESULT_JSON if self.entry(RESULT_JSON).size else PROGRESS_CSV)

    def result_file(self) -> ResultFile | None:
        name = self.result_name
        if not self.entry(name).size:
            return None
        reader = CsvResults if name.lower().endswith(".csv") else JsonResults
        return reader(self.store, f"{self.path}/{name}", self.notices)

    @property
    def event_files(self) -> dict[str, Entry]:
        return {n: e for n, e in sorted(self.files.items()) if is_event_file(n) and not e.is_folder}

    @property
    def has_files(self) -> bool:
        names = (RESULT_JSON, PROGRESS_CSV, PARAMS_JSON, RECORDS_JSONL, self.chosen_file)
        return any(name in self.files for name in names) or bool(self.event_files)

    @property
    def has_tunes_results(self) -> bool:
        return not self.last_result.keys().isdisjoint([catalog.ITERATION, catalog.TOTAL_TIME])

    @property
    def has_tunes_events(self) -> bool:
        return False

    def entry(self, name: str) -> Entry:
        return self.files.get(name, Entry(is_folder=False))

    def error_message(self) -> str | None:
        """The last line of error.txt."""
        try:
            with self.store.open(f"{self.path}/{ERROR_TEXT}") as file:
                file.seek(max(self.entry(ERROR_TEXT).size - _ERROR_TAIL_BYTES, 0))
                lines = file.read().decode(errors="replace").strip().splitlines()
        except OSError:
            return None
        return lines[-1] if lines else None

    def _params(self) -> dict[str, Any] | None:
        name = self.file_prefix + PARAMS_JSON
        if self.entry(name).size:
            path = f"{self.path}/{name}"
            try:
                with self.store.open(path) as file:
                    return parse_object(file.read())
            except (OSError, ValueError) as error:
                self.notices.once(path, f"Cannot read {quoted(path)}: {error}.")
        return None

    def _last_record(self, kind: str) -> dict[str, Any]:
        return self._last_records.get(kind, {})

    @cached_property
    def _last_records(self) -> dict[str, dict[str, Any]]:
        return {str(record.get("kind")): record for record in self.records()}
