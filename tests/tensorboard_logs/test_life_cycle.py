import errno
import gc
import os
import pickle
import tempfile
import threading
import weakref

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ray.tune.logger import TBXLoggerCallback
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader

from tests.events import event_files, series, session
from tests.tensorboard_logs.conftest import Trial, log_results
from tune_metric_reporter import DedupTBLogger
from tune_metric_reporter.writers.append import MAX_OPEN_FILES
from tune_metric_reporter.writers.tensorboard import Charting, EventLog

NEW = {"num_env_steps_sampled_lifetime": 6000, "env_runners": {"episode_return_mean": 41.5}}


def steps(folder):
    return [step for step, _ in series(folder)["x"]]


def iterations(*numbers):
    return [{"training_iteration": number, "x": number} for number in numbers]


def test_the_step_is_lifetime_env_steps(log):
    curves = series(log({**NEW, "training_iteration": 3}))
    assert curves["env_runners/episode_return_mean"] == [(6000, 41.5)]


def test_steps_rise_when_env_steps_stall(log):
    counts = enumerate([0, 0, 1, 50, 50, float("nan")], 1)
    results = [{"x": 1, "timesteps_total": n, "training_iteration": i} for i, n in counts]
    assert steps(log(*results)) == [1, 2, 3, 50, 51, 52]


def test_step_names_another_metric(log):
    results = [{"x": 1, "train": {"epoch": n}, "training_iteration": 99 + n} for n in (0, 10, 20)]
    assert steps(log(*results, step="epoch")) == [0, 10, 20]


def test_a_wrong_step_name_gets_one_notice_with_a_suggestion(log, caplog):
    assert steps(log(*[{"x": 1, "epoch": 5}] * 2, step="epohc")) == [1, 2]
    (record,) = caplog.records
    assert 'step="epohc"' in record.getMessage()
    assert 'Did you mean "epoch"?' in record.getMessage()


def test_a_new_process_replaces_the_points_from_its_first_step_on(log):
    log(*iterations(1, 2, 3, 4))
    folder = log(*[{**result, "x": 0} for result in iterations(2, 3)])
    assert series(folder)["x"] == [(1, 1), (2, 0), (3, 0)]


def test_a_file_cut_off_by_a_crash_is_read_up_to_the_cut(log):
    (path,) = event_files(log(*iterations(1, 2, 3, 4)))
    os.truncate(path, path.stat().st_size - 110)
    assert steps(log(*iterations(5))) == [1, 2, 3, 5]


def test_an_earlier_file_from_a_clock_that_was_ahead_is_still_read_first(log):
    (path,) = event_files(log(*iterations(1, 2, 3)))
    path.rename(path.with_name("events.out.tfevents.9000000000.abcdef"))
    assert steps(log(*iterations(2))) == [1, 2]


@pytest.mark.parametrize(("epochs", "last"), [([8, 8, 9, 9], 9), ([2.5, 2.75, 3.0], 3)])
def test_results_that_share_a_named_step_stay_there_with_one_notice(epochs, last, log, caplog):
    results = [{"x": 1, "epoch": epoch} for epoch in epochs]
    assert steps(log(*results, step="epoch"))[-1] == last
    assert len(caplog.records) == 1


def test_a_restore_within_an_epoch_keeps_that_epochs_points(tmp_path):
    trained = {"training_iteration": 1, "epoch": 5, "train": 1}
    log = EventLog(log_results(tmp_path, [trained], step="epoch"), Charting(step="epoch"))
    log.continue_after(trained)
    log.write({"training_iteration": 2, "epoch": 5, "val": 2})
    assert (series(tmp_path)["train"], series(tmp_path)["val"]) == ([(5, 1)], [(5, 2)])


def test_text_that_a_purge_hid_is_written_again(log):
    phases = zip(iterations(1, 2, 3, 2), ["warm", "main", "main", "main"], strict=True)
    folder = log(*[{**result, "phase": phase} for result, phase in phases])
    assert series(folder, "text")["phase"] == [(1, [b"warm"]), (2, [b"main"])]


