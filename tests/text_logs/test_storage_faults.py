import os
import shutil
import threading
import time
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.faults.flaky import Flaky
from tune_metric_reporter import LosslessCSVLogger, LosslessJsonLogger
from tune_metric_reporter.writers import errands

from .logs import Driver, Trial, json_rows, log, logged, rows


@pytest.fixture
def trial(staging, stored):
    return Trial(staging, stored=stored, filesystem=Flaky.fresh())


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(errands, "time", SimpleNamespace(monotonic=lambda: clock.now))
    return clock


def upload(staging, stored):
    """As Tune does every ten seconds."""
    shutil.copytree(staging, stored, dirs_exist_ok=True)


def step_until(driver, condition):
    while not condition():
        driver.tell("on_step_end")
        time.sleep(0.001)


def loggers_after(*stagings):
    """The loggers of a restored run, whose earlier drivers used these trial folders."""
    loggers = [LosslessJsonLogger(), LosslessCSVLogger()]
    for logger in loggers:
        logger.set_state({"stagings": [str(folder.parent) for folder in stagings]})
    return loggers


def test_a_new_trial_is_logged_without_a_call_to_storage(trial, staging):
    Flaky.go_down()
    Driver(trial, is_new_run=True).report(*rows(1, 2))
    assert (logged(staging), Flaky.calls) == ([1, 2], [])


def test_rows_are_on_disk_but_out_of_tunes_sight_until_the_stored_ones_are_merged(
    trial, staging, stored, clock, caplog
):
    log(stored, *rows(1))
    Flaky.go_down()
    driver = Driver(trial).report(*rows(2, 3))
    (unmerged,) = staging.parent.parent.rglob("result.json*")
    assert unmerged.read_text().count("\n") == 2
    upload(staging, stored)
    assert logged(stored) == [1]

    step_until(driver, lambda: len(caplog.messages) == 2)
    assert all("loggers could not use storage: ServiceUnavailable" in m for m in caplog.messages)
    Flaky.refused, clock.now = set(), 1
    step_until(driver, lambda: {"result.json", "progress.csv"} <= set(os.listdir(staging)))
    driver.report(*rows(4))
    assert logged(staging) == [1, 2, 3, 4]
    assert not list(unmerged.parent.iterdir())


def test_storage_is_asked_with_back_off_and_never_by_the_driver(trial, clock):
    Flaky.go_down()
    driver = Driver(trial, [LosslessJsonLogger()])
    for clock.now in range(300):
        driver.report(*rows(clock.now))
        for thread in Flaky.calls:
            thread.join()
    assert 3 <= len(Flaky.calls) <= 10
    assert threading.current_thread() not in Flaky.calls


def test_storage_that_hangs_holds_up_no_row(trial, stored, monkeypatch):
    monkeypatch.setattr(errands, "PATIENCE_S", 0.01)
    log(stored, *rows(1))
    Flaky.answering.clear()
    driver = Driver(trial).report(*rows(2, 3))
    driver.tell("on_trial_complete", trial=trial)
    Flaky.answering.set()
    driver.end()
    assert logged(stored) == [1, 2, 3]


def test_the_run_ends_although_storage_hangs(trial, monkeypatch, caplog):
    monkeypatch.setattr(errands, "LAST_TIMEOUT_S", 0.01)
    Flaky.answering.clear()
    Driver(trial, is_new_run=True).report(*rows(1)).end()
    Flaky.answering.set()
    assert "Could not store all the logs" in caplog.messages[-1]


def test_a_refused_folder_does_not_stop_the_last_copy(trial, stored, caplog):
    Flaky.refused = {"mkdir"}
    Driver(trial, is_new_run=True).report(*rows(1, 2)).end()
    assert (logged(stored), caplog.messages) == ([1, 2], [])


