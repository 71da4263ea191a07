import json
import math
import pickle
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.streams import STREAMS, load_stream
from tune_metric_reporter import (
    AmbiguousMetricError,
    MetricNotFoundError,
    load_experiment,
    resolve_metric,
)
from tune_metric_reporter.analysis import frames
from tune_metric_reporter.metrics.errors import MetricError
from tune_metric_reporter.metrics.flatten import flatten

from .runs import rllib, write_csv, write_state, write_trial


def values(folder, name):
    return load_experiment(folder).dataframe(name)[name].fillna(-1).tolist()


def statuses(folder):
    return {trial.name: trial.status for trial in load_experiment(folder).trials}


def test_runs_of_different_ray_versions_line_up(tmp_path):
    write_trial(tmp_path / "new", [rllib(1, None), rllib(2, 5.0)], {"lr": 0.1})
    write_csv(tmp_path / "old [2021]", [rllib(1, 7.0, old=True)])
    write_trial(tmp_path / "unstarted")
    frame = load_experiment(tmp_path).dataframe("reward", "timesteps_total", "config/lr")
    assert frame.fillna(-1).to_dict("list") == {
        "trial_name": ["new", "new", "old [2021]"],
        "training_iteration": [1, 2, 1],
        "reward": [-1, 5, 7],
        "timesteps_total": [100, 200, 100],
        "config/lr": [0.1, 0.1, -1],
    }


@pytest.mark.parametrize("write", [write_trial, write_csv])
@pytest.mark.parametrize("stream", [name for name in STREAMS if "-ppo" in name][::2])
def test_recorded_runs_give_the_values_that_the_live_resolver_finds(stream, write, tmp_path):
    results = load_stream(stream)
    frame = load_experiment(write(tmp_path, results)).dataframe("reward", "ts")
    for name in ("reward", "ts"):
        assert frame[name].iloc[-1] == flatten(results[-1])[resolve_metric(name, results[-1])]


def test_rewound_iterations_are_all_kept_in_the_order_written(tmp_path):
    write_trial(tmp_path, [rllib(i, 1.0) for i in (1, 2, 3, 2)])
    assert values(tmp_path, "iter") == [1, 2, 3, 2]


def test_without_names_every_metric_is_a_column(tmp_path):
    write_trial(tmp_path / "t", [{"a": 1, "config": {"lr": 1}}, {"b": {"c": 2}}])
    assert list(load_experiment(tmp_path).dataframe()) == ["trial_name", "a", "b/c"]


@pytest.mark.parametrize("folders", ["aa", "ab"])
def test_a_short_name_never_mixes_two_metrics(folders, tmp_path):
    results = [{"train": {"loss": 1}}, {"val": {"loss": 2}}]
    for name in set(folders):
        write_trial(
            tmp_path / name, [r for f, r in zip(folders, results, strict=True) if f == name]
        )
    with pytest.raises(AmbiguousMetricError, match=r"train/loss.*val/loss"):
        values(tmp_path, "loss")


def test_an_exact_name_is_not_filled_in_from_a_longer_one(tmp_path):
    write_trial(tmp_path, [{"aux": {"loss": 1}}, {"aux": {"loss": 1}, "loss": 2}])
    assert values(tmp_path, "loss") == [-1, 2]


def test_a_short_name_follows_a_rename(tmp_path):
    write_trial(tmp_path / "a", [{"learners": {"p": {"vf_loss": 1}}}])
    write_trial(tmp_path / "b", [{"info": {"learner": {"p": {"learner_stats": {"vf_loss": 2}}}}}])
    assert values(tmp_path, "vf_loss") == [1, 2]


def test_a_wrong_name_gets_a_suggestion(tmp_path):
    with pytest.raises(MetricNotFoundError, match="env_runners/episode_return_mean"):
        values(write_trial(tmp_path, [rllib(1, 1.0)]), "episode_retrun_mean")


