import csv
import io
import math
import subprocess
import sys
import time

import pytest

from tune_metric_reporter.cli import following
from tune_metric_reporter.cli.board import Board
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
def large(monkeypatch):
    monkeypatch.setattr(following, "SMALL_EXPERIMENT_BYTES", 0)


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


@pytest.mark.usefixtures("large")
def test_a_large_experiment_is_read_from_the_ends_and_claims_no_peak(tmp_path, bytes_read):
    write_trial(tmp_path, [rllib(i, -float(i)) for i in range(5000)])
    (record,) = records(tmp_path)
    assert (record["reward"], "peak" in record) == (-4999, False)
    assert sum(bytes_read) < (tmp_path / "result.json").stat().st_size / 20


@pytest.mark.usefixtures("large")
@pytest.mark.parametrize("write", [write_trial, write_csv])
def test_a_value_last_measured_long_ago_is_found(write, tmp_path):
    write(tmp_path, [rllib(1, 7.0, rare=8), *(rllib(i, math.nan) for i in range(2, 1500))])
    assert column("reward", tmp_path) == [7]
    assert column("rare", tmp_path, "--columns", "rare") == [8]


@pytest.mark.parametrize(
    ("write", "name", "row"),
    [
        (write_trial, "result.json", lines([rllib(9, -1.0)])),
        (write_csv, "progress.csv", "-1.0,900,9,1700000009\r\n"),
    ],
)
def test_watching_follows_a_line_written_in_two_parts(write, name, row, tmp_path, caplog):
    path = write(tmp_path, [rllib(1, 5.0)]) / name
    board, rewards = Board(str(tmp_path), None, None), []
    for part in ("", row[:6], row[6:]):
        append(path, part)
        rewards.append(board.standings().records()[0]["reward"])
    assert rewards == [5, 5, -1]
    assert board.standings().trials[0].history.count == 2
    assert not caplog.messages


def test_watching_reads_only_what_was_appended(tmp_path, bytes_read):
    path = write_trial(tmp_path, [rllib(i, 1.0) for i in range(2000)]) / "result.json"
    board = Board(str(tmp_path), None, None)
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
    board = Board(str(tmp_path), None, None)
    board.standings()
    write(tmp_path, [rllib(i, 2.0, late=1) for i in range(count)])
    history = board.standings().trials[0].history
    assert (history.peak, history.count) == (2, count)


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


def test_show_imports_nothing_heavy(experiment):
    command = [sys.executable, "-X", "importtime", "-m", "tune_metric_reporter", "show", experiment]
    outcome = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in outcome.stderr.splitlines()}
    assert "click" in imported
    assert imported.isdisjoint({"ray", "numpy", "pandas", "pyarrow", "tensorboardX"})
