"""Append-only files that survive a full disk and share a bounded number of descriptors."""

import os
from contextlib import suppress
from pathlib import Path
from weakref import WeakSet

MAX_OPEN_FILES = 96
# What cannot be written is kept for the next try, up to this much over all files.
MAX_BACKLOG_BYTES = 64 * 2**20

_FLAGS = os.O_WRONLY | os.O_CREAT | os.O_APPEND | getattr(os, "O_BINARY", 0)

# Oldest first. A file reopens itself when it is next written.
_descriptors: dict[str, int] = {}
_backlogged: "WeakSet[AppendOnlyFile]" = WeakSet()


class AppendOnlyFile:
    """Each record reaches the operating system whole, or not at all, before `append` returns."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._name = str(path)
        self._backlog = bytearray()

    @property
    def has_backlog(self) -> bool:
        return bool(self._backlog)

    def append(self, record: bytes) -> None:
        """Raises OSError if the record cannot be written. The next call then writes it first."""
        try:
            self._write(self._backlog + record if self._backlog else record)
        except OSError:
            self.close()
            if sum(len(file._backlog) for file in _backlogged) + len(record) <= MAX_BACKLOG_BYTES:
                self._backlog += record
                _backlogged.add(self)
            raise
        if self._backlog:
            self._backlog = bytearray()
            _backlogged.discard(self)

    def flush(self) -> None:
        """Writes what could not be written before, or raises OSError."""
        if self._backlog:
            self.append(b"")

    def close(self) -> None:
        """Gives up the descriptor. Call it too after replacing the file by a rename."""
        _close(self._name)

    def __del__(self) -> None:
        self.close()

    def _write(self, data: bytes | bytearray) -> None:
        descriptor = _descriptors.get(self._name)
        if descriptor is None:
            if len(_descriptors) >= MAX_OPEN_FILES:
                _close(next(iter(_descriptors)))
            if not os.access(self._name, os.F_OK):
                self.path.parent.mkdir(parents=True, exist_ok=True)
            descriptor = _descriptors[self._name] = os.open(self._name, _FLAGS, 0o666)
        written = 0
        try:
            while written < len(data):
                written += os.write(descriptor, data[written:])
        except OSError:
            # Half a record would spoil all that follow it.
            if written:
                os.ftruncate(descriptor, os.fstat(descriptor).st_size - written)
            raise


def _close(name: str) -> None:
    if (descriptor := _descriptors.pop(name, None)) is not None:
        with suppress(OSError):
            os.close(descriptor)
