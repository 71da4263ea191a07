"""Runs generated scripts under stock Ray and with our objects, and compares every decision.

The differences that docs/names.md allows are left out by construction or checked on their own:
a script here never has NaN or a repeated evaluation, and one on which stock Ray raises or
hangs only has to end, or be explained.
"""

import os
import random
import tempfile
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from ray import tune
from ray.tune import schedulers, stopper
from ray.tune.experiment import Trial
from ray.tune.search import Searcher

from tests.inline import inline_actors
from tests.tuning import RAY_VERSION, Checkpoint, CheckpointConfig, fit, get_checkpoint, report
from tune_metric_reporter import (
    DedupTBLogger,
    MetricError,
    MetricReporter,
    MetricResolver,
    default_callbacks,
)

SEEDS = range(int(os.environ.get("STOCK_SCRIPTS", 64)))
ITERATIONS, TRIALS = 8, 3
SCHEDULERS = ("FIFO", "ASHA", "HyperBand", "median", "PBT", "synchronous PBT", "PB2", "own")
STOPPERS = ("none", "dict", "trial plateau", "experiment plateau", "function", "combined")


class Key(str, Enum):
    ACCURACY = "accuracy"


@dataclass
class Script:
    """`name` is what every part of the run is given. It is reported at `measured` iterations."""

    seed: int
    name: str
    is_enum: bool
    measured: list[int]
    #: Keys that every result holds, with values that would win any comparison.
    decoys: list[str]
    scheduler: str
    stopper: str
    mode: str
    is_strict: bool
    is_function: bool

    @classmethod
    def generate(cls, seed):
        rng = random.Random(seed)
        name = rng.choice(["accuracy", "accuracy", "val/accuracy"])
        first, every = rng.choice([(1, 1), (1, 1), (3, 1), (2, 2), (2, 2), (4, 4), (99, 1)])
        decoys = ["train/" + name, "head/accuracy", "acuracy", "accuracy_top5", "Accuracy"]
        return cls(
            seed,
            name,
            is_enum=name == "accuracy" and rng.random() < 0.3,
            measured=list(range(first, ITERATIONS + 1, every)),
            decoys=rng.sample(decoys, rng.randint(0, 2)),
            scheduler=SCHEDULERS[seed % len(SCHEDULERS)],
            stopper=rng.choice(STOPPERS),
            mode=rng.choice(["min", "max"]),
            is_strict=rng.random() < (0.6 if first == 1 else 0.15),
            is_function=rng.random() < 0.5,
        )

    def result(self, skill, iteration):
        flat = dict.fromkeys(self.decoys, 99 if self.mode == "max" else -99)
        if iteration in self.measured:
            rng = random.Random(f"{self.seed} {skill} {min(iteration, 5)}")
            flat[Key.ACCURACY if self.is_enum else self.name] = round(rng.random(), 3)
        result = {"skill": skill, "step": iteration}
        for path, value in flat.items():
            *groups, key = path.split("/") if "/" in path else [path]
            branch = result
            for group in groups:
                branch = branch.setdefault(group, {})
            branch[key] = value
        return result

    def trainable(self):
        script = self

        def function(config):
            skill, done = config["skill"], 0
            if checkpoint := get_checkpoint():
                skill, done = map(int, Path(checkpoint.path, "state").read_text().split())
            for iteration in range(done + 1, ITERATIONS + 1):
                with tempfile.TemporaryDirectory() as folder:
                    Path(folder, "state").write_text(f"{skill} {iteration}")
                    saved = Checkpoint.from_directory(folder)
                    report(script.result(skill, iteration), checkpoint=saved)

        class Class(tune.Trainable):
            def setup(self, config):
                self.skill = config["skill"]

            def step(self):
                iteration = self.iteration + 1
                return script.result(self.skill, iteration) | {"done": iteration >= ITERATIONS}

            def save_checkpoint(self, checkpoint_dir):
                return {"skill": self.skill}

            def load_checkpoint(self, state):
                self.skill = state["skill"]

        return function if self.is_function else Class

    def new_scheduler(self):
        time = {"time_attr": "training_iteration"}
        population = {**time, "perturbation_interval": 2, "require_attrs": self.seed % 3 == 0}
        mutations = {**population, "hyperparam_mutations": {"lr": [0.1, 0.2, 0.4]}}
        if self.scheduler == "PB2":
            from ray.tune.schedulers.pb2 import PB2

            return PB2(
                **population | {"perturbation_interval": 3}, hyperparam_bounds={"lr": [0, 1]}
            )
        return {
            "FIFO": schedulers.FIFOScheduler(),
            "ASHA": schedulers.ASHAScheduler(**time, max_t=ITERATIONS, reduction_factor=2),
            "HyperBand": schedulers.HyperBandScheduler(**time, max_t=8, reduction_factor=4),
            "median": schedulers.MedianStoppingRule(**time, grace_period=1, min_samples_required=1),
            "PBT": schedulers.PopulationBasedTraining(**mutations),
            "synchronous PBT": schedulers.PopulationBasedTraining(**mutations, synch=True),
            "own": OwnScheduler(),
        }[self.scheduler]

    def new_stopper(self):
        name = self.name
        plateau = stopper.TrialPlateauStopper(name, num_results=2, grace_period=3)
        return {
            "none": None,
            "dict": {name: 0.8},
            "trial plateau": plateau,
            "experiment plateau": stopper.ExperimentPlateauStopper(name, top=3, mode=self.mode),
            "function": lambda trial_id, result: result.get("accuracy", 0) > 0.8,
            "combined": stopper.CombinedStopper(plateau, stopper.MaximumIterationStopper(7)),
        }[self.stopper]

    @property
    def has_plateau_that_stock_ray_never_finds(self):
        is_sparse = len(self.measured) > 1 and self.measured[1] > self.measured[0] + 1
        return self.stopper in ("trial plateau", "combined") and (is_sparse or "/" in self.name)


