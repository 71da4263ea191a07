import re
import subprocess
import sys

import numpy as np
import pytest

from tests.streams import STREAMS, load_stream
from tune_metric_reporter import AmbiguousMetricError, resolve_metric
from tune_metric_reporter.metrics.flatten import flatten
from tune_metric_reporter.metrics.patterns import Patterns
from tune_metric_reporter.table import ColumnOptions, Goal, TrialTable

from .tables import NEW, column, headers, rank, render, trial

STANDARD = ["Trial name", "status", "iter", "total time (s)", "ts", "reward", "peak", "trend"]
CUSTOM = ["mymetric_mean", "mymetric_min", "mymetric_max"]
WITH_EPISODES = [name for name in STREAMS if "function" not in name and "no-samples" not in name]


@pytest.mark.slow
def test_the_table_imports_no_heavy_library():
    code = "import sys, tune_metric_reporter.table; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"ray", "numpy", "pandas", "torch"} & set(modules)


def test_a_new_stack_result_fills_ts_and_reward():
    assert rank(NEW).records() == [
        {"Trial name": "t0", "status": "TERMINATED", "ts": 6000, "reward": 41.5}
    ]


@pytest.mark.parametrize("stream", WITH_EPISODES)
def test_every_recorded_run_shows_its_reward_and_no_noise(stream):
    results = load_stream(stream)
    standings = rank(results)
    (record,) = standings.records()
    assert headers(standings)[:8] == STANDARD
    assert all(
        re.search("reward|my|slashed|^(eval )?(policy_)?steps_", h) for h in headers(standings)[8:]
    )
    rewards = [flatten(result).get(resolve_metric("reward", results[-1])) for result in results]
    real = [reward for reward in rewards if reward is not None and reward == reward]
    assert (record["reward"], record["peak"]) == (real[-1], max(real))
    assert record["ts"] == flatten(results[-1])[resolve_metric("ts", results[-1])]


@pytest.mark.parametrize(
    ("stream", "expected"),
    [
        ("2.9.3-ppo-custom-metrics", CUSTOM),
        (
            "2.61.0-ppo-old-stack-custom-metrics",
            [
                "eval reward",
                CUSTOM[0],
                f"eval {CUSTOM[0]}",
                *CUSTOM[1:],
                *(f"eval {h}" for h in CUSTOM[1:]),
            ],
        ),
        ("2.23.0-ppo-multi-agent", ["p0 reward", "p1 reward"]),
        ("2.61.0-ppo-multi-agent-20", [f"p{n} reward" for n in range(20)]),
        ("2.9.3-ppo-eval", ["eval reward"]),
        ("2.61.0-ppo", []),
    ],
)
def test_custom_metrics_policies_and_evaluation_appear_unasked_and_once(stream, expected):
    assert headers(rank(load_stream(stream)))[8:] == expected


def test_an_evaluation_metric_never_passes_for_the_training_one():
    result = {"env_runners": {"gap": 1}, "evaluation": {"env_runners": {"gap": 2, "only": 3}}}
    assert headers(rank(result))[2:] == ["gap", "eval gap", "eval only"]


def test_trials_from_different_ray_versions_share_their_columns():
    standings = rank(NEW, {"timesteps_total": 10, "episode_reward_mean": 50})
    assert (column(standings, "reward"), column(standings, "ts")) == ([50, 41.5], [10, 6000])


def test_a_counter_that_is_always_none_gets_no_column():
    assert headers(rank({"timesteps_total": None, "a": 1}))[2:] == ["a"]


def test_tunes_own_short_headers_are_used_and_can_be_asked_for():
    results = [{"mean_accuracy": 0.1, "mean_loss": 2}, {"mean_accuracy": 0.9, "mean_loss": 1}]
    standings = rank(*results, metric="acc", mode="max")
    assert (column(standings, "acc"), column(standings, "loss")) == ([0.9, 0.1], [1, 2])


def test_a_key_with_a_slash_can_be_a_column():
    standings = rank({"eval": {"iou/car": 0.7}}, metrics={"eval/iou/car": None})
    assert column(standings, "eval/iou/car") == [0.7]


def test_noise_shows_when_it_is_asked_for():
    result = {**NEW, "timers": {"sample_ms": 3}}
    assert "sample_ms" not in headers(rank(result))
    assert column(rank(result, metrics={"sample_ms": "T"}), "T") == [3]


