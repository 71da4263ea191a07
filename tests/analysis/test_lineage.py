import json
import random
import uuid
from itertools import groupby
from pathlib import Path

import numpy as np
import pytest
from ray import tune
from ray.tune.schedulers import PopulationBasedTraining

from tests.analysis.learners import Learner, history_in, learn
from tests.analysis.sweeps import as_json, by_seed, output, write_sweep
from tests.tuning import CheckpointConfig, fit
from tune_metric_reporter import LosslessJsonLogger, default_callbacks, load_experiment
from tune_metric_reporter.analysis.ancestry.from_records import recorded_tree


def pbt(synch):
    mutations = {"lr": tune.uniform(0.1, 3)}
    return PopulationBasedTraining(
        "training_iteration",
        perturbation_interval=3,
        hyperparam_mutations=mutations,
        resample_probability=0.7,
        quantile_fraction=0.5,
        synch=synch,
    )


def pb2(synch):
    pytest.importorskip("sklearn")
    from ray.tune.schedulers.pb2 import PB2

    bounds = {"lr": [0.1, 3]}
    return PB2(
        "training_iteration",
        perturbation_interval=5,
        hyperparam_bounds=bounds,
        synch=synch,
    )


def population(
    folder, scheduler, trainable=Learner, callbacks=default_callbacks, frequency=0, **space
):
    random.seed(3)
    np.random.seed(3)
    saves = CheckpointConfig(checkpoint_frequency=frequency, checkpoint_at_end=trainable is Learner)
    return fit(
        trainable,
        folder,
        {"lr": tune.grid_search([0.4, 0.3, 0.2, 0.1]), **space},
        {"metric": "score", "mode": "max", "scheduler": scheduler},
        name=uuid.uuid4().hex,
        callbacks=callbacks(),
        stop={"training_iteration": 14},
        checkpoint_config=saves,
        verbose=0,
    )


def true_schedule(trial):
    history = json.loads(trial.last_result["history"])
    return [(*pair, len(list(run))) for pair, run in groupby(history)]


def told_schedule(trial, experiment):
    ids = {other.name: other.trial_id for other in experiment.trials}
    return [
        (
            ids[s.trial],
            s.config["lr"],
            s.first_iteration and s.last_iteration and s.last_iteration - s.first_iteration + 1,
        )
        for s in trial.lineage()
    ]


def assert_true_lineages(folder):
    experiment = load_experiment(folder)
    for trial in experiment.trials:
        assert told_schedule(trial, experiment) == true_schedule(trial)
    assert max(len(trial.lineage()) for trial in experiment.trials) > 1
    return experiment


def remove(folder, pattern):
    files = list(folder.rglob(pattern))
    assert files
    for file in files:
        file.unlink()


@pytest.mark.parametrize("synch", [True, False], ids=["sync", "async"])
@pytest.mark.parametrize("scheduler", [pytest.param(pbt, marks=pytest.mark.integration), pb2])
def test_each_source_tells_the_true_history(inline, tmp_path, scheduler, synch):
    population(tmp_path, scheduler(synch))
    experiment = assert_true_lineages(tmp_path)
    # The records are enough by themselves.
    assert all(legs[-1].is_fully_known for legs in recorded_tree(experiment.trials).values())
    exploits, best = experiment.exploits(), experiment.best()
    history = history_in(best)
    assert len(history) == best.iteration and history[-1][1] == best.config["lr"]
    assert experiment.compare()["n"].tolist() == [1] * 4
    remove(tmp_path, "tune_metrics.jsonl")
    assert set(map(str, assert_true_lineages(tmp_path).exploits())) >= set(map(str, exploits))
    remove(tmp_path, "pbt_global.txt")
    assert assert_true_lineages(tmp_path).exploits() == exploits


@pytest.mark.parametrize("synch", [True, False], ids=["sync", "async"])
def test_a_function_even_if_its_checkpoint_is_older_than_its_result(inline, tmp_path, synch):
    population(tmp_path, pbt(synch), learn, lambda: [LosslessJsonLogger()], every=2 if synch else 1)
    assert_true_lineages(tmp_path)
    remove(tmp_path, "tune_metrics.jsonl")
    assert_true_lineages(tmp_path)


@pytest.mark.parametrize("synch", [True, False], ids=["sync", "async"])
def test_lost_results_never_give_a_false_history(inline, tmp_path, synch, caplog):
    population(tmp_path, pbt(synch))
    whole = {file: file.read_text().splitlines(True) for file in tmp_path.rglob("result.json")}

    def lose_rows(rng, kept_share=0.5):
        # As under stock Tune, which puts an older copy of the file back at each unpause.
        for file, lines in whole.items():
            kept = [line for line in lines[:-1] if rng.random() < kept_share]
            file.write_text("".join([*kept, lines[-1]]))

    lose_rows(random.Random(0))
    assert_true_lineages(tmp_path)
    remove(tmp_path, "tune_metrics.jsonl")
    lengths = []
    for seed in range(15):
        lose_rows(random.Random(seed), kept_share=(14 - seed) / 20)
        experiment = load_experiment(tmp_path)
        for trial in experiment.trials:
            pairs = list(zip(told_schedule(trial, experiment), true_schedule(trial), strict=True))
            assert all(told in (true, (*true[:2], None)) for told, true in pairs)
            lengths += [told[2] for told, _ in pairs]
    assert ("does not tell the iteration of each exploit" in caplog.text) == (None in lengths)
    remove(tmp_path, "pbt_global.txt")
    experiment = load_experiment(tmp_path)
    for trial in experiment.trials:
        told = told_schedule(trial, experiment)
        assert [s[:2] for s in told] == [s[:2] for s in true_schedule(trial)[-len(told) :]]
    assert "does not tell where its weights were before iteration" in caplog.text


def test_a_save_that_arrives_late_keeps_its_own_result(inline, tmp_path):
    population(tmp_path, pbt(False), frequency=1)
    for trial in assert_true_lineages(tmp_path).trials:
        saves = {r["name"]: r["iteration"] for r in trial.records() if r["kind"] == "checkpoint"}
        assert saves == {name: len(history_in(Path(trial.path, name))) for name in saves} != {}


def test_the_command_on_a_stock_run(inline, tmp_path):
    winner = population(tmp_path, pbt(True), callbacks=list).get_best_result()
    stretches = as_json("lineage", tmp_path, "--mode", "max")
    assert list(stretches[0]) == ["trial", "first_iteration", "last_iteration", "config"]
    history = history_in(winner.checkpoint.path)
    assert [s["config"]["lr"] for s in stretches] == [lr for (_, lr), _ in groupby(history)]
    assert Path(winner.path).name.startswith(stretches[-1]["trial"])
    table = output("lineage", tmp_path, "--mode", "max")
    assert "Every exploit" in table and all(s["trial"] in table for s in stretches)
    rows = output("lineage", tmp_path, "--mode", "max", "--format", "csv").splitlines()
    assert rows[0] == "trial,first_iteration,last_iteration,config/lr"


def test_without_pbt_there_is_one_stretch(tmp_path):
    write_sweep(tmp_path, by_seed({1: [5], 2: [9]}))
    (stretch,) = as_json("lineage", tmp_path)
    assert list(stretch.values()) == ["PPO_abcde_00001", 1, 3, {"lr": 2, "seed": 0}]
    assert "no exploit" in output("lineage", tmp_path)
