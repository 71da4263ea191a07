"""Tiny RLlib configs for either stack, and an audit of results against the envs' ledgers."""

import json
import math
from contextlib import contextmanager
from statistics import fmean

import numpy as np
import pytest
import ray
from ray.rllib.algorithms.ppo import PPOConfig

from tune_metric_reporter.rllib import Track, episode_metrics

RAY = tuple(map(int, ray.__version__.split(".")[:2]))
SUPPORTED = RAY >= (2, 23)
HAS_NEW_STACK = RAY >= (2, 40)
DEFAULT_STACK = "new" if HAS_NEW_STACK else "old"

needs_support = pytest.mark.skipif(not SUPPORTED, reason="this Ray is refused")
needs_new_stack = pytest.mark.skipif(not HAS_NEW_STACK, reason="this Ray's new stack is refused")
on_both_stacks = pytest.mark.parametrize(
    "stack", ["old", pytest.param("new", marks=needs_new_stack)]
)
# For what differs by Ray version: on an older Ray, it is repeated on that Ray's default stack.
on_both_stacks_and_each_ray = pytest.mark.parametrize(
    "stack", [pytest.param(DEFAULT_STACK, marks=pytest.mark.integration), *["old"] * HAS_NEW_STACK]
)

REDUCERS = {"mean": fmean, "sum": sum, "min": min, "max": max, "last": lambda xs: xs[-1]}

DRIVE_TRACKS = {
    "id": Track("id", "last"),
    "cost": Track("cost", "sum"),
    "skid": Track("car/skid"),
    "gap": Track("gap", "min"),
    "x": Track(lambda step: step.observation[0], "last"),
    "throttle": Track(lambda step: step.action, "max"),
    "gain": Track(lambda step: step.reward, "sum"),
}
GAME_TRACKS = {
    "id": Track("id", "last"),
    "cost": Track("cost"),
    "wind": Track("__common__/wind", "sum"),
    "x": Track(lambda step: step.observation[0], "sum"),
    "throttle": Track(lambda step: step.action),
    "gain": Track(lambda step: step.reward, "sum"),
    "red": Track(lambda step: step.agent_id.startswith("red"), "sum"),
}


def team_of(agent_id, *_, **__):
    return agent_id.split("_")[0]


def tiny_config(stack, env, folder, tracks=DRIVE_TRACKS, base=PPOConfig, **env_config):
    """Samples 24 steps an iteration on a local runner."""
    new = stack == "new"
    env_config = {"folder": str(folder), "lengths": (3, 9), "stack": stack, **env_config}
    config = (
        base()
        .api_stack(enable_rl_module_and_learner=new, enable_env_runner_and_connector_v2=new)
        .environment(env, env_config=env_config)
        .framework("torch")
        .env_runners(num_env_runners=0)
        .training(train_batch_size=24)
        .reporting(min_time_s_per_iteration=0, min_sample_timesteps_per_iteration=24)
        .callbacks(episode_metrics(**tracks))
    )
    if base is PPOConfig and RAY > (2, 23):
        config.training(minibatch_size=8, num_epochs=1)
    elif base is PPOConfig:
        config.training(sgd_minibatch_size=8, num_sgd_iter=1)
    if new:
        return config.rl_module(model_config={"fcnet_hiddens": [4]})
    return config.training(model={"fcnet_hiddens": [4]})


@contextmanager
def built(config):
    algorithm = config.build_algo() if hasattr(config, "build_algo") else config.build()
    try:
        yield algorithm
    finally:
        algorithm.stop()


def train(config, iterations):
    with built(config) as algorithm:
        return [algorithm.train() for _ in range(iterations)]


class Audit:
    """Checks `env_runners` sections, one after another, against the ledgers in a folder."""

    def __init__(self, folder, tracks=DRIVE_TRACKS, teams=()):
        self.folder, self.tracks, self.teams = folder, tracks, teams
        self.reported = set()

    @property
    def unreported(self):
        return {int(path.stem) for path in self.folder.glob("*.json")} - self.reported

    def check(self, section):
        """Returns how many episodes the section reports."""
        ids = [int(number) for number in section["hist_stats"]["id"]]
        assert len(set(ids)) == len(ids)
        assert set(ids) <= self.unreported
        self.reported.update(ids)
        ledgers = [json.loads((self.folder / f"{each}.json").read_text()) for each in ids]
        figures = section["custom_metrics"]
        for name in self.tracks:
            truth = self._values(ledgers, name)
            assert section["hist_stats"][name] == pytest.approx(truth, rel=1e-12), name
            assert all(type(value) is float for value in section["hist_stats"][name])
            for stat, expected in _summary(truth).items():
                assert figures[f"{name}_{stat}"] == expected, (name, stat)
            for team in self.teams:
                for stat, expected in _summary(self._values(ledgers, name, team)).items():
                    assert figures[f"policy_{name}_{stat}"][team] == expected, (name, stat, team)
        assert "_episode_metrics" not in repr(section)
        return len(ids)

    def check_all(self, sections):
        """Also holds each count to RLlib's own, and returns the counts."""
        counts = [self.check(section) for section in sections]
        assert counts == [np.nan_to_num(section.get("num_episodes", 0)) for section in sections]
        assert any(counts)
        return counts

    def _values(self, ledgers, name, team=None):
        episodes = [
            [
                number
                for noted, agent, number in ledger
                if noted == name and (team is None or (agent and team_of(agent) == team))
            ]
            for ledger in ledgers
        ]
        return [REDUCERS[self.tracks[name].reduce](numbers) for numbers in episodes if numbers]


def _summary(values):
    figures = {stat: REDUCERS[stat](values or [math.nan]) for stat in ("mean", "min", "max")}
    return {
        stat: pytest.approx(figure, rel=1e-12, nan_ok=True)
        for stat, figure in {**figures, "count": len(values)}.items()
    }


def training(results):
    return [result["env_runners"] for result in results]
