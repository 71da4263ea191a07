import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len

from tests.streams import load_stream
from tune_metric_reporter.table import Failure, Goal, Pace, Progress, TrialTable
from tune_metric_reporter.table.text import format_duration, format_parameter, format_value

from .tables import NAN, NEW, rank, render, row, trial


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (3e-05, "3e-05"),
        (1_500_000, "1.5M"),
        (6000.0, "6000"),
        (-41.5321, "-41.53"),
        (99_999.7, "100k"),
        (999_999, "1M"),
        (0.99999, "0.99999"),
        (1e30, "1e+30"),
        (10**400, "inf"),
        (np.float32(0.1), "0.1"),
        (NAN, "NaN"),
        (True, "True"),
        (dict, "dict"),
    ],
)
def test_numbers_keep_their_significant_digits(value, text):
    assert format_value(value) == text


def test_a_typed_parameter_keeps_all_its_digits():
    values = [1234567, 1_000_000, 0.99975, 0.123456789]
    assert list(map(format_parameter, values)) == ["1234567", "1M", "0.99975", "0.1235"]


def test_durations_use_their_two_largest_units():
    assert list(map(format_duration, [59.7, 3725, 90_000])) == ["1m 00s", "1h 02m", "1d 1h"]


def ppo_trials(status="RUNNING"):
    table = TrialTable()
    results = load_stream("2.9.3-ppo-custom-metrics")
    return table.rank(
        [
            trial(table, results[: 9 - n], f"PPO_CartPole_ab_0000{n}", status, config={"lr": n / 8})
            for n in range(3)
        ]
    )


def test_at_sixty_columns_names_shorten_and_the_least_useful_columns_go():
    lines = render(ppo_trials(), width=60).splitlines()
    assert lines[1].split() == ["Trial", "name", "status", "lr", "iter", "ts", "reward", "trend"]
    assert lines[3].startswith("…0000")
    assert lines[6].startswith("+ 5 columns hidden: total time (s), peak, mymetric_mean")
    assert "Best: PPO_CartPole_ab_0000" in lines[7]


def test_as_many_own_metrics_as_fit_are_shown_and_the_rest_counted():
    standings = rank({f"metric_{n}": n for n in range(6)})
    assert "hidden" not in render(standings, width=100)
    narrow = render(standings, width=64)
    assert row(narrow, "t0")[2:] == ["0", "1", "2", "3"]
    assert "+ 2 columns hidden: metric_4, metric_5" in narrow


def test_a_stream_without_unicode_gets_ascii_trends_included():
    text = render(ppo_trials(), 110, "cp1252", progress=Progress(5, 3, 0.5), final=False)
    assert text.isascii()
    assert "trend" in text
    assert row(text, "PPO_CartPole_ab_00000")[8].startswith("_")


@pytest.mark.parametrize(
    ("value", "shown"),
    [("[relu]", "[relu]"), ("[/tmp/x]", "[/tmp/x]"), ("\x1b[2J\n", r"\x1b[2J\n"), (":+1:", ":+1:")],
)
def test_a_users_text_is_shown_as_text(value, shown):
    text = render(rank(NEW, NEW, configs=[{value: value}, {value: "other"}]))
    assert row(text, "t0")[2] == shown
    assert "\x1b" not in text


def test_a_value_that_cannot_be_printed_costs_only_its_cell():
    class Broken:
        def __str__(self):
            raise RuntimeError

    assert row(render(rank({}, {}, configs=[{"a": Broken()}, {"a": 1}])), "t0")[2] == "<Broken>"


