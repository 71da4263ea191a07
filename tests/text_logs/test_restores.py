import json
import pickle
import shutil
import threading

import pytest
from ray.tune.logger import CSVLoggerCallback, JsonLoggerCallback

from tune_metric_reporter import LosslessJsonLogger
from tune_metric_reporter.writers import append

from .logs import Driver, Trial, csv_rows, csv_table, json_rows, log, logged, rows


@pytest.mark.parametrize("begun_by_ray", [False, True])
def test_values_stay_under_their_headers_after_a_restore(begun_by_ray, staging, stored):
    loggers = [JsonLoggerCallback(), CSVLoggerCallback()] if begun_by_ray else None
    log(stored, {"a": 1, "b": 2}, loggers=loggers)
    log(staging, {"b": 20, "c": 30, "a": 10}, stored=stored)
    assert csv_table(staging) == [["a", "b", "c"], ["1", "2", ""], ["10", "20", "30"]]
    assert json_rows(staging) == [{"a": 1, "b": 2}, {"b": 20, "c": 30, "a": 10}]


def test_cells_that_ray_wrote_beyond_its_header_get_columns_of_their_own(tmp_path):
    (tmp_path / "progress.csv").write_text("a\n1\n2,3\n")
    log(tmp_path, {"a": 4, "b": 5})
    assert csv_rows(tmp_path)[1:] == [{"a": "2", "Unnamed: 1": "3"}, {"a": "4", "b": "5"}]


@pytest.mark.parametrize(
    ("in_storage", "local", "expected"),
    [
        ([1, 2], None, [1, 2, 9]),
        ([1, 2, 3], [1], [1, 2, 3, 9]),
        ([1], [1, 2, 3], [1, 2, 3, 9]),
        ([1, 2], [1, 2], [1, 2, 9]),
        ([1, 2, 3], [1, 4], [1, 2, 3, 4, 9]),
    ],
    ids=["missing", "behind", "ahead", "level", "diverged"],
)
def test_a_restore_keeps_the_rows_of_both_copies(in_storage, local, expected, staging, stored):
    log(stored, *rows(*in_storage))
    if local:
        log(staging, *rows(*local))
    log(staging, *rows(9), stored=stored)
    assert logged(staging) == expected


def test_an_unpause_does_not_bring_back_an_older_copy(staging, stored):
    driver = Driver(Trial(staging, stored=stored), is_new_run=True).report(*rows(1))
    shutil.copytree(staging, stored)
    driver.report(*rows(2)).start()
    driver.report(*rows(3)).end()
    assert logged(staging) == [1, 2, 3]


def test_another_trials_rows_in_a_reused_folder_are_set_aside(staging, stored):
    log(stored, *rows(1))
    log(staging, {"i": 2, "trial_id": "t1"}, stored=stored, trial_id="t1")
    assert logged(staging) == [2]
    assert (staging / "result.json.earlier").read_text() == (stored / "result.json").read_text()


def test_a_cleaned_out_staging_folder_is_filled_again_from_storage(staging, stored):
    driver = Driver(Trial(staging, stored=stored), is_new_run=True).report(*rows(1))
    staging.rename(stored)
    driver.report(*rows(2)).end()
    assert logged(staging) == [1, 2]


@pytest.mark.parametrize("name", ["result.json", "progress.csv"])
def test_a_cut_at_any_byte_costs_only_the_row_that_was_cut(name, tmp_path):
    results = [{"i": 1, "t": "x"}, {"i": 22, "t": 'é,\n"y'}]
    log(tmp_path / "whole", *results)
    content = (tmp_path / "whole" / name).read_bytes()
    read = json_rows if name == "result.json" else csv_rows
    whole, counts = read(tmp_path / "whole"), []
    for size in range(len(content) + 1):
        folder = tmp_path / str(size)
        folder.mkdir()
        (folder / name).write_bytes(content[:size])
        log(folder, results[0])
        *kept, added = read(folder)
        assert (kept, added) == (whole[: len(kept)], whole[0])
        counts.append(len(kept))
    assert counts == sorted(counts)
    assert counts[-3:] == [1, 2, 2]


def test_an_unwritable_folder_gets_one_warning_and_all_is_written_later(staging, caplog):
    staging.write_text("not a folder")
    driver = Driver(Trial(staging, config={"lr": 0.1})).report(*rows(1, 2))
    assert [message.split()[0] for message in caplog.messages] == [
        "LosslessJsonLogger",
        "LosslessCSVLogger",
    ]
    staging.unlink()
    driver.report(*rows(3))
    assert logged(staging) == [1, 2, 3]
    assert json.loads((staging / "params.json").read_text()) == {"lr": 0.1}
    assert pickle.loads((staging / "params.pkl").read_bytes()) == {"lr": 0.1}


def test_waiting_rows_are_bounded_and_the_dropped_ones_counted(staging, monkeypatch, caplog):
    monkeypatch.setattr(append, "MAX_BACKLOG_BYTES", 60)
    monkeypatch.setattr(append, "_backlogged", set())
    staging.touch()
    driver = Driver(Trial(staging), [LosslessJsonLogger()]).report(*rows(1, 2, 3, 4))
    staging.unlink()
    driver.report(*rows(5)).end()
    assert json_rows(staging) == rows(1, 2, 5)
    assert caplog.messages[-1] == 'LosslessJsonLogger lost 2 rows of trial "t0".'


def test_rows_that_the_disk_never_takes_are_counted(staging, caplog):
    staging.touch()
    log(staging, *rows(1, 2, 3))
    assert sum("lost 3 rows" in message for message in caplog.messages) == 2


def test_a_finished_trials_rows_are_written_as_soon_as_the_disk_takes_them(staging):
    staging.touch()
    driver = Driver(Trial(staging)).report(*rows(1, 2))
    driver.tell("on_trial_complete", trial=driver.trial)
    staging.unlink()
    driver.tell("on_step_end")
    assert logged(staging) == [1, 2]


@pytest.mark.parametrize("name", ["params.json", "params.pkl"])
def test_unwritable_params_cost_no_row(name, staging, caplog):
    (staging / name).mkdir(parents=True)
    Driver(Trial(staging)).report(*rows(1, 2))
    assert logged(staging) == [1, 2]
    assert [name in message for message in caplog.messages] == [True]


def test_a_config_that_cannot_be_pickled_costs_only_params_pkl(staging, caplog):
    log(staging, *rows(1), config={"lock": threading.Lock(), 1: 2})
    assert logged(staging) == [1]
    assert json.loads((staging / "params.json").read_text())["1"] == 2
    assert ["pickle" in message for message in caplog.messages] == [True]


def test_params_follow_an_exploit(staging):
    driver = Driver(Trial(staging, config={"lr": 0.1}))
    driver.trial.config = {"lr": 0.5}
    driver.start()
    assert json.loads((staging / "params.json").read_text()) == {"lr": 0.5}


def test_a_logger_in_use_can_be_pickled_and_carries_on(staging):
    driver = Driver(Trial(staging)).report(*rows(1))
    log(staging, *rows(2), loggers=pickle.loads(pickle.dumps(driver.loggers)))
    assert logged(staging) == [1, 2]
