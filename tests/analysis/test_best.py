import json
import os
import shutil
import uuid
from pathlib import Path

import pytest
from ray import tune

from tests.analysis.learners import Learner, history_in, learn
from tests.analysis.sweeps import as_json, by_seed, error_of, output, plain, write_sweep
from tests.tuning import CheckpointConfig, FailureConfig, fit
from tune_metric_reporter import DedupTBLogger, default_callbacks, load_experiment

SCORES = tune.grid_search([[1, 9, 3, 2], [1, 2, 3, 4]])


def sweep(trainable, folder, space=None, callbacks=default_callbacks, mode="max", **options):
    return fit(
        trainable,
        folder,
        space or {"scores": SCORES},
        {"metric": "score", "mode": mode},
        name=uuid.uuid4().hex,
        **{"callbacks": callbacks(), "stop": {"training_iteration": 4}, "verbose": 0, **options},
    )


@pytest.mark.integration
def test_a_class_trainables_checkpoints_are_rays_own_choice(inline, tmp_path):
    results = sweep(Learner, tmp_path, checkpoint_config=CheckpointConfig(checkpoint_frequency=1))
    assert output("best", tmp_path) == results.get_best_result().checkpoint.path + "\n"
    peak = as_json("best", tmp_path, "--scope", "all")
    rays = results.get_best_result(scope="all").get_best_checkpoint("score", "max")
    assert list(peak) == ["trial", "config", "checkpoint", "iteration", "value"]
    assert (peak["checkpoint"], peak["iteration"], peak["value"]) == (rays.path, 2, 9)
    assert peak["config"] == {"scores": [1, 9, 3, 2]} and len(history_in(rays.path)) == 2
    best = load_experiment(tmp_path).best(scope="all")
    assert dict(best) == peak and os.fspath(best) == rays.path


def test_one_logger_records_the_goal_and_the_last_checkpoint(inline, tmp_path):
    at_end = CheckpointConfig(checkpoint_at_end=True)
    sweep(Learner, tmp_path, None, lambda: [DedupTBLogger()], "min", checkpoint_config=at_end)
    experiment = load_experiment(tmp_path)
    assert (experiment.best().iteration, experiment.best().value) == (4, 2)
    goal, checkpoint = experiment.trials[0].records()
    assert goal["objectives"] == [["score", "min"]] and checkpoint["name"] == "checkpoint_000000"


def test_a_deleted_checkpoint_is_never_given(inline, tmp_path, caplog):
    kept = CheckpointConfig(checkpoint_frequency=1, num_to_keep=2)
    sweep(Learner, tmp_path, checkpoint_config=kept)
    best = load_experiment(tmp_path).best(scope="all")
    assert (best.iteration, best.value, len(history_in(best))) == (3, 3, 3)
    assert "leads with score 9, but has no checkpoint of that result" in caplog.text
    for leftover in Path(best).iterdir():
        leftover.unlink()
    assert load_experiment(tmp_path).best(scope="all").iteration == 4
    for folder in tmp_path.glob("*/*/checkpoint_*"):
        shutil.rmtree(folder)
    assert "have been deleted" in error_of("best", tmp_path)


def test_a_retry_keeps_each_checkpoint_with_its_result(inline, tmp_path):
    space = {"scores": [1, 5, 3, 4], "fails_at": 4, "fuse": str(tmp_path / "fuse")}
    every_other = CheckpointConfig(checkpoint_frequency=2)
    sweep(Learner, tmp_path, space, checkpoint_config=every_other, failure_config=FailureConfig(1))
    experiment = load_experiment(tmp_path)
    assert [len(history_in(experiment.best(scope=scope))) for scope in ("last", "all")] == [4, 2]
    (stretch,) = experiment.lineage()
    assert (stretch.first_iteration, stretch.last_iteration, stretch.config) == (1, 4, space)


