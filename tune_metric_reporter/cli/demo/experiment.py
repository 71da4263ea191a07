"""The demo's experiment."""

import time
import warnings
from pathlib import Path
from typing import Any

from ray import train, tune

from ...tune.loggers.defaults import default_callbacks
from ...tune.reporter.metric_reporter import MetricReporter
from .learner import CorridorWalker

CONCURRENT_TRIALS = 3


def run_demo(storage: Path, stock: bool) -> Path:
    """Runs two learning rates with three seeds each, and returns the experiment's folder."""
    # Our run uses the names of RLlib 2.9, on which stock Ray would fail.
    reward, steps = "episode_reward_mean", "timesteps_total"
    ours: dict[str, Any] = {"progress_reporter": MetricReporter(), "callbacks": default_callbacks()}
    if stock:
        reward, steps, ours = (
            "env_runners/episode_return_mean",
            "num_env_steps_sampled_lifetime",
            {},
        )
    run_config: Any = getattr(tune, "RunConfig", None) or train.RunConfig
    name = time.strftime("demo_%Y-%m-%d_%H-%M-%S")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        results = tune.Tuner(
            CorridorWalker,
            param_space={"lr": tune.grid_search([0.02, 0.06]), "seed": tune.grid_search([1, 2, 3])},
            tune_config=tune.TuneConfig(
                metric=reward,
                mode="max",
                reuse_actors=True,
                trial_name_creator=lambda trial: f"walker_{trial.trial_id[-1]}",
            ),
            run_config=run_config(name, str(storage), stop={steps: 7000}, **ours),
        ).fit()
    if results.errors:
        raise results.errors[0]
    return storage / name
