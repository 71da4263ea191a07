"""The expectations here are written from RLlib's behaviour, and never read the catalog."""

import math
import re
from collections import Counter, defaultdict
from numbers import Real

import numpy as np
import pytest
from ray.tune.utils import flatten_dict

from tests.events import histograms, raw_values, series
from tests.streams import STREAMS, load_stream, measured, quantity

LEFT_OUT_BY_RAY = ("pid", "timestamp", "time_total_s", "training_iteration")


@pytest.mark.parametrize("stream", STREAMS)
def test_each_distinct_scalar_and_histogram_is_there_exactly_once(stream, log):
    results = load_stream(stream)
    folder = log(*results)
    scalars, sums = defaultdict(Counter), defaultdict(Counter)
    for step, value in raw_values(folder):
        name = quantity(value.tag.removeprefix("ray/tune/"), stream)
        if value.HasField("simple_value"):
            scalars[step][name, value.simple_value] += 1
        elif value.HasField("histo"):
            sums[step][name, value.histo.num, round(value.histo.sum, 6)] += 1
    assert len(scalars) == len(results)
    for step, result in zip(sorted(scalars), measured(results), strict=True):
        values = [(path, value) for path, value in result.items() if path not in LEFT_OUT_BY_RAY]
        numbers = {
            (quantity(p, stream), v) for p, v in values if isinstance(v, Real) and not math.isnan(v)
        }
        assert scalars[step] == Counter((name, float(np.float32(v))) for name, v in numbers)
        lists = {
            (quantity(path, stream), len(value), round(sum(value), 6))
            for path, value in values
            if isinstance(value, list) and value and isinstance(value[0], Real)
        }
        assert sums[step] == Counter(lists)


@pytest.mark.parametrize(
    ("stream", "kept", "dropped"),
    [
        ("2.9.3-ppo-custom-metrics", "custom_metrics/mymetric_mean", "sampler_results/"),
        ("2.23.0-ppo-multi-agent", "env_runners/episode_return_mean", "env_runners/episode_reward"),
        ("2.23.0-ppo-multi-agent", "timesteps_total", "counters/"),
        ("2.61.0-ppo", "env_runners/episode_return_mean", "env_runners/agent_episode"),
        ("2.61.0-ppo", "num_env_steps_sampled_lifetime", "env_runners/num_module_steps"),
    ],
)
def test_the_same_key_is_kept_all_through_a_run(stream, kept, dropped, log):
    curves = series(log(*load_stream(stream)))
    assert len(curves[kept]) == 10
    assert not [tag for tag in curves if tag.startswith(dropped)]


@pytest.mark.parametrize("stream", STREAMS)
def test_a_training_curve_has_every_point_that_was_reported(stream, log):
    results = load_stream(stream)
    reported = Counter(
        path
        for result in results
        for path, value in flatten_dict(result).items()
        if isinstance(value, Real) and not math.isnan(value)
    )
    curves = {tag: len(points) for tag, points in series(log(*results)).items()}
    training = [tag for tag in curves if tag in reported and not tag.startswith("evaluation")]
    assert training
    assert {tag: curves[tag] for tag in training} == {tag: reported[tag] for tag in training}


@pytest.mark.parametrize("has_config", [True, False])
@pytest.mark.parametrize(
    "stream",
    [
        "2.9.3-ppo-eval",
        "2.23.0-ppo-custom-metrics-eval",
        "2.23.0-ppo-new-stack-pendulum-eval",
        "2.61.0-ppo-eval-custom",
        "2.61.0-ppo-old-stack-custom-metrics",
    ],
)
def test_an_evaluation_is_written_once_at_its_own_step(stream, has_config, log):
    results = [r if has_config else {**r, "config": {}} for r in load_stream(stream)]
    curves = series(log(*results))
    (points,) = [v for tag, v in curves.items() if re.fullmatch(r"eval.*[/]episode_len_mean", tag)]
    steps = [r.get("timesteps_total") or r["num_env_steps_sampled_lifetime"] for r in results]
    assert [step for step, _ in points] == steps[2::3]


def test_a_users_own_unchanged_evaluation_is_no_repeat(log):
    results = [{"evaluation": {"accuracy": 0.5}, "config": {"evaluation_interval": 500}}] * 3
    results = [{**result, "training_iteration": n} for n, result in enumerate(results, 1)]
    assert len(series(log(*results))["evaluation/accuracy"]) == 3


def test_a_mirror_that_holds_another_value_is_kept(log):
    curves = series(log({"score": 1, "sampler_results": {"score": 2}}))
    assert curves == {"score": [(1, 1)], "sampler_results/score": [(1, 2)]}


def test_values_equal_by_chance_are_kept(log):
    rewards = {"policy_reward_mean": {"default_policy": 5, "rival": 5}, "episode_return_mean": 5}
    result = {"env_runners": {**rewards, "episode_len_mean": 5}, "loss": 5, "info": {"loss": 5}}
    assert len(series(log(result))) == 6


def test_mirrored_histograms_keep_the_shorter_tag(log):
    folder = log(*load_stream("2.9.3-ppo-custom-metrics"))
    assert sorted(histograms(folder)) == [
        "hist_stats/episode_lengths",
        "hist_stats/episode_reward",
        "hist_stats/mymetric_steps",
    ]
