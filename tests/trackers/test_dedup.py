"""`Dedup` around Ray's callbacks and a user's own."""

import copy
import csv
import pickle
import sys
from pathlib import Path
from unittest.mock import MagicMock

import pytest
from ray import tune
from ray.air.integrations.comet import CometLoggerCallback
from ray.tune.logger import (
    CSVLoggerCallback,
    JsonLoggerCallback,
    LoggerCallback,
    TBXLoggerCallback,
    aim,
)
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tests.streams import STREAMS, load_stream
from tests.trackers.driving import REWARD, Learner, Trial, log_all, measured
from tests.tuning import CheckpointConfig, fit, stored_rows
from tune_metric_reporter import Dedup
from tune_metric_reporter.metrics.flatten import flatten
from tune_metric_reporter.metrics.stream import TrialStream


class Keeper(LoggerCallback):
    def __init__(self):
        self.results, self.ends = [], []

    def log_trial_result(self, iteration, trial, result):
        self.results.append(result)

    def log_trial_end(self, trial, failed=False):
        self.ends.append(failed)

    def get_state(self):
        return {"results": self.results}

    def set_state(self, state):
        self.results = state["results"]


def cleaned(tmp_path, results, **options):
    keeper = Keeper()
    log_all(Dedup(keeper, **options), Trial(tmp_path), results)
    return keeper.results


@pytest.mark.parametrize("stream", STREAMS[::4])
def test_a_callback_gets_what_was_measured_and_tunes_result_is_untouched(stream, tmp_path):
    results, oracle = load_stream(stream)[:6], TrialStream()
    before = pickle.dumps(results)
    for result, clean in zip(results, cleaned(tmp_path, results), strict=True):
        measurement = oracle.push(result)
        assert {*flatten(clean)} ^ {*dict(measurement.items())} <= {"timesteps_total"}
        assert (clean.get("timesteps_total") or clean["training_iteration"]) == measurement.step
        assert clean["config"] is result["config"]
    assert pickle.dumps(results) == before


def test_results_keep_their_nesting_and_their_keys(tmp_path):
    result = {"a/b": 1, "group": {50: 2, "inner": {"c": [3]}, "gap": None}, "config": {"lr": 1}}
    assert cleaned(tmp_path, [result]) == [
        {**result, "group": {50: 2, "inner": {"c": [3]}}, "training_iteration": 1}
    ]


def test_options_choose_keys_but_never_cost_the_step_or_the_config(tmp_path):
    result = {"a": 1, "b": 2, "timers": {"x": 3}, "num_env_steps_sampled_lifetime": 64.0}
    needed = {"config": {}, "training_iteration": 1, "timesteps_total": 64}
    assert cleaned(tmp_path, [result], include="a") == [{"a": 1, **needed}]
    assert cleaned(tmp_path, [result], noise=False, exclude=["b", "num_*"]) == [{"a": 1, **needed}]


def test_aim_gets_the_step_even_at_zero(tmp_path, monkeypatch):
    monkeypatch.setattr(aim, "Run", MagicMock())
    trial = MagicMock(last_result={}, evaluated_params={})
    results = [{"epoch": epoch, "loss": 0.5, "context": {"subset": "val"}} for epoch in (0, 1)]
    log_all(Dedup(aim.AimLoggerCallback(metrics=["loss"]), step="epoch"), trial, results)
    tracked = [call.kwargs for call in aim.Run.return_value.track.call_args_list]
    assert [(point["step"], point["context"]) for point in tracked] == [
        (0, {"subset": "val"}),
        (1, {"subset": "val"}),
    ]


def test_comet_gets_its_config_and_the_reward_once(tmp_path, monkeypatch):
    comet = MagicMock()
    monkeypatch.setitem(sys.modules, "comet_ml", comet)
    monkeypatch.setitem(sys.modules, "comet_ml.config", comet.config)
    result = load_stream("2.9.3-ppo-eval")[0]
    log_all(Dedup(CometLoggerCallback(), noise=False), Trial(tmp_path), [result])
    experiment = comet.Experiment.return_value
    [metrics] = experiment.log_metrics.call_args.args
    assert [key for key in metrics if key.endswith("episode_reward_mean")] == [
        "episode_reward_mean"
    ]
    assert metrics["timesteps_total"] == result["timesteps_total"]
    experiment.log_parameter.assert_any_call("gamma", result["config"]["gamma"], step=1)
    experiment.end.assert_called_once_with()


