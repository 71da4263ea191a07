"""examples/plain_loop.py, with real PPO."""

import json
import runpy
import signal
from pathlib import Path
from unittest.mock import patch

import pytest

from tests.events import series, session
from tests.tuning import counts_steps_once, tiny_ppo
from tune_metric_reporter import get_metric, load_experiment

EXAMPLE = Path(__file__).parents[2] / "examples" / "plain_loop.py"


@counts_steps_once
@pytest.mark.integration
def test_a_ppo_loop_that_is_interrupted_and_resumed_gives_one_true_curve(ray_cluster, tmp_path):
    from ray.rllib.algorithms.ppo import PPO

    main, train = runpy.run_path(str(EXAMPLE))["main"], PPO.train

    def train_until_ctrl_c(algo):
        if algo.iteration == 4:
            signal.default_int_handler(signal.SIGINT, None)
        return train(algo)

    with patch.object(PPO, "train", train_until_ctrl_c), pytest.raises(KeyboardInterrupt):
        main(tiny_ppo(), tmp_path, iterations=5, checkpoint_every=3)
    assert load_experiment(tmp_path).trials[0].status == "PAUSED"
    main(tiny_ppo(), tmp_path, iterations=5, checkpoint_every=3)

    rows = [json.loads(line) for line in (tmp_path / "result.json").read_text().splitlines()]
    assert [row["training_iteration"] for row in rows] == [1, 2, 3, 4, 4, 5]
    surviving = rows[:3] + rows[4:]
    steps = [get_metric("timesteps_total", row) for row in surviving]
    assert steps == [128, 256, 384, 512, 640]
    rewards = [pytest.approx(get_metric("episode_reward_mean", row)) for row in surviving]
    curves = series(tmp_path)
    curve = curves.get("env_runners/episode_return_mean") or curves["episode_reward_mean"]
    assert curve == list(zip(steps, rewards, strict=True))
    parameters, status = session(tmp_path)
    assert (parameters["env"], status) == ("CartPole-v1", "success")
    assert load_experiment(tmp_path).trials[0].status == "TERMINATED"
