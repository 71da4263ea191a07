"""`DedupMLflowLogger` against a real server."""

import math
import os

import numpy as np
import pytest

from tests.streams import load_stream
from tests.trackers.driving import REWARD, Trial, log_all, running
from tests.trackers.services import wait_until
from tune_metric_reporter import DedupMLflowLogger

pytestmark = pytest.mark.slow


def test_recorded_ppo_arrives_once_at_its_env_steps(server, experiment, tmp_path):
    results = load_stream("2.61.0-ppo-eval-custom")
    logger = DedupMLflowLogger(server.uri, experiment_name=experiment, tags={"team": "rl", 1: 2})
    log_all(logger, Trial(tmp_path, {"lr": 0.1, "model": {"sizes": [8, 8]}}), results)
    [run] = server.runs(experiment)
    rewards = [
        (r["num_env_steps_sampled_lifetime"], r["env_runners"]["episode_return_mean"])
        for r in results
    ]
    assert server.curve(run, REWARD) == [(step, r) for step, r in rewards if not math.isnan(r)]
    interval = results[0]["config"]["evaluation_interval"]
    evaluated = [step for step, _ in rewards[interval - 1 :: interval]]
    assert [step for step, _ in server.curve(run, f"evaluation/{REWARD}")] == evaluated
    assert "env_runners/agent_episode_return_mean/default_agent" not in run.data.metrics
    assert not [key for key in run.data.metrics if key.startswith("config/")]
    assert run.data.params == {"lr": "0.1", "model/sizes": "[8, 8]"}
    assert {"team": "rl", "1": "2", "trial_name": "trial"}.items() <= run.data.tags.items()
    assert (run.info.run_name, run.info.status, logger.unsent) == ("trial", "FINISHED", {})


def test_no_point_is_lost_or_doubled_when_the_server_restarts(server, experiment, tmp_path, caplog):
    logger = DedupMLflowLogger(server.uri, experiment_name=experiment)
    with running(logger, Trial(tmp_path)) as report:
        report({"score": 1})
        wait_until(lambda: any(run.data.metrics for run in server.runs(experiment)))
        server.stop()
        try:
            for score in range(2, 50):
                report({"score": score})
            wait_until(lambda: "MLflow is not taking results" in caplog.text)
        finally:
            server.start()
        report({"score": 50})
    [run] = server.runs(experiment)
    assert server.curve(run, "score") == [(score, score) for score in range(1, 51)]
    assert (run.info.status, logger.unsent) == ("FINISHED", {})


def test_a_call_whose_answer_is_lost_doubles_nothing(server, experiment, tmp_path, monkeypatch):
    from mlflow import MlflowClient

    def losing_every_other_answer(call):
        answers = []

        def lossy(*args, **kwargs):
            answers.append(call(*args, **kwargs))
            if len(answers) % 2:
                raise ConnectionResetError
            return answers[-1]

        return lossy

    for name in ("create_experiment", "create_run", "log_batch", "set_terminated"):
        monkeypatch.setattr(
            MlflowClient, name, losing_every_other_answer(getattr(MlflowClient, name))
        )
    logger = DedupMLflowLogger(server.uri, experiment_name=experiment)
    log_all(logger, Trial(tmp_path, {"lr": 1}), [{"a": 1, "loss": math.nan}, {"a": 2}])
    [run] = server.runs(experiment)
    assert server.curve(run, "a") == [(1, 1), (2, 2)]
    assert len(server.curve(run, "loss")) == 1
    assert (run.data.params, run.info.status, logger.unsent) == ({"lr": "1"}, "FINISHED", {})


def test_names_values_and_batches_stay_within_the_limits(server, experiment, tmp_path):
    config = {f"p{i}": "é" * 7000 for i in range(120)} | {"a[0]": object(), "nul": "a\0\ud800"}
    odd = ["loss (a)", "loss [a]", "../up", "/root", "a//b", "", "x" * 300 + "1", "x" * 300 + "2"]
    result = {key: index for index, key in enumerate([*odd, *(f"m{i}" for i in range(1100))])}
    result |= {"np": np.float32(0.5), "one": np.array([2]), "huge": 10**400, "text": "7"}
    logger = DedupMLflowLogger(server.uri, experiment_name=experiment, exclude="training_iteration")
    log_all(logger, Trial(tmp_path, config), [result])
    [run] = server.runs(experiment)
    metrics = dict(run.data.metrics)
    assert (metrics.pop("np"), metrics.pop("one"), logger.unsent) == (0.5, 2, {})
    assert metrics.pop("huge") > 1e308
    assert sorted(metrics.values()) == list(range(1108))
    assert len(run.data.params) == 122
    assert run.data.params["p119"] == "é" * 5997 + "..."
    assert run.data.params["a_0_"] == "<object object>"


