"""What result.json and progress.csv share: carrying on an earlier file, and waiting out faults."""

import os
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from ..metrics.notices import Notices
from .append import Appender
from .jsonable import jsonable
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


class TextLog(Appender[Row]):
    """A file of one row per result. Rows wait in memory while the file cannot take them."""

    def __init__(self, name: str, folder: TrialFolder, notices: Notices) -> None:
        self.path = folder.path / name
        self._folder = folder
        self._notices = notices
        self._is_resumed = False
        super().__init__(self.path)

    def write(self, result: Mapping[Any, Any]) -> None:
        try:
            row = self._row_of(result)
        except Exception:
            # The quick way trusts every value to be printable.
            row = self._row_of(jsonable(result, "result", self._notices))
        self.append(row)

    def _row_of(self, result: Mapping[Any, Any]) -> Row:
        raise NotImplementedError

    def _rows_in(self, path: Path) -> Iterator[Row]:
        """The whole rows of a file, in a form that is equal for the same result."""
        raise NotImplementedError

    def _trial_id_in(self, row: Row) -> object:
        raise NotImplementedError

    def _repair(self) -> None:
        """Readies the file, which may be missing or cut off, for more rows."""
        raise NotImplementedError

    def flush(self) -> None:
        # Staging is in the temporary folder, which a long run may see cleaned out.
        if not self._is_resumed or not os.access(self.path, os.F_OK):
            self._is_resumed = False
            self._release()
            # Until this succeeds nothing is written, or Tune would upload it over the stored rows.
            self._take_stored_rows()
            self._repair()
            self._is_resumed = True
        super().flush()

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
                self._backlog.extendleft(reversed(only_local))

    def _is_of_another_trial(self, path: Path) -> bool:
        """Running an experiment again, with folder names of the user's own, reuses the folders."""
        first = next(self._rows_in(path), None)
        return first is not None and self._trial_id_in(first) not in (None, self._folder.trial_id)
