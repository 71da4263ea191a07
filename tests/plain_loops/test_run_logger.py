import argparse
import dataclasses
import json
import os
import shutil
import signal
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ray.tune import Callback, CLIReporter
from ray.tune.logger import CSVLoggerCallback, JsonLoggerCallback, TBXLoggerCallback

from tests.events import series, session
from tests.streams import load_stream
from tests.tuning import run_driver
from tune_metric_reporter import (
    DedupTBLogger,
    MetricReporter,
    RunLogger,
    default_callbacks,
    load_experiment,
)


def run(folder, results, config=None, error=None, **options):
    options.setdefault("progress_reporter", False)
    with (
        suppress(type(error) if error else ()),
        RunLogger(folder, config, **options) as log,
    ):
        for result in results:
            log.log(result)
        if error:
            raise error
    return log


def losses(*values):
    return [{"loss": value} for value in values]


def rows(folder):
    return [json.loads(line) for line in Path(folder, "result.json").read_text().splitlines()]


def status(folder):
    (trial,) = load_experiment(folder).trials
    return trial.status


class Recorder(Callback):
    def __init__(self):
        self.calls, self.count = [], 0

    def on_trial_start(self, trial, **info):
        self.calls.append("start")

    def on_trial_result(self, result, **info):
        self.count += 1
        self.calls.append(result["training_iteration"])

    def on_trial_complete(self, **info):
        self.calls.append("complete")

    def on_trial_error(self, **info):
        self.calls.append("error")

    def on_experiment_end(self, trials, **info):
        self.calls.append(trials[0].status)

    def get_state(self):
        return {"count": self.count}

    def set_state(self, state):
        self.count = state["count"]


def test_any_dict_gets_tunes_counters_the_three_logs_and_a_table(tmp_path, capsys):
    results = [{"val": {"loss": np.float32(value)}} for value in (4, 2, 0.125)]
    run(tmp_path / "small", results, {"lr": 0.5}, progress_reporter=None)
    folder, stored = tmp_path / "small", rows(tmp_path / "small")
    assert [row["training_iteration"] for row in stored] == [1, 2, 3]
    assert stored[-1]["time_total_s"] == pytest.approx(sum(r["time_this_iter_s"] for r in stored))
    assert stored[-1]["config"] == json.loads((folder / "params.json").read_text()) == {"lr": 0.5}
    assert list(pd.read_csv(folder / "progress.csv")["val/loss"]) == [4, 2, 0.125]
    assert series(folder)["val/loss"] == [(1, 4), (2, 2), (3, 0.125)]
    assert (session(folder), status(folder)) == (({"lr": 0.5}, "success"), "TERMINATED")
    assert list(results[0]) == ["val"]
    last_row = [line for line in capsys.readouterr().out.splitlines() if "small" in line][-1]
    assert "0.125" in last_row


def test_rllibs_own_counters_and_config_stand(tmp_path):
    results = load_stream("2.61.0-ppo")
    run(tmp_path, results)
    assert [row["time_total_s"] for row in rows(tmp_path)] == [r["time_total_s"] for r in results]
    steps = [step for step, _ in series(tmp_path)["env_runners/episode_return_mean"]]
    assert steps == [result["num_env_steps_sampled_lifetime"] for result in results]
    assert json.loads((tmp_path / "params.json").read_text())["lr"] == results[0]["config"]["lr"]


@dataclasses.dataclass
class Settings:
    lr: float


@pytest.mark.parametrize("config", [Settings(0.5), argparse.Namespace(lr=0.5)])
def test_a_config_may_be_an_object_and_outlasts_an_opening_without_one(config, tmp_path):
    run(tmp_path, losses(1), config)
    run(tmp_path, losses(2))
    assert [row["config"] for row in rows(tmp_path)] == [{"lr": 0.5}] * 2


def test_opening_again_continues_the_run_and_its_table(tmp_path, capsys):
    run(tmp_path, [{"loss": 4, "rare": 0.625, "timesteps_this_iter": 10}] * 2)
    with RunLogger(tmp_path) as log:
        assert log.iteration == 2
        log.log({"loss": 2, "timesteps_this_iter": 5})
    assert series(tmp_path)["loss"] == [(10, 4), (20, 4), (25, 2)]
    assert len({row["trial_id"] for row in rows(tmp_path)}) == 1
    assert list(pd.read_csv(tmp_path / "progress.csv")["training_iteration"]) == [1, 2, 3]
    assert "0.625" in capsys.readouterr().out


