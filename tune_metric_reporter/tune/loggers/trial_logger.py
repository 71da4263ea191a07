"""The life cycle that our three loggers share."""

import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

from ray.tune.experiment import Trial
from ray.tune.logger import LoggerCallback

from ...metrics.notices import Notices, quoted
from ..pickling import Public
from ..run import join_run
from .records import record_this_run


class TrialLog(Protocol):
    @property
    def path(self) -> Path: ...

    def close(self) -> None:
        """Writes whatever could not be written before, and gives up the descriptor."""


Log = TypeVar("Log", bound=TrialLog)


class TrialLogger(Public, LoggerCallback, Generic[Log]):
    """Keeps one log for each unfinished trial, and keeps its faults from ending the run.

    List it before the Ray logger that a subclass replaces.
    """

    #: Matches the names of a trial's log files.
    _FILE_PATTERN: str

    def __init__(self) -> None:
        self._arguments = {}
        self._logs: dict[Trial, Log] = {}
        # Finished trials whose last records the disk has not taken yet.
        self._unwritten: dict[Trial, Log] = {}
        self._notices = Notices()
        # The controller's own list, which is still empty when we first see it.
        self._trials: list[Trial] = []
        # Where earlier driver processes wrote, for Tune to copy to storage.
        self._earlier_stagings: list[str] = []

    def _open(self, trial: Trial) -> Log:
        """Called once for each trial in each driver process, and again only if it raised."""
        raise NotImplementedError

    def _write(self, log: Log, trial: Trial, result: dict[str, Any]) -> None:
        raise NotImplementedError

    def _start(self, log: Log, trial: Trial) -> None:
        """Called at each start, unpause, exploit and retry."""

    def _end(self, log: Log, failed: bool) -> None:
        """Called before the log is closed, if the trial really ended."""

    def setup(self, *args: Any, **info: Any) -> None:
        join_run(resolves_names=False)
        record_this_run()

    def log_trial_start(self, trial: Trial) -> None:
        try:
            self._start(self._log_of(trial), trial)
        except Exception as error:
            self._warn(trial, error)

    def log_trial_result(self, iteration: int, trial: Trial, result: dict[str, Any]) -> None:
        try:
            self._write(self._log_of(trial), trial, result)
        except Exception as error:
            self._warn(trial, error)

    def log_trial_end(self, trial: Trial, failed: bool = False) -> None:
        if (log := self._logs.pop(trial, None)) is not None:
            try:
                self._end(log, failed)
            except Exception as error:
                self._warn(trial, error)
            if not self._close(trial, log):
                self._unwritten[trial] = log

    def get_state(self) -> dict[str, Any]:
        current = [trial.local_experiment_path for trial in self._trials[:1]]
        return {"stagings": self._earlier_stagings + current}

    def set_state(self, state: dict[str, Any]) -> None:
        self._earlier_stagings = list(state.get("stagings", ()))

    def on_step_begin(self, iteration: int, trials: list[Trial], **info: Any) -> None:
        self._trials = trials

    def on_step_end(self, iteration: int, trials: list[Trial], **info: Any) -> None:
        # A stopper or time budget ends all trials at once, and tells no callback.
        if self._logs and next(iter(self._logs)).is_finished():
            for trial in [trial for trial in self._logs if trial.is_finished()]:
                self.log_trial_end(trial, failed=trial.status == Trial.ERROR)

    def on_experiment_end(self, trials: list[Trial], **info: Any) -> None:
        # Tune's last copy to storage is already made, or is skipped after a driver exception.
        logs, self._logs, self._unwritten = {**self._unwritten, **self._logs}, {}, {}
        self._trials, self._earlier_stagings = [], []
        for trial, log in logs.items():
            is_whole = self._close(trial, log)
            try:
                _copy_to_storage(trial, log.path, is_whole)
            except Exception as error:
                self._warn(trial, error)

    def _log_of(self, trial: Trial) -> Log:
        log = self._logs.get(trial)
        if log is None:
            # The log makes the folder itself, as soon as it can.
            with suppress(OSError):
                trial.init_local_path()
            self._rescue_files(trial)
            log = self._logs[trial] = self._unwritten.pop(trial, None) or self._open(trial)
        return log

    def _rescue_files(self, trial: Trial) -> None:
        """Takes over what a killed driver on this machine logged after its last copy to storage."""
        folder = Path(trial.local_path or "")
        for staging in reversed(self._earlier_stagings):
            for left in Path(staging, folder.name).glob(self._FILE_PATTERN):
                with suppress(OSError):
                    if not (folder / left.name).exists() and _lead_over_storage(trial, left) > 0:
                        folder.mkdir(parents=True, exist_ok=True)
                        shutil.copyfile(left, folder / left.name)

    def _close(self, trial: Trial, log: Log) -> bool:
        try:
            log.close()
        except Exception as error:
            self._warn(trial, error)
            return False
        return True

    def _warn(self, trial: Trial, error: Exception) -> None:
        self._notices.once(
            "OSError" if isinstance(error, OSError) else type(error).__name__,
            f"{type(self).__name__} could not log trial {quoted(trial)}: "
            f"{type(error).__name__}: {error}. Training goes on, and logging resumes when it can.",
        )


def stored_folder(trial: Trial) -> tuple[Any, str] | None:
    """The pyarrow filesystem and the path of a trial's lasting folder, if it has one."""
    storage = getattr(trial, "storage", None)
    return (storage.storage_filesystem, storage.trial_fs_path) if storage else None


def _lead_over_storage(trial: Trial, path: Path) -> int:
    """In bytes. A stored log of the same size is up to date, or is this very file."""
    stored = stored_folder(trial)
    if stored is None or not path.exists():
        return 0
    filesystem, folder = stored
    return path.stat().st_size - int(filesystem.get_file_info(f"{folder}/{path.name}").size or 0)


def _copy_to_storage(trial: Trial, path: Path, is_whole: bool) -> None:
    lead = _lead_over_storage(trial, path)
    # Closing progress.csv drops its spare columns, so a whole log may be the smaller one.
    if (stored := stored_folder(trial)) and (lead > 0 or (lead < 0 and is_whole)):
        filesystem, folder = stored
        filesystem.create_dir(folder)
        with (
            path.open("rb") as source,
            filesystem.open_output_stream(f"{folder}/{path.name}") as copy,
        ):
            shutil.copyfileobj(source, copy)
