"""Append-only files that survive a full disk and share a bounded number of descriptors."""

import os
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import Any, Generic, TypeVar
from weakref import WeakSet

MAX_OPEN_FILES = 96
# Records that cannot be written wait in memory, in a backlog of up to this size over all files.
MAX_BACKLOG_BYTES = 64 * 2**20

_FLAGS = os.O_WRONLY | os.O_CREAT | os.O_APPEND | getattr(os, "O_BINARY", 0)

# Oldest first. A file reopens itself when it is next written.
_descriptors: dict[str, int] = {}
_backlogged: "WeakSet[Appender[Any]]" = WeakSet()

Record = TypeVar("Record")


class Appender(Generic[Record]):
    """Each record reaches the operating system whole, or not at all, before `append` returns."""

    def __init__(self, path: Path) -> None:
        self._name = str(path)
        self._backlog: deque[Record] = deque()
        self._backlog_bytes = self._dropped = 0

    @property
    def has_backlog(self) -> bool:
        return bool(self._backlog)

    @property
    def lost(self) -> int:
        """How many records are not in the file: dropped, or still in the backlog."""
        return self._dropped + len(self._backlog)

    def append(self, record: Record) -> None:
        """Raises OSError if the record cannot be written. The next call then writes it first."""
        self._backlog.append(record)
        try:
            self.flush()
        except Exception:
            if self._backlog:
                self._keep_newest_if_there_is_room()
            raise

    def flush(self) -> None:
        """Writes the backlog, or raises OSError."""
        while self._backlog:
            self._write(self._bytes_of(self._backlog[0]))
            self._backlog.popleft()
        if self._backlog_bytes:
            self._backlog_bytes = 0
            _backlogged.discard(self)

    def close(self) -> None:
        """Flushes, and gives up the descriptor. A later record opens the file again."""
        try:
            self.flush()
        finally:
            self._release()

    def _bytes_of(self, record: Record) -> bytes:
        """Called just before the record is written, and again if that fails."""
        raise NotImplementedError

    def _size_of(self, record: Record) -> int:
        return len(self._bytes_of(record))

    def _release(self) -> None:
        """Gives up the descriptor, as is needed when the file is replaced by a rename."""
        _close(self._name)

    __del__ = _release

    def _keep_newest_if_there_is_room(self) -> None:
        size = self._size_of(self._backlog[-1])
        if sum(file._backlog_bytes for file in _backlogged) + size <= MAX_BACKLOG_BYTES:
            self._backlog_bytes += size
            _backlogged.add(self)
        else:
            self._backlog.pop()
            self._dropped += 1

    def _write(self, data: bytes) -> None:
        descriptor = _descriptors.get(self._name)
        if descriptor is None:
            if len(_descriptors) >= MAX_OPEN_FILES:
                _close(next(iter(_descriptors)))
            if not os.access(self._name, os.F_OK):
                Path(self._name).parent.mkdir(parents=True, exist_ok=True)
            descriptor = _descriptors[self._name] = os.open(self._name, _FLAGS, 0o666)
        written = 0
        try:
            while written < len(data):
                written += os.write(descriptor, data[written:])
        except OSError:
            # Half a record would spoil all that follow it.
            if written:
                os.ftruncate(descriptor, os.fstat(descriptor).st_size - written)
            self._release()
            raise


class AppendOnlyFile(Appender[bytes]):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.path = path

    def _bytes_of(self, record: bytes) -> bytes:
        return record


def _close(name: str) -> None:
    if (descriptor := _descriptors.pop(name, None)) is not None:
        with suppress(OSError):
            os.close(descriptor)
