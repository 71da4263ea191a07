"""One trial's folder."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ..metrics import catalog
from ..metrics.flatten import Scan, scan
from ..metrics.notices import Notices, quoted
from ..writers.file_names import ERROR_TEXT, PARAMS_JSON, PROGRESS_CSV, RESULT_JSON
from .csv_reader import CsvResults
from .json_reader import JsonResults, parse_object
from .result_file import Result, ResultFile
from .state import TrialState
from .store import Entry, Store

_ERROR_TAIL_BYTES = 4096


@dataclass(eq=False)
class StoredTrial:
    #: Distinct within the experiment.
    name: str
    #: The trial's folder, without the scheme if it came from a URI.
    path: str
    files: Mapping[str, Entry] = field(repr=False)
    state: TrialState | None = field(repr=False)
    store: Store = field(repr=False)
    notices: Notices = field(repr=False)
    #: The file to read, if the user named one.
    chosen_file: str | None = field(default=None, repr=False)

    @property
    def status(self) -> str | None:
        """As the experiment's state file last gave it. None without that file."""
        return self.state.status if self.state else None

    @cached_property
    def config(self) -> dict[str, Any]:
        """From params.json, else from the last result, else empty."""
        if self.entry(PARAMS_JSON).size:
            path = f"{self.path}/{PARAMS_JSON}"
            try:
                with self.store.open(path) as file:
                    return parse_object(file.read())
            except (OSError, ValueError) as error:
                self.notices.once(path, f"Cannot read {quoted(path)}: {error}.")
        config = self.last_result.get(catalog.CONFIG)
        return config if isinstance(config, dict) else {}

    @cached_property
    def last_result(self) -> Result:
        """Empty if the trial has reported nothing."""
        file, count = self.result_file(), 2
        while file is not None:
            results = list(file.read(last=count))
            if results or file.is_complete:
                return results[-1] if results else {}
            count *= 10
        return {}

    def results(self) -> Iterator[Result]:
        """Every result, in the order written. Those from progress.csv are flat."""
        file = self.result_file()
        return file.read() if file else iter(())

    def scan(self, result: Result) -> Scan:
        """Takes one of the trial's results apart, with a warning if it is past a limit."""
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
