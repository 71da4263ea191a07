import json
import math
import subprocess
import sys

import pytest

from tests.analysis.sweeps import as_json, by_seed, error_of, output, plain, rllib, write_sweep
from tune_metric_reporter import MetricNotFoundError, load_experiment

LUCKY = {0.1: [100, 10, 10], 0.01: [69, 70, 71]}


def test_the_steady_setting_beats_the_lucky_seed(tmp_path):
    stats = pytest.importorskip("scipy.stats")
    frame = load_experiment(write_sweep(tmp_path, by_seed(LUCKY))).compare()
    assert list(frame) == ["lr", "n", "mean", "low", "high"]
    assert frame[["lr", "n", "mean"]].values.tolist() == [[0.01, 3, 70], [0.1, 3, 40]]
    for row in frame.itertuples():
        interval = stats.t.interval(0.95, 2, row.mean, stats.sem(LUCKY[row.lr]))
        assert (row.low, row.high) == pytest.approx(interval)
    assert "lr=0.01 is not clearly ahead of lr=0.1" in frame.attrs["notes"][0]
    assert as_json("compare", tmp_path) == frame.to_dict("records")


def test_the_table_gives_a_verdict(tmp_path):
    lines = output("compare", write_sweep(tmp_path, by_seed({1: [9, 10, 11], 2: [69, 70, 71]})))
    assert lines.splitlines()[3].split() == ["2", "3", "70", "67.52", "72.48"]
    assert lines.endswith("lr=2 is clearly ahead.\n")


def test_single_trials_have_no_interval(tmp_path):
    write_sweep(tmp_path, by_seed({1: [9], 2: [70]}))
    assert as_json("compare", tmp_path)[0] == {
        "lr": 2,
        "n": 1,
        "mean": 70,
        "low": None,
        "high": None,
    }
    assert "two or more repeats" in output("compare", tmp_path)


def test_scope_mode_and_over(tmp_path):
    losses = {"a": [5, 1, 6], "b": [4, 3, 2]}
    trials = [({"n": k, "fold": fold}, plain(loss=v)) for k, v in losses.items() for fold in (0, 1)]
    experiment = load_experiment(write_sweep(tmp_path, trials, metric="loss"))
    assert len(experiment.compare(mode="min")) == 4
    for scope, expected in {"last": ["b", 2], "all": ["a", 1], "avg": ["b", 3]}.items():
        frame = experiment.compare(mode="min", scope=scope, over="fold")
        assert frame[["config/n", "mean"]].values.tolist()[0] == expected
    assert "--mode min" in experiment.compare().attrs["notes"][0]
    assert as_json("compare", tmp_path, "--mode", "max", "--over", "fold")[0]["mean"] == 6


