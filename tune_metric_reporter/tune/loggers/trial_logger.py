"""The life cycle that our loggers of files share."""

import os
import time
from collections import Counter
from collections.abc import Hashable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

from ray.tune.experiment import Trial
from ray.tune.logger import LoggerCallback

from ...metrics.notices import Notices, quoted
from ...writers.errands import Errands
from ...writers.folders import StoredFolder, TrialFolder, store_all
from ..endings import ended_silently
from ..pickling import Public
from ..run import join_run

_RETRY_EVERY_S = 5.0


class TrialLog(Protocol):
    """A log may also have `lost`: the number of records that are not in its file."""

    def close(self) -> None:
        """Writes whatever could not be written before, and gives up the descriptor."""


Log = TypeVar("Log", bound=TrialLog)


class TrialLogger(Public, LoggerCallback, Generic[Log]):
    """Keeps one log per unfinished trial, and keeps its faults from ending the run.

    List it before the Ray logger that a subclass replaces. No hook may call storage itself: it
    hands that to `self._errands`.
    """

    #: Matches the names of a trial's log files.
    _FILE_PATTERN: str
    #: Whether a log merges earlier drivers' files itself. If not, it finds them in its folder.
    _MERGES = False

    def __init__(self) -> None:
        self._arguments = {}
        self._notices = Notices()
        self._forget_run()

    def _forget_run(self) -> None:
        self._logs: dict[Trial, Log] = {}
        # Logs of finished trials that still wait for the disk or for storage.
        self._unwritten: dict[Trial, Log] = {}
        self._retry_at = 0.0
        self._lost_rows: Counter[str] = Counter()
        self._errands = Errands(self._warn_of_storage)
        # The controller's own list, from its first step on.
        self._trials: list[Trial] | None = None
        self._is_new_run = False
        # The staging folders of earlier driver processes, oldest first.
        self._earlier_stagings: list[str] = []

    def _open(self, trial: Trial) -> Log:
        """Called once per trial in each driver process, and again only if it raised."""
        raise NotImplementedError

    def _write(self, log: Log, trial: Trial, result: dict[str, Any]) -> None:
        raise NotImplementedError

    def _start(self, log: Log, trial: Trial) -> None:
        """Called at each start, unpause, exploit and retry."""

    def _end(self, log: Log, failed: bool) -> None:
        """Called before the log is closed, if the trial really ended."""

    def _file_patterns(self) -> list[str]:
        """Every file that this logger must get into storage."""
        return [self._FILE_PATTERN]

    def _take_over(self, trial: Trial) -> None:
        """Brings what earlier drivers on this machine logged into this driver's staging folder."""
        self._folder_of(trial).copy_left_behind(self._file_patterns())

    def setup(self, *args: Any, **info: Any) -> None:
        from .records import record_this_run  # Its recorder is itself a TrialLogger.

        if run := join_run(resolves_names=False):
            self._notices = run.notices  # A fault that every logger meets is reported once.
        record_this_run(self.get_state())

    def log_trial_start(self, trial: Trial) -> None:
        try:
            self._start(self._log_of(trial), trial)
        except Exception as error:
            self._warn(trial, error)
        self._errands.poll()

    def log_trial_result(self, iteration: int, trial: Trial, result: dict[str, Any]) -> None:
        try:
            self._write(self._log_of(trial), trial, result)
        except Exception as error:
            self._warn(trial, error)
            # A log keeps what the disk refuses. Without a log, nothing does.
            if trial not in self._logs:
                self._lost_rows[str(trial)] += 1
        if self._errands.pending:
            self._errands.poll()

    def log_trial_end(self, trial: Trial, failed: bool = False) -> None:
        if (log := self._logs.pop(trial, None)) is not None:
            try:
                self._end(log, failed)
            except Exception as error:
                self._warn(trial, error)
            self._retire(trial, log)
            self._errands.poll()

    def get_state(self) -> dict[str, Any]:
        current = [trial.local_experiment_path for trial in (self._trials or [])[:1]]
        return {"stagings": list(dict.fromkeys(self._earlier_stagings + current))}

    def set_state(self, state: dict[str, Any]) -> None:
        self._earlier_stagings = list(state.get("stagings", ()))

    def on_step_begin(self, iteration: int, trials: list[Trial], **info: Any) -> None:
        if self._trials is None:
            # Only a restored run has trials before its first step.
            self._is_new_run = not trials
            self._check_finished_trials(trials)
        self._trials = trials

    def on_step_end(self, iteration: int, trials: list[Trial], **info: Any) -> None:
        for trial in ended_silently(self._logs):
            self.log_trial_end(trial, failed=trial.status == Trial.ERROR)
        if self._errands.pending:
            self._errands.poll()
        if self._unwritten and time.monotonic() > self._retry_at:
            self._retry_at = time.monotonic() + _RETRY_EVERY_S
            for trial in list(self._unwritten):
                self._retire(trial, self._unwritten.pop(trial))

    def on_experiment_end(self, trials: list[Trial], **info: Any) -> None:
        """Stores what Tune did not. Its last copy to storage comes before this call, may have
        failed, and is skipped after an exception in the driver."""
        if self._trials is None:  # A restored run with nothing left to train takes no step.
            self._check_finished_trials(trials)
        for trial, log in self._logs.items():
            self._close(trial, log)
        is_merged = self._errands.finish()
        logs = {**self._unwritten, **self._logs}
        for trial, log in logs.items():
            self._close(trial, log)
            self._count_lost_rows(trial, log)
        stored = filter(stored_folder, dict.fromkeys([*trials, *logs]))
        folders = list(map(self._folder_of, stored))
        is_stored = store_all(folders, self._file_patterns(), is_merged, self._warn_of_storage)
        if not (is_stored and is_merged):
            staging = os.path.commonpath([folder.drafts for folder in folders])
            self._notices.once(
                (TrialLogger, "unstored"),
                f"Could not store all the logs. They are in {quoted(staging)}, "
                "from where Tuner.restore on this machine takes them.",
            )
        if lost := +self._lost_rows:
            whose = f"trial {quoted(*lost)}" if len(lost) == 1 else f"{len(lost):,} trials"
            self._tell((self._FILE_PATTERN, *lost), f"lost {lost.total():,} rows of {whose}.")
        self._forget_run()

    def _log_of(self, trial: Trial) -> Log:
        log = self._logs.get(trial)
        if log is None:
            # The log makes the folder itself, as soon as it can.
            with suppress(OSError):
                trial.init_local_path()
                if self._earlier_stagings and not self._MERGES:
                    self._take_over(trial)
            log = self._logs[trial] = self._unwritten.pop(trial, None) or self._open(trial)
        return log

    def _folder_of(self, trial: Trial) -> TrialFolder:
        path = Path(str(trial.local_path))
        earlier = [Path(staging, path.name) for staging in self._earlier_stagings]
        # A folder name without the trial's ID may repeat one of an earlier run.
        is_new = self._is_new_run and trial.trial_id in path.name
        others = [folder for folder in earlier if folder != path]
        return TrialFolder(
            path, trial.trial_id, self._errands, stored_folder(trial), others, is_new
        )

    def _check_finished_trials(self, trials: list[Trial]) -> None:
        """A driver that is killed during an upload leaves even finished trials' files cut short."""

        def take_over_if(trial: Trial, is_lacking: bool) -> None:
            if is_lacking and trial not in self._logs:
                self._take_over(trial)

        for trial in trials if self._earlier_stagings else ():
            if trial.is_finished() and stored_folder(trial):
                check = partial(self._folder_of(trial).storage_lacks, self._file_patterns())
                self._errands.add(check, partial(take_over_if, trial))

    def _retire(self, trial: Trial, log: Log) -> None:
        """Closes a finished trial's log, and lets go of it unless it still has work to do."""
        if self._close(trial, log) and not self._errands.pending:
            self._count_lost_rows(trial, log)
        else:
            self._unwritten[trial] = log

    def _close(self, trial: Trial, log: Log) -> bool:
        try:
            log.close()
        except Exception as error:
            self._warn(trial, error)
            return False
        return True

    def _count_lost_rows(self, trial: Trial, log: Log) -> None:
        if lost := getattr(log, "lost", 0):
            self._lost_rows[str(trial)] += lost

    def _warn(self, trial: Trial, error: Exception) -> None:
        self._tell(
            "OSError" if isinstance(error, OSError) else type(error).__name__,
            f"could not log trial {quoted(trial)}: {type(error).__name__}: {error}. Training goes "
            "on, and logging resumes when it can. If rows are lost, the run ends with their count.",
        )

    def _warn_of_storage(self, error: Exception) -> None:
        self._notices.once(
            (TrialLogger, "storage"),
            f"The loggers could not use storage: {type(error).__name__}: {error}. Rows still go "
            "to the local disk, and are stored when storage answers.",
        )

    def _tell(self, topic: Hashable, predicate: str) -> None:
        self._notices.once((TrialLogger, topic), f"{type(self).__name__} {predicate}")


def stored_folder(trial: Trial) -> StoredFolder | None:
    """A trial's folder in storage. A plain loop's trial has none."""
    storage = getattr(trial, "storage", None)
    if not storage or not getattr(storage, "trial_dir_name", True):  # It never started.
        return None
    return StoredFolder(storage.storage_filesystem, storage.trial_fs_path)