@given(st.lists(st.tuples(st.integers(-4, 1), st.sets(st.sampled_from("abc"))), max_size=12))
def test_both_loaders_rules_leave_the_surviving_history(moves):
    results, surviving, iteration = [], [], 0
    for index, (move, keys) in enumerate(moves):
        iteration = max(iteration + (move if move < -1 else 1), 1)
        results.append({"training_iteration": iteration, **dict.fromkeys(keys, index)})
        surviving = [point for point in surviving if point[1] < iteration]
        surviving += [(key, iteration, index) for key in keys]
    with tempfile.TemporaryDirectory() as folder:
        curves = series(log_results(folder, results))
        by_rusts_rule = []
        for path in event_files(folder):
            for event in LegacyEventFileLoader(str(path)).Load():
                new = {v.tag: v.simple_value for v in event.summary.value}
                tags, step = {*new, event.tagged_run_metadata.tag}, event.step
                by_rusts_rule = [p for p in by_rusts_rule if p[0] not in tags or p[1] < step]
                by_rusts_rule += [(tag, step, v) for tag, v in new.items() if "hparams" not in tag]
    assert {(key, *point) for key in curves for point in curves[key]} == set(surviving)
    assert set(by_rusts_rule) == {(f"ray/tune/{key}", *point) for key, *point in surviving}


def test_the_result_that_triggers_an_exploit_keeps_the_parameters_it_ran_with(tmp_path):
    logger, trial = DedupTBLogger(), Trial(tmp_path, {"lr": 1})
    for result, ran_with, next_rate in zip(iterations(1, 2, 3), (1, 1, 2), (1, 2, 2), strict=True):
        trial.config = {"lr": next_rate}
        logger.log_trial_result(0, trial, {**result, "config": {"lr": ran_with}})
    assert series(tmp_path)["config/lr"] == [(1, 1), (2, 1), (3, 2)]


def test_a_new_process_keeps_each_tags_kind(tmp_path):
    first, second, trial = DedupTBLogger(), DedupTBLogger(), Trial(tmp_path)
    first.log_trial_result(0, trial, {"x": [1, 2]})
    second.set_state(pickle.loads(pickle.dumps(first.get_state())))
    second.log_trial_result(0, trial, {"x": 3, "training_iteration": 2})
    assert len(series(tmp_path, "histograms")["x"]) == 2


@pytest.mark.parametrize(
    ("options", "tags"),
    [
        ({"include": ["env_runners/*"]}, {"env_runners/episode_return_mean"}),
        ({"include": "*_reward_mean"}, {"env_runners/episode_reward_mean"}),
        ({"include": ["ray/tune/x"]}, {"x"}),
        ({"exclude": ["env_runners", "t*"]}, {"x"}),
        ({"include": ["x", "timers/*"], "exclude": ["*/b"]}, {"x", "timers/a"}),
        ({"noise": False}, {"x", "env_runners/episode_return_mean"}),
    ],
)
def test_include_and_exclude_take_globs(options, tags, log):
    rewards = {"episode_return_mean": 1, "episode_reward_mean": 1}
    result = {"x": 1, "env_runners": rewards, "timers": {"a": 1, "b": 2}}
    assert set(series(log(result, **options))) == tags


def test_an_empty_prefix_gives_real_groups(log):
    assert "env_runners/episode_return_mean" in series(log(NEW, prefix=""), prefix="")


@pytest.mark.parametrize(
    "options", [{"include": [1]}, {"exclude": 5}, {"prefix": None}, {"step": 3}, {"noise": "no"}]
)
def test_a_wrong_option_is_named(options):
    with pytest.raises(TypeError, match=f"{next(iter(options))}= takes"):
        DedupTBLogger(**options)


def test_it_replaces_rays_logger_and_pickles_with_its_options(tmp_path):
    logger = DedupTBLogger(exclude=["y"], prefix="p")
    logger.log_trial_result(0, Trial(tmp_path / "a"), {"x": 1})
    copy = pickle.loads(pickle.dumps(logger))
    copy.log_trial_result(0, Trial(tmp_path / "b"), {"x": 1, "y": 2})
    assert isinstance(copy, TBXLoggerCallback)
    assert list(series(tmp_path / "b", prefix="")) == ["p/x"]


def test_hparams_hold_every_parameter_from_the_first_result(tmp_path):
    config = {
        "t": (8, 8),
        "l": [8, 8],
        "n": None,
        "f": np.float16(0.5),
        "m": {"on": True},
        "c": int,
    }
    DedupTBLogger().log_trial_result(0, Trial(tmp_path, config), {"x": 1})
    expected = {"t": "(8, 8)", "l": "[8, 8]", "n": "None", "f": 0.5, "m/on": True, "c": "int"}
    assert session(tmp_path) == (expected, None)


