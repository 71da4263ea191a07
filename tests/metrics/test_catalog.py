"""What the catalog makes of each Ray version's results."""

import math
import re
from collections import Counter
from numbers import Real

import pytest

from tests.streams import STREAMS, load_stream, measured, quantity
from tune_metric_reporter import MetricNotFoundError, get_metric, resolve_metric
from tune_metric_reporter.metrics.flatten import flatten
from tune_metric_reporter.metrics.kinds import Kind, kind_of
from tune_metric_reporter.metrics.names import Names
from tune_metric_reporter.metrics.stream import TrialStream

RLLIB_STREAMS = [name for name in STREAMS if "function" not in name]
EVALUATING = [name for name in STREAMS if "eval" in name or "old-stack" in name]
NEW_2_20, NEW_2_35 = "2.20.0-ppo-new-stack-eval", "2.35.0-ppo-new-stack-eval"


def charted(*results):
    stream = TrialStream()
    return [dict(stream.push(result).items()) for result in results]


def numbers(flat):
    return [(path, value) for path, value in flat.items() if isinstance(value, Real)]


@pytest.mark.parametrize("stream", STREAMS)
def test_each_quantity_is_charted_once_and_under_one_key_all_through_a_run(stream):
    results, keys = load_stream(stream), set()
    for chart, truth in zip(charted(*results), measured(results), strict=True):
        expected = {(quantity(path, stream), value) for path, value in numbers(truth)}
        points = [(quantity(path, stream), value) for path, value in numbers(chart)]
        assert Counter(points) == Counter(expected)
        keys.update(path for path, _ in numbers(chart))
    curves = Counter(quantity(path, stream) for path in keys)
    # Before Ray 2.40, RLlib miscounts the env's steps and the agent's here, and differently.
    del curves["evaluation/env_runners/num_env_steps_sampled_lifetime"]
    assert set(curves.values()) == {1}


@pytest.mark.parametrize("has_config", [True, False])
@pytest.mark.parametrize("stream", EVALUATING)
def test_an_evaluation_counts_only_in_the_iteration_that_ran_it(stream, has_config):
    results = load_stream(stream)
    interval = results[0]["config"]["evaluation_interval"]
    trial = TrialStream(Names(sure=True))
    names = ["eval reward", "evaluation/episode_len_mean", "evaluation/episodes_this_iter"]
    for iteration, result in enumerate(results, 1):
        measurement = trial.push(result if has_config else {**result, "config": {}})
        is_due = iteration % interval == 0
        assert [measurement.read(name) is not None for name in names] == [is_due] * len(names)
        late = [p for p, _ in numbers(dict(measurement.items())) if p.startswith("evaluation")]
        assert is_due or not [p for p in late if not re.search("throughput|second|_lifetime", p)]


def test_a_users_sum_is_not_read_as_zero_between_evaluations():
    results = load_stream("2.46.0-ppo-eval")
    for result, goals in zip(results[1:], [7, 0, 0, 0], strict=True):
        result["evaluation"]["env_runners"]["goals"] = goals
    goals = [chart.get("evaluation/env_runners/goals") for chart in charted(*results)]
    assert goals == [None, 7, None, 0, None]


def test_what_a_callback_adds_to_the_evaluation_between_evaluations_is_kept():
    results = load_stream("2.46.0-ppo-eval")
    for result, rate in zip(results[1:], [0.5, 0.0, 0.25, 0.75], strict=True):
        result["evaluation"]["win_rate"] = rate
    rates = [chart.get("evaluation/win_rate") for chart in charted(*results)]
    assert rates == [None, 0.5, 0.0, 0.25, 0.75]


def test_only_what_can_diverge_is_charted_as_nan():
    learner = dict.fromkeys(["total_loss", "num_trainable_parameters"], math.nan)
    (chart,) = charted({"learners": {"p": learner}, "timers": {"evaluation_iteration": math.nan}})
    assert list(chart) == ["learners/p/total_loss"]


