"""What a reporter holds for one run: when to report, what to show, and where."""

import re
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from ray.tune.experiment import Trial

from ...display import Display, choose_display
from ...metrics.flatten import Scan
from ...metrics.names import Names
from ...metrics.notices import Notices
from ...table import BestCheckpoint, Goal, Pace, Standings, TableView, TrialTable
from .. import ray_private
from ..run import Run
from .locations import path_lines
from .options import Options
from .trials import Snapshots

_COMPLETE_FINAL_ROWS = 100
# Tune counts `num_samples=-1` as sys.maxsize or more.
_ENDLESS = sys.maxsize // 2
# A costly table is drawn less often, to take this share of the driver's time.
_DRIVER_SHARE = 0.005
_LONGEST_DELAY_S = 10
_RESOURCES = "Logical resource usage: "


class Session:
    """No fault in a method of this class reaches Tune."""

    def __init__(
        self, options: Options, run: Run | None = None, start_time: float | None = None
    ) -> None:
        self._options, self._run = options, run
        self._start_time = time.time() if start_time is None else start_time
        self._notices = Notices()
        names = Names(run.aliases if run else None)
        objectives = run.objectives if run else ()
        goal = Goal(options.metric, options.mode, options.scope, names=names, objectives=objectives)
        self._table = TrialTable(goal, options.columns, options.sort, options.over)
        self._snapshots = Snapshots(goal, run)
        total = options.total if options.total and options.total < _ENDLESS else None
        limits = [*run.stop.items(), *filter(None, [run.time_limit])] if run else []
        limits = [(names.aliases.get(name, name), limit) for name, limit in limits]
        self._pace = Pace(total, limits, run.time_budget_s if run else None)
        self._is_going = ray_private.watch_calling_run() if run else lambda: True
        self._widths: dict[str, int] = {}
        self._next_time = -float("inf")
        # Stays None under verbose=0, where Tune never asks for a report.
        self._trials: Sequence[Trial] | None = None
        self._has_opened = self._has_ended = False
        if run:
            run.observers.append(self.observe)
            run.on_end.append(self._end)

    def observe(self, trial: Trial, result: Mapping[str, Any], scanned: Scan | None = None) -> None:
        try:
            self._snapshots.observe(trial, result, scanned)
        except Exception as error:
            self._report_fault(error)

    def is_due(self, trials: Sequence[Trial]) -> bool:
        self._trials = trials
        try:
            self._display.poll()
            if time.monotonic() < self._next_time:
                return False
            self._postpone(cost_s=0)
        except Exception as error:
            self._report_fault(error)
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
                self._display.print_lines(path_lines(self._run) if self._run else ())
            view = self._view(trials, done, sys_info)
            for name, problem in self._table.problems(final=done).items():
                # The resolver has more to say about the run's own metric.
                if not (self._run and name == self._run.metric):
                    self._notices.once(("name", name), str(problem))
            self._display.show(view)
            if done:
                self._display.print_lines(path_lines(self._run) if self._run else ())
            self._postpone(time.thread_time() - started)
        except Exception as error:
            self._report_fault(error)
        if done:
            self.close()

    def close(self) -> None:
        try:
            self._display.close()
        except Exception as error:
            self._report_fault(error)

    @cached_property
    def _display(self) -> Display:
        return choose_display(self._options.live, self._is_going)

    def _view(self, trials: Sequence[Trial], done: bool, sys_info: Iterable[str]) -> TableView:
        options, snapshots = self._options, self._snapshots.of(trials)
        if not done:
            rows = options.max_rows if options.tables_while_running else 0
        else:
            rows = None if len(trials) <= _COMPLETE_FINAL_ROWS else options.max_rows
        standings = self._table.rank(snapshots)
        return TableView(
            standings,
            max_rows=rows,
            max_errors=sys.maxsize if options.max_errors is None else options.max_errors,
            max_cell=options.max_cell or sys.maxsize,
            final=done,
            progress=self._pace.measure(snapshots, time.time() - self._start_time),
            notes=list(_notes(sys_info, done)),
            waiting=self._run.waiting() if self._run else (),
            checkpoint=self._checkpoint(standings) if done else None,
            widths={} if done else self._widths,
        )

    def _checkpoint(self, standings: Standings) -> BestCheckpoint | None:
        if not self._run or not standings.checkpointed:
            return None
        try:
            return self._snapshots.checkpoint(standings.checkpointed)
        except OSError as error:  # Storage that is down must not cost the final table.
            self._notices.once("checkpoint", f"Cannot look for the best checkpoint: {error}")
            return None

    def _postpone(self, cost_s: float) -> None:
        interval = self._options.interval_s
        if interval is None:
            interval = max(self._display.interval_s, min(cost_s / _DRIVER_SHARE, _LONGEST_DELAY_S))
        self._next_time = time.monotonic() + interval

    def _end(self) -> None:
        # After a driver exception Tune skips the final report.
        if self._trials is not None and not self._has_ended:
            self.report(self._trials, True, ())

    def _report_fault(self, error: Exception) -> None:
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
