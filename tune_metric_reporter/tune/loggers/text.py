"""Replacements for Ray's JSON and CSV loggers that keep every row and every key."""

import shutil
from functools import partial
from pathlib import Path
from typing import Any

from ray import cloudpickle
from ray.tune.experiment import Trial
from ray.tune.logger import CSVLoggerCallback, JsonLoggerCallback

from ...writers.csv_log import CsvLog
from ...writers.file_names import PROGRESS_CSV, RESULT_JSON
from ...writers.json_log import JsonLog
from ...writers.text_log import TrialFolder
from ..pickling import public
from .trial_logger import TrialLogger, stored_folder

_UPLOADED_FOLDER = "driver_artifacts"


@public
class LosslessJsonLogger(TrialLogger[JsonLog], JsonLoggerCallback):
    """Writes result.json, params.json and params.pkl in Ray's formats, in place of Ray's logger.

    No row is lost to a pause, an exploit or a restore, and every number stays a number.
    """

    _FILE_PATTERN = RESULT_JSON

    def update_config(self, trial: Trial, config: dict[str, Any]) -> None:
        try:
            self._log_of(trial).set_params(config)
        except Exception as error:
            self._warn(trial, error)

    def _open(self, trial: Trial) -> JsonLog:
        return JsonLog(_folder_of(trial), self._notices, cloudpickle.dumps)

    def _start(self, log: JsonLog, trial: Trial) -> None:
        log.set_params(trial.config)

    def _write(self, log: JsonLog, trial: Trial, result: dict[str, Any]) -> None:
        if not log.has_params:
            self.log_trial_start(trial)
        log.write(result)


@public
class LosslessCSVLogger(TrialLogger[CsvLog], CSVLoggerCallback):
    """Writes progress.csv in Ray's format, in place of Ray's logger.

    A key that arrives late gets a column, and values stay under their headers after a restore.
    """

    _FILE_PATTERN = PROGRESS_CSV

    def _open(self, trial: Trial) -> CsvLog:
        return CsvLog(_folder_of(trial), self._notices)

    def _write(self, log: CsvLog, trial: Trial, result: dict[str, Any]) -> None:
        log.write(result)


def _folder_of(trial: Trial) -> TrialFolder:
    path = Path(str(trial.local_path))
    # An upload fails if a file that it has listed is renamed before its turn.
    drafts = path.parent.parent if path.parent.name == _UPLOADED_FOLDER else path
    return TrialFolder(path, trial.trial_id, drafts, partial(_download, stored_folder(trial)))


def _download(stored: tuple[Any, str] | None, file: Path, target: Path) -> None:
    if stored is None:
        return
    filesystem, folder = stored
    source = f"{folder}/{file.name}"
    size = filesystem.get_file_info(source).size
    if size and not (file.exists() and file.stat().st_size == size):
        with filesystem.open_input_stream(source) as stream, target.open("wb") as copy:
            shutil.copyfileobj(stream, copy)
