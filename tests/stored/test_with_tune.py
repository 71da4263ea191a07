import pytest
from ray import tune

from tests.tuning import fit, report
from tune_metric_reporter import default_callbacks, load_experiment

from .runs import records, run

pytestmark = [pytest.mark.integration, pytest.mark.usefixtures("ray_cluster")]


def climb(config):
    for step in (1, 2):
        report({"val": {"score": config["x"] * step}})
    if config["x"] == 1:
        raise ValueError("too small")


@pytest.mark.parametrize("callbacks", [list, default_callbacks], ids=["rays loggers", "ours"])
def test_a_real_experiment_is_shown_as_tune_ended_it(callbacks, tmp_path):
    fit(climb, tmp_path, {"x": tune.grid_search([1, 5])}, callbacks=callbacks(), name=tmp_path.name)
    folder = tmp_path / tmp_path.name
    shown = records(folder, "--metric", "score", "--mode", "max")
    assert [(r["status"], r["x"], r["score"]) for r in shown] == [
        ("TERMINATED", 5, 10),
        ("ERROR", 1, 2),
    ]
    names = [str(trial) for trial in tune.ExperimentAnalysis(str(folder)).trials]
    assert {record["Trial name"] for record in shown} == set(names)
    assert "ValueError: too small" in run("show", folder).stdout
    assert load_experiment(folder).dataframe("score")["score"].tolist() == [1, 2, 5, 10]