def test_names_that_a_run_was_given_resolve_from_either_file(tmp_path):
    marked = {"val": {"loss": 2}, "train": {"loss": 1}, "metric_aliases": {"loss": "val/loss"}}
    write_trial(tmp_path / "a", [{**marked, "loss": 2}])
    (tmp_path / "b").mkdir()
    (tmp_path / "b/progress.csv").write_text(
        "val/loss,train/loss,loss,metric_aliases/loss\n4,3,4,val/loss\n"
    )
    assert values(tmp_path, "loss") == [2, 4]
    assert list(load_experiment(tmp_path).dataframe()) == ["trial_name", "val/loss", "train/loss"]


def test_an_early_alias_gives_way_to_the_real_key(tmp_path):
    early = {"train": {"acc": 0.9}, "acc": 0.9, "metric_aliases": {"acc": "train/acc"}}
    write_trial(tmp_path, [early, {"train": {"acc": 0.8}, "acc": 0.5}, {"train": {"acc": 0.7}}])
    assert values(tmp_path, "acc") == [-1, 0.5, -1]


@pytest.mark.parametrize("write", [write_trial, write_csv])
def test_a_repeated_evaluation_is_nan(write, tmp_path):
    """The second evaluation gives the same reward as the first, and is real all the same."""
    config, key = {"evaluation_interval": 3}, "evaluation/env_runners/episode_return_mean"
    rewards = [None, None, 28.0, 28.0, math.nan, 28.0, 28.0]
    results = [rllib(i, 1.0, config=config, **{key: r}) for i, r in enumerate(rewards, 1)]
    (write(tmp_path, results) / "params.json").write_text(json.dumps(config))
    assert values(tmp_path, "eval reward") == [-1, -1, 28, -1, -1, 28, -1]
    assert load_experiment(tmp_path).dataframe()[key].count() == 2


LEAVES = st.sampled_from([1, 2.5, math.nan, None, True, "text", [], [1], [1, 2]])
GROUPS = st.dictionaries(st.sampled_from(["a", "b"]), LEAVES)
RESULTS = st.dictionaries(st.sampled_from(["a", "x", "y", "x/a"]), LEAVES | GROUPS, max_size=2)
NAMES = st.sampled_from([(), ("a", "lr"), ("b",), ("x*",)])


