"""What a reporter holds for one run: when to report, what to show, and where."""

import re
import shlex
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from ray.tune.experiment import Trial

from ...display.choice import choose_display
from ...display.pipe import Display
from ...metrics.flatten import Scan
from ...metrics.notices import Notices
from ...table import ColumnOptions, Goal, Pace, TableView, TrialTable
from .. import ray_private
from ..run import Run
from .trials import Snapshots

_COMPLETE_FINAL_ROWS = 100
# Tune counts `num_samples=-1` as sys.maxsize or more.
_ENDLESS = sys.maxsize // 2
# A costly table is drawn less often, to take this share of the driver's time.
_DRIVER_SHARE = 0.005
_LONGEST_DELAY_S = 10
_RESOURCES = "Logical resource usage: "


@dataclass(frozen=True)
class Settings:
    """`MetricReporter`'s arguments, checked. None stands for no limit, or for the default rate."""

    columns: ColumnOptions
    metric: str | None
    mode: str | None
    total: int | None
    max_rows: int | None
    max_errors: int | None
    max_cell: int | None
    interval_s: float | None
    tables_while_running: bool
    sort: bool
    live: bool


class Session:
    """No fault in a method of this class reaches Tune."""

    def __init__(
        self, settings: Settings, run: Run | None = None, start_time: float | None = None
    ) -> None:
        self._settings, self._run = settings, run
        self._start_time = time.time() if start_time is None else start_time
        self._notices = Notices()
        aliases = run.aliases if run else {}
        metric = settings.metric and aliases.get(settings.metric, settings.metric)
        goal = Goal(metric, settings.mode)
        self._table = TrialTable(goal, replace(settings.columns, aliases=aliases), settings.sort)
        self._snapshots = Snapshots(goal, run)
        total = settings.total if settings.total and settings.total < _ENDLESS else None
        limits = [*run.stop.items(), *filter(None, [run.time_limit])] if run else []
        limits = [(aliases.get(name, name), limit) for name, limit in limits]
        self._pace = Pace(total, limits, run.time_budget_s if run else None)
        self._is_going = ray_private.watch_calling_run() if run else lambda: True
        self._widths: dict[str, int] = {}
        self._next_time = -float("inf")
        # Stays None under verbose=0, where Tune never asks for a report.
        self._trials: Sequence[Trial] | None = None
        self._has_opened = self._has_ended = False
        if run:
            run.observers.append(self._observe)
            run.on_end.append(self._end)

    def is_due(self, trials: Sequence[Trial]) -> bool:
        self._trials = trials
        try:
            self._display.tend()
            if time.monotonic() < self._next_time:
                return False
            self._postpone(cost_s=0)
        except Exception as error:
            self._tell(error)
            return False
        return True

    def is_over_for(self, trials: Sequence[Trial]) -> bool:
        """Whether these are the trials of a later run, whose caller skipped `setup`."""
        return self._has_ended and bool(trials) and not self._snapshots.knows(trials[0])

    def report(self, trials: Sequence[Trial], done: bool, sys_info: Iterable[str]) -> None:
        started = time.thread_time()
        self._has_ended = done
        try:
            if not self._has_opened:
                self._has_opened = True
                self._display.say(self._whereabouts())
            view = self._view(trials, done, sys_info)
            for name, problem in self._table.problems(final=done).items():
                # The resolver has more to say about the run's own metric.
                if not (self._run and name == self._run.metric):
                    self._notices.once(("name", name), str(problem))
            self._display.show(view)
            if done:
                self._display.say(self._whereabouts())
            self._postpone(time.thread_time() - started)
        except Exception as error:
            self._tell(error)
        if done:
            self.close()

    def close(self) -> None:
        try:
            self._display.close()
        except Exception as error:
            self._tell(error)

    @cached_property
    def _display(self) -> Display:
        return choose_display(self._settings.live, self._is_going)

    def _view(self, trials: Sequence[Trial], done: bool, sys_info: Iterable[str]) -> TableView:
        settings, snapshots = self._settings, self._snapshots.of(trials)
        if not done:
            rows = settings.max_rows if settings.tables_while_running else 0
        else:
            rows = None if len(trials) <= _COMPLETE_FINAL_ROWS else settings.max_rows
        return TableView(
            self._table.rank(snapshots),
            max_rows=rows,
            max_errors=sys.maxsize if settings.max_errors is None else settings.max_errors,
            max_cell=settings.max_cell or sys.maxsize,
            final=done,
            progress=self._pace.measure(snapshots, time.time() - self._start_time),
            notes=list(_notes(sys_info, done)),
            waiting=self._run.waiting() if self._run else (),
            widths={} if done else self._widths,
        )

    def _whereabouts(self) -> list[str]:
        if self._run is None:
            return []
        folder = self._run.storage_uri
        return [f"Results: {folder}", f"TensorBoard: tensorboard --logdir {shlex.quote(folder)}"]

    def _postpone(self, cost_s: float) -> None:
        interval = self._settings.interval_s
        if interval is None:
            interval = max(self._display.interval_s, min(cost_s / _DRIVER_SHARE, _LONGEST_DELAY_S))
        self._next_time = time.monotonic() + interval

    def _observe(self, trial: Trial, result: dict[str, Any], scanned: Scan) -> None:
        try:
            self._snapshots.observe(trial, result, scanned)
        except Exception as error:
            self._tell(error)

    def _end(self) -> None:
        # After a driver exception Tune skips the final report.
        if self._trials is not None and not self._has_ended:
            self.report(self._trials, True, ())

    def _tell(self, error: Exception) -> None:
        self._notices.once(
            "fault",
            f"MetricReporter could not show the run ({type(error).__name__}: {error}). "
            "Training goes on, and later faults in the display will not be reported.",
        )


def _notes(sys_info: Iterable[str], done: bool) -> Iterator[str]:
    """Shortens what Tune says of its resources and its scheduler."""
    lines = [str(text).strip().partition("\n")[0] for text in sys_info]
    for line in lines:
        if line.startswith(_RESOURCES) and not done and not line.endswith("?"):
            usage = line.removeprefix(_RESOURCES).replace(", 0/0 GPUs", "")
            yield re.sub(r"\d+\.\d+(?=[/ ])", lambda number: f"{float(number[0]):g}", usage)
    for line in lines:
        if line and not line.startswith((_RESOURCES, "Using FIFO")):
            yield line.removeprefix("Using ").replace("PopulationBasedTraining", "PBT").rstrip(".")
