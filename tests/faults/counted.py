"""A trial that keeps its own record of each result, to hold the three logs against."""

import json
import math
import os
import signal
import threading
import uuid
from pathlib import Path
from unittest.mock import patch

import pandas as pd
from ray import train, tune

from tests.events import raw_values
from tests.tuning import RAY_VERSION, CheckpointConfig, fit, stored_rows
from tune_metric_reporter import default_callbacks


class Counted(tune.Trainable):
    """Each result has a `serial` that no other result has, and `late` from the third on."""

    def setup(self, config):
        self.state = {"steps": 0, "skill": config.get("skill", 1)}

    def step(self):
        marker = self.config.get("fail_once")
        if marker and self.state["steps"] == 500 and not os.path.exists(marker):
            Path(marker).touch()
            raise RuntimeError("a passing fault")
        self.state["steps"] += 100
        result = {
            "num_env_steps_sampled_lifetime": self.state["steps"],
            "env_runners": {"episode_return_mean": self.state["skill"]},
            "serial": 1 + uuid.uuid4().int % 2**24,  # Exact as a 32-bit float.
        }
        return {**result, "late": 1} if self.state["steps"] > 200 else result

    def save_checkpoint(self, checkpoint_dir):
        return dict(self.state)

    def load_checkpoint(self, state):
        self.state = dict(state)

    def reset_config(self, config):
        self.setup(config)
        return True


class Ledger(tune.Callback):
    """Notes every result that reaches the driver. It comes after the loggers."""

    def __init__(self, path):
        self.path = Path(path)

    def on_trial_result(self, iteration, trials, trial, result, **info):
        with self.path.open("a") as file:
            print(json.dumps([trial.trial_id, result["serial"]]), file=file)

    def serials(self, trial_id):
        entries = map(json.loads, self.path.read_text().splitlines())
        return [serial for owner, serial in entries if owner == trial_id]


def wait_for_upload():
    """Tune copies its staging folder to storage in a thread."""
    for thread in threading.enumerate():
        if thread.name.endswith("(entrypoint)"):
            thread.join()


class Interrupt(tune.Callback):
    """Signals the driver once, when one trial has finished and the next is at its fifth result."""

    def __init__(self, number, marker):
        self.number, self.marker = number, marker

    def on_trial_result(self, iteration, trials, trial, result, **info):
        if trial is not trials[0] and result["training_iteration"] == 5:
            wait_for_upload()
            if not self.marker.exists():
                self.marker.touch()
                signal.raise_signal(self.number)

    def on_step_begin(self, **info):
        wait_for_upload()


def run_until_signal(number, storage):
    callbacks = [Ledger(Path(storage, "ledger")), Interrupt(number, Path(storage, "signalled"))]
    # Both make Tune copy to storage after every step.
    syncing = {"sync_config": train.SyncConfig(sync_period=0)} if RAY_VERSION < (2, 10) else {}
    with patch.dict(os.environ, TUNE_GLOBAL_CHECKPOINT_S="0"):
        fit(
            Counted,
            storage,
            {"lr": tune.grid_search([1, 2])},
            {"max_concurrent_trials": 1},
            callbacks=[*default_callbacks(), *callbacks],
            stop={"timesteps_total": 600},
            checkpoint_config=CheckpointConfig(checkpoint_frequency=3),
            verbose=0,
            **syncing,
        )


def stored_serials(folder):
    """The serials in a trial's three logs, which must agree."""
    rows = stored_rows(type("Result", (), {"path": folder}))
    table = pd.read_csv(Path(folder, "progress.csv"))
    # With the points that TensorBoard hides after a rewind, but without the NaN placeholders.
    values = (v.simple_value for _, v in raw_values(folder) if v.tag == "ray/tune/serial")
    charted = [value for value in values if not math.isnan(value)]
    assert [row["serial"] for row in rows] == table["serial"].tolist() == charted
    assert table["late"].fillna(0).tolist() == [row.get("late", 0) for row in rows]
    return charted


def assert_nothing_lost(grid, ledger):
    for result in grid:
        assert stored_serials(result.path) == ledger.serials(result.metrics["trial_id"])
