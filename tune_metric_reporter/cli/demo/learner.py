"""A tiny reinforcement learner that needs no torch and reports as today's RLlib does."""

import math
import random
import time
from statistics import fmean
from typing import Any

from ray import tune

CORRIDOR_LENGTH = 8
MAX_EPISODE_STEPS = 40
STEPS_PER_ITERATION = 400
EVALUATION_INTERVAL = 4

# Leaves time to watch the table move.
_SECONDS_PER_ITERATION = 0.15


class CorridorWalker(tune.Trainable):
    """Learns by REINFORCE to walk right along a corridor, at a cost for each step."""

    def setup(self, config: dict[str, Any]) -> None:
        self._random = random.Random(config["seed"])
        self._state: dict[str, Any] = {"logits": [0.0] * CORRIDOR_LENGTH, "steps": 0}

    def step(self) -> dict[str, Any]:
        started = time.perf_counter()
        episodes: list[list[tuple[int, bool]]] = []
        while sum(map(len, episodes)) < STEPS_PER_ITERATION:
            episodes.append(self._play())
        loss = self._learn(episodes)
        self._state["steps"] += sum(map(len, episodes))
        result = {
            "timers": {"training_iteration": time.perf_counter() - started},
            "env_runners": _statistics(episodes),
            "learners": {"default_policy": {"total_loss": loss}},
            "num_training_step_calls_per_iteration": 1,
            "num_env_steps_sampled_lifetime": self._state["steps"],
            "fault_tolerance": {"num_healthy_workers": 0, "num_remote_worker_restarts": 0},
        }
        if (self.iteration + 1) % EVALUATION_INTERVAL == 0:
            result["evaluation"] = {"env_runners": _statistics([self._play() for _ in range(20)])}
        time.sleep(_SECONDS_PER_ITERATION)
        return result

    def save_checkpoint(self, checkpoint_dir: str) -> dict[str, Any]:
        return self._state

    def load_checkpoint(self, checkpoint: dict[str, Any] | None) -> None:
        self._state = checkpoint or self._state

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self.setup(new_config)
        return True

    def _chance_of_right(self, cell: int) -> float:
        return (1 + math.tanh(self._state["logits"][cell] / 2)) / 2

    def _play(self) -> list[tuple[int, bool]]:
        """One episode, as (cell, whether it went right) for each step."""
        cell = 0
        moves: list[tuple[int, bool]] = []
        while cell < CORRIDOR_LENGTH and len(moves) < MAX_EPISODE_STEPS:
            goes_right = self._random.random() < self._chance_of_right(cell)
            moves.append((cell, goes_right))
            cell = cell + 1 if goes_right else max(cell - 1, 0)
        return moves

    def _learn(self, episodes: list[list[tuple[int, bool]]]) -> float:
        baseline = fmean(map(_episode_return, episodes))
        gradient, loss = [0.0] * CORRIDOR_LENGTH, 0.0
        for moves in episodes:
            weight = (_episode_return(moves) - baseline) / len(episodes)
            for cell, goes_right in moves:
                chance = self._chance_of_right(cell)
                gradient[cell] += weight * (goes_right - chance)
                loss -= weight * math.log(chance if goes_right else 1 - chance)
        for cell, slope in enumerate(gradient):
            self._state["logits"][cell] += self.config["lr"] * slope
        return loss


def _episode_return(moves: list[tuple[int, bool]]) -> float:
    return MAX_EPISODE_STEPS - len(moves)


def _statistics(episodes: list[list[tuple[int, bool]]]) -> dict[str, Any]:
    returns = list(map(_episode_return, episodes))
    bumps = [moves.count((0, False)) for moves in episodes]
    return {
        "episode_return_mean": fmean(returns),
        "episode_return_min": min(returns),
        "episode_return_max": max(returns),
        "episode_len_mean": fmean(map(len, episodes)),
        "agent_episode_return_mean": {"default_agent": fmean(returns)},
        "module_episode_return_mean": {"default_policy": fmean(returns)},
        "num_episodes": len(episodes),
        "custom_metrics": {"wall_bumps_mean": fmean(bumps)},
        "hist_stats": {"wall_bumps": bumps},
    }
