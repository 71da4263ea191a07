"""One trial's event file."""

import secrets
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pyarrow.fs import LocalFileSystem

from ..append import AppendOnlyFile
from ..file_names import EVENTS_PREFIX
from . import hparams, wire
from .charting import Charting
from .non_scalars import NonScalarEncoder
from .parameters import Parameters
from .resume import survey


class EventLog:
    """Appends each result as one event, in one write, to a new file in `folder`.

    Steps go on from those of the event files already in `folder`, and in `stored`: a pyarrow
    filesystem and a folder on it.
    """

    def __init__(
        self, folder: Path, charting: Charting, stored: tuple[Any, str] | None = None
    ) -> None:
        local = (LocalFileSystem(), str(folder.absolute()))
        earlier = survey([local, stored] if stored else [local])
        self._timestamp = earlier.timestamp
        self._file = self._new_file(folder)
        self._checked_at = 0.0
        self._charting = charting
        self._stream = charting.new_stream()
        self._non_scalars = NonScalarEncoder(charting)
        self._parameters = Parameters(charting)
        self._searched: list[str] | None = None
        self._is_begun = False
        # The (wall time, step) of the first and the latest result.
        self._first: tuple[float, int] | None = None
        self._latest: tuple[float, int] | None = None

    @property
    def path(self) -> Path:
        return self._file.path

    def set_parameters(
        self, config: Mapping[str, Any], searched: Iterable[str] = (), mutable: Iterable[str] = ()
    ) -> None:
        """Call again whenever the config changes. `mutable` paths are curves from the start."""
        self._searched = list(searched)
        backfill = self._parameters.update(config, mutable)
        if backfill and self._first and self._latest:
            points = dict.fromkeys([self._first, self._latest])
            self._append(time.time(), b"".join(wire.summary_record(*p, backfill) for p in points))

    def continue_after(self, result: Mapping[str, Any]) -> None:
        """Takes note of the last result that an earlier process wrote."""
        if result:
            self._stream.push(result)

    def write(self, result: Mapping[str, Any], wall_time: float | None = None) -> None:
        measurement = self._stream.push(result)
        shape, values, _ = measurement.scan
        encoded, template = self._charting.plan_for(shape).encode_scalars(measurement)
        encoded += self._parameters.next_values()
        if template.non_scalars:
            encoded += self._non_scalars.encode_all(template.non_scalars, values)
        now = time.time() if wall_time is None else wall_time
        self._latest = now, measurement.step
        self._first = self._first or self._latest
        self._append(now, wire.summary_record(*self._latest, encoded))

    def end(self, failed: bool) -> None:
        now = self._latest[0] if self._latest else time.time()
        self._append(now, wire.summary_record(now, 0, hparams.session_end(failed, now)))

    def close(self) -> None:
        try:
            self._file.flush()
        finally:
            self._file.close()

    def _new_file(self, folder: Path) -> AppendOnlyFile:
        self._timestamp = max(int(time.time()), self._timestamp + 1)
        return AppendOnlyFile(folder / f"{EVENTS_PREFIX}{self._timestamp}.{secrets.token_hex(3)}")

    def _append(self, now: float, record: bytes) -> None:
        # A long run may see its temporary folder cleaned out. A new file under the old name would
        # then be copied over the stored one.
        if now > self._checked_at + 1:
            self._checked_at = now
            if self._is_begun and not self._file.has_backlog and not self.path.exists():
                self._file, self._is_begun = self._new_file(self.path.parent), False
        if not self._is_begun:
            self._is_begun = True
            if self._searched is not None:
                start = hparams.session_start(self._parameters.columns(self._searched), now)
                record = wire.summary_record(now, 0, start) + record
            record = wire.first_record(now) + record
        self._file.append(record)
