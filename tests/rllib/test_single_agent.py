import gc
import logging

import pytest
from ray.rllib.algorithms.appo import APPOConfig
from ray.rllib.algorithms.dqn import DQNConfig
from ray.tune import register_env

from tests.rllib.envs import DictDrive, DiscreteDrive, Drive
from tests.rllib.runs import (
    DEFAULT_STACK,
    DRIVE_TRACKS,
    Audit,
    built,
    needs_new_stack,
    needs_support,
    on_both_stacks,
    on_both_stacks_and_each_ray,
    tiny_config,
    train,
    training,
)
from tune_metric_reporter.rllib import Track
from tune_metric_reporter.rllib.runner.recorder import EpisodeRecorder

pytestmark = [needs_support, pytest.mark.usefixtures("ray_cluster")]


@on_both_stacks
def test_each_short_episode_is_reported_once_in_the_iteration_it_ends(stack, tmp_path):
    audit = Audit(tmp_path)
    with built(tiny_config(stack, Drive, tmp_path)) as algorithm:
        for _ in range(4):
            audit.check_all([algorithm.train()["env_runners"]])
            # The old stack steps its env once more than it has sampled.
            assert len(audit.unreported) <= (stack == "old")


@on_both_stacks_and_each_ray
def test_long_episodes_are_whole_and_leave_gaps_between(stack, tmp_path):
    results = train(tiny_config(stack, Drive, tmp_path, lengths=(50, 50)), 7)
    assert Audit(tmp_path).check_all(training(results)) == [0, 0, 1, 0, 1, 0, 1]


@on_both_stacks_and_each_ray
def test_steps_hold_what_each_sub_env_saw_whatever_rllib_filters_or_clips(stack, tmp_path):
    tracks = {
        **DRIVE_TRACKS,
        "x": Track(lambda step: step.observation["x"]),
        "throttle": Track(lambda step: step.action["throttle"]),
    }
    config = tiny_config(stack, DictDrive, tmp_path, tracks).environment(clip_rewards=True)
    if stack == "old":
        config.env_runners(observation_filter="MeanStdFilter")
    else:
        from ray.rllib.connectors.env_to_module import FlattenObservations, MeanStdFilter

        config.env_runners(
            env_to_module_connector=lambda *_, **__: [FlattenObservations(), MeanStdFilter()]
        )
    config.env_runners(num_envs_per_env_runner=3)
    Audit(tmp_path, tracks).check_all(training(train(config, 4)))


@needs_new_stack
def test_sub_envs_in_their_own_processes_are_exact(tmp_path):
    from gymnasium.envs.registration import VectorizeMode

    config = tiny_config("new", Drive, tmp_path)
    config.env_runners(num_envs_per_env_runner=2, gym_env_vectorize_mode=VectorizeMode.ASYNC)
    Audit(tmp_path).check_all(training(train(config, 3)))


def test_sub_envs_in_their_own_actors_are_exact(tmp_path):
    register_env("drive", lambda config: Drive(config))
    config = tiny_config("old", "drive", tmp_path)
    config.env_runners(num_envs_per_env_runner=2, remote_worker_envs=True)
    Audit(tmp_path).check_all(training(train(config, 3)))


def test_dqn_with_many_sample_calls_an_iteration_is_exact(tmp_path):
    config = tiny_config(DEFAULT_STACK, DiscreteDrive, tmp_path, base=DQNConfig)
    Audit(tmp_path).check_all(training(train(config, 3)))


@on_both_stacks
def test_appo_sampling_in_the_background_is_exact(stack, tmp_path):
    config = tiny_config(stack, DiscreteDrive, tmp_path, base=APPOConfig)
    config.env_runners(num_env_runners=1, rollout_fragment_length=12)
    Audit(tmp_path).check_all(training(train(config, 4)))


@on_both_stacks_and_each_ray
def test_episodes_cut_off_by_a_crash_are_neither_counted_nor_kept(stack, tmp_path, monkeypatch):
    # pytest keeps each logged traceback, and with it the env that crashed.
    monkeypatch.setattr(logging.Logger, "exception", lambda *_, **__: None)
    config = tiny_config(stack, Drive, tmp_path, crashes=True)
    config.fault_tolerance(restart_failed_sub_environments=True)
    audit = Audit(tmp_path)
    with built(config) as algorithm:
        before = _live_recorders()
        assert sum(audit.check(algorithm.train()["env_runners"]) for _ in range(8)) > 10
        assert _live_recorders() <= before + 1
    assert len(audit.unreported) <= (stack == "old")


def _live_recorders():
    gc.collect()
    return sum(type(each) is EpisodeRecorder for each in gc.get_objects())


@on_both_stacks_and_each_ray
def test_a_restored_algorithm_reports_only_its_own_episodes(stack, tmp_path):
    audit = Audit(tmp_path / "ledgers")
    with built(tiny_config(stack, Drive, audit.folder)) as algorithm:
        audit.check_all([algorithm.train()["env_runners"]])
        algorithm.save(str(tmp_path / "checkpoint"))
        audit.check_all([algorithm.train()["env_runners"]])
        algorithm.restore(str(tmp_path / "checkpoint"))
        audit.check_all([algorithm.train()["env_runners"]])
    restored = type(algorithm).from_checkpoint(str(tmp_path / "checkpoint"))
    try:
        audit.check_all([restored.train()["env_runners"] for _ in range(2)])
    finally:
        restored.stop()
