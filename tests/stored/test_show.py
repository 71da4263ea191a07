import csv
import io
import json
import math
import re
import subprocess
import sys
import time
import tracemalloc

import pytest

from tune_metric_reporter.analysis.standings import Board
from tune_metric_reporter.stored import progress
from tune_metric_reporter.stored.discovery import Discovery
from tune_metric_reporter.stored.store import Store

from .runs import (
    append,
    column,
    error_of,
    lines,
    records,
    rllib,
    run,
    write_csv,
    write_goal,
    write_state,
    write_trial,
)


@pytest.fixture
def experiment(tmp_path):
    for name, reward, lr in [("low", 1 / 3, 0.1), ("gap", math.nan, 0.2), ("[b]high", 3.0, 0.3)]:
        results = [rllib(1, reward), rllib(2, reward, loss=lr)]
        write_trial(tmp_path / name, results, {"lr": lr, "gamma": 0.99})
    return tmp_path


@pytest.fixture
def bytes_read(monkeypatch):
    counts = []

    class Counting(io.BufferedReader):
        def read(self, size=-1):
            counts.append(len(data := super().read(size)))
            return data

    monkeypatch.setattr(Store, "open", lambda self, path: Counting(io.FileIO(path)))
    return counts


def test_the_table_ranks_by_reward(experiment):
    rows = [line.split() for line in run("show", experiment).stdout.splitlines()]
    assert rows[1][:6] == ["Trial", "name", "lr", "iter", "ts", "reward"]
    assert [row[0] for row in rows[3:6]] == ["[b]high", "low", "gap"]


def test_json_is_strict_flat_and_at_full_precision(experiment):
    write_trial(experiment / "inf", [rllib(1, -math.inf, loss=math.nan)])
    found = records(experiment)
    assert [record["reward"] for record in found] == [3.0, 1 / 3, None, None]
    assert found[0].keys() == {"Trial name", "lr", "iter", "ts", "reward", "peak", "loss"}


def test_csv_has_the_same_values_and_no_formula(experiment):
    write_trial(experiment / "=cmd,1", [rllib(1, 9.0)])
    rows = list(csv.DictReader(io.StringIO(run("show", experiment, "--format", "csv").stdout)))
    assert [row["Trial name"] for row in rows] == ["'=cmd,1", "[b]high", "low", "gap"]
    assert float(rows[2]["reward"]) == 1 / 3


def test_metric_and_mode_choose_the_order(experiment):
    assert column("loss", experiment, "--metric", "loss", "--mode", "min") == [0.1, 0.2, 0.3]
    assert "--mode" in run("show", experiment, "--metric", "loss").stderr


def test_columns_name_metrics_and_parameters(experiment):
    best = records(experiment, "--columns", "timesteps_total, gamma")[0]
    assert (best["timesteps_total"], best["gamma"], best["reward"]) == (200, 0.99, 3)
    assert "loss" not in best


def test_a_name_that_the_run_was_given_ranks(tmp_path):
    for name, value in [("a", 1), ("b", 2)]:
        result = {"e": {"r": value}, "goal": value, "metric_aliases": {"goal": "e/r"}}
        write_trial(tmp_path / name, [result])
    assert column("goal", tmp_path, "--metric", "goal", "--mode", "max") == [2, 1]


def test_the_state_file_adds_statuses_errors_and_waiting_trials(experiment):
    (experiment / "low/error.txt").write_text("Traceback:\nValueError: too low\n")
    statuses = {"[b]high": "RUNNING", "low": "ERROR", "gap": "PAUSED", "next": "PENDING"}
    write_state(experiment, {name: (status, {"lr": 0.9}) for name, status in statuses.items()})
    assert column("status", experiment) == list(statuses.values())
    assert column("lr", experiment) == [0.3, 0.1, 0.2, 0.9]
    assert "ValueError: too low" in run("show", experiment).stdout