def test_a_frameworks_config_shows_only_what_is_searched(tmp_path):
    config = {"lr": 0.1, **{f"default_{i}": i for i in range(200)}}
    DedupTBLogger().log_trial_result(0, Trial(tmp_path, config, searched={"lr": 0.1}), {"x": 1})
    assert session(tmp_path)[0] == {"lr": 0.1}


@pytest.mark.parametrize(("failed", "status"), [(False, "success"), (True, "failure")])
@pytest.mark.parametrize("results", [[], [{"x": 1}]])
def test_hparams_hold_the_true_end_status(failed, status, results, log):
    assert session(log(*results, config={"lr": 1}, failed=failed)) == ({"lr": 1}, status)


def test_a_parameter_that_changes_is_a_curve_from_the_first_result(tmp_path):
    logger, trial = DedupTBLogger(), Trial(tmp_path, {"lr": 0.25, "act": "relu", "o": object()})
    for result in iterations(1, 2, 3, 4, 5):
        if result["x"] == 4:
            trial.config = {"lr": 0.5, "act": "tanh", "o": object()}
        logger.log_trial_result(0, trial, result)
    assert series(tmp_path)["config/lr"] == [(1, 0.25), (3, 0.25), (4, 0.5), (5, 0.5)]
    (texts,) = series(tmp_path, "text").values()
    assert (texts[0], texts[-1]) == ((1, [b"relu"]), (4, [b"tanh"]))
    assert session(tmp_path)[0]["lr"] == 0.25


@pytest.mark.slow
def test_two_thousand_trials_take_few_descriptors_and_no_threads(tmp_path):
    logger, trials = DedupTBLogger(), [Trial(tmp_path / str(i)) for i in range(2000)]
    descriptors, threads = len(os.listdir("/dev/fd")), threading.active_count()
    for result in iterations(1, 2):
        for trial in trials:
            logger.log_trial_start(trial)
            logger.log_trial_result(0, trial, result)
    assert len(os.listdir("/dev/fd")) <= descriptors + MAX_OPEN_FILES
    assert threading.active_count() <= threads
    assert steps(tmp_path / "0") == steps(tmp_path / "1999") == [1, 2]
    assert len(event_files(tmp_path / "0")) == 1


def test_a_finished_trial_is_let_go(tmp_path):
    logger, trial = DedupTBLogger(), Trial(tmp_path)
    logger.log_trial_result(0, trial, {"x": 1})
    logger.log_trial_end(trial)
    reference = weakref.ref(trial)
    del trial
    gc.collect()
    assert reference() is None


def test_a_folder_that_cannot_be_made_warns_once_and_loses_nothing(tmp_path, caplog):
    obstacle = tmp_path / "run"
    obstacle.touch()
    logger, trial = DedupTBLogger(), Trial(obstacle / "trial")
    logger.log_trial_start(trial)
    for result in iterations(1, 2, 3):
        if result["x"] == 3:
            obstacle.unlink()
        logger.log_trial_result(0, trial, result)
    assert len(caplog.records) == 1
    assert steps(obstacle / "trial") == [1, 2, 3]


def test_half_a_record_on_a_full_disk_does_not_spoil_the_rest(tmp_path, monkeypatch):
    logger, trial, write = DedupTBLogger(), Trial(tmp_path), os.write
    room = iter([10])

    def write_until_full(descriptor, data):
        if size := next(room, 0):
            return write(descriptor, data[:size])
        raise OSError(errno.ENOSPC, "No space left on device")

    for result in iterations(1, 2, 3):
        with monkeypatch.context() as patch:
            if result["x"] == 2:
                patch.setattr(os, "write", write_until_full)
            logger.log_trial_result(0, trial, result)
    assert steps(tmp_path) == [1, 2, 3]


def test_a_file_that_was_cleaned_away_is_followed_by_one_of_another_name(tmp_path):
    log = EventLog(tmp_path, Charting())
    log.write({"x": 1}, wall_time=100)
    cleaned_away = log.path
    cleaned_away.unlink()
    log.write({"x": 2}, wall_time=200)
    assert series(tmp_path)["x"] == [(2, 2)]
    assert log.path.name > cleaned_away.name