@pytest.mark.integration
def test_every_hook_reaches_the_callback(tmp_path):
    callback = MagicMock(spec=LoggerCallback)
    wrapper, trial = Dedup(callback), Trial(tmp_path)
    hooks = [name for name in dir(LoggerCallback) if not name.startswith("_")]
    for name in [name for name in hooks if callable(getattr(LoggerCallback, name))]:
        if name == "log_trial_result":
            wrapper.log_trial_result(0, trial, {})
        else:
            getattr(wrapper, name)(iteration=0, trials=[], trial=trial, result={})
        getattr(callback, name).assert_called_once()


def test_it_passes_for_the_callback_and_so_do_its_copies():
    wrapper = Dedup(JsonLoggerCallback(), exclude="a")
    for each in (wrapper, copy.deepcopy(wrapper), pickle.loads(pickle.dumps(wrapper))):
        assert isinstance(each, JsonLoggerCallback) and type(each) is Dedup
        assert not isinstance(each, CSVLoggerCallback)
        assert each.update_config == each.callback.update_config
    assert b"trackers" not in pickle.dumps(wrapper)


def test_a_class_in_place_of_a_callback_is_refused():
    with pytest.raises(TypeError, match="Dedup takes a Tune callback"):
        Dedup(JsonLoggerCallback)


@pytest.mark.integration
def test_rays_three_loggers_write_clean_logs_and_are_not_added_again(inline, tmp_path):
    loggers = [Dedup(cls()) for cls in (JsonLoggerCallback, CSVLoggerCallback, TBXLoggerCallback)]
    [result] = fit(Learner, tmp_path, stop={"episode_reward_mean": 3}, callbacks=loggers)
    points = [(200, 2), (300, 3)]
    first, *rows = stored_rows(result)
    assert "env_runners" not in first and measured(rows) == points
    assert all(list(row["env_runners"]) == ["episode_return_mean"] for row in rows)
    assert not any("episode_reward_mean" in row for row in rows)
    with Path(result.path, "progress.csv").open() as file:
        table = list(csv.DictReader(file))
    assert [row[REWARD] for row in table] == ["", "2.0", "3.0"]
    assert [key for key, cell in table[-1].items() if "_mean" in key and cell] == [REWARD]
    events = EventAccumulator(result.path).Reload()
    assert [(e.step, e.value) for e in events.Scalars(f"ray/tune/{REWARD}")] == points
    assert [tag for tag in events.Tags()["scalars"] if "_mean" in tag] == [f"ray/tune/{REWARD}"]


class Writer(Keeper):
    def __init__(self, path):
        super().__init__()
        self.path = path

    def on_experiment_end(self, trials, **info):
        self.path.write_bytes(pickle.dumps((self.results, self.ends)))


@pytest.mark.integration
def test_a_restored_experiment_goes_on_with_the_options_and_the_state(inline, tmp_path):
    fit(
        Learner,
        tmp_path,
        {"fails_at": 2, "recovers": True, "marker": str(tmp_path / "failed")},
        stop={"training_iteration": 4},
        checkpoint_config=CheckpointConfig(checkpoint_frequency=1),
        callbacks=[Dedup(Writer(tmp_path / "seen"), include=REWARD)],
    )
    tune.Tuner.restore(str(tmp_path / "experiment"), Learner, resume_errored=True).fit()
    results, ends = pickle.loads((tmp_path / "seen").read_bytes())
    assert [result["timesteps_total"] for result in results] == [100, 200, 300, 400]
    assert {*flatten(results[-1])} == {REWARD, "timesteps_total", "training_iteration"}
    assert ends == [False]