def test_unlike_runs_are_not_buried_in_parameters(tmp_path):
    for value in (1, 2):
        params = {f"p{number}": value for number in range(30)}
        write_trial(tmp_path / str(value), [rllib(1, 1.0)], params)
    assert list(records(tmp_path)[0]) == ["Trial name", "iter", "ts", "reward"]


@pytest.mark.parametrize("option", ["--metric", "--columns"])
def test_a_wrong_name_gets_one_line(option, experiment):
    assert "episode_return_mean" in error_of("show", experiment, option, "episode_retrun_mean")


@pytest.mark.parametrize("command", [["show"], ["names"], ["tensorboard", "--out", "unused"]])
def test_a_wrong_path_gets_one_line(command, tmp_path):
    (tmp_path / "notes.txt").touch()
    assert "does not exist" in error_of(*command, tmp_path / "missing\n\x1b[2J")
    assert "no result.json or progress.csv" in error_of(*command, tmp_path)
    assert "is no folder" in error_of(*command, tmp_path / "notes.txt")
    assert "secret" not in error_of(*command, "nosuch://me:secret@host/path")


def test_nothing_readable_is_an_error(tmp_path, caplog):
    (tmp_path / "result.json").write_text(lines([rllib(1, 1.0)]), encoding="utf-16")
    assert "No result could be read" in error_of("show", tmp_path)
    assert "UTF-16" in caplog.text


@pytest.mark.parametrize("write", [write_trial, write_csv])
def test_the_answer_is_the_same_at_any_size(write, tmp_path):
    """Over 2 MB, with the peak and the only validation in the first result."""
    for name, peak, last in [("a", 9.0, 1.0), ("b", 5.0, 2.0)]:
        later = (rllib(i, last, padding="x" * 10_000) for i in range(2, 150))
        write(tmp_path / name, [rllib(1, peak, val=peak), *later])
    found = [(r["Trial name"], r["reward"], r["peak"], r["val"]) for r in records(tmp_path)]
    assert found == [("b", 2, 5, 5), ("a", 1, 9, 9)]
    assert "trend" in run("show", tmp_path).stdout
    assert re.search(r"^val +[59] *$", run("names", tmp_path).stdout, re.M)


def test_memory_does_not_grow_with_the_results(tmp_path):
    def peak_bytes(count):
        write_trial(tmp_path, [rllib(i, 1.0, padding=f"{i:>20000}") for i in range(count)])
        tracemalloc.start()
        Board(Discovery(str(tmp_path))).standings()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    assert peak_bytes(400) < 1.5 * peak_bytes(50)


def test_long_work_draws_a_bar_on_a_terminal_and_nowhere_else(experiment, monkeypatch, capsys):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setenv("TERM", "xterm")
    Board(Discovery(str(experiment))).standings()
    assert capsys.readouterr() == ("", "")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    Board(Discovery(str(experiment))).standings()
    out, err = capsys.readouterr()
    assert (out, "Reading" in err, "100%" in err) == ("", True, True)


def test_a_run_is_ranked_by_its_recorded_goal(experiment):
    for name in ("low", "gap", "[b]high"):
        write_goal(experiment / name, ["loss", "min"])
    assert column("loss", experiment) == [0.1, 0.2, 0.3]
    assert column("loss", experiment, "--metric", "loss") == [0.1, 0.2, 0.3]
    assert column("loss", experiment, "--mode", "max") == [0.3, 0.2, 0.1]
    assert column("reward", experiment, "--metric", "reward")[0] == 3


def test_a_stock_runs_metric_ranks_once_the_mode_is_given(experiment):
    write_state(experiment, {"low": ("TERMINATED", {})}, metric="loss")
    assert 'add --mode min or --mode max for "loss"' in run("show", experiment).stderr
    assert column("loss", experiment, "--mode", "min") == [0.1, 0.2, 0.3]


