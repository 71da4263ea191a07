"""What the readers of result.json, progress.csv and event files share."""

import codecs
import io
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any, BinaryIO

from ..metrics.notices import Notices
from .store import Store

MAX_LINE_BYTES = 256 * 2**20
NOT_UTF8 = "it is not UTF-8 text"

_BLOCK_BYTES = 2**16
_NAMED_LINES = 5
_SEAM_BYTES = 256
# How files begin that hold no results, though they have the name.
_WRONG_STARTS = {
    codecs.BOM_UTF16_LE: "it is UTF-16 text; save it as UTF-8",
    codecs.BOM_UTF16_BE: "it is UTF-16 text; save it as UTF-8",
    b"version https://git-lfs": "it is a Git LFS pointer; fetch the file with `git lfs pull`",
    b"<!DOCTYPE html": "it is a web page; download the raw file",
}

Result = dict[str, Any]


class UnreadableFile(Exception):
    pass


def check_start(start: bytes) -> None:
    """Raises UnreadableFile if a file's first bytes show it to be something else."""
    for wrong, reason in _WRONG_STARTS.items():
        if start.lstrip().startswith(wrong):
            raise UnreadableFile(reason)


class ResultFile:
    """A trial's results, oldest first. Damaged lines are named in a warning, and skipped."""

    def __init__(self, store: Store, path: str, notices: Notices) -> None:
        self.path = path
        #: How many bytes have been dealt with.
        self.offset = 0
        #: Whether the latest `read` began at the first result.
        self.is_complete = True
        self.is_damaged = False
        #: Whether results may share one `config` object, which saves most of the parsing.
        self.shares_config = False
        #: Whether long lists of numbers, such as RLlib's `hist_stats`, may lose their ends.
        self.cuts_lists = False
        #: Called with the position in the file after each block that is read.
        self.on_read: Callable[[int], None] | None = None
        self._store = store
        self._notices = notices
        self._seam = b""
        self._named_lines: set[int] = set()

    def read(self, last: int | None = None) -> Iterator[Result]:
        """All results, or those on about the `last` lines."""
        self.offset, self.is_complete, self._seam = 0, True, b""
        try:
            with self._store.open(self.path) as file:
                yield from self._results(file, last)
                self._seam = self._seam_in(file)
        except (OSError, UnreadableFile) as error:
            self._give_up(error)

    def read_appended(self) -> list[Result] | None:
        """The results added since the last read, or None if the file must be read afresh."""
        try:
            with self._store.open(self.path) as file:
                if self._seam_in(file) != self._seam:
                    return None
                results = list(self._results(file, None))
                self._seam = self._seam_in(file)
                return results
        except (OSError, UnreadableFile):
            return None

    def _results(self, file: BinaryIO, last: int | None) -> Iterator[Result]:
        """Reads from `offset`, and moves it past each whole result."""
        raise NotImplementedError

    def _give_up(self, error: Exception) -> None:
        self.is_damaged = True
        reason = getattr(error, "strerror", None) or error
        self._notices.once(self.path, f"Cannot read {self._shown}: {reason}.")

    def _seam_in(self, file: BinaryIO) -> bytes:
        """The bytes before `offset`, which are the same for as long as the file only grows."""
        if file.seek(0, io.SEEK_END) < self.offset:
            return b""
        return file.read(self.offset - file.seek(max(self.offset - _SEAM_BYTES, 0)))

    def _lines(self, file: BinaryIO, start: int) -> Iterator[bytes]:
        return chain.from_iterable(self._blocks(file, start))

    def _blocks(self, file: BinaryIO, start: int) -> Iterator[list[bytes]]:
        """The lines from `start` on, many at a time. Each has its line end, whichever that is."""
        file.seek(start)
        rest = b""
        while block := file.read(max(_BLOCK_BYTES, len(rest))):
            if not start and not rest:
                check_start(block[:100])
            if self.on_read:
                self.on_read(file.tell())
            block = rest + block
            # Looking for one byte is many times faster than `splitlines`, which looks for two.
            has_returns = b"\r" in block
            lines = block.splitlines(True) if has_returns else io.BytesIO(block).readlines()
            rest = lines.pop()
            if lines:
                yield lines
            if len(rest) > MAX_LINE_BYTES:
                raise UnreadableFile(f"a line may be {MAX_LINE_BYTES >> 20} MB long")
        if rest:
            yield [rest]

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
