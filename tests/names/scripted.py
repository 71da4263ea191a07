"""A trainable that reports what it is told to, shaped like today's RLlib."""

import math
import time

from ray import tune

from tests.tuning import CheckpointConfig, fit
from tune_metric_reporter import MetricResolver

NAN = math.nan
STEPS = 100
REWARD = "env_runners/episode_return_mean"
OLD_NAMES = {"metric": "episode_reward_mean", "mode": "max", "time_attr": "timesteps_total"}


class Scripted(tune.Trainable):
    """Its reward is the `skill` that it began with, or was cloned from.

    `first` is the first iteration with a reward, `every` how often one comes from then on,
    `diverges` the iteration from which the loss is NaN, `ends` its last, `fails` the one that
    raises, and `seconds` how long each takes.
    """

    def setup(self, config):
        self.state = {"steps": 0, "skill": config.get("skill", 1), "first": config.get("first", 1)}

    def step(self):
        time.sleep(self.config.get("seconds", 0))
        self.state["steps"] += STEPS
        if self.state["steps"] == STEPS * self.config.get("fails", 0):
            raise RuntimeError("a lasting fault")
        iteration, skill = self.state["steps"] // STEPS, self.state["skill"]
        since_first = iteration - self.state["first"]
        has_reward = since_first >= 0 and since_first % self.config.get("every", 1) == 0
        result = {
            "num_env_steps_sampled_lifetime": self.state["steps"],
            "env_runners": {"episode_return_mean": skill if has_reward else NAN},
            "learners": {"p": {"total_loss": -skill}},
            "skill": skill,
        }
        result["done"] = iteration == self.config.get("ends")
        if iteration >= self.config.get("diverges", math.inf):
            result["learners"]["p"]["total_loss"] = NAN
        return result

    def save_checkpoint(self, checkpoint_dir):
        return dict(self.state)

    def load_checkpoint(self, state):
        self.state = dict(state)

    def reset_config(self, config):
        self.setup(config)
        return True


def run_scripted(storage, trials, tune_config=None, **run_config):
    """Runs one trial for each config in `trials`, and returns the results in that order."""
    run_config.setdefault("callbacks", [MetricResolver()])
    run_config.setdefault("checkpoint_config", CheckpointConfig(checkpoint_at_end=False))
    space = {"index": tune.grid_search(range(len(trials))), "lr": 0.5}
    for key, default in {
        "skill": 1,
        "first": 1,
        "every": 1,
        "diverges": 10**9,
        "ends": 0,
        "fails": 0,
        "seconds": 0,
    }.items():
        values = [trial.get(key, default) for trial in trials]
        space[key] = tune.sample_from(lambda config, values=values: values[config["index"]])
    tune_config = {"reuse_actors": True, **(tune_config or {})}
    grid = fit(Scripted, storage, space, tune_config, verbose=0, **run_config)
    assert len(grid.errors) == sum("fails" in trial for trial in trials)
    return grid


def last_iterations(grid):
    return [result.metrics["training_iteration"] for result in grid]
