"""The resolver, the table, TensorBoard, `show` and `dataframe()` tell one story of each run."""

import json
import math
import random
import re
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from ray import tune

from tests.events import series
from tests.streams import STREAMS, load_stream, measured
from tests.tuning import CheckpointConfig, FailureConfig, fit
from tune_metric_reporter import (
    MetricError,
    MetricReporter,
    MetricResolver,
    default_callbacks,
    load_experiment,
    resolve_metric,
)
from tune_metric_reporter.cli import main

pytestmark = pytest.mark.usefixtures("inline")


class Replay(tune.Trainable):
    """Reports `results`. At iteration `fails_at` it fails once, and goes on with `retried`."""

    results = retried = ()
    fails_at = marker = None

    def step(self):
        if self.iteration + 1 == self.fails_at and not self.marker.exists():
            self.marker.touch()
            raise RuntimeError("a passing fault")
        results = self.retried if self.marker and self.marker.exists() else self.results
        return {**results[self.iteration], "done": self.iteration + 1 == len(results)}

    def save_checkpoint(self, checkpoint_dir):
        return {"nothing": None}

    def load_checkpoint(self, state):
        pass


class ResolverListener(tune.Callback):
    def __init__(self):
        self.values = []

    def on_trial_result(self, iteration, trials, trial, result, **info):
        self.values += [result["asked"]] if "asked" in result else []


def stories(storage, capsys, name, interval, checkpoint_frequency=0, **script):
    """Runs one trial, and returns what each part says of `name`."""
    listener = ResolverListener()
    grid = fit(
        type("Replay", (Replay,), script),
        storage,
        {"evaluation_interval": interval},
        callbacks=[MetricResolver({"asked": name}), listener, *default_callbacks()],
        progress_reporter=MetricReporter(metric_columns={name: "asked"}, live=False),
        checkpoint_config=CheckpointConfig(
            checkpoint_frequency=checkpoint_frequency, checkpoint_at_end=False
        ),
        failure_config=FailureConfig(max_failures=1),
    )
    lines = capsys.readouterr().out.splitlines()
    header, row = (
        re.split(r"\s{2,}", [line for line in lines if word in line][-1])
        for word in ("Trial name", "TERMINATED")
    )
    cell = dict(zip(header, row, strict=False)).get("asked", "-").rstrip("*")
    shown = CliRunner().invoke(main, ["show", grid[0].path, "--columns", name, "--format", "json"])
    assert shown.exit_code == 0, shown.output
    statistics = grid._experiment_analysis.trials[0].metric_analysis
    return {
        "resolver": listener.values,
        "dataframe": load_experiment(grid[0].path).dataframe(name)[name].dropna().tolist(),
        "charts": series(grid[0].path),
        "last": {
            "table": None if cell == "-" else float(cell),
            "show": json.loads(shown.stdout)[0][name],
            "get_best_result": statistics.get("asked", {}).get("last"),
        },
    }


def key_of(name, results):
    for result in reversed(results):
        try:
            return resolve_metric(name, result)
        except MetricError:
            continue
    return None


@pytest.mark.parametrize("stream", STREAMS)
def test_all_agree_on_a_recorded_run(stream, tmp_path, capsys):
    results = load_stream(stream)[:7]
    names = ("eval reward", "reward", "training_iteration")
    for name in names:
        key = key_of(name, results)
        if values := [flat[key] for flat in measured(results) if key in flat]:
            break
    interval = results[0]["config"].get("evaluation_interval")
    told = stories(tmp_path, capsys, name, interval, results=results)
    assert told["resolver"] == told["dataframe"] == pytest.approx(values)
    assert told["last"] == pytest.approx(dict.fromkeys(told["last"], values[-1]), rel=1e-3)
    if name != "training_iteration":
        scope = "evaluation" if name == "eval reward" else "(?!evaluation)"
        pattern = scope + r".*(?<!agent_)(?<!module_)episode_(reward|return)_mean"
        (curve,) = [points for tag, points in told["charts"].items() if re.fullmatch(pattern, tag)]
        assert [value for _, value in curve] == pytest.approx(values, rel=1e-6)


def generated_attempt(rng, kind, length):
    """Results in one of the ways that trainers leave gaps, and {iteration: what was measured}."""
    results, truth, latest = [], {}, math.nan
    for iteration in range(1, length + 1):
        is_measured = iteration % 3 == 0 if kind == "evaluation" else rng.random() < 0.5
        if is_measured or (iteration == 1 and kind != "evaluation"):
            truth[iteration] = latest = float(rng.choice([28, rng.randrange(1000)]))
        value = truth.get(iteration)
        result = {"num_env_steps_sampled_lifetime": 100 * iteration, "train": {"acc": -1}}
        if kind == "evaluation":
            result["evaluation"] = {"env_runners": {"episode_return_mean": latest}}
        elif kind == "episodes":
            result["env_runners"] = {"episode_return_mean": math.nan if value is None else value}
        elif value is not None or kind == "none":
            result["acc"] = np.array([value]) if kind == "array" else value
        results.append(result)
    return results, truth


KEYS = {
    "evaluation": ("evaluation/episode_reward_mean", "evaluation/env_runners/episode_return_mean"),
    "episodes": ("episode_reward_mean", "env_runners/episode_return_mean"),
    **dict.fromkeys(["absent", "none", "array"], ("acc", "acc")),
}


@pytest.mark.parametrize("seed", range(20))
def test_all_agree_on_a_generated_run_that_is_retried(seed, tmp_path, capsys):
    rng, kind = random.Random(seed), list(KEYS)[seed % len(KEYS)]
    length, frequency = rng.randint(7, 10), rng.choice([0, 1, 2, 4])
    fails_at = rng.randint(2, length)
    first, abandoned = generated_attempt(rng, kind, length)
    second, repeated = generated_attempt(rng, kind, length)
    saved = (fails_at - 1) // frequency * frequency if frequency else 0
    if kind == "evaluation":
        # A restored algorithm repeats its checkpoint's evaluation until its next.
        for at in range(saved, min(saved + 2 - saved % 3, length)):
            second[at]["evaluation"] = first[max(saved - 1, 0)]["evaluation"]
    before = {at: value for at, value in abandoned.items() if at < fails_at}
    after = {at: value for at, value in repeated.items() if at > saved}
    surviving = {at: value for at, value in before.items() if at <= saved} | after

    name, key = KEYS[kind]
    script = {"results": first, "retried": second, "marker": Path(tmp_path, "failed")}
    told = stories(tmp_path, capsys, name, 3, frequency, fails_at=fails_at, **script)
    assert told["resolver"] == told["dataframe"] == [*before.values(), *after.values()]
    assert told["charts"][key] == [(100 * at, value) for at, value in surviving.items()]
    last = list(surviving.values())[-1]
    # Only the latest values are kept, so one from before an abandoned value is not known again.
    is_known = after or max(before) <= saved
    assert told["last"] == dict.fromkeys(told["last"], last if is_known else None)
