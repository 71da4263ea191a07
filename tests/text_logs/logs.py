"""Drives loggers as Tune does, without a running Ray."""

import csv
import json
from pathlib import Path
from types import SimpleNamespace

from pyarrow.fs import LocalFileSystem

from tune_metric_reporter import LosslessCSVLogger, LosslessJsonLogger


class Trial:
    checkpoint = None
    status = "RUNNING"

    def __init__(self, folder, config=None, stored=None, trial_id="t0", filesystem=None):
        self.local_path, self.config, self.trial_id = str(folder), config or {}, trial_id
        self.local_experiment_path = str(Path(folder).parent)
        self.storage = stored and SimpleNamespace(
            storage_filesystem=filesystem or LocalFileSystem(), trial_fs_path=str(stored)
        )

    def __str__(self):
        return self.trial_id

    def is_finished(self):
        return self.status == "TERMINATED"

    def init_local_path(self):
        Path(self.local_path).mkdir(parents=True, exist_ok=True)


class Driver:
    """One driver process, with both loggers unless it is given others."""

    def __init__(self, trial, loggers=None, is_new_run=False):
        self.trial = trial
        self.loggers = loggers or [LosslessJsonLogger(), LosslessCSVLogger()]
        trial_folder_is_free = not Path(trial.local_path).is_file()
        if trial_folder_is_free:
            trial.init_local_path()
        for logger in self.loggers:
            logger.on_step_begin(0, [] if is_new_run else [trial])
        self.tell("on_step_begin")
        self.start()

    def tell(self, hook, **arguments):
        for logger in self.loggers:
            getattr(logger, hook)(iteration=0, trials=[self.trial], **arguments)

    def start(self):
        self.tell("on_trial_start", trial=self.trial)

    def report(self, *results):
        for result in results:
            self.tell("on_trial_result", trial=self.trial, result=result)
        return self

    def end(self):
        for logger in self.loggers:
            logger.on_trial_complete(0, [self.trial], self.trial)
            logger.on_experiment_end([self.trial])


def log(folder, *results, loggers=None, **trial_options):
    Driver(Trial(folder, **trial_options), loggers).report(*results).end()


def rows(*numbers):
    return [{"i": number, "trial_id": "t0"} for number in numbers]


def logged(folder):
    """The numbers of the `rows` in both files, which must agree."""
    in_json = [row["i"] for row in json_rows(folder)]
    assert [int(row["i"]) for row in csv_rows(folder)] == in_json
    return in_json


def json_rows(folder):
    return [json.loads(line) for line in (folder / "result.json").read_text().splitlines()]


def csv_table(folder):
    with (folder / "progress.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def csv_rows(folder):
    """The filled cells of each row, by header. Fails on a ragged file."""
    header, *rows = csv_table(folder)
    return [{name: cell for name, cell in zip(header, row, strict=True) if cell} for row in rows]