def test_thousands_of_trials_end_in_the_best_rows_counts_and_grouped_errors():
    table = TrialTable(Goal("score", "max"))
    trials = [trial(table, {"score": n}, f"t{n}") for n in range(4000)]
    for n in range(1000):
        failure = Failure("KeyError: 'a'" if n % 10 else "OSError: full", f"/runs/e{n}/error.txt")
        trials.append(trial(table, [], f"e{n}", "ERROR", failure=failure))
    assert render(table.rank(trials), max_rows=2, max_errors=1).splitlines() == [
        "5,000 trials · 4,000 terminated · 1,000 errored",
        "Trial name  status      score",
        "─────────────────────────────",
        "t3999       TERMINATED   3999",
        "t3998       TERMINATED   3998",
        "+ 4,998 more trials: 3,998 terminated, 1,000 errored",
        "Best: t3999 · score 3999",
        "900 trials failed: KeyError: 'a'",
        "e1, e2, e3 and 897 more",
        "/runs/e1/error.txt",
        "+ 1 more error in 100 trials",
    ]


def test_rows_give_way_to_a_low_screen():
    lines = render(rank(*[NEW] * 30), height=12).splitlines()
    assert len(lines) == 12
    assert lines[-2:] == [
        "+ 23 more trials: 23 terminated",
        "No best: 30 trials tie at reward 41.5",
    ]


def test_columns_never_narrow_within_a_run():
    widths = {}
    before = render(rank({"a": 0.0001234, "b": 1}), widths=widths)
    after = render(rank({"a": 1, "b": 1}), widths=widths)
    assert before.splitlines()[1] == after.splitlines()[1]


TEXT = st.text(max_size=40) | st.sampled_from(["学习率/很长的名字", "a_b_c", "a_b_", "[/]", ""])
VALUE = st.floats() | st.integers() | st.none() | TEXT | st.lists(st.integers(), max_size=3)
TREE = st.dictionaries(TEXT | st.just("score") | st.integers(0, 2), VALUE, max_size=5)
TRIAL = st.tuples(TEXT, st.lists(TREE, max_size=3), st.sampled_from(["RUNNING", None]), TREE)


@settings(max_examples=40)
@given(
    st.lists(TRIAL, max_size=5),
    st.integers(2, 120),
    st.integers(1, 30),
    st.sampled_from(["utf-8", "ascii"]),
)
def test_any_trials_fit_any_screen(drawn, width, height, encoding):
    table = TrialTable(Goal("score", "min"))
    trials = [
        trial(table, results, name, status, config=config, failure=Failure(name))
        for name, results, status, config in drawn
    ]
    standings = table.rank(trials)
    progress = Progress(100, 9, 0.3, 20, 1e6)
    text = render(standings, width, encoding, height=height, final=False, progress=progress)
    lines = text.split("\n")[:-1]
    assert len(lines) <= height
    assert all(cell_len(line) <= width and line.isprintable() for line in lines)
    assert len({column.header for column in standings.columns}) == len(standings.columns)


def stepping(table, steps, status="RUNNING"):
    return trial(table, {"num_env_steps_sampled_lifetime": steps, "time_total_s": 4}, status=status)


def test_progress_counts_finished_trials_and_the_steps_of_running_ones():
    table, pace = TrialTable(), Pace(4, [("timesteps_total", 1000), ("episode_reward_mean", 9)])
    pace.measure([], 0)
    trials = [stepping(table, 10, "TERMINATED"), stepping(table, 800), stepping(table, 200)]
    progress = pace.measure(trials, 60)
    assert (progress.fraction, progress.left_s, progress.steps_per_s) == (0.5, 60, 250)
    assert render(table.rank(trials), 100, progress=progress, final=False).splitlines()[:2] == [
        "3 of 4 trials · 2 running · 1 terminated",
        "██████████░░░░░░░░░░ 50% · 1m 00s elapsed · ~1m 00s left · 250 steps/s",
    ]


def test_work_done_before_a_restore_is_no_sign_of_speed():
    table, pace = TrialTable(), Pace(1, [("ts", 1000)])
    assert pace.measure([stepping(table, 800)], 0).left_s is None
    assert pace.measure([stepping(table, 900)], 30).left_s == pytest.approx(30)


def test_a_target_reward_gives_no_bar_and_a_time_budget_does():
    trials = [trial(TrialTable(), NEW, status="RUNNING")]
    assert Pace(1, [("episode_reward_mean", 100)]).measure(trials, 5).fraction is None
    assert Pace(None, time_budget_s=20).measure(trials, 5)[2:4] == (0.25, 15)
