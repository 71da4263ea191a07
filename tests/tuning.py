"""Runs real Tuners the same way on every supported Ray version."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
import ray
from ray import train, tune

RAY_VERSION = tuple(int(part) for part in ray.__version__.split(".")[:2])
HAS_NEW_STACK = RAY_VERSION >= (2, 40)
counts_steps_once = pytest.mark.skipif(
    (2, 40) <= RAY_VERSION < (2, 53), reason="RLlib counts its steps twice after a restore"
)

_api = tune if hasattr(tune, "RunConfig") else train
RunConfig, CheckpointConfig = _api.RunConfig, _api.CheckpointConfig
FailureConfig, Checkpoint = _api.FailureConfig, _api.Checkpoint
report, get_checkpoint = _api.report, _api.get_checkpoint


def fit(trainable, storage, param_space=None, tune_config=None, **run_config):
    """Runs an experiment into `storage`/experiment. `tune_config` holds TuneConfig's keywords."""
    run_config.setdefault("name", "experiment")
    return tune.Tuner(
        trainable,
        param_space=param_space,
        tune_config=tune.TuneConfig(**(tune_config or {})),
        run_config=RunConfig(storage_path=str(storage), **run_config),
    ).fit()


def stored_rows(result):
    """A finished trial's result.json."""
    return [json.loads(line) for line in Path(result.path, "result.json").read_text().splitlines()]


def run_driver(code, *arguments, timeout=300, **options):
    """Runs Python code as a new driver process with a Ray of its own."""
    with tempfile.NamedTemporaryFile("w", suffix=".py") as script:
        script.write(code)
        script.flush()
        command = [sys.executable, script.name, *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, timeout=timeout, **options)


def tiny_ppo(new_stack=None, env="CartPole-v1"):
    """PPO that takes a fraction of a second an iteration, on this Ray's default API stack."""
    from ray.rllib.algorithms.ppo import PPOConfig

    config = PPOConfig().environment(env).framework("torch")
    if not HAS_NEW_STACK:
        config = config.training(sgd_minibatch_size=64, num_sgd_iter=1)
    else:
        config = config.training(minibatch_size=64, num_epochs=1)
    if HAS_NEW_STACK and new_stack is not False:
        config = config.rl_module(model_config={"fcnet_hiddens": [8]})
    else:
        config = config.training(model={"fcnet_hiddens": [8]})
    if HAS_NEW_STACK and new_stack is False:
        config = config.api_stack(
            enable_rl_module_and_learner=False, enable_env_runner_and_connector_v2=False
        )
    config = config.training(train_batch_size=128)
    if RAY_VERSION < (2, 20):
        return config.rollouts(num_rollout_workers=0)
    return config.env_runners(num_env_runners=0)
