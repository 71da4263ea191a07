import shutil

import pytest
from ray import tune

from tests.tuning import fit, report
from tune_metric_reporter import default_callbacks, load_experiment

from .runs import column, records, run

pytestmark = [pytest.mark.integration, pytest.mark.usefixtures("inline")]


def climb(config):
    import numpy as np

    for step in (1, 2):
        report({"val": {"score": np.float32(config["x"] * step)}})
    if config["x"] == 1:
        raise ValueError("too small")


def climbed(storage, mode="max", **run_config):
    space, goal = {"x": tune.grid_search([1, 5])}, {"metric": "val/score", "mode": mode}
    fit(climb, storage, space, goal, name=storage.name, **run_config)
    return storage / storage.name


def summary(*arguments):
    found = records(*arguments, "--metric", "score", "--mode", "max")
    return [(record["status"], record["x"], record["score"]) for record in found]


ENDED = [("TERMINATED", 5, 10), ("ERROR", 1, 2)]


@pytest.mark.parametrize("callbacks", [list, default_callbacks], ids=["rays loggers", "ours"])
def test_a_real_experiment_is_shown_as_tune_ended_it(callbacks, tmp_path):
    folder = climbed(tmp_path, callbacks=callbacks())
    assert summary(folder) == ENDED
    names = [str(trial) for trial in tune.ExperimentAnalysis(str(folder)).trials]
    assert set(column("Trial name", folder)) == set(names)
    assert "ValueError: too small" in run("show", folder).stdout
    assert load_experiment(folder).dataframe("score")["score"].tolist() == [1, 2, 5, 10]


def test_a_real_run_is_ranked_by_its_own_goal(tmp_path):
    ours = climbed(tmp_path / "ours", "min", callbacks=default_callbacks())
    assert column("x", ours) == [1, 5]
    stock = climbed(tmp_path / "stock")
    assert column("x", stock, "--mode", "max") == [5, 1]


def test_a_real_experiment_is_read_however_it_was_thinned_out(tmp_path):
    folder = climbed(tmp_path)
    trials = [path for path in folder.iterdir() if path.is_dir()]
    trials = [path.rename(folder / f"renamed {at}") for at, path in enumerate(trials)]
    for name in ("result.json", "progress.csv"):
        assert summary(folder) == ENDED
        for trial in trials:
            (trial / name).unlink()
    assert summary(folder) == ENDED  # From event files.
    for trial in trials:
        shutil.rmtree(trial)
    assert summary(folder) == ENDED  # From the state file.
