"""What reading result.json and reading progress.csv share."""

import codecs
import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

from ..metrics.notices import Notices
from .store import Store

MAX_LINE_BYTES = 256 * 2**20
NOT_UTF8 = "it is not UTF-8 text"

_NAMED_LINES = 5
_SEAM_BYTES = 256

Result = dict[str, Any]


class UnreadableFile(Exception):
    pass


class ResultFile:
    """A trial's results, oldest first. Damaged lines are named in a warning, and skipped."""

    def __init__(self, store: Store, path: str, notices: Notices) -> None:
        self.path = path
        #: How many bytes have been dealt with.
        self.offset = 0
        #: Whether the latest `read` began at the first result.
        self.is_complete = True
        self.is_damaged = False
        self._store = store
        self._notices = notices
        self._seam = b""
        self._named_lines: set[int] = set()

    def read(self, last: int | None = None) -> Iterator[Result]:
        """All results, or those on about the `last` lines."""
        self.offset, self.is_complete, self._seam = 0, True, b""
        with self._reading() as file:
            yield from self._results(file, last)

    def read_appended(self) -> list[Result] | None:
        """The results added since the last read, or None if the file was rewritten."""
        with self._reading() as file:
            if self._seam_in(file) == self._seam:
                return list(self._results(file, None))
        return None

    def _results(self, file: BinaryIO, last: int | None) -> Iterator[Result]:
        """Reads from `offset`, and moves it past each whole result."""
        raise NotImplementedError

    @contextmanager
    def _reading(self) -> Iterator[BinaryIO]:
        try:
            with self._store.open(self.path) as file:
                yield file
                self._seam = self._seam_in(file)
        except (OSError, UnreadableFile) as error:
            self.is_damaged = True
            reason = getattr(error, "strerror", None) or error
            self._notices.once(self.path, f"Cannot read {self._shown}: {reason}.")

    def _seam_in(self, file: BinaryIO) -> bytes:
        """The bytes before `offset`, which are the same for as long as the file only grows."""
        if file.seek(0, io.SEEK_END) < self.offset:
            return b""
        return file.read(self.offset - file.seek(max(self.offset - _SEAM_BYTES, 0)))

    def _lines(self, file: BinaryIO, start: int) -> Iterator[bytes]:
        """The lines from `start` on, each with its line end, whichever that is."""
        file.seek(start)
        rest = b""
        while block := file.read(max(2**18, len(rest))):
            if not start and not rest and block.startswith(_UTF16_MARKS):
                raise UnreadableFile("it is UTF-16 text; save it as UTF-8")
            *lines, rest = (rest + block).splitlines(keepends=True)
            yield from lines
            if len(rest) > MAX_LINE_BYTES:
                raise UnreadableFile(f"a line may be {MAX_LINE_BYTES >> 20} MB long")
        if rest:
            yield rest

    def _report(self, line: int, problem: str) -> None:
        self.is_damaged = True
        if len(self._named_lines) < _NAMED_LINES:
            self._named_lines.add(line)
            self._notices.once((self.path, line), f"{self._shown}, line {line}: {problem}.")
        elif line not in self._named_lines:
            self._notices.once((self.path, "more"), f"{self._shown} has more such lines.")

    @property
    def _shown(self) -> str:
        return self.path if self.path.isprintable() else ascii(self.path)


_UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