@pytest.mark.slow
@settings(max_examples=15)
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=4))
def test_resuming_from_any_checkpoints_gives_one_curve(openings):
    surviving, logged = [], 0
    with tempfile.TemporaryDirectory() as folder:
        for attempt, (lost, count) in enumerate(openings):
            first = max(len(surviving) - lost, 0) + 1
            iterations = range(first, first + count)
            run(folder, [{"x": attempt, "training_iteration": i} for i in iterations])
            if count:
                surviving[first - 1 :] = [(i, attempt) for i in iterations]
                logged += count
        assert series(folder).get("x", []) == surviving
        if logged:
            assert len(rows(folder)) == logged
            spent = {row["training_iteration"]: row["time_this_iter_s"] for row in rows(folder)}
            total = sum(spent[iteration] for iteration, _ in surviving)
            assert rows(folder)[-1]["time_total_s"] == pytest.approx(total)


def test_a_loop_may_count_its_iterations_from_zero(tmp_path):
    for attempt, iterations in enumerate([(0,), (1, 2), (1,)]):
        run(tmp_path, [{"x": attempt, "training_iteration": i} for i in iterations])
    assert series(tmp_path)["x"] == [(0, 0), (1, 2)]


def test_training_and_validation_may_be_logged_apart(tmp_path):
    parts = [{"training_iteration": n, key: n} for n in (1, 2, 3) for key in ("train", "val")]
    run(tmp_path, parts)
    assert series(tmp_path)["train"] == series(tmp_path)["val"] == [(1, 1), (2, 2), (3, 3)]
    assert list(load_experiment(tmp_path).dataframe("train")["train"].dropna()) == [1, 2, 3]


def test_a_metric_of_ones_own_between_rllibs_results_is_at_their_step(tmp_path):
    results = load_stream("2.61.0-ppo")
    parts = [part for result in results for part in (result, {"test_score": 7})]
    run(tmp_path, parts[:12])
    run(tmp_path, [{"test_score": 0}, {**parts[8], "iterations_since_restore": 1}, *parts[9:]])
    curves, steps = series(tmp_path), [r["num_env_steps_sampled_lifetime"] for r in results]
    assert [step for step, _ in curves["env_runners/episode_return_mean"]] == steps
    assert curves["test_score"] == [(step, 7) for step in steps]


def test_a_loop_may_go_back_to_a_checkpoint_within_one_opening(tmp_path):
    run(tmp_path, [{"training_iteration": n, "x": x} for x, n in enumerate((1, 2, 3, 2))])
    assert series(tmp_path)["x"] == [(1, 0), (2, 3)]


def test_a_loop_that_starts_from_scratch_replaces_the_curve_and_says_so(tmp_path, caplog):
    results = load_stream("2.61.0-ppo")
    run(tmp_path, results)
    run(tmp_path, results[:2])
    assert (len(series(tmp_path)["env_runners/episode_len_mean"]), len(rows(tmp_path))) == (2, 12)
    assert caplog.text.count("holds 10 iterations") == 1


def test_a_copy_of_a_folder_goes_its_own_way(tmp_path):
    run(tmp_path / "a/run", losses(1))
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    run(tmp_path / "a/run", losses(2))
    run(tmp_path / "b/run", losses(3))
    assert [row["loss"] for row in rows(tmp_path / "b/run")] == [1, 3]


@pytest.mark.parametrize(
    ("error", "calls", "in_hparams"),
    [
        (None, ["complete", "TERMINATED"], "success"),
        (SystemExit(0), ["complete", "TERMINATED"], "success"),
        (ValueError("no"), ["error", "ERROR"], "failure"),
        (SystemExit(1), ["error", "ERROR"], "failure"),
        (KeyboardInterrupt(), ["PAUSED"], None),
        (SystemExit(signal.SIGTERM), ["PAUSED"], None),
    ],
)
def test_the_way_it_ends_is_its_status(error, calls, in_hparams, tmp_path):
    recorder = Recorder()
    run(tmp_path, losses(1), error=error, callbacks=[*default_callbacks(), recorder])
    assert recorder.calls == ["start", 1, *calls]
    assert (status(tmp_path), session(tmp_path)[1]) == (calls[-1], in_hparams)


def test_an_exception_is_passed_on_shown_and_stored_and_the_run_can_still_succeed(tmp_path, capsys):
    with pytest.raises(ZeroDivisionError), RunLogger(tmp_path):
        assert status(tmp_path) == "RUNNING"
        print(1 / 0)
    assert "ZeroDivisionError" in capsys.readouterr().out
    assert "print(1 / 0)" in (tmp_path / "error.txt").read_text()
    run(tmp_path, losses(1))
    assert (status(tmp_path), session(tmp_path)[1]) == ("TERMINATED", "success")


def test_ctrl_c_during_a_result_lets_every_log_take_it(tmp_path):
    class Interrupter(Callback):
        def on_trial_result(self, **info):
            signal.raise_signal(signal.SIGINT)

    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            run(tmp_path, losses(1, 2), callbacks=[Interrupter(), *default_callbacks()])
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, earlier)
    assert (len(rows(tmp_path)), series(tmp_path)["loss"]) == (1, [(1, 1)])
    assert status(tmp_path) == "PAUSED"


