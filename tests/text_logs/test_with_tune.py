import os
import tempfile
from pathlib import Path

import pandas as pd
import pytest
from ray import tune
from ray.air import Result
from ray.tune.schedulers import PopulationBasedTraining

from tests.tuning import Checkpoint, fit, get_checkpoint, report, stored_rows
from tune_metric_reporter import (
    LosslessCSVLogger,
    LosslessJsonLogger,
    default_callbacks,
)

pytestmark = [pytest.mark.integration, pytest.mark.usefixtures("inline")]


def late_validation(config):
    report({"tr": 1.0})
    report({"tr": 2.0, "val": {"acc": config["x"]}, "note": "=1+1"})


def test_rays_readers_read_the_files(tmp_path):
    grid = fit(late_validation, tmp_path, {"x": 3}, callbacks=default_callbacks())
    folder = Path(grid[0].path)
    analysis = tune.ExperimentAnalysis(str(folder.parent))
    frames = [
        grid[0].metrics_dataframe,
        *analysis.trial_dataframes.values(),
        Result.from_path(str(folder)).metrics_dataframe,
        pd.read_csv(folder / "progress.csv"),
    ]
    assert [frame["val/acc"].fillna(0).tolist() for frame in frames] == [[0, 3]] * 4
    assert Result.from_path(str(folder)).config == {"x": 3}
    assert {"params.json", "params.pkl"} <= set(os.listdir(folder))
    assert not list(folder.glob(".*.tmp"))


def test_a_result_past_a_limit_gets_one_notice_in_all(tmp_path, caplog):
    def train(config):
        deep = 1
        for _ in range(60):
            deep = {"d": deep}
        report({"deep": deep, "loss": 1})

    (result,) = fit(train, tmp_path, callbacks=default_callbacks(), verbose=0)
    assert stored_rows(result)[0]["loss"] == 1
    assert caplog.text.count("50 levels deep") == 1


def test_default_callbacks_are_new_each_time():
    first, second = default_callbacks(), default_callbacks()
    names = ["DedupTBLogger", "LosslessJsonLogger", "LosslessCSVLogger"]
    assert [type(callback).__name__ for callback in first] == names
    assert set(first).isdisjoint(second)


def test_no_row_is_lost_under_pbt(tmp_path):
    class Climber(tune.Trainable):
        def step(self):
            return {"score": self.config["lr"] * (self.iteration + 1)}

        def save_checkpoint(self, folder):
            return {}

        def load_checkpoint(self, state):
            pass

        def reset_config(self, config):
            return True

    seen = {}

    class Witness(tune.Callback):
        def on_trial_result(self, iteration, trials, trial, result, **info):
            row = [result["training_iteration"], result["config"]["lr"]]
            seen.setdefault(trial.trial_id, []).append(row)

    scheduler = PopulationBasedTraining(
        "training_iteration", "score", "max", 2, hyperparam_mutations={"lr": [1, 2, 3]}, synch=True
    )
    grid = fit(
        Climber,
        tmp_path,
        {"lr": tune.grid_search([1, 3])},
        {"scheduler": scheduler, "reuse_actors": True},
        stop={"training_iteration": 5},
        callbacks=[LosslessJsonLogger(), LosslessCSVLogger(), Witness()],
    )
    assert not grid.errors
    for result in grid:
        expected = seen[result.metrics["trial_id"]]
        rows = stored_rows(result)
        assert [[row["training_iteration"], row["config"]["lr"]] for row in rows] == expected
        assert len(pd.read_csv(Path(result.path, "progress.csv"))) == len(expected)


def fails_until_restored(config):
    if get_checkpoint():
        report({"b": 20, "c": 30, "a": 10})
        return
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "state").touch()
        report({"a": 1, "b": 2}, checkpoint=Checkpoint.from_directory(folder))
    raise RuntimeError("first attempt")


def test_an_experiment_that_rays_loggers_began_is_carried_on(tmp_path):
    options = {"name": "run", "storage_path": str(tmp_path), "raise_on_failed_trial": False}
    tune.run(fails_until_restored, **options)
    analysis = tune.run(
        fails_until_restored, resume="AUTO+ERRORED", callbacks=default_callbacks(), **options
    )
    (folder,) = (tmp_path / "run").glob("fails_*")
    for frame in (pd.read_csv(folder / "progress.csv"), *analysis.trial_dataframes.values()):
        assert frame[["a", "b", "c"]].fillna(0).values.tolist() == [[1, 2, 0], [10, 20, 30]]
