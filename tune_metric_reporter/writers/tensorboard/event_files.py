"""The files that one driver process writes for one trial."""

import socket
import time
from pathlib import Path

from ..append import AppendOnlyFile
from ..file_names import EVENTS_PREFIX
from . import wire

_MICROSECONDS = 10**6
_FAR_FUTURE_US = 10**17


class EventFiles:
    """TensorBoard reads a run's files in the order of their names. Ours sorts after the earlier."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.is_begun = False
        self._timestamp = 0
        self._checked_at = 0.0
        self._file = self._new_file()
        self._small_files: list[AppendOnlyFile] = []

    @property
    def path(self) -> Path:
        return self._file.path

    @property
    def lost(self) -> int:
        return self._file.lost

    def sort_after(self, timestamp: int) -> None:
        """An earlier file may come from a machine whose clock was ahead."""
        if timestamp >= self._timestamp and not self.is_begun:
            self._timestamp = timestamp
            self._file = self._new_file()

    def replace_if_gone(self, now: float) -> bool:
        """A long run may see its temporary folder cleaned out. A new file under the old name would
        then be copied over the stored one."""
        if now < self._checked_at + 1:
            return False
        self._checked_at = now
        if not self.is_begun or self._file.has_backlog or self._file.path.exists():
            return False
        self._file, self.is_begun = self._new_file(), False
        return True

    def append(self, now: float, records: bytes) -> None:
        if not self.is_begun:
            self.is_begun = True
            records = wire.first_record(now) + records
        self._file.append(records)

    def insert_before(self, now: float, records: bytes) -> None:
        """Writes a small file that sorts between the earlier ones and ours."""
        self._write_small(self.path.name[:-1], now, records)

    def override(self, now: float, records: bytes) -> None:
        """Writes a small file that sorts before all others, earlier overrides included.

        HParams shows the first record of each kind that it reads, and event files are never edited.
        """
        rank = _FAR_FUTURE_US - time.time_ns() // 1000
        self._write_small(f"{EVENTS_PREFIX}0.{rank}", now, records)

    def close(self) -> None:
        for file in (self._file, *self._small_files):
            file.close()

    def _write_small(self, name: str, now: float, records: bytes) -> None:
        file = AppendOnlyFile(self.folder / name)
        self._small_files.append(file)
        file.append(wire.first_record(now) + records)
        file.close()

    def _new_file(self) -> AppendOnlyFile:
        seconds, fraction = divmod(time.time_ns() // 1000, _MICROSECONDS)
        self._timestamp = max(seconds, self._timestamp + 1)
        # W&B's `sync_tensorboard` reads only files that are named after this host.
        name = f"{EVENTS_PREFIX}{self._timestamp}.{socket.gethostname()}.{fraction:06x}"
        return AppendOnlyFile(self.folder / name)