def test_repeats_in_trouble_are_named(tmp_path):
    results = [rllib([1, 2, 70]), rllib([1, 2, 72]), rllib([1]), [], rllib([5]), rllib([4, 5, 6])]
    trials = [({"lr": at // 4, "seed": at}, own) for at, own in enumerate(results)]
    frame = load_experiment(write_sweep(tmp_path, trials, statuses={2: "ERROR"})).compare()
    assert frame[["n", "mean"]].values.tolist() == [[2, 71], [2, 5.5]]
    assert frame.attrs["notes"] == [
        "Trials that failed (left out): 1 of 4 repeats of lr=0.",
        "Trials that have no value (left out): 1 of 4 repeats of lr=0.",
        "Trials that stopped early (counted as they ended): 1 of 2 repeats of lr=1.",
    ]


def test_repeats_that_overshoot_one_limit_differently_did_not_stop_early(tmp_path):
    def until(*counts):
        pairs = enumerate(counts, 1)
        return [{"training_iteration": at, "timesteps_total": n, "score": n} for at, n in pairs]

    trials = [({"seed": 0}, until(500, 1001)), ({"seed": 1}, until(450, 990, 1400))]
    frame = load_experiment(write_sweep(tmp_path, trials)).compare("score", "max")
    assert frame.attrs["notes"] == []


def test_a_diverged_repeat_is_named(tmp_path):
    trials = [({"seed": seed}, plain(loss=[1, v])) for seed, v in enumerate([2, 4, math.nan])]
    frame = load_experiment(write_sweep(tmp_path, trials)).compare("loss", "min")
    assert frame["mean"].tolist() == [3] and "diverged" in frame.attrs["notes"][0]


def test_seeds_from_several_experiments_and_ray_versions_are_pooled(tmp_path):
    for seed, reward in enumerate([10, 20, 30]):
        fixed = {"seed": seed, "hook": f"<function f at 0x{seed}>"}
        trials = [({"lr": lr}, rllib([lr * reward], old=seed == 0)) for lr in (1, 2)]
        write_sweep(tmp_path / str(seed), trials, fixed=fixed)
    paths = sorted(tmp_path.iterdir())
    frame = load_experiment(*paths).compare()
    assert frame[["lr", "n", "mean"]].values.tolist() == [[2, 3, 40], [1, 3, 20]]
    assert "several experiments" in frame.attrs["notes"][-1]
    assert len(as_json("compare", *paths, "--by-experiment")) == 6


def test_the_same_seeds_in_two_experiments_are_a_comparison(tmp_path):
    write_sweep(tmp_path / "before", by_seed({1: [1, 2, 3]}, old=True))
    write_sweep(tmp_path / "after", by_seed({1: [7, 8, 9]}))
    rows = as_json("compare", tmp_path)
    assert [(row["experiment"], row["mean"]) for row in rows] == [("after", 8), ("before", 2)]
    assert as_json("compare", tmp_path, "--over", "experiment")[0]["n"] == 6


def test_other_algorithms_and_unsearched_parameters_are_other_settings(tmp_path):
    write_sweep(tmp_path / "a", [({"seed": 1}, rllib([1]))], fixed={"gamma": 0.9})
    write_sweep(tmp_path / "b", [({"seed": 2}, rllib([2]))], fixed={"gamma": 0.99})
    write_sweep(tmp_path / "c", [({"seed": 3}, rllib([3]))], "APPO", fixed={"gamma": 0.9})
    rows = [(row["trainable"], row["gamma"]) for row in as_json("compare", tmp_path)]
    assert rows == [("APPO", 0.9), ("PPO", 0.99), ("PPO", 0.9)]


def test_a_seed_inside_a_searched_dict(tmp_path):
    trials = [({"env": {"size": at // 2, "seed": at}}, rllib([at])) for at in range(4)]
    rows = as_json("compare", write_sweep(tmp_path, trials))
    assert [(list(row)[:2], row["mean"]) for row in rows] == [
        (["env/size", "n"], 2.5),
        (["env/size", "n"], 0.5),
    ]


def test_trials_of_unknown_config_are_not_repeats(tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / name / "progress.csv").write_text(
            "training_iteration,episode_reward_mean\n1,5\n"
        )
    assert [row["trial"] for row in as_json("compare", tmp_path)] == ["a", "b"]


def test_a_users_text_stays_text(tmp_path):
    write_sweep(tmp_path, [({"tag": t}, rllib([1])) for t in ("[bold]x[/]", "\x1b[2J", "=1+1")])
    table = output("compare", tmp_path)
    assert "[bold]x[/]" in table and "\x1b" not in table
    assert "\n=1+1" not in output("compare", tmp_path, "--format", "csv")


def test_bad_input_names_its_cause(tmp_path):
    write_sweep(tmp_path, [({"fold": 1}, plain(accuracy=[1]))])
    assert 'such as "accuracy"' in error_of("compare", tmp_path)
    assert 'Did you mean "accuracy"' in error_of("compare", tmp_path, "--metric", "acuracy")
    experiment = load_experiment(tmp_path)
    with pytest.raises(MetricNotFoundError, match='Did you mean "fold"'):
        experiment.compare("accuracy", "max", over="fodl")
    with pytest.raises(ValueError, match="scope="):
        experiment.compare("accuracy", "max", "best")
    with pytest.raises(TypeError, match="path"):
        load_experiment()


@pytest.mark.slow
def test_the_command_loads_no_heavy_library(tmp_path):
    code = (
        "import json, sys; from tune_metric_reporter.cli import main;"
        "main(sys.argv[1:], standalone_mode=False); print(json.dumps(list(sys.modules)))"
    )
    command = [sys.executable, "-c", code, "compare", write_sweep(tmp_path, by_seed(LUCKY))]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    heavy = {"numpy", "pandas", "matplotlib", "scipy", "ray", "plotext"}
    assert not heavy.intersection(json.loads(printed.splitlines()[-1]))
