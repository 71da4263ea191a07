import errno
import gc
import os
import pickle
import threading
import weakref

import numpy as np
import pytest
from ray.tune.logger import TBXLoggerCallback

from tests.events import event_files, series, session
from tests.tensorboard_logs.conftest import Trial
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
    results = [{"x": 1, "train": {"epoch": n}, "training_iteration": 99} for n in (0, 10, 20)]
    assert steps(log(*results, step="epoch")) == [0, 10, 20]


def test_a_wrong_step_name_gets_one_notice_with_a_suggestion(log, caplog):
    assert steps(log(*[{"x": 1, "epoch": 5}] * 2, step="epohc")) == [1, 2]
    (record,) = caplog.records
    assert 'step="epohc"' in record.getMessage()
    assert 'Did you mean "epoch"?' in record.getMessage()


def test_a_new_process_goes_on_after_the_stored_steps_in_a_later_file(log):
    log(*iterations(1, 2, 3))
    folder = log(*iterations(2, 3, 9))
    assert series(folder)["x"] == [(1, 1), (2, 2), (3, 3), (4, 2), (5, 3), (9, 9)]
    assert [len(path.name) < 40 for path in event_files(folder)] == [True, True]


def test_a_file_cut_off_by_a_crash_is_read_up_to_the_cut(log):
    (path,) = event_files(log(*iterations(1, 2, 3, 4)))
    os.truncate(path, path.stat().st_size - 110)
    assert steps(log(*iterations(1))) == [1, 2, 3, 4]


def test_a_new_process_keeps_each_tags_kind(tmp_path):
    first, second, trial = DedupTBLogger(), DedupTBLogger(), Trial(tmp_path)
    first.log_trial_result(0, trial, {"x": [1, 2]})
    second.set_state(pickle.loads(pickle.dumps(first.get_state())))
    second.log_trial_result(0, trial, {"x": 3})
    assert len(series(tmp_path, "histograms")["x"]) == 2


@pytest.mark.parametrize(
    ("options", "tags"),
    [
        ({"include": ["env_runners/*"]}, {"env_runners/episode_return_mean"}),
        ({"include": "*_reward_mean"}, {"env_runners/episode_reward_mean"}),
        ({"include": ["ray/tune/x"]}, {"x"}),
        ({"exclude": ["env_runners", "t*"]}, {"x"}),
        ({"include": ["x", "timers/*"], "exclude": ["*/b"]}, {"x", "timers/a"}),
    ],
)
def test_include_and_exclude_take_globs(options, tags, log):
    rewards = {"episode_return_mean": 1, "episode_reward_mean": 1}
    result = {"x": 1, "env_runners": rewards, "timers": {"a": 1, "b": 2}}
    assert set(series(log(result, **options))) == tags


def test_an_empty_prefix_gives_real_groups(log):
    assert "env_runners/episode_return_mean" in series(log(NEW, prefix=""), prefix="")


@pytest.mark.parametrize(
    "options", [{"include": [1]}, {"exclude": 5}, {"prefix": None}, {"step": 3}]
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
