"""Drives callbacks as Tune does, without a cluster."""

import math
from contextlib import contextmanager
from pathlib import Path

from ray import tune

REWARD = "env_runners/episode_return_mean"


class Trial:
    checkpoint, status, experiment_dir_name = None, "RUNNING", "sweep"

    def __init__(self, parent, config=None, name="trial"):
        self.trial_id, self.config, self.last_result = name, config or {}, {}
        self.local_path, self.evaluated_params = str(Path(parent, name)), {}
        self.init_local_path()

    def __str__(self):
        return self.trial_id

    def init_local_path(self):
        Path(self.local_path).mkdir(parents=True, exist_ok=True)

    def is_finished(self):
        return False


@contextmanager
def running(callback, trial):
    """Gives a function that reports a result. The trial completes when the block ends."""
    hook = {"iteration": 0, "trials": [trial], "trial": trial}

    def report(result):
        iteration = trial.last_result.get("training_iteration", 0) + 1
        result = {"training_iteration": iteration, **result}
        callback.on_trial_result(**hook, result=result)
        trial.last_result = result

    callback.setup()
    callback.on_trial_start(**hook)
    try:
        yield report
        callback.on_trial_complete(**hook)
    finally:
        callback.on_experiment_end(trials=[trial])


def log_all(callback, trial, results):
    with running(callback, trial) as report:
        for result in results:
            report(result)


class Learner(tune.Trainable):
    """Reports as RLlib's new stack does, with no episode in the first iteration."""

    def setup(self, config):
        self.score, self.env_steps = 0.0, 0

    def step(self):
        if self.iteration == self.config.get("fails_at"):
            marker = Path(f"{self.config['marker']}-{self.trial_id}")
            if not (self.config.get("recovers") and marker.exists()):
                marker.touch()
                raise RuntimeError("The env crashed.")
        self.score += self.config.get("lr", 1)
        # A better rate also takes fewer env steps, so cloning it takes a trial's steps back.
        self.env_steps += 100 // self.config.get("lr", 1)
        reward = self.score if self.iteration else math.nan
        return {
            "num_env_steps_sampled_lifetime": self.env_steps,
            "env_runners": {
                "episode_return_mean": reward,
                "agent_episode_return_mean": {"default_agent": reward},
            },
            "timers": {"sample": 0.5},
        }

    def save_checkpoint(self, folder):
        return {"score": self.score, "env_steps": self.env_steps}

    def load_checkpoint(self, state):
        self.score, self.env_steps = state["score"], state["env_steps"]


def measured(rows, read=lambda row: row["env_runners"]["episode_return_mean"]):
    """The (env steps, value) points of a result.json, by default of the reward."""
    points = [(row["num_env_steps_sampled_lifetime"], read(row)) for row in rows]
    return [(step, value) for step, value in points if not math.isnan(value)]
