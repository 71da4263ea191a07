"""What result.json and progress.csv share: carrying on from the rows that earlier drivers wrote.

A row always goes to the local disk at once. While storage may hold rows that the local file lacks,
it goes to an *unmerged* file instead, because Tune would upload the short local file over the
stored one. Once the stored copy has been fetched, all copies are merged into the real file.
"""

import os
import shutil
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from ..metrics.notices import Notices
from .append import Appender
from .file_names import SET_ASIDE
from .folders import TrialFolder, unmerged_path
from .jsonable import jsonable
from .replace import draft_in

Row = TypeVar("Row", bound=Hashable)


class TextLog(Appender[Row]):
    """A file of one row per result. Subclasses supply the format."""

    def __init__(self, name: str, folder: TrialFolder, notices: Notices) -> None:
        self.path = folder.path / name
        super().__init__(self.path)
        self._folder = folder
        self._notices = notices
        self._is_open = self._is_fetching = False
        self._is_new = folder.is_new

    def write(self, result: Mapping[Any, Any]) -> None:
        self._dropped += 1  # Unless a row can be made of it.
        try:
            row = self._row_of(result)
        except Exception:
            # The quick way trusts every value to be printable.
            row = self._row_of(jsonable(result, "result", self._notices))
        self._dropped -= 1
        self.append(row)

    def flush(self) -> None:
        # Staging is in the temporary folder, which a long run may see cleaned out.
        if not self._is_open or not os.access(self._name, os.F_OK):
            self._open()
        super().flush()

    def _row_of(self, result: Mapping[Any, Any]) -> Row:
        raise NotImplementedError

    def _rows_in(self, path: Path) -> Iterator[Row]:
        """The whole rows of a file, in a form that is equal for the same result."""
        raise NotImplementedError

    def _trial_id_in(self, row: Row) -> object:
        raise NotImplementedError

    def _repair(self, path: Path) -> None:
        """Readies a file, which may be empty or cut off, for more rows."""
        raise NotImplementedError

    def _open(self) -> None:
        stored = None if self._is_new else self._folder.stored
        self._write_to(unmerged_path(self.path) if stored and not self.path.exists() else self.path)
        self._is_open, self._is_new = True, False
        if stored and not self._is_fetching:
            self._is_fetching = True
            download = unmerged_path(self.path).with_suffix(".stored")
            fetch = partial(stored.download, self.path.name, download)
            self._folder.errands.add(fetch, lambda _: self._merge(download))

    def _write_to(self, path: Path) -> None:
        self._is_open = False
        self._release()
        self._name = str(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        self._repair(path)

    def _merge(self, download: Path) -> None:
        """Makes the real file hold the rows of every copy, each once and oldest first."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        if download.exists() and self._is_of_another_trial(download):
            os.replace(download, f"{self.path}{SET_ASIDE}")
        unmerged = unmerged_path(self.path)
        left = [folder / self.path.name for folder in self._folder.earlier]
        # An earlier driver's real file begins with all that storage held in its day, and its
        # unmerged file comes after all that.
        others = filter(_has_content, [*left, download, *map(unmerged_path, left)])
        copies = [copy for copy in others if not self._is_of_another_trial(copy)]
        copies += filter(_has_content, [self.path, unmerged])
        with draft_in(self._folder.drafts) as draft:
            try:
                self._join(copies, draft)
            finally:
                self._release()
            os.replace(draft, self.path)
        self._name, self._is_open, self._is_fetching = str(self.path), True, False
        unmerged.unlink(missing_ok=True)
        download.unlink(missing_ok=True)

    def _join(self, copies: Sequence[Path], draft: Path) -> None:
        """Writes the first copy to `draft`, and then the rows that each later one adds."""
        if copies:
            shutil.copyfile(copies[0], draft)
        self._write_to(draft)
        # Rows are counted, not just noted, because a trial may report the same row twice.
        joined = Counter(map(hash, self._rows_in(draft) if copies[1:] else ()))
        for copy in copies[1:]:
            met: Counter[int] = Counter()
            for row in self._rows_in(copy):
                key = hash(row)
                met[key] += 1
                if met[key] > joined[key]:
                    self._write(self._bytes_of(row))
            joined |= met

    def _is_of_another_trial(self, path: Path) -> bool:
        """Running an experiment again, with folder names of the user's own, reuses the folders."""
        first = next(self._rows_in(path), None)
        return first is not None and self._trial_id_in(first) not in (None, self._folder.trial_id)


def _has_content(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0