def test_a_parameter_that_changes_becomes_a_curve_and_a_tag(server, experiment, tmp_path):
    trial = Trial(tmp_path, {"lr": 0.1, "activation": "relu", "seed": 1})
    logger = DedupMLflowLogger(server.uri, experiment_name=experiment)
    with running(logger, trial) as report:
        for _ in range(3):
            report({})
        trial.config = {"lr": 0.2, "activation": "tanh", "seed": 1}
        logger.log_trial_start(trial)
        report({})
    [run] = server.runs(experiment)
    assert server.curve(run, "config/lr") == [(1, 0.1), (3, 0.1), (4, 0.2)]
    assert run.data.params == {"lr": "0.1", "activation": "relu", "seed": "1"}
    changed = {key: tag for key, tag in run.data.tags.items() if key.startswith("config/")}
    assert changed == {"config/lr": "0.2", "config/activation": "tanh"}


def test_artifacts_and_parameters_at_the_end(server, experiment, tmp_path):
    trial = Trial(tmp_path, {"lr": 0.1})
    logger = DedupMLflowLogger(
        server.uri, experiment_name=experiment, save_artifact=True, log_params_on_trial_end=True
    )
    with running(logger, trial) as report:
        report({"a": 1})
        trial.config = {"lr": 0.2}
        logger.log_trial_start(trial)
        (tmp_path / "trial" / "notes.txt").write_text("kept")
    [run] = server.runs(experiment)
    assert run.data.params == {"lr": "0.2"}
    assert [file.path for file in server.client.list_artifacts(run.info.run_id)] == ["notes.txt"]


def test_the_experiment_is_chosen_as_ray_chooses_it(server, experiment, tmp_path):
    os.environ.update(MLFLOW_TRACKING_URI=server.uri, MLFLOW_EXPERIMENT_NAME=experiment)
    log_all(DedupMLflowLogger(), Trial(tmp_path, name="by-name"), [])
    os.environ["MLFLOW_EXPERIMENT_ID"] = server.runs(experiment)[0].info.experiment_id
    log_all(DedupMLflowLogger(experiment_name="outranked"), Trial(tmp_path, name="by-id"), [])
    assert [run.info.run_name for run in server.runs(experiment)] == ["by-id", "by-name"]


def test_a_deleted_experiment_is_reported_and_training_goes_on(
    server, experiment, tmp_path, caplog
):
    server.client.delete_experiment(server.client.create_experiment(experiment))
    logger = DedupMLflowLogger(server.uri, experiment_name=experiment)
    log_all(logger, Trial(tmp_path), [{"a": 1}, {"a": 2}])
    assert logger.unsent["results"] == 2
    assert "Could not send 2 results" in caplog.text and "deleted" in caplog.text


def test_a_subclass_written_for_rays_callback(server, experiment, tmp_path):
    class Tagging(DedupMLflowLogger):
        def log_trial_start(self, trial):
            self.tags["seed"] = trial.config["seed"]
            super().log_trial_start(trial)

        def log_trial_result(self, iteration, trial, result):
            super().log_trial_result(iteration, trial, result)
            self.mlflow_util.log_metrics(1, {"twice": 2 * result["a"]}, self._trial_runs[trial])

    logger = Tagging(server.uri, experiment_name=experiment)
    trials = [Trial(tmp_path, {"seed": seed}, f"trial{seed}") for seed in (1, 2)]
    logger.setup()
    for trial in trials:
        logger.log_trial_start(trial)
    for trial in trials:
        logger.log_trial_result(0, trial, {"a": trial.config["seed"]})
        logger.log_trial_end(trial)
    logger.on_experiment_end(trials)
    assert [(run.data.tags["seed"], run.data.metrics) for run in server.runs(experiment)] == [
        ("1", {"a": 1, "twice": 2}),
        ("2", {"a": 2, "twice": 4}),
    ]