@pytest.mark.parametrize(
    ("stream", "name", "key"),
    [
        ("2.20.0-ppo-eval-local", "eval reward", "evaluation/episode_return_mean"),
        (
            "2.61.0-ppo-eval-custom",
            "evaluation_results/env_runner_results/episode_return_mean",
            "evaluation/env_runners/episode_return_mean",
        ),
        (
            NEW_2_20,
            "evaluation/episode_reward_mean",
            "evaluation_results/env_runner_results/episode_return_mean",
        ),
        (NEW_2_20, "episode_reward_mean", "env_runner_results/episode_return_mean"),
        (NEW_2_20, "learners/default_policy/entropy", "learner_results/default_policy/entropy"),
        (
            NEW_2_20,
            "info/learner/default_policy/learner_stats/kl",
            "learner_results/default_policy/mean_kl_loss",
        ),
        ("2.61.0-ppo", "learner_results/default_policy/entropy", "learners/default_policy/entropy"),
        (
            NEW_2_20,
            "evaluation/episode_len_max",
            "evaluation_results/env_runner_results/episode_len_max",
        ),
        (
            NEW_2_20,
            "evaluation/episode_duration_sec_mean",
            "evaluation_results/env_runner_results/episode_duration_sec_mean",
        ),
        (NEW_2_20, "total_loss", "learner_results/default_policy/total_loss"),
        (NEW_2_35, "total_loss", "learners/default_policy/total_loss"),
        (NEW_2_35, "timesteps_total", "num_env_steps_sampled_lifetime"),
        ("2.61.0-ppo", "info/num_steps_sampled", "num_env_steps_sampled_lifetime"),
        ("2.9.3-ppo-eval", "info/num_steps_trained", "num_env_steps_trained"),
    ],
)
def test_a_name_of_another_version_is_sure_enough_to_stop_by(stream, name, key):
    assert TrialStream(Names(sure=True)).push(load_stream(stream)[-1]).key_of(name) == key


@pytest.mark.parametrize("stream", RLLIB_STREAMS)
def test_no_other_name_leads_to_the_count_of_minibatch_passes(stream):
    measurement = TrialStream().push(load_stream(stream)[-1])
    for ending in ("", "_lifetime", "_this_iter", "_throughput", "_lifetime_throughput"):
        for group in ("", "info/learner/__all_modules__/", "learner_results/__all_modules__/"):
            name = f"{group}num_env_steps_trained{ending}"
            key = measurement.key_of(name) or ""
            assert key == name or not key.startswith(("learners/", "learner_results/"))


@pytest.mark.parametrize("stream", [name for name in STREAMS if "multi-agent" in name])
def test_agent_timesteps_total_counts_every_agents_steps(stream):
    trial = TrialStream(Names(sure=True), step="agent_timesteps_total")
    for result in load_stream(stream):
        by_agent = result["env_runners"].get("num_agent_steps_sampled_lifetime")
        total = sum(by_agent.values()) if by_agent else result["agent_timesteps_total"]
        assert trial.push(result).step == trial.last("agent_timesteps_total").value == total
        assert get_metric("agent_timesteps_total", result) == total


def test_a_training_name_never_reaches_into_evaluation_results():
    with pytest.raises(MetricNotFoundError):
        resolve_metric("goals", {"evaluation_results": {"env_runner_results": {"goals": 1}}})


@pytest.mark.parametrize("stream", RLLIB_STREAMS)
def test_no_key_of_rllibs_is_charted_as_the_users(stream):
    paths = {path for chart in charted(*load_stream(stream)) for path in chart}
    own = [path for path in paths if kind_of(path) is Kind.USER]
    assert [path for path in own if not re.search("/my|custom_metrics/", path)] == []


@pytest.mark.parametrize(
    "group", ["", "game/", "env_runners/", "evaluation/env_runners/", "custom_metrics/"]
)
@pytest.mark.parametrize(
    "name",
    [
        "goal_timer",
        "link_throughput",
        "num_packets_throughput",
        "packets_dropped_lifetime",
        "bomb/timers/left",
        "counters/wins",
        "_metric",
    ],
)
def test_a_users_own_key_is_never_noise(group, name):
    assert kind_of(group + name) is Kind.USER


def test_results_from_before_ray_2():
    info = {"num_steps_sampled": 4800, "num_steps_trained": 4800, "opt_samples": 32.0}
    result = {"timesteps_total": 4800, "num_metric_batches_dropped": 0, "info": info}
    assert TrialStream().push(result).mirrors == {"info/num_steps_sampled": "timesteps_total"}
    assert Kind.USER not in map(kind_of, flatten(result))


def learners(*policies):
    counts = {"num_module_steps_trained": 512}
    return {"learners": dict.fromkeys(["__all_modules__", *policies], counts)}


def test_the_total_over_policies_is_a_mirror_while_one_policy_learns_whatever_its_name():
    one, two = charted(learners("a_policy_with_a_long_name"), learners("red", "blue"))
    assert list(one) == ["learners/a_policy_with_a_long_name/num_module_steps_trained"]
    assert len(two) == 3


@pytest.mark.parametrize(("agent_steps", "is_mirror"), [(100, True), (200, False)])
def test_a_lone_policys_reward_is_the_episodes_only_if_one_agent_uses_it(agent_steps, is_mirror):
    rewards = {"episode_return_mean": 0.0, "policy_reward_mean": {"shared": 0.0}}
    result = {"timesteps_total": 100, "agent_timesteps_total": agent_steps, "env_runners": rewards}
    assert ("env_runners/policy_reward_mean/shared" not in charted(result)[0]) == is_mirror


def test_the_replay_buffers_counts_for_several_agents_are_all_kept():
    counts = {"num_env_steps_added": 40, "num_agent_steps_added": {"a": 40, "b": 40}}
    assert len(charted({"replay_buffer": counts})[0]) == 3
