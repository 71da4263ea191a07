"""The reporter called by hand, with nothing but Trial objects to go on."""

import inspect
import io
import pickle
import sys
import time

import pytest
from ray.tune import CLIReporter

from tune_metric_reporter import MetricReporter

from .trials import NAN, NEW, advance, last_table, make_trial

pytestmark = pytest.mark.integration


@pytest.fixture
def shown(capsys):
    def report(reporter, trials, done=False, *sys_info):
        reporter.report(trials, done, *sys_info)
        return capsys.readouterr().out

    return report


def scores(*values):
    return [{"score": value} for value in values]


def test_a_new_stack_result_shows_without_setup(shown):
    (row,) = last_table(shown(MetricReporter(), [make_trial("a", NEW)]))
    assert (row["iter"], row["ts"], row["reward"]) == ("1", "6000", "41.5")


def test_setup_gives_the_metric_and_mode(shown):
    reporter = MetricReporter()
    reporter.setup(time.time(), 4, "score", "min")
    trials = [make_trial("a", *scores(NAN)), make_trial("b"), *map(make_trial, "cd", scores(3, 1))]
    assert [row["score"] for row in last_table(shown(reporter, trials))] == ["1", "3", "NaN", "-"]


def test_the_peak_is_known_from_beyond_the_last_ten_results(shown):
    trial = make_trial("a", *scores(0.9, *[0.5] * 20))
    assert "score 0.5 (peak 0.9)" in shown(MetricReporter(metric="score", mode="max"), [trial])


def test_a_peak_that_tune_has_lost_to_a_nan_is_not_made_up(shown):
    trial = make_trial("a", *scores(0.9, NAN, *[0.5] * 20))
    assert "(peak" not in shown(MetricReporter(metric="score", mode="max"), [trial])


def test_gaps_are_bridged_from_tunes_own_records(shown):
    gap = {"env_runners": {"episode_return_mean": NAN}}
    trial = make_trial("a", {**NEW, "val": 3}, gap, gap, lr=0.1)
    (row,) = last_table(shown(MetricReporter(), [trial]))
    assert (row["reward"], row["peak"], row["val"]) == ("41.5*", "41.5", "3*")
    assert "config/lr" not in row


def test_a_changed_config_shows_rather_than_the_first_draw(shown):
    reporter, trials = MetricReporter(), [make_trial("a", NEW, lr=0.1), make_trial("b", lr=0.2)]
    shown(reporter, trials)
    trials[0].set_config({"lr": 0.5})
    assert [row["lr"] for row in last_table(shown(reporter, trials))] == ["0.5", "0.2"]


def test_a_parameter_that_was_not_searched_gets_a_column_once_it_changes(shown):
    reporter, trials = MetricReporter(), [make_trial(name, NEW, lr=name) for name in "ab"]
    for trial in trials:
        trial.config["gamma"] = 0.9
    assert "gamma" not in shown(reporter, trials)
    trials[1].set_config({"lr": "b", "gamma": 0.5})
    assert [row["gamma"] for row in last_table(shown(reporter, trials))] == ["0.9", "0.5"]


def test_a_failed_trial_without_an_error_file_is_still_listed(shown):
    text = shown(MetricReporter(), [make_trial("a", NEW, status="ERROR")], True)
    assert "1 trial failed: no error file was found\nt_a\n" in text


def test_a_log_gets_plain_text_only_when_something_changed(shown):
    reporter, trials = MetricReporter(), [make_trial(str(n), NEW) for n in range(20)]
    first = shown(reporter, trials)
    assert len(last_table(first)) == 20
    assert "\x1b" not in first
    assert shown(reporter, trials) == ""
    advance(trials[3], NEW)
    assert shown(reporter, trials) != ""
    assert shown(reporter, trials, True) != ""


