"""What result.json and progress.csv share: carrying on an earlier file, and waiting out faults."""

import os
from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar
from weakref import WeakSet

from ..metrics.notices import Notices
from .append import MAX_BACKLOG_BYTES, AppendOnlyFile
from .replace import draft_in

Row = TypeVar("Row", bound=Hashable)


@dataclass(frozen=True)
class TrialFolder:
    path: Path
    trial_id: str
    #: Where files are drafted: on the same disk, and out of sight of Tune's uploads if possible.
    drafts: Path
    #: `download(file, target)` saves the stored copy of `file`, if there is one of another size.
    download: Callable[[Path, Path], None]


class TextLog(Generic[Row]):
    """A file of one row a result. Rows wait in memory while the file cannot take them."""

    def __init__(self, name: str, folder: TrialFolder, notices: Notices) -> None:
        self.path = folder.path / name
        self._folder = folder
        self._notices = notices
        self._file = AppendOnlyFile(self.path)
        self._is_resumed = False
        self._waiting: deque[Row] = deque()
        self._waiting_bytes = 0

    def close(self) -> None:
        try:
            self._flush()
            self._file.flush()
        finally:
            self._file.close()

    def _rows_in(self, path: Path) -> Iterator[Row]:
        """The whole rows of a file, in a form that is equal for the same result."""
        raise NotImplementedError

    def _trial_id_in(self, row: Row) -> object:
        raise NotImplementedError

    def _repair(self) -> None:
        """Readies the file, which may be missing or cut off, for more rows."""
        raise NotImplementedError

    def _prepare(self, row: Row) -> bytes:
        """Makes room for a row in the file, and returns the bytes to append."""
        raise NotImplementedError

    def _size_of(self, row: Row) -> int:
        raise NotImplementedError

    def _add(self, row: Row) -> None:
        self._waiting.append(row)
        try:
            self._flush()
        except Exception:
            if self._waiting:
                self._keep_newest_if_there_is_room()
            raise

    def _keep_newest_if_there_is_room(self) -> None:
        _stalled.add(self)
        size = self._size_of(self._waiting[-1])
        if sum(log._waiting_bytes for log in _stalled) + size <= MAX_BACKLOG_BYTES:
            self._waiting_bytes += size
        else:
            self._waiting.pop()

    def _flush(self) -> None:
        # Staging is in the temporary folder, which a long run may see cleaned out.
        if not self._is_resumed or not os.access(self.path, os.F_OK):
            self._is_resumed = False
            self._file.close()
            # Until this succeeds nothing is written, or Tune would upload it over the stored rows.
            self._take_stored_rows()
            self._repair()
            self._is_resumed = True
        while self._waiting:
            record = self._prepare(self._waiting[0])
            self._waiting.popleft()
            self._file.append(record)
        if self._waiting_bytes:
            self._waiting_bytes = 0
            _stalled.discard(self)

    def _take_stored_rows(self) -> None:
        """Continues from the stored copy if it has rows that the local file lacks."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with draft_in(self._folder.drafts) as stored:
            self._folder.download(self.path, stored)
            if not stored.exists():
                return
            if self._is_of_another_trial(stored):
                os.replace(stored, f"{self.path}.earlier")
                return
            only_stored = Counter(map(hash, self._rows_in(stored)))
            only_local = []
            with suppress(FileNotFoundError):
                for row in self._rows_in(self.path):
                    if only_stored[hash(row)]:
                        only_stored[hash(row)] -= 1
                    else:
                        only_local.append(row)
            if only_stored.total():
                os.replace(stored, self.path)
                self._waiting.extendleft(reversed(only_local))

    def _is_of_another_trial(self, path: Path) -> bool:
        """Running an experiment again, with folder names of the user's own, reuses the folders."""
        first = next(self._rows_in(path), None)
        return first is not None and self._trial_id_in(first) not in (None, self._folder.trial_id)


_stalled: "WeakSet[TextLog]" = WeakSet()  # type: ignore[type-arg]