def test_one_trial_that_storage_refuses_does_not_keep_the_others_out(tmp_path, caplog):
    trials = [
        Trial(tmp_path / f"t{n}", stored=tmp_path / f"s{n}", trial_id=f"t{n}") for n in range(40)
    ]
    (tmp_path / "s3").touch()
    logger = LosslessCSVLogger()
    logger.on_step_begin(0, [])
    for trial in trials:
        logger.log_trial_result(0, trial, {"i": 1})
        logger.log_trial_end(trial)
    logger.on_experiment_end(trials)
    assert len(list(tmp_path.glob("s*/progress.csv"))) == 39
    assert "Could not store all the logs" in caplog.messages[-1]


def test_rows_that_storage_never_took_are_stored_by_the_next_restore(
    trial, staging, stored, tmp_path, caplog
):
    log(stored, *rows(1))
    Flaky.go_down()
    Driver(trial).report(*rows(2)).end()
    assert f'They are in "{staging.parent.parent}"' in caplog.messages[-1]
    assert logged(stored) == [1]
    log(tmp_path / staging.name, *rows(3), stored=stored, loggers=loggers_after(staging))
    assert logged(stored) == [1, 2, 3]


@pytest.mark.parametrize("takes_a_step", [True, False])
@pytest.mark.parametrize("stored_bytes", [0, 40])
def test_a_finished_trial_that_an_upload_cut_short_is_mended_by_a_restore(
    takes_a_step, stored_bytes, staging, stored, tmp_path
):
    log(staging, *rows(*range(100)), stored=stored, config={"lr": 1})
    whole = {file.name: file.read_bytes() for file in stored.iterdir()}
    for file in stored.iterdir():
        file.write_bytes(whole[file.name][:stored_bytes])
    trial = Trial(tmp_path / staging.name, {"lr": 1}, stored)
    trial.status = "TERMINATED"
    for logger in loggers_after(staging):
        if takes_a_step:
            logger.on_step_begin(0, [trial])
            logger.on_step_end(0, [trial])
        logger.on_experiment_end([trial])
    assert {file.name: file.read_bytes() for file in stored.iterdir()} == whole


def test_rows_left_on_this_machine_come_before_those_of_a_later_driver_elsewhere(
    staging, stored, tmp_path
):
    log(staging, *rows(1, 2, 3))
    log(stored, *rows(1, 2, 4))
    log(tmp_path / staging.name, *rows(5), stored=stored, loggers=loggers_after(staging))
    assert logged(stored) == [1, 2, 3, 4, 5]


def test_a_merge_that_the_disk_refuses_is_tried_again(trial, stored, monkeypatch):
    log(stored, *rows(1))
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "copyfile", lambda *paths: open(stored))  # noqa: SIM115
        driver = Driver(trial).report(*rows(2))
    driver.report(*rows(3)).end()
    assert logged(stored) == [1, 2, 3]


@pytest.mark.slow
@settings(max_examples=25)
@given(st.lists(st.sampled_from(["row", "row", "down", "up", "upload", "cut", "kill"]), min_size=8))
def test_no_series_of_outages_and_kills_loses_or_repeats_a_row(tmp_path_factory, events):
    root, filesystem = tmp_path_factory.mktemp("run"), Flaky.fresh()
    stored, stagings, count = root / "stored", [], 0

    def new_driver():
        loggers = loggers_after(*stagings)
        stagings.append(root / str(len(stagings)) / "driver_artifacts" / "t0")
        return Driver(Trial(stagings[-1], stored=stored, filesystem=filesystem), loggers)

    driver = new_driver()
    for event in events:
        if event == "row":
            driver.report({"i": count, f"key_{count % 3}": "a,\n"})
            count += 1
        elif event == "down":
            Flaky.go_down()
        elif event == "up":
            Flaky.refused = set()
        elif event == "upload":
            upload(stagings[-1], stored)
        else:
            if event == "cut":  # The kill comes in the middle of an upload.
                stored.mkdir(exist_ok=True)
                for file in stagings[-1].iterdir():
                    (stored / file.name).write_bytes(file.read_bytes()[: file.stat().st_size // 2])
            driver = new_driver()
    Flaky.refused = set()
    driver.report({"i": count}).end()
    assert logged(stored) == list(range(count + 1))
    assert len(json_rows(stagings[-1])) == count + 1