class OwnScheduler(schedulers.FIFOScheduler):
    def on_trial_result(self, tune_controller, trial, result):
        is_done = result["step"] > 5 or result.get(self.metric, 0) > 0.9
        return self.STOP if is_done else self.CONTINUE


class Listener(Searcher):
    def __init__(self):
        super().__init__()
        self.skills, self.heard, self.scores = {}, [], {}

    def set_search_properties(self, metric, mode, config, **spec):
        self._metric, self._mode = metric, mode
        return True

    def suggest(self, trial_id):
        return {"skill": self.skills.setdefault(trial_id, len(self.skills)), "lr": 0.2}

    def on_trial_result(self, trial_id, result):
        self.heard.append((self.skills[trial_id], result["step"], result.get(self.metric)))

    def on_trial_complete(self, trial_id, result=None, error=False):
        self.scores[self.skills[trial_id]] = (result or {}).get(self.metric)


class History(tune.Callback):
    """Every result in the order handled. A clone shows as a trial with another's skill."""

    def __init__(self):
        self.results = []

    def on_step_end(self, iteration, trials, **info):
        if iteration > 1000:
            raise RuntimeError("The run hangs.")

    def on_trial_result(self, iteration, trials, trial, result, **info):
        self.results.append((trials.index(trial), result["skill"], result["step"], result["done"]))


def outcome(script, storage, **ours):
    random.seed(script.seed)
    np.random.seed(script.seed)
    history, searcher = History(), None if "PB" in script.scheduler else Listener()
    space = {} if searcher else {"skill": tune.grid_search(range(TRIALS)), "lr": 0.2}
    tune_config = {"metric": script.name, "mode": script.mode, "scheduler": script.new_scheduler()}
    tune_config |= {"search_alg": searcher, "num_samples": TRIALS} if searcher else {}
    frequency = {} if script.is_function else {"checkpoint_frequency": 1}
    keep = None if "PB" in script.scheduler else 2
    grid = fit(
        script.trainable(),
        storage,
        space,
        tune_config,
        stop=script.new_stopper(),
        checkpoint_config=CheckpointConfig(keep, script.name, script.mode, **frequency),
        **ours | {"callbacks": [history, *ours.get("callbacks", ())]},
        verbose=0,
    )
    analysis = grid._experiment_analysis
    best = [analysis.get_best_trial(scope=scope) for scope in ("last", "all", "avg")]
    return {
        "results": history.results,
        "errors": [result.error is not None for result in grid],
        "kept": [[metrics["step"] for _, metrics in result.best_checkpoints] for result in grid],
        "heard": searcher and searcher.heard,
        "scores": searcher.scores if searcher else {},
        "best": [trial and analysis.trials.index(trial) for trial in best],
    }


def our_objects(seed):
    choices = [[DedupTBLogger()], [MetricResolver()], default_callbacks(), []]
    callbacks = random.Random(seed).choice(choices)
    return {"callbacks": callbacks} if callbacks else {"progress_reporter": MetricReporter()}


@pytest.fixture
def repeatable(ray_cluster, monkeypatch):
    """Tune keeps trials in sets, so their order must not depend on addresses or random ids."""

    monkeypatch.setenv("TUNE_DISABLE_AUTO_CALLBACK_LOGGERS", "1")
    monkeypatch.setenv("TUNE_MAX_PENDING_TRIALS_PG", str(TRIALS))
    with inline_actors(), patch.object(Trial, "__hash__", lambda trial: 0):
        yield


@pytest.mark.parametrize("seed", SEEDS)
def test_a_script_decides_as_under_stock_ray(seed, repeatable, tmp_path, monkeypatch):
    script = Script.generate(seed)
    if script.has_plateau_that_stock_ray_never_finds:
        script.stopper = "dict"
    monkeypatch.setenv("TUNE_DISABLE_STRICT_METRIC_CHECKING", "0" if script.is_strict else "1")
    try:
        stock = outcome(script, tmp_path / "stock")
    except Exception:
        stock = None
    if stock is None or any(stock["errors"]):
        # We may end the run too, but only by naming the cause.
        try:
            assert not any(outcome(script, tmp_path / "ours", **our_objects(seed))["errors"])
        except MetricError as error:
            assert error.name == script.name
        return
    ours = outcome(script, tmp_path / "ours", **our_objects(seed))
    # A trial that ends in a gap has no score under stock Ray, and its last real value with us.
    for skill, score in stock["scores"].items():
        steps = [step for _, s, step, _ in stock["results"] if s == skill]
        last = max(set(steps) & set(script.measured), default=None)
        if score is None and last and ours["scores"][skill] is not None:
            nested = script.result(skill, last)
            stock["scores"][skill] = nested.get("val", nested)["accuracy"]
    if any(ends_as_an_unmeasured_clone(script, stock["results"], at) for at in range(TRIALS)):
        stock["best"] = ours["best"]  # Stock Ray still ranks it by the weights that it gave up.
    if RAY_VERSION < (2, 61) and ("/" in script.name or len(script.measured) < ITERATIONS):
        stock["kept"] = ours["kept"]  # Stock Ray misplaces a missing or nested score.
    assert ours == stock, script


def ends_as_an_unmeasured_clone(script, results, trial):
    own = [(skill, step) for at, skill, step, _ in results if at == trial]
    since_cloning = [step for skill, step in own if skill == own[-1][0]]
    return len(since_cloning) < len(own) and not set(since_cloning) & set(script.measured)