def test_a_runs_metric_that_never_came_does_not_cost_the_table(experiment, caplog):
    write_goal(experiment / "low", ["f1", "max"])
    assert len(records(experiment)) == 3
    assert '"f1" matches nothing' in caplog.text


def test_runs_with_different_goals_say_so(experiment, caplog):
    write_goal(experiment / "low", ["loss", "min"])
    write_goal(experiment / "gap", ["reward", "max"])
    assert column("reward", experiment)[0] == 3
    assert 'different goals, max "reward" and min "loss"' in caplog.text


def test_a_run_with_several_objectives_has_its_pareto_front_marked(tmp_path):
    for name, loss, size in [("a", 1, 3), ("b", 2, 4), ("c", 3, 1)]:
        write_trial(tmp_path / name, [{"loss": loss, "size": size}], {"p": name})
        write_goal(tmp_path / name, ["loss", "min"], ["size", "min"])
    assert [r["Trial name"] for r in records(tmp_path) if r["Pareto"]] == ["a", "c"]


def test_a_plain_loops_folder_has_its_status_and_goal(tmp_path):
    for name, status, loss in [("a", "PAUSED", 2.0), ("b", "TERMINATED", 1.0)]:
        state = {"format": 1, "status": status, "metric": "loss", "mode": "min"}
        folder = write_trial(tmp_path / name, [{"loss": loss}])
        (folder / "run_state.json").write_text(json.dumps(state))
    assert column("status", tmp_path) == ["TERMINATED", "PAUSED"]
    assert column("status", tmp_path / "a") == ["PAUSED"]


def test_the_best_trials_checkpoint_is_named_if_the_run_tells_which_it_is(tmp_path):
    (tmp_path / "checkpoint_000000").mkdir()
    (tmp_path / "checkpoint_000000/weights").touch()
    write_trial(tmp_path, [rllib(1, 1.0)])
    assert "checkpoint_000000" not in run("show", tmp_path).stdout
    write_trial(tmp_path, [rllib(1, 1.0, checkpoint_dir_name="checkpoint_000000")])
    assert f"{tmp_path}/checkpoint_000000" in run("show", tmp_path).stdout


def test_scope_chooses_which_value_ranks(tmp_path):
    write_trial(tmp_path / "early", [rllib(1, 9.0), rllib(2, 1.0)], {"p": 1})
    write_trial(tmp_path / "late", [rllib(1, 0.0), rllib(2, 2.0)], {"p": 2})
    assert column("Trial name", tmp_path) == ["late", "early"]
    for scope in ("all", "avg", "last-5-avg"):
        assert column("Trial name", tmp_path, "--scope", scope) == ["early", "late"]


def test_over_names_the_parameter_that_repeats_a_setting(tmp_path):
    for lr, fold, reward in [(1, 0, 100.0), (1, 1, -50.0), (2, 0, 60.0), (2, 1, 70.0)]:
        write_trial(tmp_path / f"t{lr}{fold}", [rllib(1, reward)], {"lr": lr, "fold": fold})
    best = [
        re.search("^Best.*", run("show", tmp_path, *more).stdout, re.M)[0]
        for more in ([], ["--over", "fold"])
    ]
    assert "t10" in best[0] and "lr=2" in best[1] and "65" in best[1]
    assert "fold" in error_of("show", tmp_path, "--over", "fodl")


def test_runs_whose_parameters_are_lost_are_not_taken_for_repeats(tmp_path):
    for name, reward in [("a", 1.0), ("b", 2.0)]:
        write_csv(tmp_path / name, [rllib(1, reward)])
    assert not Board(Discovery(str(tmp_path))).standings().settings


def test_several_paths_stand_side_by_side(tmp_path):
    for reward, name in enumerate(["x/ppo/t", "y/ppo/t", "y/other/t"]):
        write_trial(tmp_path / name, [rllib(1, reward)], {"p": name})
    paths = [tmp_path / "x/ppo", tmp_path / "y/ppo"]
    assert column("Trial name", *paths) == ["y/ppo/t", "x/ppo/t"]
    assert column("reward", tmp_path / "y", paths[1], paths[1]) == [2, 1]
    assert "does not exist" in error_of("show", paths[0], tmp_path / "z")


