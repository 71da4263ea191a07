import pickle
import subprocess
import sys

import pytest

from tests.streams import STREAMS, load_stream
from tune_metric_reporter import (
    AmbiguousMetricError,
    MetricError,
    MetricNotFoundError,
    resolve_metric,
)
from tune_metric_reporter.metrics.flatten import flatten
from tune_metric_reporter.metrics.suggestions import misspelt_key

NEW = {"num_env_steps_sampled_lifetime": 6000, "env_runners": {"episode_return_mean": 41.5}}
NEW_STACK, OLD_STACK = "2.61.0-ppo-eval-custom", "2.61.0-ppo-old-stack-custom-metrics"
OLDEST = "2.9.3-ppo-custom-metrics"


def evaluated_result(stream):
    return load_stream(stream)[8]


@pytest.mark.parametrize(
    ("stream", "name", "key"),
    [
        (NEW_STACK, "episode_reward_mean", "env_runners/episode_return_mean"),
        (NEW_STACK, "sampler_results/episode_reward_max", "env_runners/episode_return_max"),
        (NEW_STACK, "env_runners/episode_reward_min", "env_runners/episode_return_min"),
        (NEW_STACK, "episode_len_mean", "env_runners/episode_len_mean"),
        (NEW_STACK, "timesteps_total", "num_env_steps_sampled_lifetime"),
        (NEW_STACK, "num_env_steps_sampled", "num_env_steps_sampled_lifetime"),
        (NEW_STACK, "episodes_total", "env_runners/num_episodes_lifetime"),
        (NEW_STACK, "evaluation/episode_reward_mean", "evaluation/env_runners/episode_return_mean"),
        (NEW_STACK, "custom_metrics/mymetric_mean", "env_runners/custom_metrics/mymetric"),
        (NEW_STACK, "custom_metrics/my_default_mean", "env_runners/my_default"),
        (NEW_STACK, "mymetric", "env_runners/custom_metrics/mymetric"),
        (NEW_STACK, "evaluation/mymetric", "evaluation/env_runners/custom_metrics/mymetric"),
        (NEW_STACK, "my_percentiles/99.5", "env_runners/my_percentiles/99.5"),
        (NEW_STACK, "total_loss", "learners/default_policy/total_loss"),
        (
            NEW_STACK,
            "info/learner/default_policy/learner_stats/total_loss",
            "learners/default_policy/total_loss",
        ),
        (NEW_STACK, "reward", "env_runners/episode_return_mean"),
        (NEW_STACK, "config/lr", "config/lr"),
        (NEW_STACK, "iter", "training_iteration"),
        (OLD_STACK, "episode_reward_mean", "env_runners/episode_return_mean"),
        (OLD_STACK, "env_runners/episode_reward_mean", "env_runners/episode_reward_mean"),
        (OLD_STACK, "timesteps_total", "timesteps_total"),
        (OLD_STACK, "env_runners/num_env_steps_sampled", "num_env_steps_sampled_this_iter"),
        (OLD_STACK, "env_runners/mymetric", "env_runners/custom_metrics/mymetric_mean"),
        (OLDEST, "env_runners/episode_return_mean", "episode_reward_mean"),
        (OLDEST, "num_env_steps_sampled_lifetime", "num_env_steps_sampled"),
        (OLDEST, "mymetric_mean", "custom_metrics/mymetric_mean"),
        (OLDEST, "env_runners/custom_metrics/mymetric_max", "custom_metrics/mymetric_max"),
        (
            OLDEST,
            "learners/default_policy/total_loss",
            "info/learner/default_policy/learner_stats/total_loss",
        ),
        (
            "2.9.3-ppo-eval",
            "evaluation/env_runners/episode_return_mean",
            "evaluation/episode_reward_mean",
        ),
        (
            "2.61.0-ppo-multi-agent-20",
            "policy_reward_mean/p3",
            "env_runners/module_episode_returns_mean/p3",
        ),
        (
            "2.23.0-ppo-multi-agent",
            "env_runners/module_episode_returns_mean/p1",
            "env_runners/policy_reward_mean/p1",
        ),
        # The count under `env_runners` is wrong on this version.
        ("2.23.0-ppo-new-stack", "timesteps_total", "num_env_steps_sampled_lifetime"),
        ("2.61.0-dqn", "timesteps_total", "num_env_steps_sampled_lifetime"),
    ],
)
def test_a_name_of_any_version_finds_the_key_of_this_one(stream, name, key):
    assert resolve_metric(name, evaluated_result(stream)) == key


