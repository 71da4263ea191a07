"""The trackers and `Dedup` as a plain loop's callbacks."""

import os
from unittest.mock import patch

import pytest
from ray.tune.logger import TBXLoggerCallback

from tests.events import series
from tests.plain_loops.test_run_logger import losses, run
from tests.streams import load_stream
from tests.trackers.services import stay_offline
from tune_metric_reporter import Dedup


@pytest.fixture(autouse=True)
def offline(tmp_path):
    with patch.dict(os.environ, stay_offline(tmp_path)):
        yield


def test_dedup_cleans_the_results_for_rays_own_logger(tmp_path):
    results = load_stream("2.61.0-ppo")
    run(tmp_path, results, callbacks=[Dedup(TBXLoggerCallback())])
    curves = series(tmp_path)
    steps = [step for step, _ in curves["env_runners/episode_return_mean"]]
    assert steps == [result["num_env_steps_sampled_lifetime"] for result in results]
    assert not [tag for tag in curves if "agent_episode_return" in tag]


@pytest.mark.slow
def test_a_reopened_run_continues_its_one_run_in_an_mlflow_database(tmp_path):
    mlflow = pytest.importorskip("mlflow")
    from tune_metric_reporter import DedupMLflowLogger

    uri = f"sqlite:///{tmp_path}/runs.db"
    client = mlflow.MlflowClient(uri)
    experiment = client.create_experiment("loops", str(tmp_path / "artifacts"))
    for values, error, status in [((4, 2), ValueError("no"), "FAILED"), ((1,), None, "FINISHED")]:
        callbacks = [DedupMLflowLogger(tracking_uri=uri, experiment_name="loops")]
        run(tmp_path / "run", losses(*values), {"lr": 1}, error, callbacks=callbacks)
        (tracked,) = client.search_runs([experiment])
        assert (tracked.info.status, tracked.data.params) == (status, {"lr": "1"})
    points = client.get_metric_history(tracked.info.run_id, "loss")
    assert sorted((point.step, point.value) for point in points) == [(1, 4), (2, 2), (3, 1)]