def test_a_parameter_that_only_pbt_changes_is_a_column(tmp_path):
    first = {"_Trial__unresolved_config": {"lr": 0.1}, "config": {"lr": 0.1}}
    perturbed = {**first, "config": {"lr": 0.12}, "experiment_tag": "1@perturbed[lr=0.12]"}
    write_state(tmp_path, {"a": ("TERMINATED", {}, first), "b": ("TERMINATED", {}, perturbed)})
    write_trial(tmp_path / "a", [rllib(1, 2.0)], {"lr": 0.1})
    write_trial(tmp_path / "b", [rllib(1, 1.0)], {"lr": 0.12})
    assert column("lr", tmp_path) == [0.1, 0.12]
    trials = Discovery(str(tmp_path)).trials()
    assert [(t.is_pbt, t.searched) for t in trials] == [(True, {}), (True, {"lr": 0.12})]


def test_a_parameter_that_only_some_runs_set_is_a_column(tmp_path):
    write_trial(tmp_path / "a", [rllib(1, 2.0)], {"lr": 0.1, "dropout": 0.5})
    write_trial(tmp_path / "b", [rllib(1, 1.0)], {"lr": 0.1})
    assert column("dropout", tmp_path) == [0.5, None]


def test_an_error_of_several_lines_is_summed_up_as_in_the_live_table(tmp_path):
    (write_trial(tmp_path / "a") / "error.txt").write_text(
        "Failure # 2 (occurred at 2025-01-01_00-00-00)\nTraceback (most recent call last):\n"
        '  File "train.py", line 1, in f\n    check()\nValueError: bad shapes:\n(3,) and (4,)\n'
    )
    write_state(tmp_path, {"a": ("ERROR", {}, {"num_failures": 2})})
    assert "ValueError: bad shapes: ... (3,) and (4,)" in run("show", tmp_path).stdout
    assert column("failures", tmp_path) == [2]


@pytest.fixture
def both_stacks(tmp_path):
    new = {"module_episode_returns_mean": {"main": 1.0, "rival": 3.0}, "episode_return_mean": 4.0}
    old = {"policy_reward_mean": {"main": 2.0, "rival": -9.0}, "episode_reward_mean": -7.0}
    write_trial(tmp_path / "new", [{"env_runners": new, "agent_a": 1, "agent_b": 2}], {"p": 1})
    write_trial(tmp_path / "old", [old], {"p": 2})
    return tmp_path


def test_old_and_new_stacks_both_give_their_policy_rewards(both_stacks):
    assert column("main reward", both_stacks) == [1, 2]
    assert column("rival reward", both_stacks) == [3, -9]


def test_headers_are_names_and_globs_work(both_stacks):
    assert column("Trial name", both_stacks, "--metric", "main reward") == ["old", "new"]
    first = records(both_stacks, "--columns", "agent_*")[0]
    assert (first["agent_a"], first["agent_b"], "main reward" in first) == (1, 2, False)


@pytest.mark.parametrize("watching", [[], ["--watch"]])
def test_a_file_that_cannot_be_opened_costs_only_its_trial(
    watching, experiment, monkeypatch, caplog
):
    def open_unless_low(store, path):
        if path.endswith("low/result.json"):
            raise PermissionError(13, "Permission denied")
        return open(path, "rb")

    def interrupt(seconds):
        raise KeyboardInterrupt

    monkeypatch.setattr(Store, "open", open_unless_low)
    monkeypatch.setattr(time, "sleep", interrupt)
    outcome = run("show", experiment, *watching)
    assert (outcome.exit_code, "Best: [b]high" in outcome.stdout.replace(" trial", "")) == (0, True)
    assert caplog.messages == [f"Cannot read {experiment}/low/result.json: Permission denied."]