@pytest.mark.parametrize("stream", STREAMS)
def test_every_real_key_resolves_to_itself_in_nested_and_flat_results(stream):
    result = load_stream(stream)[-1]
    flat = flatten(result)
    for key in list(flat)[::3]:
        assert resolve_metric(key, result) == resolve_metric(key, flat) == key


@pytest.mark.parametrize(
    ("name", "result"),
    [
        ("episode_reward_mean", {"evaluation": NEW}),
        ("score", {"evaluation": {"custom": {"score": 1}}}),
        ("timesteps_total", {"replay_buffer": {"num_env_steps_sampled_lifetime": 9}}),
        ("num_episodes_stored", {"replay_buffer": {"num_episodes_stored": 9}}),
        ("num_env_steps_sampled", {"env_runners": {"num_env_steps_sampled": 128}}),
        ("evaluation/episode_reward_mean", NEW),
        ("lr", {"config": {"lr": 1}}),
        ("lr", {"config/lr": 1}),
        ("mean", NEW),
        ("", NEW),
    ],
)
def test_a_name_never_resolves_to_another_quantity(name, result):
    with pytest.raises(MetricNotFoundError):
        resolve_metric(name, result)


def test_several_candidates_are_all_named():
    with pytest.raises(AmbiguousMetricError, match='"train/loss" and "val/loss"') as caught:
        resolve_metric("loss", {"train": {"loss": 1}, "val": {"loss": 2}})
    assert caught.value.candidates == ["train/loss", "val/loss"]


def test_many_candidates_make_a_short_error():
    with pytest.raises(AmbiguousMetricError, match="and 14 more") as caught:
        resolve_metric("total_loss", evaluated_result("2.61.0-ppo-multi-agent-20"))
    assert len(str(caught.value)) < 400


@pytest.mark.parametrize(
    "name", ["episode_retrun_mean", "episode_rewrd_mean", "return_mean", "rewrd"]
)
def test_a_near_miss_only_suggests(name):
    with pytest.raises(MetricError) as caught:
        resolve_metric(name, evaluated_result(NEW_STACK))
    assert caught.value.candidates[0] == "env_runners/episode_return_mean"
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


@pytest.mark.parametrize(
    ("name", "key"),
    [
        ("val_los", "val_loss"),
        ("acuracy", "train/accuracy"),
        ("Val-Loss", "val_loss"),
        ("timestep_total", "num_env_steps_sampled_lifetime"),
        ("timesteps_totl", "num_env_steps_sampled_lifetime"),
        ("episode_reward_mena", "env_runners/episode_return_mean"),
        ("env_runner/episode_return_mean", "env_runners/episode_return_mean"),
    ],
)
def test_a_slip_of_the_finger_is_recognised(name, key):
    assert misspelt_key(name, {key: 1, "other": 2}) == key


@pytest.mark.parametrize(
    ("name", "key"),
    [
        ("val_loss", "train_loss"),
        ("val/loss", "train/loss"),
        ("val_loss", "loss"),
        ("val_auc", "val_acc"),
        ("top5_acc", "top1_acc"),
        ("test_acc", "best_acc"),
        ("test_loss", "text_loss"),
        ("val_mape", "val_mae"),
        ("timesteps", "timestamp"),
        ("score_median", "score_mean"),
        ("episode_return_max", "episode_return_min"),
        ("policy_reward_mean/p1", "policy_reward_mean/p0"),
        ("policy_reward_mean/agent_b", "policy_reward_mean/agent_a"),
        ("evaluation/episode_reward_mean", "episode_reward_mean"),
        ("evaluation/score", "score"),
        ("score_mean", "evaluation/score_mean"),
    ],
)
def test_another_metric_that_may_come_later_is_no_slip(name, key):
    assert misspelt_key(name, {key: 1}) is None


def test_escape_codes_in_a_key_never_reach_the_terminal():
    with pytest.raises(MetricNotFoundError) as caught:
        resolve_metric("x", {"\x1b[31mred": 1})
    assert "\x1b" not in str(caught.value)


def test_a_name_must_be_a_string():
    with pytest.raises(TypeError, match="not list"):
        resolve_metric(["loss"], NEW)


def test_resolving_imports_neither_ray_nor_numpy():
    code = (
        "import sys, tune_metric_reporter as t; t.resolve_metric('a', {'a': 1});"
        "print(sorted({'ray', 'numpy', 'torch'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
