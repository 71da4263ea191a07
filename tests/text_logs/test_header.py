import os

import pandas as pd
import pytest

from tune_metric_reporter import LosslessCSVLogger
from tune_metric_reporter.writers import csv_log

from .logs import Driver, Trial, csv_rows, csv_table, log


def test_a_late_key_widens_the_header_at_once(tmp_path):
    Driver(Trial(tmp_path)).report({"tr": 1, "config": {"lr": 1}}, {"tr": 2, "val": 3}, {"tr": 4})
    assert csv_table(tmp_path) == [["tr", "val"], ["1", ""], ["2", "3"], ["4", ""]]


def test_a_single_empty_cell_is_still_a_row(tmp_path):
    log(tmp_path, {"a": None}, {"a": 1})
    assert len(pd.read_csv(tmp_path / "progress.csv")) == 2


def test_a_failed_widening_leaves_the_file_as_it_was_and_is_made_up_for(tmp_path, monkeypatch):
    driver = Driver(Trial(tmp_path), [LosslessCSVLogger()]).report({"a": 1})

    def refuse(*paths):
        raise OSError("No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", refuse)
        driver.report({"a": 2, "b": 3}, {"a": 4})
    assert csv_table(tmp_path) == [["a"], ["1"]]
    assert os.listdir(tmp_path) == ["progress.csv"]
    driver.end()
    assert csv_rows(tmp_path) == [{"a": "1"}, {"a": "2", "b": "3"}, {"a": "4"}]


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["end", "crash"])
def test_keys_that_keep_arriving_are_all_kept_with_few_rewrites(ending, tmp_path, monkeypatch):
    rewrites, replace = [], os.replace
    monkeypatch.setattr(os, "replace", lambda *paths: rewrites.append(replace(*paths)))
    results = [{"i": str(i), f'é,"{"k" * (i // 10)}{i}': "1"} for i in range(1000)]
    driver = Driver(Trial(tmp_path), [LosslessCSVLogger()]).report(*results)
    assert len(rewrites) < 200
    assert csv_rows(tmp_path) == results
    assert len(pd.read_csv(tmp_path / "progress.csv")) == 1000

    if ending == "end":
        driver.end()
    else:
        log(tmp_path, {"i": 1000})
    assert csv_table(tmp_path)[0] == list({key: None for result in results for key in result})
    assert csv_rows(tmp_path)[:1000] == results


def test_the_stored_copy_loses_its_spare_columns_when_the_experiment_ends(tmp_path):
    staging, stored = tmp_path / "t0", tmp_path / "stored"
    driver = Driver(Trial(staging, stored=stored), [LosslessCSVLogger()], is_new_run=True)
    driver.report(*({f"k{i}": i} for i in range(300)))
    stored.mkdir()
    (stored / "progress.csv").write_bytes((staging / "progress.csv").read_bytes())
    assert "" in csv_table(stored)[0]
    driver.report({"k0": -1}).loggers[0].on_experiment_end([driver.trial])
    assert csv_table(stored)[-1] == ["-1"] + [""] * 299


def test_keys_past_the_limit_of_columns_get_one_notice(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(csv_log, "MAX_COLUMNS", 2)
    log(tmp_path, {"a": 1}, {"b": 2, "c": 3, "a": 4}, {"d": 5, "b": 6})
    assert csv_table(tmp_path) == [["a", "b"], ["1", ""], ["4", "2"], ["", "6"]]
    assert ['"c"' in message and "2 columns" in message for message in caplog.messages] == [True]
