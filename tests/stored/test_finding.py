"""Experiments as people keep them: renamed, nested and thinned out."""

import json
import pickle
import shutil

import numpy as np
import pytest

from tune_metric_reporter import load_experiment
from tune_metric_reporter.stored import search

from .runs import column, error_of, records, rllib, write_csv, write_state, write_trial


def found(path):
    trials = load_experiment(path).trials
    return [(trial.name, trial.status, len(list(trial.results()))) for trial in trials]


def results(trial_id, count=2):
    return [rllib(i + 1, 1.0, trial_id=trial_id) for i in range(count)]


def listed(*ids):
    return {f"t_{one}": ("TERMINATED", {}, {"trial_id": one}) for one in ids}


def pickled(value):
    return {"_type": "CLOUDPICKLE_FALLBACK", "value": pickle.dumps(value, 5).hex()}


def test_only_a_state_file_gives_its_last_results(tmp_path, caplog):
    more = {"loss": pickled(np.float32(0.25)), "n": pickled(np.int64(-3)), "f": pickled(np.ones(2))}
    trials = {
        name: (
            "TERMINATED",
            {"lr": lr},
            {"last_result": rllib(7, lr, **more), "config": {"lr": lr}},
        )
        for name, lr in [("a", 0.1), ("b", 0.2)]
    }
    write_state(tmp_path, trials)
    best = records(tmp_path)[0]
    assert [best[key] for key in ("lr", "iter", "reward", "loss", "n")] == [0.2, 7, 0.2, 0.25, -3]
    assert ["only the last result" in message for message in caplog.messages] == [True]
    assert load_experiment(tmp_path).trials[0].last_result["f"] == "<pickled>"
    assert "matches nothing" in error_of("show", tmp_path, "--metric", "accuracy")


@pytest.mark.parametrize("write", [write_trial, write_csv])
@pytest.mark.parametrize("folder", ["best", "kept/best"])
def test_a_renamed_folder_is_matched_by_its_trial_id(write, folder, tmp_path):
    write_state(tmp_path, listed("123e4", "b"))
    write(tmp_path / folder, results("123e4"))
    write(tmp_path / "t_b", results("b"))
    assert found(tmp_path) == [("best", "TERMINATED", 2), ("t_b", "TERMINATED", 2)]


def test_a_renamed_folder_keeps_its_status_when_it_is_the_path(tmp_path):
    write_state(tmp_path, listed("a", "b"))
    assert found(write_trial(tmp_path / "best", results("a"))) == [("best", "TERMINATED", 2)]


def test_results_beside_the_state_file_are_matched_by_their_trial_id(tmp_path):
    write_state(write_csv(tmp_path / "run", results("a")), listed("a"))
    assert found(tmp_path) == found(tmp_path / "run") == [("run", "TERMINATED", 2)]


def test_a_run_inside_another_runs_folder_is_found(tmp_path):
    write_trial(tmp_path / "outer", results("a"))
    write_state(tmp_path / "outer/later", listed("b"))
    write_csv(tmp_path / "outer/later/t_b", results("b", 3))
    write_trial(tmp_path / "outer/checkpoint_000001", results("a"))
    (tmp_path / "outer/hub").mkdir()
    (tmp_path / "outer/hub/params.json").write_text("{}")
    assert found(tmp_path) == [("outer", None, 2), ("outer/later/t_b", "TERMINATED", 3)]


def test_renamed_files_side_by_side_are_a_trial_each(tmp_path):
    for name, count in [("a_progress.csv", 1), ("b_progress.csv", 2), ("progress (2).csv", 3)]:
        (write_csv(tmp_path, results(name, count)) / "progress.csv").rename(tmp_path / name)
    (write_trial(tmp_path, results("b", 4)) / "result.json").rename(tmp_path / "b_result.json")
    (tmp_path / "a_params.json").write_text('{"lr": 1}')
    (tmp_path / "test_result.json").write_text('{"passed": 3}')
    assert found(tmp_path) == [("2", None, 3), ("a", None, 1), ("b", None, 4)]
    assert [trial.config for trial in load_experiment(tmp_path).trials] == [{}, {"lr": 1}, {}]
    assert found(tmp_path / "a_progress.csv") == [("a", None, 1)]


def test_a_backup_of_a_trials_own_file_is_no_second_trial(tmp_path):
    folder = write_csv(tmp_path / "t", results("a"))
    shutil.copy(folder / "progress.csv", folder / "progress_backup.csv")
    assert found(tmp_path) == [("t", None, 2)]


def test_one_of_two_state_files_gives_that_run(tmp_path):
    paths = [write_state(tmp_path, listed(one), date) for one, date in [("a", 2024), ("b", 2025)]]
    write_trial(tmp_path / "t_a", results("a"))
    write_trial(tmp_path / "renamed", results("b"))
    assert [column("Trial name", path) for path in paths] == [["t_a"], ["renamed"]]
    assert found(tmp_path) == [("renamed", "TERMINATED", 2), ("t_a", "TERMINATED", 2)]


def test_an_earlier_run_without_folders_is_never_left_out_in_silence(tmp_path, caplog):
    for one, date in [("a", 2024), ("b", 2025)]:
        more = {"trial_id": one, "last_result": rllib(1, 1.0)}
        write_state(tmp_path, {one: ("TERMINATED", {}, more)}, date)
    assert column("Trial name", tmp_path) == ["a", "b"]
    caplog.clear()
    write_trial(tmp_path / "b", results("b"))
    assert column("Trial name", tmp_path) == ["b"]
    assert ["experiment_state-2024.json" in message for message in caplog.messages] == [True]


def test_folders_past_the_depth_limit_get_a_warning(tmp_path, caplog):
    write_trial(tmp_path.joinpath(*"d" * search.MAX_FOLDER_DEPTH), results("a"))
    write_trial(tmp_path.joinpath(*"e" * (search.MAX_FOLDER_DEPTH + 1)), results("b"))
    assert len(found(tmp_path)) == 1
    assert "Not searched" in caplog.text


def test_records_are_given_whatever_their_kind(tmp_path):
    written = [{"kind": "goal", "objectives": [["a", "min"], "junk"]}, {"kind": "new", "x": 1}]
    text = "".join(json.dumps(record) + "\n" for record in written)
    (write_trial(tmp_path) / "tune_metrics.jsonl").write_text(text + '{"kind": "unfini')
    (trial,) = load_experiment(tmp_path).trials
    assert (list(trial.records()), trial.objectives) == (written, [("a", "min")])


@pytest.mark.parametrize(
    ("write", "name"), [(write_trial, "result.json"), (write_csv, "progress.csv")]
)
def test_set_aside_results_are_named_and_can_be_read(tmp_path, caplog, write, name):
    folder = write(tmp_path / "a", [rllib(1, 9.0, checkpoint_dir_name="checkpoint_000000")])
    aside = (folder / name).rename(folder / f"{name}.earlier")
    write_trial(folder, [rllib(1, 1.0)], params={"lr": 0.1})
    write_trial(folder / "checkpoint_000000", [{}])

    assert column("reward", tmp_path) == [1.0]
    assert str(aside) in caplog.text
    (trial,) = load_experiment(path=aside).trials
    assert (trial.name, trial.config, column("reward", aside)) == ("a.earlier", {}, [9.0])
    with pytest.raises(ValueError, match="may be another trial's"):
        load_experiment(aside).best()
