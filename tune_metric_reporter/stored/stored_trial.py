"""What is known of one stored trial: its status, goal, config and results."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any

from ..metrics import catalog
from ..metrics.flatten import value_at
from ..metrics.names import Names
from ..metrics.notices import quoted
from ..metrics.stream import Measurement, TrialStream
from ..writers.file_names import (
    PARAMS_JSON,
)
from .json_reader import JsonResults
from .result_file import Result
from .state import STATUSES, TrialState
from .trial_files import TrialFiles

RECORDS_JSONL = "tune_metrics.jsonl"
#: What `RunLogger` writes in place of Tune's state file.
RUN_STATE_JSON = "run_state.json"


class PartialConfig(dict[str, Any]):
    """Stands in for the config of a stored result that has none, with what the stream needs."""


@dataclass(eq=False)
class StoredTrial(TrialFiles):
    """One trial of a stored experiment. Its files are read when they are asked for."""

    #: Its entry in the experiment's state file.
    state: TrialState | None = field(default=None, repr=False)
    #: From the path that the user gave. As distinct as `name`.
    relative_path: str = field(default="", repr=False)
    #: The folder of the trial's experiment.
    experiment_path: str = field(default="", repr=False)
    #: What `name` begins with, where trials of several experiments were loaded. Else empty.
    experiment: str = field(default="", repr=False)
    #: Whether its experiment shows signs of PBT or PB2.
    is_in_population: bool = field(default=False, repr=False)
    _last_read: Result | None = field(default=None, repr=False)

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

    @property
    def has_files(self) -> bool:
        return self.has_more_than_events or bool(self.event_files)

    @property
    def has_more_than_events(self) -> bool:
        others = (PARAMS_JSON, RECORDS_JSONL, RUN_STATE_JSON)
        return bool(self._text_files or self.files.keys() & others)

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
        return self._saved_result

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
        last = self._saved_result
        # Tune creates its files empty, so that is a fault only where results are expected.
        if not self.is_damaged and (self.status is None or (last and self.status == "TERMINATED")):
            for name in (name for name in self._text_files if not self.files[name].size):
                path, self.is_damaged = f"{self.path}/{name}", True
                self.notices.once((self.path, "empty"), f"{quoted(path)} is empty.")
        if last and (self.status in ("TERMINATED", "ERROR") or not self.state):
            message = "has no results file. Of such a trial, only the last result is known."
            self.notices.once("only the last", f"{quoted(self.name)} {message}")
        return iter([last] if last else [])

    @cached_property
    def _partial_config(self) -> PartialConfig:
        config = self._json(self.file_prefix + PARAMS_JSON) or (self.state and self.state.config)
        interval = (config or {}).get("evaluation_interval")
        return PartialConfig({"evaluation_interval": interval} if interval else {})

    @property
    def _saved_result(self) -> Result:
        """The last result, as Tune's or a plain loop's state file keeps it."""
        saved = self.state.last_result if self.state else self._run_state.get("last_result")
        return saved if type(saved) is dict else {}

    @cached_property
    def _run_state(self) -> dict[str, Any]:
        return self._json(self.file_prefix + RUN_STATE_JSON) or {}

    @cached_property
    def _goal(self) -> dict[str, Any]:
        goals = [record for record in self.records() if record.get("kind") == "goal"]
        return goals[-1] if goals else {}
