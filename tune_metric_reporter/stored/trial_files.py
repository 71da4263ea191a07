"""The files in one trial's folder, and which of them hold its results."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ..metrics.notices import Notices, quoted
from ..writers.file_names import ERROR_TEXT, PROGRESS_CSV, RESULT_JSON, SET_ASIDE
from .csv_reader import CsvResults
from .json_reader import JsonResults, parse_object
from .result_file import ResultFile
from .store import Entry, Store

_TUNES_TAGS = "ray/tune/"
_FIRST_EVENTS_BYTES = 2**18
# An event file's first record only gives its version.
_EMPTY_EVENTS_BYTES = 40


def is_event_file(name: str) -> bool:
    """By TensorBoard's own rule."""
    return "tfevents" in name


@dataclass(eq=False)
class TrialFiles:
    #: Distinct among the trials that were loaded together.
    name: str
    #: The trial's folder, without the scheme if it came from a URI.
    path: str
    files: Mapping[str, Entry] = field(repr=False)
    store: Store = field(repr=False)
    notices: Notices = field(repr=False)
    #: The file to read, if the user named one or it is not called as Tune calls it.
    chosen_file: str | None = field(default=None, repr=False)
    #: Such as `seed1_` for `seed1_progress.csv`, where trials share a folder.
    file_prefix: str = field(default="", repr=False)
    #: Told how far into its results a reader has come, in bytes.
    on_read: Callable[[int], None] | None = field(default=None, repr=False)
    #: The file that results were last read from.
    source: ResultFile | None = field(default=None, repr=False)
    #: Whether a file that should hold results was found empty or damaged.
    is_damaged: bool = field(default=False, repr=False)

    @property
    def location(self) -> str:
        """The trial's folder as Ray takes it: a local path, or a URI without credentials."""
        return self.store.scheme + self.path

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
        entries = {name: self.entry(name) for name in filter(is_event_file, names)}
        return {name: entry for name, entry in entries.items() if not entry.is_folder}

    @cached_property
    def has_tunes_events(self) -> bool:
        """Whether Ray's TensorBoard logger, or ours, wrote them."""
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
                is_csv = name.removesuffix(SET_ASIDE).lower().endswith(".csv")
                reader = CsvResults if is_csv else JsonResults
                yield reader(self.store, f"{self.path}/{name}", self.notices)
        filled = (name for name, e in self.event_files.items() if e.size > _EMPTY_EVENTS_BYTES)
        if paths := [f"{self.path}/{name}" for name in filled]:
            from .event_reader import EventResults

            prefix = _TUNES_TAGS if self.has_tunes_events else None
            # Beside Tune's own empty logs, other events are the training code's.
            if prefix or not self._text_files:
                yield EventResults(self.store, paths, prefix, self.notices)

    def _json(self, name: str) -> dict[str, Any] | None:
        if self.entry(name).size:
            path = f"{self.path}/{name}"
            try:
                with self.store.open(path) as file:
                    return parse_object(file.read())
            except (OSError, ValueError) as error:
                self.notices.once(path, f"Cannot read {quoted(path)}: {error}.")
        return None
