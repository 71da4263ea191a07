"""Writes one trial's results as TensorBoard events."""

import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from pyarrow.fs import LocalFileSystem

from ...metrics.flatten import Shape
from ...metrics.stream import Measurement
from . import hparams, wire
from .charting import Charting
from .event_files import EventFiles
from .non_scalars import NonScalarEncoder
from .parameters import Parameters
from .plan import Plan
from .purge import WrittenTags
from .resume import Earlier


class _Opening(NamedTuple):
    """What the first result means for the earlier files."""

    purged_from: int
    #: The tags that need no eraser.
    rewritten: set[str]
    #: The HParams record, if this is a new run rather than a restored one.
    new_session: bytes


class EventLog:
    """Appends each result as one event, in one write, to a new file in `folder`.

    Each point sits at its true step. When the trial goes back, the points that it abandoned are
    purged, also those in earlier files.
    """

    def __init__(self, folder: Path, charting: Charting) -> None:
        self._charting = charting
        self._stream = charting.new_stream()
        # The latest result's, since the next one mostly has the same shape.
        self._plan: tuple[Shape, Plan] | None = None
        self._files = EventFiles(folder)
        self._written = WrittenTags()
        self._non_scalars = NonScalarEncoder(charting, self._written)
        self._parameters = Parameters(charting.tags, self._non_scalars, self._written)
        self._searched: list[str] | None = None
        self._earlier_sessions: set[str] = set()
        self._has_earlier_points = False
        # The step of the last result that an earlier process wrote.
        self._continued_step: int | None = None
        # The (wall time, step) of the first and the latest point of the curves.
        self._first: tuple[float, int] | None = None
        self._latest: tuple[float, int] | None = None
        self._opening: _Opening | None = None
        self._end_record = b""
        # A folder that cannot be read now may yet be written later.
        with suppress(OSError):
            self.add_earlier(Earlier.read(LocalFileSystem(), str(folder.absolute())))

    @property
    def path(self) -> Path:
        return self._files.path

    @property
    def lost(self) -> int:
        """How many events the disk has not taken."""
        return self._files.lost

    def add_earlier(self, earlier: Earlier) -> None:
        """Takes note of event files in storage. If storage answers late, makes up for it."""
        self._files.sort_after(earlier.timestamp)
        self._written.inherit(earlier.last_steps, earlier.placeholders)
        self._earlier_sessions |= earlier.sessions
        self._has_earlier_points |= bool(earlier.last_steps)
        now = time.time()
        if self._opening:
            step, rewritten, new_session = self._opening
            abandoned = {tag for tag, last in earlier.last_steps.items() if last >= step}
            if erased := abandoned - rewritten:
                purge = self._written.purge_records(now, step, erased)
                self._files.insert_before(now, wire.start_record(now, step) + purge)
            if new_session and hparams.START_TAG in earlier.sessions:
                self._files.override(now, new_session)
        if self._end_record and hparams.END_TAG in earlier.sessions:
            self._files.override(now, self._end_record)

    def continue_after(self, result: Mapping[str, Any]) -> None:
        """Takes note of the last result that an earlier process wrote."""
        if result:
            self._continued_step = self._stream.push(result).step

    def set_parameters(
        self, config: Mapping[str, Any], searched: Iterable[str] = (), mutable: Iterable[str] = ()
    ) -> None:
        """Call again whenever the config changes. `mutable` paths are curves from the start."""
        self._searched = list(searched)
        backfill = self._parameters.update(config, mutable, has_points=self._latest is not None)
        if backfill and self._first and self._latest:
            points = {step: wall_time for wall_time, step in (self._first, self._latest)}
            records = (wire.summary_record(at, step, backfill) for step, at in points.items())
            self._files.append(time.time(), b"".join(records))

    def write(self, result: Mapping[str, Any], wall_time: float | None = None) -> None:
        measurement = self._stream.push(result)
        now = time.time() if wall_time is None else wall_time
        if self._files.replace_if_gone(now):
            self._written.clear()
        if measurement.supersedes or not self._files.is_begun:
            self._write_after_purge(measurement, now)
        else:
            self._files.append(now, self._event(measurement, now))

    def end(self, failed: bool) -> None:
        now = self._latest[0] if self._latest else time.time()
        self._end_record = wire.summary_record(now, 0, hparams.session_end(failed, now))
        self._files.replace_if_gone(now)
        self._files.append(now, self._session_start(now) + self._end_record)
        if hparams.END_TAG in self._earlier_sessions:
            self._files.override(now, self._end_record)

    def close(self) -> None:
        self._files.close()

    def _event(self, measurement: Measurement, now: float) -> bytes:
        shape, values, _ = measurement.scan
        self._latest = now, measurement.step
        self._written.step = measurement.step
        if self._plan is None or shape is not self._plan[0]:
            self._plan = shape, self._charting.plan_for(shape)
        encoded, template = self._plan[1].encode_scalars(measurement)
        self._written.note(template.tags)
        if self._parameters.has_curves:
            encoded += self._parameters.encode()
        if template.non_scalars:
            encoded += self._non_scalars.encode_all(template.non_scalars, values)
        return wire.summary_record(now, measurement.step, encoded)

    def _write_after_purge(self, measurement: Measurement, now: float) -> None:
        """Writes a file's first result, or the first after the trial went back."""
        is_first, step = self._latest is None, measurement.step
        is_new_run = is_first and self._continued_step is None and measurement.iteration <= 1
        purged_from = self._first_abandoned_step(measurement, is_new_run)
        abandoned = self._written.abandon(purged_from)
        self._non_scalars.forget_texts()
        event = self._event(measurement, now)
        if self._first is None or self._first[1] >= purged_from:
            self._first = self._latest
        # The new points erase their own tags' abandoned ones.
        rewritten = self._written.reaching(step) if purged_from == step else set()
        records = self._written.purge_records(now, purged_from, abandoned - rewritten)
        start = self._session_start(now)
        if is_first:
            self._opening = _Opening(purged_from, rewritten, start if is_new_run else b"")
            if self._has_earlier_points or not is_new_run:
                # Files from Ray's logger, or in format 1, lack the START that the loader ignores.
                records = wire.start_record(now, purged_from) + records
        self._files.append(now, records + start + event)
        if is_new_run and start and hparams.START_TAG in self._earlier_sessions:
            self._files.override(now, start)

    def _first_abandoned_step(self, measurement: Measurement, is_new_run: bool) -> int:
        step, iteration = measurement.step, measurement.iteration
        # A start from scratch keeps nothing of the earlier files, whose first step may be lower.
        is_from_scratch = measurement.rewound and iteration <= 1 and step != iteration
        if is_new_run or (is_from_scratch and (self._has_earlier_points or not self._first)):
            return 0
        if measurement.superseded_from is not None:
            # One result of an earlier process is too little to purge below this step by.
            return measurement.superseded_from if self._latest else step
        # Results may share a step that the user named, such as the epoch.
        last_step = self._latest[1] if self._latest else self._continued_step
        return step + 1 if step == last_step else step

    def _session_start(self, now: float) -> bytes:
        if self._files.is_begun or self._searched is None:
            return b""
        start = hparams.session_start(self._parameters.columns(self._searched), now)
        return wire.summary_record(now, 0, start)
