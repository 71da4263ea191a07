"""CPU time of `compare` and `curves`, beside Ray's ExperimentAnalysis and a pandas groupby.

`python -m benchmarks.analysis 200` runs it on 200 trials instead of 20.
"""

import json
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import cpu_seconds, interleaved, print_table, replayed_results
from benchmarks.stored import real_experiment, write_experiment
from tune_metric_reporter import load_experiment
from tune_metric_reporter.metrics.notices import logger

RESULTS, REPEATS = 500, 5
REWARD, STEPS = "env_runners/episode_return_mean", "num_env_steps_sampled_lifetime"


def write_sweep(root, trials):
    """Recorded PPO results, as a sweep of learning rates with five seeds each."""
    folder = Path(write_experiment(real_experiment(root), root / "ppo", "2.61.0-ppo", trials, 1))
    results = list(replayed_results("2.61.0-ppo", RESULTS))
    for iteration, result in enumerate(results, 1):
        result[STEPS] = 4000.0 * iteration
        result["iterations_since_restore"] = iteration
    lines = folder / "lines"
    lines.write_text("".join(json.dumps(r, default=lambda v: v.tolist()) + "\n" for r in results))
    (state_file,) = folder.glob("experiment_state-*.json")
    state = json.loads(state_file.read_text())
    for number, entry in enumerate(state["trial_data"]):
        trial = json.loads(entry[0])
        trial["evaluated_params"] = {"lr": 1e-4 * (1 + number // REPEATS), "seed": number % REPEATS}
        trial["config"] |= trial["evaluated_params"]
        entry[0] = json.dumps(trial)
        own = folder / trial["relative_logdir"]
        (own / "params.json").write_text(
            json.dumps(results[0]["config"] | trial["evaluated_params"])
        )
        (own / "result.json").unlink()
        (own / "result.json").hardlink_to(lines)
    state_file.write_text(json.dumps(state))
    lines.unlink()
    return str(folder)


def by_hand(folder):
    from ray.tune import ExperimentAnalysis

    analysis = ExperimentAnalysis(folder)
    rows = pd.concat(
        analysis.trial_dataframes[t.trial_id][[STEPS, REWARD]].assign(lr=t.config["lr"], id=str(t))
        for t in analysis.trials
    )
    figures = ["count", "mean", "sem"]
    last = rows.groupby(["lr", "id"])[REWARD].last().groupby("lr").agg(figures)
    return last, rows.groupby(["lr", STEPS])[REWARD].agg(figures)


def both(folder):
    experiment = load_experiment(folder)
    return experiment.compare(), experiment.curves("reward")


def main(trials=20):
    logger.disabled = True
    with tempfile.TemporaryDirectory() as scratch:
        folder = write_sweep(Path(scratch), trials)
        answers = {}
        works = {
            "ray": lambda: answers.update(ray=by_hand(folder)),
            "compare": lambda: load_experiment(folder).compare(),
            "curves": lambda: load_experiment(folder).curves("reward"),
            "both": lambda: answers.update(ours=both(folder)),
        }
        measures = {name: partial(cpu_seconds, work) for name, work in works.items()}
        rays, *ours = interleaved(measures, rounds=3 if trials <= 20 else 1).values()
    for theirs, own in zip(answers["ray"], answers["ours"], strict=True):
        assert np.allclose(sorted(theirs["mean"].dropna()), sorted(own["mean"]))
    print_table(
        f"CPU seconds on {trials} trials of {RESULTS} PPO results, imports aside",
        ["ExperimentAnalysis and groupby", "compare", "curves", "both"],
        [[f"{rays:.2f}", *(f"{own:.2f} ({rays / own:.1f}x)" for own in ours)]],
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