def test_it_works_outside_the_main_thread(tmp_path):
    thread = threading.Thread(target=run, args=(tmp_path, losses(1)))
    thread.start()
    thread.join()
    assert status(tmp_path) == "TERMINATED"


def test_given_callbacks_replace_the_logs_and_keep_their_state(tmp_path):
    run(tmp_path, losses(1, 2), callbacks=[Recorder(), DedupTBLogger()])
    recorder = Recorder()
    run(tmp_path, losses(3), callbacks=[DedupTBLogger(), recorder])
    assert (recorder.count, recorder.calls[1]) == (3, 3)
    assert series(tmp_path)["loss"] == [(1, 1), (2, 2), (3, 3)]
    assert not (tmp_path / "result.json").exists()


def test_a_callback_that_raises_at_the_end_does_not_keep_the_others_from_ending(tmp_path):
    class Broken(Callback):
        def on_trial_complete(self, **info):
            raise OSError("broken")

    recorder = Recorder()
    with pytest.raises(OSError, match="broken"):
        run(tmp_path, losses(1), callbacks=[Broken(), recorder])
    assert recorder.calls[-2:] == ["complete", "TERMINATED"]


def test_a_folder_without_logs_keeps_the_last_results_numbers(tmp_path, caplog):
    result = {"train": {"loss": np.float32(0.5)}, 1: np.int64(2), "note": "text"}
    run(tmp_path, [{"timesteps_this_iter": 10**400}, result], callbacks=[])
    run(tmp_path, [], callbacks=[])
    [last] = load_experiment(tmp_path).trials[0].results()
    assert "only the last result is known" in caplog.text
    assert (last["train/loss"], last["1"], last["training_iteration"]) == (0.5, 2, 2)


def test_damaged_state_files_do_not_cost_the_run(tmp_path, caplog):
    run(tmp_path, losses(1))
    for name in ("run_state.json", "run_state.pkl"):
        os.truncate(tmp_path / name, 5)
    run(tmp_path, losses(2))
    assert [row["training_iteration"] for row in rows(tmp_path)] == [1, 2]
    assert "run_state.pkl" in caplog.text


@pytest.mark.integration
def test_rays_own_loggers_and_reporter_work(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("ray.tune.utils.log.verbosity", 3)  # Each Tuner leaves its own.
    for values, error in [((4, 2), ValueError("no")), ((1,), None)]:
        callbacks = [JsonLoggerCallback(), CSVLoggerCallback(), TBXLoggerCallback()]
        reporter = CLIReporter(metric_columns=["loss"])
        run(
            tmp_path,
            losses(*values),
            {"lr": 1},
            error,
            callbacks=callbacks,
            progress_reporter=reporter,
        )
    assert [row["loss"] for row in rows(tmp_path)] == [4, 2, 1]
    assert list(pd.read_csv(tmp_path / "progress.csv")["training_iteration"]) == [1, 2, 3]
    assert series(tmp_path)["loss"][-1] == (3, 1)
    assert "TERMINATED" in capsys.readouterr().out


def test_the_reporters_metric_is_recorded(tmp_path):
    run(tmp_path, losses(1), progress_reporter=MetricReporter(metric="loss", mode="min"))
    run(tmp_path, losses(1))
    state = json.loads((tmp_path / "run_state.json").read_text())
    assert (state["metric"], state["mode"]) == ("loss", "min")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"path": "s3://bucket/run"}, "local folder"),
        ({"path": __file__}, "is a file"),
        ({"config": 5}, "config takes"),
        ({"callbacks": Recorder()}, "takes a list"),
        ({"callbacks": [Recorder]}, "takes a list"),
        ({"progress_reporter": "quiet"}, "takes a reporter"),
    ],
)
def test_a_wrong_argument_is_named(arguments, message, tmp_path):
    with pytest.raises((TypeError, ValueError, NotADirectoryError), match=message):
        RunLogger(**{"path": tmp_path, **arguments})


def test_a_wrong_result_is_named(tmp_path):
    with RunLogger(tmp_path, progress_reporter=False) as log:
        with pytest.raises(TypeError, match="dict of metrics"):
            log.log(0.5)
        with pytest.raises(ValueError, match="whole number"):
            log.log({"training_iteration": 0.5})
    with pytest.raises(RuntimeError, match="inside the block"):
        log.log({"loss": 1})


KILLED = """
import os, sys, ray
from tune_metric_reporter import RunLogger

with RunLogger(sys.argv[1]) as run:
    for loss in (4, 2):
        run.log({"loss": loss})
    os._exit(7 if not ray.is_initialized() and "torch" not in sys.modules else 1)
"""


@pytest.mark.slow
def test_it_starts_no_ray_and_a_killed_run_loses_nothing(tmp_path):
    assert run_driver(KILLED, tmp_path).returncode == 7
    run(tmp_path, losses(1))
    assert series(tmp_path)["loss"] == [(1, 4), (2, 2), (3, 1)]