def test_a_run_restored_in_place_adds_to_its_records(inline, tmp_path):
    space = {"scores": [1, 5, 3, 4], "fails_at": 4, "fuse": str(tmp_path / "fuse")}
    often = CheckpointConfig(checkpoint_frequency=1)
    failed = sweep(Learner, tmp_path, space, checkpoint_config=often)
    tune.Tuner.restore(failed.experiment_path, Learner, resume_errored=True).fit()
    experiment = load_experiment(tmp_path)
    assert [len(history_in(experiment.best(scope=scope))) for scope in ("last", "all")] == [4, 2]


@pytest.mark.integration
def test_a_stock_run_tells_only_for_a_function(inline, tmp_path):
    sweep(learn, tmp_path / "function", {"scores": SCORES, "every": 2}, list)
    assert "--mode" in error_of("best", tmp_path / "function")
    best = load_experiment(tmp_path / "function").best(mode="max", scope="all")
    assert (best.value, len(history_in(best))) == (9, 2)
    often = CheckpointConfig(checkpoint_frequency=1)
    sweep(Learner, tmp_path / "class", None, list, checkpoint_config=often)
    assert "does not tell which result" in error_of("best", tmp_path / "class", "--mode", "max")


def test_a_searchers_repeats_and_objectives_are_known(inline, tmp_path):
    optuna_search = pytest.importorskip("ray.tune.search.optuna")
    pytest.importorskip("optuna")

    def searched(name, searcher, **goal):
        options = {"search_alg": searcher, "num_samples": 4, **goal}
        stop, space = {"training_iteration": 1}, {"lr": tune.uniform(0, 1)}
        run = {"name": uuid.uuid4().hex, "callbacks": default_callbacks(), "verbose": 0}
        fit(Learner, tmp_path / name, space, options, stop=stop, **run)
        return load_experiment(tmp_path / name).compare()

    repeater = tune.search.Repeater(optuna_search.OptunaSearch(), repeat=2)
    frame = searched("repeats", repeater, metric="score", mode="max")
    assert list(frame)[:2] == ["lr", "n"] and frame["n"].tolist() == [2, 2]
    both = optuna_search.OptunaSearch(metric=["score", "time_total_s"], mode=["min", "max"])
    frame = searched("objectives", both)
    assert frame["mean"].tolist() == sorted(frame["lr"])


def with_checkpoints(folder, *names):
    for trial in filter(Path.is_dir, folder.iterdir()):
        for name in names:
            (trial / name).mkdir()
            (trial / name / "weights").touch()
    return trial


def test_a_folder_that_was_used_again_belongs_to_its_latest_result(tmp_path):
    results = plain(score=[1, 9, 3], checkpoint_dir_name=["a", "b", "b"])
    with_checkpoints(write_sweep(tmp_path, [({}, results)]), "a", "b")
    best = load_experiment(tmp_path).best("score", "max", "all")
    assert (Path(best).name, best.iteration, best.value) == ("b", 3, 3)


def test_the_checkpoint_of_an_undone_result_may_be_the_best_but_is_never_the_latest(tmp_path):
    results = plain(score=[1, 9, 2], time_total_s=[1.0, 2.0, 2.5])
    results[2]["training_iteration"] = 2
    trial = with_checkpoints(write_sweep(tmp_path, [({}, results)]), "a", "b")
    records = [
        {"kind": "checkpoint", "name": name, "iteration": at, "time_total_s": float(at)}
        for at, name in enumerate("ab", 1)
    ]
    (trial / "tune_metrics.jsonl").write_text("".join(json.dumps(r) + "\n" for r in records))
    assert Path(load_experiment(tmp_path).best("score", "max")).name == "a"
    assert Path(load_experiment(tmp_path).best("score", "max", "all")).name == "b"


def test_a_lucky_seed_does_not_win(tmp_path, caplog):
    trials = by_seed({0.1: [100, 10, 10], 0.01: [69, 70, 71]})
    trials = [(p, [{**r, "checkpoint_dir_name": "a"} for r in results]) for p, results in trials]
    with_checkpoints(write_sweep(tmp_path, trials), "a")
    assert load_experiment(tmp_path).best().value == 71
    assert '"PPO_abcde_00000" did better on its own' in caplog.text


def test_a_run_without_checkpoints_says_so(tmp_path):
    assert "holds no checkpoint" in error_of("best", write_sweep(tmp_path, by_seed({1: [1]})))
