"""After a retry or a PBT clone, only the attempt that the trial is on counts."""

from statistics import mean

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tune_metric_reporter.table import Failure, Goal, History, TrialTable, best_checkpoint_iteration

from .tables import NAN, column, rank, render, trial

TRACEBACK = """Failure # {number} (occurred at 2025-01-01_00-00-00)
\x1b[36mray::ImplicitFunc.train()\x1b[39m (pid=1)
  File "train.py", line 3, in train
    step()
{exception}
"""


def attempt(first, *values, seconds_before=None):
    """Results from iteration `first` on, each taking a second."""
    before = first - 1 if seconds_before is None else seconds_before
    return [
        {
            "score": value,
            "training_iteration": first + at,
            "iterations_since_restore": at + 1,
            "time_this_iter_s": 1.0,
            "time_total_s": before + at + 1.0,
        }
        for at, value in enumerate(values)
    ]


@pytest.mark.parametrize(
    ("later", "surviving"),
    [
        (attempt(1, 1, 2), [1, 2]),
        (attempt(3, 4), [5, 6, 4]),
        (attempt(5, 3, 2, seconds_before=77), [3, 2]),
    ],
    ids=["from scratch", "from a checkpoint", "a clone"],
)
def test_score_peak_and_trend_leave_out_the_abandoned_attempt(later, surviving):
    standings = rank(attempt(1, 5, 6, 90, 99) + later, metric="score", mode="max")
    history = standings.best.history
    assert history.series().trend() == surviving
    assert (history.score, history.peak) == (surviving[-1], max(surviving))


def test_a_retry_that_has_not_measured_the_goal_yet_is_not_ranked():
    again = [{"training_iteration": 1, "iterations_since_restore": 1}]
    standings = rank(attempt(1, 8, 9) + again, attempt(1, 2), metric="score", mode="max")
    assert column(standings, "score") == [2, None]


@settings(max_examples=40)
@given(st.lists(st.tuples(st.integers(0, 6), st.integers(-9, 9)), min_size=1))
def test_after_any_rewinds_the_peak_is_of_what_survives_and_the_score_is_tunes(moves):
    least, recent = (History(Goal("score", "min", scope)) for scope in ("all", "last-5-avg"))
    surviving, reported = [], []
    for back, value in moves:
        del surviving[max(len(surviving) - max(back - 3, 0), 0) :]
        surviving.append(value)
        reported.append(value)
        for history in (least, recent):
            history.add({"score": value, "training_iteration": len(surviving)})
        assert (least.peak, least.score) == (min(surviving), min(reported))
        assert recent.score == pytest.approx(mean(reported[-5:]))


@pytest.mark.parametrize(("scope", "iteration"), [("all", 2), ("last", 4), ("avg", 4)])
def test_the_checkpoint_is_the_best_or_the_latest_that_did_not_diverge(scope, iteration):
    assert best_checkpoint_iteration([(4, 3), (2, 7), (5, NAN)], "max", scope) == iteration
    assert best_checkpoint_iteration([(5, NAN)], "max", scope) is None


def test_a_checkpoint_of_the_abandoned_attempt_has_no_value():
    first, second = attempt(1, 8, 9), attempt(1, 2, 3)
    history = rank(first + second, metric="score", mode="max").best.history
    assert [history.value_of_checkpoint(result) for result in first + second] == [None, None, 2, 3]


def test_a_retried_trial_shows_its_count_of_failures_and_the_latest_error():
    text = TRACEBACK.format(number=1, exception="KeyError: 'old'")
    text += TRACEBACK.format(number=2, exception="OSError: disk [full]")
    table = TrialTable(Goal("score", "max"))
    retried = trial(table, {"score": 2}, "a", failure=Failure.of(text, "/runs/a/error.txt"))
    standings = table.rank([retried, trial(table, {"score": 1}, "b")])
    assert column(standings, "failures") == [2, 0]
    assert "1 trial retried after: OSError: disk [full]\na\n/runs/a/error.txt\n" in render(
        standings
    )


def test_an_error_of_several_lines_keeps_its_first_and_its_last():
    text = TRACEBACK.format(number=1, exception="RuntimeError: CUDA error\nmore\nSet this flag.")
    assert Failure.of(text).message == "RuntimeError: CUDA error ... Set this flag."
