import math

import numpy as np
import pytest

from tests.streams import load_stream
from tune_metric_reporter.table import Goal, History, TrialTable

from .tables import NAN, column, headers, rank, render, row, trial


def scores(*values):
    return [{"score": value} for value in values]


def rewards(*values):
    return [{"env_runners": {"episode_return_mean": value}} for value in values]


@pytest.mark.parametrize(("mode", "order"), [("max", [3, 2, 1]), ("min", [1, 2, 3])])
def test_running_trials_are_ranked_best_first(mode, order):
    standings = rank(*scores(1, 3, 2), metric="score", mode=mode, status="RUNNING")
    assert column(standings, "score") == order


@pytest.mark.parametrize(("mode", "order"), [("max", "t3 t1 t2 t0"), ("min", "t1 t3 t2 t0")])
def test_nan_and_trials_without_a_score_come_last(mode, order):
    standings = rank({}, *scores(1, NAN, 3), metric="score", mode=mode)
    assert column(standings, "Trial name") == order.split()


def test_the_reward_ranks_when_nothing_is_named():
    assert rank(*rewards(1, 3, 2)).best.name == "t1"


def test_a_metric_without_a_mode_is_not_ranked_by_guess():
    standings = rank(*scores(1, 3, 2), metric="score")
    assert column(standings, "score") == [1, 3, 2]
    assert "Not ranked: score needs a mode" in render(standings)


def test_a_mode_alone_ranks_tunes_unnamed_metric():
    assert rank({"_metric": 2}, {"_metric": 1}, mode="min").best.name == "t1"


def test_the_best_trial_is_named_with_its_last_value_its_peak_and_its_parameters():
    configs = [{"lr": 3e-5}, {"lr": 0.1}]
    standings = rank(scores(0.9, 0.5), scores(0.1), metric="score", mode="max", configs=configs)
    assert "Best: t0 · score 0.5 (peak 0.9) · lr=3e-05\n" in render(standings)


@pytest.mark.parametrize("gap", [{}, *rewards(NAN, None, np.float32("nan"))])
def test_a_gap_shows_the_last_real_value_marked_as_older(gap):
    standings = rank([*rewards(5, 7), gap, gap], rewards(6))
    text = render(standings)
    assert row(text, "t0")[2] == "7*"
    assert row(text, "t1")[2] == "6"
    assert "* older value" in text
    assert standings.best.name == "t0"


def test_a_diverged_value_shows_as_nan_and_loses_its_rank():
    standings = rank(scores(0.1, NAN), scores(5), metric="score", mode="min")
    assert row(render(standings), "t0")[2:] == ["NaN", "0.1", "▃x"]
    assert standings.best.name == "t1"


@pytest.mark.parametrize(
    "stream", ["2.9.3-ppo-eval", "2.23.0-ppo-custom-metrics-eval", "2.61.0-ppo-eval-custom"]
)
def test_an_evaluation_is_fresh_only_on_its_own_iteration(stream):
    history = History(Goal("eval reward"))
    evaluations = 0
    for result in load_stream(stream):
        history.add(result)
        evaluated = result["training_iteration"] % result["config"]["evaluation_interval"] == 0
        evaluations += evaluated
        reading = history.last("eval reward")
        assert (reading is not None) == (evaluations > 0)
        assert reading is None or (
            history.is_older(reading) != evaluated and math.isfinite(reading.value)
        )
    assert len(history.series().trend()) == evaluations > 1


def test_a_short_goal_that_fits_two_keys_ranks_nothing():
    results = [{"val": {"loss": 3}}, {"train": {"loss": 1}}]
    assert rank(results, metric="loss", mode="min").best is None


def test_a_key_of_the_goals_own_name_takes_over_in_every_trial():
    early, late = {"train": {"acc": 0.9}}, {"train": {"acc": 0.5}, "acc": 0.2}
    standings = rank([early], [early, late], metric="acc", mode="max")
    assert column(standings, "acc") == [0.2, None]
    assert (standings.best.name, standings.best.history.peak) == ("t1", 0.2)


def test_the_goal_is_followed_from_one_spelling_to_another():
    results = [*rewards(9), {**rewards(2)[0], "episode_reward_mean": 2}, *rewards(3)]
    history = rank(results, metric="episode_reward_mean").best.history
    assert (history.series().trend(), history.peak) == ([9, 2, 3], 9)


@pytest.mark.parametrize("count", [1, 2, 8, 9, 32, 33, 64, 65, 1000])
def test_the_trend_runs_from_the_first_value_to_the_latest(count):
    history = History(Goal("score", "max"))
    for result in scores(*range(count)):
        history.add(result)
    trend = history.series().trend()
    assert (trend[0], trend[-1], len(trend)) == (0, count - 1, min(count, 8))
    assert trend == sorted(set(trend))


def test_records_hold_plain_python_values():
    (record,) = rank({"a": np.float32(0.5), "b": np.int64(2), "c": True}).records()
    assert [type(record[key]) for key in "abc"] == [float, int, bool]


def test_running_trials_get_rows_among_many_better_finished_ones():
    table = TrialTable(Goal("score", "max"))
    trials = [
        trial(table, {"score": n}, f"t{n}", "RUNNING" if n < 9 else "ERROR") for n in range(99)
    ]
    assert [t.name for t in table.rank(trials).leading(4)] == ["t98", "t97", "t8", "t7"]


def test_single_results_have_no_peak_or_trend_columns():
    assert headers(rank(*scores(1, 2), metric="score", mode="max"))[2:] == ["score"]