@given(
    st.lists(RESULTS, min_size=1, max_size=5), st.sampled_from([(), ("a", "lr"), ("b",), ("x*",)])
)
@settings(max_examples=40)
def test_results_read_in_batches_give_the_frame_that_they_give_one_by_one(
    tmp_path_factory, results, names
):
    results = [{**result, "config": {"lr": at // 2}} for at, result in enumerate(results)]
    experiment = load_experiment(write_trial(tmp_path_factory.mktemp("t"), results))

    def cells():
        try:
            columns = experiment.dataframe(*names).dropna(axis=1, how="all").to_dict("list")
        except MetricError:
            return {"unresolved"}
        return {(name, repr(values)) for name, values in columns.items()}

    with patch.object(frames._Rows, "_add_batch", return_value=False):
        one_by_one = cells()
    assert cells() == one_by_one


def test_an_array_of_one_number_is_that_number(tmp_path):
    write_trial(tmp_path, [{"score": [0.7], "v": [1]}, {"score": [], "v": [1, 2]}])
    assert (values(tmp_path, "score"), values(tmp_path, "v")) == ([0.7, -1], [[1], [1, 2]])


def test_headers_and_globs_are_names(tmp_path):
    for name, lr in [("a", 0.1), ("b", 0.2)]:
        result = {"policy_reward_mean": {"main": lr}, "agent_x": 1, "agent_y": 2}
        write_trial(tmp_path / name, [result], {"actor": {"lr": lr}, "critic": {"lr": 1}})
    frame = load_experiment(tmp_path).dataframe("main reward", "lr", "agent_*", "config/*/lr")
    assert frame.iloc[1, 2:].to_dict() == {
        "main reward": 0.2,
        "lr": 0.2,
        "agent_x": 1,
        "agent_y": 2,
        "config/actor/lr": 0.2,
        "config/critic/lr": 1,
    }
    with pytest.raises(MetricNotFoundError, match="actor/lr"):
        values(tmp_path, "config/actr/lr")


def test_a_parameter_has_the_value_that_each_result_ran_with(tmp_path):
    results = [rllib(i, 1.0, config={"lr": lr}) for i, lr in [(1, 0.1), (2, 0.1), (3, 0.3)]]
    assert values(write_trial(tmp_path, results, {"lr": 0.9}), "config/lr") == [0.1, 0.1, 0.3]


@pytest.mark.parametrize(("total", "expected"), [(2, [0.3] * 3), (7, [-1, -1, 0.3])])
def test_the_final_parameters_are_not_invented_for_rows_before_a_clone(total, expected, tmp_path):
    """A retry carries on from its own total time, and a clone from its donor's."""
    keys = ("training_iteration", "iterations_since_restore", "time_total_s", "time_this_iter_s")
    rows = [(1, 1, 1, 1), (2, 2, 2, 1), (2, 1, total, 1)]
    write_csv(tmp_path, [dict(zip(keys, row, strict=True)) for row in rows])
    (tmp_path / "params.json").write_text('{"lr": 0.3}')
    assert values(tmp_path, "config/lr") == expected


def test_trials_are_named_as_tune_names_them_and_apart(tmp_path):
    folder = "PPO_CartPole-v1_ab12c_00000_0_lr=[1, 2]_2025-01-01_10-00-00"
    for experiment in ("one", "two"):
        write_trial(tmp_path / experiment / folder, [rllib(1, 1.0)])
    (tmp_path / "one" / folder.replace("00000_0", "00001_1")).mkdir()
    (tmp_path / "one" / "plots").mkdir()
    (tmp_path / "zloop").symlink_to(tmp_path)
    names = [f"PPO_CartPole-v1_ab12c_0000{number}" for number in (0, 1)]
    assert list(statuses(tmp_path / "one")) == names
    assert list(statuses(tmp_path)) == [f"one/{names[0]}", f"one/{names[1]}", f"two/{names[0]}"]


def test_only_the_state_file_gives_a_status(tmp_path):
    write_trial(tmp_path / "a", [{"done": True}])
    (write_trial(tmp_path / "b") / "error.txt").write_text("it was retried")
    assert statuses(tmp_path) == {"a": None, "b": None}
    write_state(tmp_path, {"a": ("RUNNING", {}), "b": ("ERROR", {}), "x": ("PENDING", {})}, "2024")
    write_state(tmp_path, {"a": ("TERMINATED", {}), "c": ("PENDING", {})}, "2025")
    assert statuses(tmp_path) == {"a": "TERMINATED", "b": "ERROR", "c": "PENDING"}
    assert statuses(tmp_path / "a") == {"a": "TERMINATED"}


def test_a_state_file_of_an_old_ray_is_read(tmp_path):
    write_trial(tmp_path / "a")
    trial = json.dumps({"logdir": "/elsewhere/a", "status": "PAUSED"})
    (tmp_path / "experiment_state-1.json").write_text(json.dumps({"checkpoints": [trial]}))
    assert statuses(tmp_path) == {"a": "PAUSED"}


def test_damaged_state_and_params_cost_no_result(tmp_path, caplog):
    (write_trial(tmp_path / "a", [{"config": {"lr": 1}}]) / "params.json").write_text("{")
    write_state(tmp_path, {"a": ("RUNNING", {})}, "2024")
    (tmp_path / "experiment_state-2025.json").write_text('{"trial_data": [')
    (trial,) = load_experiment(tmp_path).trials
    assert (trial.status, trial.config) == (None, {"lr": 1})
    assert "experiment_state-2025.json" in caplog.text and "params.json" in caplog.text


def test_nothing_is_unpickled(tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "sprung"), "w")

    trap = pickle.dumps(Trap())
    (write_trial(tmp_path / "a", [rllib(1, 1.0)]) / "params.pkl").write_bytes(trap)
    searched = {"fn": {"_type": "CLOUDPICKLE_FALLBACK", "value": trap.hex()}}
    write_state(tmp_path, {"a": ("RUNNING", searched)})
    (trial,) = load_experiment(tmp_path).trials
    assert (trial.config, trial.state.searched) == ({}, {"fn": "<pickled>"})
    assert not (tmp_path / "sprung").exists()
