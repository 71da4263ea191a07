"""Which trial or setting the table calls best."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tune_metric_reporter.table import BestCheckpoint, Goal, TrialTable

from .tables import NAN, column, headers, rank, render, trial

MAX = {"metric": "score", "mode": "max"}
# The luckiest seed is in the worse setting.
SWEEP = {0.1: [10, 15, 95], 0.01: [68, 70, 72]}


def sweep(repeat="seed", **options):
    configs = [{"lr": lr, repeat: n} for lr in SWEEP for n in range(3)]
    results = [{"score": score} for scores in SWEEP.values() for score in scores]
    return rank(*results, configs=configs, **MAX, **options)


def test_with_repeats_the_best_setting_is_named_and_not_the_luckiest_seed():
    standings = sweep()
    assert render(standings).splitlines()[-2:] == [
        "Best setting: lr=0.01 · score 70 ± 4.97 (95% interval, n=3)",
        "Not clearly ahead of lr=0.1 · 40 ± 118 (95% interval, n=3)",
    ]
    assert standings.best.config == {"lr": 0.01, "seed": 2}
    assert render(standings, encoding="ascii").count("+/-") == 2


def test_over_names_what_else_only_repeats_a_setting():
    assert "Best: t2 · score 95" in render(sweep("fold"))
    assert "Best setting: lr=0.01 · score 70" in render(sweep("fold", over="fold"))


def test_a_wrong_name_in_over_is_a_problem():
    table = TrialTable(Goal(), over="folt")
    table.rank([trial(table, {}, config={"fold": 1})])
    assert table.problems(final=False)["folt"].candidates == ["fold"]


def test_trials_that_differ_in_nothing_are_repeats():
    text = render(rank({"score": 1}, {"score": 3}, configs=[{"a": 1}] * 2, **MAX))
    assert "2 repeats of one setting · score 2 ± 12.7 (95% interval, n=2)" in text


@pytest.mark.parametrize(
    "fields", [[{"is_pbt": True}] * 2, [{"trainable": "PPO"}, {"trainable": "SAC"}]]
)
def test_pbt_members_and_unlike_trainables_are_no_repeats(fields):
    table = TrialTable(Goal("score", "max"))
    trials = [trial(table, {"score": n}, f"t{n}", config={"a": 1}, **fields[n]) for n in (0, 1)]
    assert "Best: t1 · score 1" in render(table.rank(trials))


def test_unlike_runs_are_no_repeats_though_no_column_tells_them_apart():
    configs = [{f"option_{n}": run for n in range(40)} for run in (0, 1)]
    standings = rank({"score": 1}, {"score": 2}, configs=configs, **MAX)
    assert (headers(standings)[2:], standings.settings) == (["score"], [])


def test_a_failed_repeat_is_left_out_and_counted():
    table = TrialTable(Goal("score", "max"))
    runs = [(1, 50, "TERMINATED"), (1, 52, "TERMINATED"), (1, 2, "ERROR"), (2, 40, "TERMINATED")]
    trials = [trial(table, {"score": s}, "t", status, config={"lr": lr}) for lr, s, status in runs]
    assert "score 51 ± 12.7 (95% interval, n=2) · 1 failed repeat left out" in render(
        table.rank(trials)
    )


def test_a_tie_has_no_winner():
    standings = rank({"score": 5}, {"score": 1}, {"score": 5}, **MAX)
    assert standings.best is None
    assert render(standings).endswith("No best: 2 trials tie at score 5 · t0, t2\n")


@pytest.mark.parametrize("value", [NAN, float("inf")])
def test_what_is_not_finite_is_never_best(value):
    assert rank({"score": value}, {"score": 1}, **MAX).best.name == "t1"


@pytest.mark.parametrize(
    ("scope", "header", "line"),
    [("all", "max", "Best: t0 · max score 9"), ("avg", "avg", "Best: t0 · avg score 5 (peak 9)")],
)
def test_a_scope_has_its_column_and_is_named(scope, header, line):
    standings = rank([{"score": 9}, {"score": 1}], [{"score": 2}] * 2, scope=scope, **MAX)
    assert column(standings, "score") == [1, 2]
    assert column(standings, header) == [9 if scope == "all" else 5, 2]
    assert line + "\n" in render(standings)


def test_the_checkpoint_is_named_with_its_iteration_and_never_broken():
    path = "/a/very/long/folder/of/runs/checkpoint_000004"
    text = render(rank({"score": 1}, **MAX), 44, checkpoint=BestCheckpoint(path, 5, 0.75))
    assert text.splitlines()[-2:] == ["Checkpoint of t0 · iteration 5 · score 0.75", path]


def trade_off(points, modes):
    table = TrialTable(Goal(objectives=list(zip("abc", modes, strict=False))))
    results = (dict(zip("abc", point, strict=False)) for point in points)
    return table.rank([trial(table, result, f"t{n}") for n, result in enumerate(results)])


def test_several_objectives_are_each_shown_and_the_pareto_front_comes_first():
    standings = trade_off([(1, 1), (2, 0), (3, 9), (0, NAN)], ["min", "max"])
    assert render(standings).splitlines()[1:] == [
        "Trial name  status      Pareto  a    b",
        "─" * 38,
        "t0          TERMINATED  yes     1    1",
        "t2          TERMINATED  yes     3    9",
        "t3          TERMINATED          0  NaN",
        "t1          TERMINATED          2    0",
        "Pareto front: 2 trials · min a, max b",
    ]
    assert column(standings, "Pareto") == [True, True, False, False]


def test_under_a_scope_each_objective_shows_its_score():
    table = TrialTable(Goal(scope="all", objectives=[("a", "min"), ("b", "max")]))
    (record,) = table.rank([trial(table, [{"a": 1, "b": 9}, {"a": 2, "b": 3}])]).records()
    assert (record["min"], record["max b"]) == (1, 9)


@settings(max_examples=40)
@given(st.lists(st.tuples(*[st.integers(0, 4)] * 3), min_size=1, max_size=9), st.integers(2, 3))
def test_the_front_is_exactly_the_trials_that_none_beats(points, count):
    points = [point[:count] for point in points]

    def beats(one, other):
        return one != other and all(a >= b for a, b in zip(one, other, strict=True))

    unbeaten = {f"t{n}" for n, p in enumerate(points) if not any(beats(q, p) for q in points)}
    assert {t.name for t in trade_off(points, ["max"] * count).front} == unbeaten
