"""`show`, `compare` and `best` count the same repeats, and say what they left out."""

import math

import pytest

from tests.analysis.sweeps import as_json, by_seed, error_of, output, plain, run, write_sweep
from tests.stored.runs import rllib, write_goal, write_trial


def test_experiments_that_rerun_the_same_seeds_stay_apart(tmp_path):
    before = write_sweep(tmp_path / "before", by_seed({0.1: [10, 12], 0.2: [30, 32]}))
    after = write_sweep(tmp_path / "after", by_seed({0.1: [40, 42], 0.2: [30, 34]}))

    assert as_json("compare", before, after)[0]["mean"] == 41
    assert "Best setting: after · lr=0.1 · reward 41 " in output("show", before, after)
    pooled = output("show", before, after, "--over", "experiment")
    assert "Best setting: lr=0.2 · reward 31.5 " in pooled


def test_the_best_setting_names_its_trainable_if_they_differ(tmp_path):
    write_sweep(tmp_path / "a", by_seed({0.1: [10, 12]}), "PPO")
    write_sweep(tmp_path / "b", by_seed({0.1: [40, 42]}), "DQN")
    assert "Best setting: DQN · reward 41 " in output("show", tmp_path)


@pytest.mark.parametrize(
    ("last", "mean", "said"),
    [
        ({"date": "2025-01-01_10-00-00"}, 11, "1 trial failed"),
        ({}, 11, "1 trial failed"),
        ({"date": "2025-01-01_10-00-09"}, 8, "1 trial retried"),
        ({"done": True}, 8, "1 trial retried"),
    ],
)
def test_without_a_state_file_the_error_file_tells_who_failed(tmp_path, last, mean, said):
    for seed, reward in enumerate([2.0, 10.0, 12.0]):
        write_trial(tmp_path / str(seed), [rllib(1, reward, **last)], {"seed": seed})
    error = "Failure # 1 (occurred at 2025-01-01_10-00-00)\nValueError: boom\n"
    (tmp_path / "0/error.txt").write_text(error)

    assert as_json("compare", tmp_path)[0]["mean"] == mean
    table = output("show", tmp_path)
    assert f"reward {mean} " in table
    assert said in table


def test_the_table_says_that_a_repeat_diverged(tmp_path):
    trials = [({"seed": at}, plain(loss=[1, x])) for at, x in enumerate([0.5, 0.7, math.nan])]
    table = output("show", write_sweep(tmp_path, trials), "--metric", "loss", "--mode", "min")
    assert "1 diverged repeat left out" in table


def test_best_says_when_it_only_ties(tmp_path, caplog):
    results = plain(score=[1], checkpoint_dir_name=["checkpoint_000000"])
    write_sweep(tmp_path, [({"lr": 0.1}, results), ({"lr": 0.2}, results)], metric="score")
    for folder in tmp_path.glob("PPO_*"):
        write_trial(folder / "checkpoint_000000", [{}])
    output("best", tmp_path, "--mode", "max")
    assert "lr=0.1 only ties with lr=0.2, at score 1." in caplog.text


@pytest.mark.parametrize(("scope", "warns"), [("last", False), ("avg", True)])
def test_a_scope_warns_where_stock_tune_loses_results(tmp_path, caplog, scope, warns):
    (write_sweep(tmp_path, by_seed({0.1: [1], 0.2: [2]})) / "pbt_global.txt").touch()
    run("show", tmp_path, "--scope", scope)
    assert ("can lose results" in caplog.text) == warns


def test_an_x_axis_of_text_is_the_one_blamed(tmp_path):
    write_sweep(tmp_path, [({}, plain(loss=[1], phase=["warm"]))])
    assert 'number for "phase"' in error_of("curves", tmp_path, "--metric", "loss", "--x", "phase")


def test_a_mode_overrides_that_of_the_first_objective(tmp_path):
    write_sweep(tmp_path, [({"width": w}, plain(loss=[w], speed=[w])) for w in (1, 2)])
    for folder in tmp_path.glob("PPO_*"):
        write_goal(folder, ["loss", "min"], ["speed", "max"])
    for command in ("show", "compare"):
        assert as_json(command, tmp_path)[0]["width"] == 1
        assert as_json(command, tmp_path, "--mode", "max")[0]["width"] == 2