def test_named_metrics_replace_the_inferred_ones_in_the_order_given():
    asked = {"episode_reward_mean": None, "timesteps_total": "steps"}
    standings = rank({**NEW, "own": 1}, metrics=asked, infer_metrics=False)
    assert headers(standings)[2:] == ["episode_reward_mean", "steps"]


def test_the_goal_under_an_old_name_is_the_reward_column():
    assert headers(rank(NEW, metric="episode_reward_mean"))[2:] == ["ts", "reward"]


def test_an_alias_names_a_column():
    standings = rank({"val": {"l": 2}}, metrics={"score": None}, aliases={"score": "val/l"})
    assert headers(standings)[2:] == ["score"]


def test_infer_limit_counts_only_the_users_own_metrics():
    assert headers(rank({**NEW, "a": 1, "b": 2}, infer_limit=1))[2:] == ["ts", "reward", "a"]


@pytest.mark.parametrize(
    ("pattern", "gone"),
    [("debug/*", "x"), ("debug", "x"), ("x", "x"), ("total*", "total time (s)"), ("lr", "lr")],
)
def test_hide_matches_paths_endings_and_headers(pattern, gone):
    result = {"time_total_s": 1, "own": {"debug": {"x": 1}, "y": 2}}
    everything = ["Trial name", "status", "lr", "total time (s)", "x", "y"]
    standings = rank(result, result, configs=[{"lr": 1}, {"lr": 2}], hide=Patterns(pattern, "hide"))
    assert headers(standings) == [header for header in everything if header != gone]


def test_headers_are_the_shortest_distinct_endings():
    configs = [
        {"train_loop_config": {side: {"dropout_probability": p} for side in ("encoder", "decoder")}}
        | {"optimizer": {"lr": p}, "sizes": {0: p}}
        for p in (0.1, 0.2)
    ]
    standings = rank({"lr": 1}, {"lr": 1}, configs=configs)
    endings = ["decoder/dropout_probability", "encoder/dropout_probability"]
    assert headers(standings)[2:] == ["optimizer/lr", "sizes/0", *endings, "lr"]
    assert all(ending in render(standings) for ending in endings)


def test_a_users_key_that_is_also_a_header_keeps_its_own_column():
    (record,) = rank({"training_iteration": 3, "iter": 70, "status": 5}).records()
    assert list(record.values()) == ["t0", "TERMINATED", 3, 70, 5]


def test_only_parameters_that_differ_are_columns():
    configs = [{"a": n, "same": np.ones(2), "nan": float("nan"), "thing": object()} for n in (1, 2)]
    configs[1]["extra"] = None
    assert headers(rank({}, {}, configs=configs))[2:] == ["a", "extra"]


def test_a_parameter_is_found_by_its_ending_or_an_index():
    configs = [{"model": {"sizes": [8, 16], "act": "relu"}}]
    standings = rank({}, configs=configs, parameters={"act": None, "model/sizes/1": "wide"})
    assert (column(standings, "act"), column(standings, "wide")) == (["relu"], [16])


def test_columns_keep_their_places_and_late_metrics_join_on_the_right():
    table = TrialTable()
    only = trial(table, {"b": 1}, status="RUNNING")
    before = headers(table.rank([only]))
    only.history.add({"a": 1, "training_iteration": 2})
    after = headers(table.rank([only]))
    assert after == [*before, "iter", "a"]


def test_a_typo_is_a_problem_at_once_and_an_unknown_name_only_at_the_end():
    options = ColumnOptions({"acuracy": None, "loss": None, "bleu": None}, {"lrr": None})
    table = TrialTable(Goal(), options)
    result = {"accuracy": 1, "train": {"loss": 1}, "val": {"loss": 2}}
    standings = table.rank([trial(table, result, config={"lr": 1})])
    problems = table.problems(final=False)
    assert problems["acuracy"].candidates == ["accuracy"]
    assert problems["lrr"].candidates == ["lr"]
    assert isinstance(problems["loss"], AmbiguousMetricError)
    assert "bleu" not in problems
    assert "bleu" in table.problems(final=True)
    assert "Not reported yet: bleu\n" in render(standings, final=False)
