"""Replacements for Ray's JSON and CSV loggers that keep every row and every key."""

from collections.abc import Iterable
from typing import Any, TypeVar

from ray import cloudpickle
from ray.tune.experiment import Trial
from ray.tune.logger import CSVLoggerCallback, JsonLoggerCallback

from ...metrics.notices import quoted
from ...writers.csv_log import CsvLog
from ...writers.file_names import PARAMS_JSON, PARAMS_PICKLE, PROGRESS_CSV, RESULT_JSON, SET_ASIDE
from ...writers.json_log import JsonLog
from ...writers.kept_keys import ALWAYS_KEPT, KeptKeys
from ...writers.text_log import TextLog
from ..pickling import public
from .trial_logger import TrialLogger

Log = TypeVar("Log", bound=TextLog[Any])


class TextLogger(TrialLogger[Log]):
    """A logger of one file of rows per trial, whose name is `_FILE_PATTERN`."""

    _MERGES = True

    def __init__(self, *, exclude: str | Iterable[str] = ()) -> None:
        super().__init__()
        self._kept = KeptKeys(exclude)
        self._arguments = {"exclude": list(self._kept.excluded)} if self._kept.excluded else {}

    def setup(self, *args: Any, **info: Any) -> None:
        super().setup(*args, **info)
        for glob in self._kept.excluded:
            if (key := glob.partition("/")[0]) in ALWAYS_KEPT:
                self._tell(key, f"keeps {quoted(key)} despite exclude=, because readers need it.")

    def _start(self, log: Log, trial: Trial) -> None:
        log.flush()  # This asks for the stored copy, which is then here by the first result.

    def _write(self, log: Log, trial: Trial, result: dict[str, Any]) -> None:
        log.write(result)

    def _file_patterns(self) -> list[str]:
        return [self._FILE_PATTERN + SET_ASIDE, self._FILE_PATTERN]

    def _take_over(self, trial: Trial) -> None:
        self._retire(trial, self._open(trial))


@public
class LosslessJsonLogger(TextLogger[JsonLog], JsonLoggerCallback):
    """Writes result.json, params.json and params.pkl in Ray's formats, in place of Ray's logger.

    No row is lost to a pause, an exploit, a restore or a storage outage, and every number stays a
    number.

    >>> from ray import tune
    >>> run_config = tune.RunConfig(callbacks=[LosslessJsonLogger(exclude=["timers", "*/frames"])])

    Args:
        exclude: Glob patterns of keys to leave out. The config and the counters that readers need,
            such as `training_iteration`, are always written.
    """

    _FILE_PATTERN = RESULT_JSON

    def update_config(self, trial: Trial, config: dict[str, Any]) -> None:
        try:
            self._log_of(trial).set_params(config)
        except Exception as error:
            self._warn(trial, error)

    def _open(self, trial: Trial) -> JsonLog:
        return JsonLog(self._folder_of(trial), self._notices, self._kept, cloudpickle.dumps)

    def _start(self, log: JsonLog, trial: Trial) -> None:
        log.set_params(trial.config)

    def _write(self, log: JsonLog, trial: Trial, result: dict[str, Any]) -> None:
        if not log.has_params:
            self.log_trial_start(trial)
        log.write(result)

    def _file_patterns(self) -> list[str]:
        return [*super()._file_patterns(), PARAMS_JSON, PARAMS_PICKLE]

    def _take_over(self, trial: Trial) -> None:
        self.update_config(trial, trial.config)
        self.log_trial_end(trial)


@public
class LosslessCSVLogger(TextLogger[CsvLog], CSVLoggerCallback):
    """Writes progress.csv in Ray's format, in place of Ray's logger.

    A key that arrives late gets a column, and values stay under their headers after a restore.

    >>> from ray import tune
    >>> run_config = tune.RunConfig(callbacks=[LosslessCSVLogger(exclude="*/hist_stats")])

    Args:
        exclude: Glob patterns of keys to leave out. The counters that readers need, such as
            `training_iteration`, are always written.
    """

    _FILE_PATTERN = PROGRESS_CSV

    def _open(self, trial: Trial) -> CsvLog:
        return CsvLog(self._folder_of(trial), self._notices, self._kept)
