"""The life cycle that the MLflow and W&B loggers share."""

import atexit
import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any, ClassVar, NamedTuple

from ray.tune.experiment import Trial
from ray.tune.logger import LoggerCallback

from ..metrics.notices import quoted
from ..tune import ray_private
from ..tune.endings import ended_silently
from ..tune.pickling import Public
from ..tune.run import join_run
from . import credentials
from .backlog import RESULTS
from .cleaning import Cleaning, has_reported
from .outbox import Outbox
from .rows import Content, RowMaker, plain_config
from .service import Outcome, Service, TrialInfo

DEFAULT_UPLOAD_TIMEOUT_S = 1800
# Someone who has pressed Ctrl-C twice does not want to wait long.
_ABANDONED_TIMEOUT_S = 10
_WITHHELD = "withheld"


class OpenTrial(NamedTuple):
    info: TrialInfo
    rows: RowMaker


class TrackerLogger(Public, LoggerCallback):
    """Gives each trial one run, and keeps the tracker's faults from ending the experiment.

    List it before the Ray callback that a subclass replaces.
    """

    # The loggers whose experiment has not ended, each with a test of whether it may still be going.
    _unclosed: ClassVar[dict["TrackerLogger", Callable[[], bool]]] = {}

    def __init__(self, extra: str, cleaning: Cleaning, upload_timeout: float) -> None:
        if find_spec(extra) is None:
            raise ImportError(f"{type(self).__name__} needs {quoted(extra)}: pip install {extra}")
        if not isinstance(upload_timeout, int | float) or not 0 <= upload_timeout <= math.inf:
            raise ValueError(f"upload_timeout= takes a number of seconds, not {upload_timeout!r}")
        self._arguments = {**cleaning.arguments, "upload_timeout": upload_timeout, _WITHHELD: {}}
        self._cleaning, self._time_limit_s = cleaning, upload_timeout
        #: What the last experiment could not send, as counts of "results", "configs", "uploads"
        #: and "statuses". Empty if everything arrived.
        self.unsent: dict[str, int] = {}
        # The secret arguments that were left out of the pickle that this logger came from.
        self._missing_secrets: list[str] = []
        self._outbox: Outbox | None = None
        self._open_trials: dict[Trial, OpenTrial] = {}
        self._ended: set[str] = set()
        self._row_numbers: dict[str, int] = {}
        self._mutated: list[str] = []

    def _connect(self) -> Service:
        """Called once per experiment, on the driver's thread, so it must not use the network."""
        raise NotImplementedError

    def _options(self) -> Any:
        """A copy for one trial. A user's subclass may change its name or tags for the next."""
        raise NotImplementedError

    def _content(self) -> Content:
        return Content(self._cleaning.selection.selects)

    def _before_end(self, outbox: Outbox, trial: TrialInfo) -> None:
        """Called when a trial has ended, before its status is queued."""

    def _withhold(self, name: str, value: str | None, purpose: str) -> None:
        """Keeps a secret argument out of `tuner.pkl`, which lies beside the shared results."""
        if value:
            self._arguments[_WITHHELD][name] = credentials.withhold(name, purpose, value)

    def _initialise(self, arguments: dict[str, Any]) -> None:
        arguments = dict(arguments)
        labels = arguments.pop(_WITHHELD, {})
        secrets = {name: credentials.withheld(label) for name, label in labels.items()}
        super()._initialise({**arguments, **{n: value for n, value in secrets.items() if value}})
        self._arguments[_WITHHELD] = labels
        self._missing_secrets = [name for name, value in secrets.items() if not value]

    def setup(self, *args: Any, **info: Any) -> None:
        # In a notebook, a second Ctrl-C ends `fit` without a word to any callback.
        for other, is_going in list(self._unclosed.items()):
            if other is self or not is_going():
                other._abandon()
        self._cleaning.reset()
        self.unsent, self._ended = {}, set()
        run = join_run()
        self._mutated = run.mutated_parameters if run else []
        self._outbox = Outbox(self._connect(), self._cleaning.notices, self._be_first_at_exit)
        self._unclosed[self] = ray_private.watch_calling_run() if run else lambda: True
        self._be_first_at_exit()

    def log_trial_start(self, trial: Trial) -> None:
        with self._guarded(trial) as outbox:
            self._start(outbox, trial)

    def log_trial_result(self, iteration: int, trial: Trial, result: dict[str, Any]) -> None:
        with self._guarded(trial, loses=RESULTS) as outbox:
            info, rows = self._open_trials.get(trial) or self._start(outbox, trial)
            outbox.log(info, rows.row_of(result))

    def log_trial_end(self, trial: Trial, failed: bool = False) -> None:
        with self._guarded(trial) as outbox:
            # A restored trial may be stopped, and any may fail, without having started here.
            is_known = trial in self._open_trials or trial.trial_id in self._ended
            if not is_known and (failed or has_reported(trial)):
                self._start(outbox, trial)
            self._end(outbox, trial, Outcome.FAILED if failed else Outcome.FINISHED)

    def on_step_end(self, iteration: int, trials: list[Trial], **info: Any) -> None:
        for trial in ended_silently(self._open_trials):
            self.log_trial_end(trial, failed=trial.status == Trial.ERROR)

    def on_experiment_end(self, trials: list[Trial], **info: Any) -> None:
        # Tune has just marked even interrupted trials as terminated, so their status says nothing.
        # If the driver itself failed, Tune calls this hook while it handles the exception.
        has_crashed = isinstance(sys.exc_info()[1], Exception)
        self._close(Outcome.FAILED if has_crashed else Outcome.INTERRUPTED, self._time_limit_s)

    def get_state(self) -> dict[str, Any]:
        latest = {info.trial_id: rows.last_number for info, rows in self._open_trials.values()}
        return {"row_numbers": {**self._row_numbers, **latest}}

    def set_state(self, state: dict[str, Any]) -> None:
        self._row_numbers = dict(state.get("row_numbers", {}))

    def _start(self, outbox: Outbox, trial: Trial) -> OpenTrial:
        """Called at each start, unpause, exploit and retry.

        The config is read only here. PBT replaces `trial.config` before callbacks get the last
        result that was measured under the old one.
        """
        opened = self._open_trials.get(trial)
        if opened is None:
            number = self._row_numbers.get(trial.trial_id, -1)
            rows = RowMaker(self._cleaning.stream_for(trial), self._content(), number)
            opened = self._open_trials[trial] = OpenTrial(_info_of(trial, self._options()), rows)
        config = plain_config(trial.config, self._cleaning.notices)
        outbox.configure(opened.info, config)
        for row in opened.rows.start(config, self._mutated):
            outbox.log(opened.info, row)
        return opened

    def _end(self, outbox: Outbox, trial: Trial, outcome: Outcome) -> None:
        if opened := self._open_trials.pop(trial, None):
            self._ended.add(opened.info.trial_id)
            self._row_numbers[opened.info.trial_id] = opened.rows.last_number
            self._before_end(outbox, opened.info)
            outbox.end(opened.info, outcome)

    def _close(self, outcome: Outcome, timeout_s: float) -> None:
        outbox, self._outbox = self._outbox, None
        if outbox is None:
            return
        try:
            for trial in list(self._open_trials):
                self._end(outbox, trial, outcome)
            outbox.close(timeout_s)
        finally:
            self.unsent = dict(outbox.unsent)
            del self._unclosed[self]
            atexit.unregister(self._abandon)

    def _abandon(self) -> None:
        self._close(Outcome.INTERRUPTED, min(self._time_limit_s, _ABANDONED_TIMEOUT_S))

    def _be_first_at_exit(self) -> None:
        """The handler registered last runs first. W&B's own would end our runs as a success."""
        if self._outbox is not None:
            atexit.unregister(self._abandon)
            atexit.register(self._abandon)

    @contextmanager
    def _guarded(self, trial: Trial, loses: str | None = None) -> Iterator[Outbox]:
        if self._outbox is None:
            self.setup()
        assert self._outbox is not None
        try:
            yield self._outbox
        except Exception as error:
            if loses:
                self._outbox.unsent[loses] += 1
            self._cleaning.notices.once(
                type(error).__name__,
                f"{type(self).__name__} could not log trial {quoted(trial)}. Training goes on. "
                f"The error was {credentials.described(error)}",
            )


def _info_of(trial: Trial, options: Any) -> TrialInfo:
    local_path, storage = str(trial.local_path or ""), getattr(trial, "storage", None)
    lasting_path: str | None = local_path
    if storage is not None:
        is_local = storage.storage_filesystem.type_name == "local"
        lasting_path = storage.trial_fs_path if is_local else None
    experiment = getattr(trial, "experiment_dir_name", None) or "Default"
    return TrialInfo(
        trial.trial_id, str(trial), experiment, local_path, lasting_path, time.time(), options
    )
