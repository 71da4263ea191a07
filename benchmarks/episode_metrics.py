"""How much two tracks slow CartPole sampling: `python -m benchmarks.episode_metrics`.

Three local runners take turns at short sample calls: one with tracks, one without, and a second
without, whose figure shows the noise. Each figure is the median, over the rounds, of a runner's CPU
time against the plain runner's in the same round, so other work on the machine barely moves it.
"""

import time
from contextlib import ExitStack
from statistics import median
from typing import Any

from tune_metric_reporter.local_ray import local_ray

ROUNDS = 200
STEPS_PER_SAMPLE = 96
SUB_ENV_COUNTS = (1, 8)


def main() -> None:
    import ray
    import torch
    from ray.rllib.algorithms.ppo import PPOConfig

    torch.set_num_threads(1)
    new_by_default = PPOConfig().enable_env_runner_and_connector_v2
    lines = [
        f"Ray {ray.__version__}, PPO on CartPole-v1, {ROUNDS} rounds of {STEPS_PER_SAMPLE} steps"
    ]
    with local_ray(num_cpus=1):
        for new_stack in (True, False) if new_by_default else (False,):
            lines += [_measure(new_stack, sub_envs) for sub_envs in SUB_ENV_COUNTS]
    print(*lines, sep="\n")


def _measure(new_stack: bool, sub_envs: int) -> str:
    from tune_metric_reporter.rllib import Track, episode_metrics

    two_tracks = episode_metrics(
        off_centre=Track("off_centre", reduce="sum"),
        pole_angle=Track(lambda step: abs(step.observation[2])),
    )
    with ExitStack() as stack:
        runners = []
        for callbacks in (None, two_tracks, None):
            algorithm = _build(new_stack, sub_envs, callbacks)
            stack.callback(algorithm.stop)
            has_runner = hasattr(algorithm, "env_runner")
            runners.append(algorithm.env_runner if has_runner else algorithm.workers.local_worker())
        rounds = [_time_round(runners, first=number) for number in range(ROUNDS)]

    microseconds = median(seconds[0] for seconds in rounds) / STEPS_PER_SAMPLE * 1e6
    slowdown, noise = (median(seconds[i] / seconds[0] - 1 for seconds in rounds) for i in (1, 2))
    return (
        f"{'new' if new_stack else 'old'} stack, {sub_envs} sub-env(s): {microseconds:4.0f} us"
        f" per step, two tracks {slowdown:+.1%}, no tracks {noise:+.1%}"
    )


def _time_round(runners: list[Any], first: int) -> list[float]:
    seconds = [0.0] * len(runners)
    for turn in range(first, first + len(runners)):
        index = turn % len(runners)
        start = time.thread_time()
        runners[index].sample()
        runners[index].get_metrics()
        seconds[index] = time.thread_time() - start
    return seconds


def _build(new_stack: bool, sub_envs: int, callbacks: Any) -> Any:
    import gymnasium as gym
    from ray.rllib.algorithms.ppo import PPOConfig
    from ray.tune import register_env

    class WithInfo(gym.Wrapper[Any, Any, Any, Any]):
        """CartPole's own info is empty, which would leave the info track nothing to do."""

        def step(self, action: Any) -> Any:
            observation, *outcome, _ = self.env.step(action)
            return observation, *outcome, {"off_centre": float(observation[0])}

    register_env("CartPoleWithInfo", lambda _: WithInfo(gym.make("CartPole-v1")))
    config = (
        PPOConfig()
        .api_stack(
            enable_rl_module_and_learner=new_stack, enable_env_runner_and_connector_v2=new_stack
        )
        .environment("CartPoleWithInfo")
        .framework("torch")
        .env_runners(
            num_env_runners=0,
            num_envs_per_env_runner=sub_envs,
            rollout_fragment_length=STEPS_PER_SAMPLE // sub_envs,
        )
        .training(train_batch_size=STEPS_PER_SAMPLE * 10)
        .debugging(seed=0)
        .callbacks(callbacks)
    )
    return config.build_algo() if hasattr(config, "build_algo") else config.build()


if __name__ == "__main__":
    main()