@pytest.mark.parametrize(
    ("write", "name", "row"),
    [
        (write_trial, "result.json", lines([rllib(9, -1.0)])),
        (write_csv, "progress.csv", "-1.0,900,9,1700000009\r\n"),
    ],
)
def test_watching_follows_a_line_written_in_two_parts(write, name, row, tmp_path, caplog):
    path = write(tmp_path, [rllib(1, 5.0)]) / name
    board, rewards = Board(Discovery(str(tmp_path))), []
    for part in ("", row[:6], row[6:]):
        append(path, part)
        rewards.append(board.standings().records()[0]["reward"])
    assert rewards == [5, 5, -1]
    assert list(board.standings().trials[0].history.series().values) == [5, -1]
    assert not caplog.messages


def test_watching_reads_only_what_was_appended(tmp_path, bytes_read):
    path = write_trial(tmp_path, [rllib(i, 1.0) for i in range(2000)]) / "result.json"
    board = Board(Discovery(str(tmp_path)))
    board.standings()
    bytes_read.clear()
    board.standings()
    assert not bytes_read
    append(path, lines([rllib(2000, 2.0)]))
    assert board.standings().records()[0]["reward"] == 2
    assert sum(bytes_read) < 1000


@pytest.mark.parametrize("write", [write_trial, write_csv])
@pytest.mark.parametrize("count", [1, 9])
def test_watching_starts_again_on_a_rewritten_file(write, count, tmp_path):
    write(tmp_path, [rllib(i, 50.0) for i in range(3)])
    board = Board(Discovery(str(tmp_path)))
    board.standings()
    write(tmp_path, [rllib(i, 2.0, late=1) for i in range(count)])
    history = board.standings().trials[0].history
    assert (history.peak, len(history.series().values)) == (2, count)


def test_watch_prints_again_only_after_a_change(experiment, monkeypatch):
    def interrupt():
        raise KeyboardInterrupt

    steps = iter(
        [lambda: None, lambda: write_trial(experiment / "new", [rllib(1, 9.0)]), interrupt]
    )
    monkeypatch.setattr(time, "sleep", lambda seconds: next(steps)())
    outcome = run("show", experiment, "--watch")
    bests = [line.split()[1] for line in outcome.stdout.splitlines() if line.startswith("Best")]
    assert (outcome.exit_code, bests) == (0, ["[b]high", "new"])


@pytest.mark.slow
def test_show_imports_nothing_heavy(experiment):
    command = [sys.executable, "-X", "importtime", "-m", "tune_metric_reporter", "show", experiment]
    outcome = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in outcome.stderr.splitlines()}
    assert "click" in imported
    assert imported.isdisjoint({"ray", "numpy", "pandas", "pyarrow", "tensorboardX"})


@pytest.mark.parametrize(
    ("options", "key"),
    [
        (["--metric", "loss"], "loss"),
        (["--metric", "episode_reward_mean"], "reward"),
        (["--metric", "episode_reward_mean", "--columns", "iter"], "episode_reward_mean"),
        (["--metric", "reward", "--columns", "episode_reward_mean"], "reward"),
    ],
)
def test_the_ranking_metric_has_the_key_that_released_programs_read(tmp_path, options, key):
    write_trial(tmp_path / "a", [rllib(1, 7.0, val={"loss": 7.0})])
    assert column(key, tmp_path, *options, "--mode", "max") == [7.0]


def test_a_name_that_the_run_was_given_stays_the_key(tmp_path):
    aliases = {"episode_reward_mean": "env_runners/episode_return_mean"}
    write_trial(tmp_path / "a", [rllib(1, 7.0, metric_aliases=aliases)])
    assert column("episode_reward_mean", tmp_path, "--metric", "episode_reward_mean") == [7.0]
    assert column("reward", tmp_path) == [7.0]