def test_reports_are_due_at_the_given_rate_and_at_the_end(monkeypatch):
    now = [1000.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    for reporter, interval in [(MetricReporter(), 30), (MetricReporter(max_report_frequency=5), 5)]:
        assert reporter.should_report([])
        now[0] += interval - 1
        assert not reporter.should_report([])
        assert reporter.should_report([], done=True)
        now[0] += 1
        assert reporter.should_report([])


def test_the_final_table_is_complete_up_to_a_hundred_trials(shown):
    trials = [make_trial(str(n), NEW) for n in range(101)]
    assert len(last_table(shown(MetricReporter(), trials[:100]))) == 20
    assert len(last_table(shown(MetricReporter(), trials[:100], True))) == 100
    assert "+ 81 more trials: 81 running" in shown(MetricReporter(), trials, True)


def test_columns_sets_the_width_of_a_log(shown, monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    text = shown(MetricReporter(), [make_trial("a", {f"metric_{n}": n for n in range(9)})])
    assert 50 < max(map(len, text.splitlines())) <= 60


def test_a_cp1252_stream_gets_ascii(monkeypatch):
    stream = io.TextIOWrapper(io.BytesIO(), encoding="cp1252")
    monkeypatch.setattr(sys, "stdout", stream)
    MetricReporter().report([make_trial("a", NEW, NEW, word="学")], True)
    assert last_table(stream.buffer.getvalue().decode("ascii"))[0]["word"] == r"\u5b66"


def test_resources_and_the_schedulers_state_are_shortened(shown):
    notes = (
        "Using AsyncHyperBand: num_stopped=1\nBracket",
        "Logical resource usage: 2.0/4 CPUs, 0/0 GPUs",
    )
    text = shown(MetricReporter(), [make_trial("a")], False, *notes)
    assert "1 running · 2/4 CPUs · AsyncHyperBand: num_stopped=1\n" in text


def test_it_takes_every_keyword_of_cli_reporter():
    theirs = inspect.signature(CLIReporter.__init__).parameters
    assert theirs.keys() <= inspect.signature(MetricReporter.__init__).parameters.keys()
    MetricReporter(**{name: p.default for name, p in theirs.items() if name != "self"})


def test_added_columns_take_any_resolvable_name(shown):
    reporter = MetricReporter(metric_columns=["timesteps_total"], parameter_columns={"lr": "LR"})
    reporter.add_metric_column("episode_reward_mean", "R")
    reporter.add_parameter_column("gamma")
    (row,) = last_table(shown(reporter, [make_trial("a", NEW, lr=1, gamma=2, other=3)]))
    assert list(row.items())[2:6] == [
        ("LR", "1"),
        ("gamma", "2"),
        ("timesteps_total", "6000"),
        ("R", "41.5"),
    ]
    with pytest.raises(ValueError, match="already exists"):
        reporter.add_parameter_column("lr")


def test_intermediate_tables_and_sorting_can_be_turned_off(shown):
    reporter = MetricReporter(
        metric="score", mode="max", sort_by_metric=False, print_intermediate_tables=False
    )
    trials = list(map(make_trial, "ab", scores(1, 2)))
    running = shown(reporter, trials)
    assert "Best: t_b" in running
    assert "Trial name" not in running
    assert [row["score"] for row in last_table(shown(reporter, trials, True))] == ["1", "2"]


def test_an_unknown_column_warns_once_with_a_suggestion(shown, caplog):
    reporter = MetricReporter(metric_columns=["episode_retrun_mean"])
    trials = [make_trial("a", NEW)]
    for done in (False, False, True):
        shown(reporter, trials, done)
    (message,) = caplog.messages
    assert 'Did you mean "env_runners/episode_return_mean"?' in message


def test_a_column_that_comes_late_is_no_cause_for_a_warning(shown, caplog):
    reporter, trial = MetricReporter(metric_columns=["eval reward"]), make_trial("a", NEW)
    assert "Not reported yet: eval reward" in shown(reporter, [trial])
    advance(trial, {"evaluation": NEW})
    assert last_table(shown(reporter, [trial], True))[0]["eval reward"] == "41.5"
    assert not caplog.messages


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"mode": "best"}, "mode="),
        ({"metric": ["a"]}, "metric="),
        ({"scope": "best"}, "scope="),
        ({"over": [1]}, "over="),
        ({"metric_columns": [1]}, "metric_columns="),
        ({"parameter_columns": 3}, "parameter_columns="),
        ({"max_progress_rows": -1}, "max_progress_rows="),
        ({"infer_limit": "3"}, "infer_limit="),
        ({"max_report_frequency": NAN}, "max_report_frequency="),
        ({"hide": [3]}, "hide="),
    ],
)
def test_a_bad_argument_is_refused_by_name(options, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        MetricReporter(**options)


def test_a_broken_output_warns_once_and_raises_nothing(monkeypatch, caplog):
    closed = io.StringIO()
    closed.close()
    monkeypatch.setattr(sys, "stdout", closed)
    reporter = MetricReporter()
    for done in (False, True):
        assert reporter.should_report([], done)
        reporter.report([make_trial("a", NEW)], done)
    (message,) = caplog.messages
    assert "closed file" in message


def test_a_used_reporter_pickles_and_forgets_its_last_run(shown):
    reporter = MetricReporter(hide="iter")
    shown(reporter, [make_trial("a", {"first": 1})], True)
    for again in (pickle.loads(pickle.dumps(reporter)), reporter):
        (row,) = last_table(shown(again, [make_trial("b", {"second": 2})], True))
        assert list(row) == ["Trial name", "status", "second"]


def test_a_pickle_holds_the_public_name_and_every_option(shown):
    reporter = MetricReporter(metric="score", mode="min", scope="all", hide=iter(["iter"]))
    reporter.add_metric_column("time_this_iter_s", "last")
    reporter.add_parameter_column("lr", "LR")
    pickled = pickle.dumps(reporter)
    assert b"tune_metric_reporter.t" not in pickled
    trial = make_trial("a", {"score": 1}, {"score": 2, "time_this_iter_s": 3, "own": 4}, lr=5)
    (row,) = last_table(shown(pickle.loads(pickled), [trial]))
    assert list(row)[2:] == ["LR", "score", "min", "trend", "last", "own"]


def test_every_restored_trial_shows_its_last_real_values(shown):
    gap = {"env_runners": {"episode_return_mean": NAN}}
    trials = [
        make_trial(str(n), {"env_runners": {"episode_return_mean": n}, "val": -n}, gap, lr=n)
        for n in range(1, 4)
    ]
    rows = last_table(shown(MetricReporter(), trials, True))
    assert [(row["reward"], row["val"]) for row in rows] == [(f"{n}*", f"-{n}*") for n in (3, 2, 1)]


def test_a_restored_trial_goes_on_from_what_tune_kept(shown):
    reporter = MetricReporter(metric="score", mode="max")
    trials = [make_trial(name, *scores(9, 1), lr=name) for name in "ab"]
    shown(reporter, trials)
    reporter.observe(trials[1], {"score": 5, "training_iteration": 2})
    assert "Best: t_b · score 5 (peak 9)" in shown(reporter, trials)
