"""Refuses the set-ups in which the figures could not be right."""

import re
from typing import Any

import ray
from ray.rllib.env.external_env import ExternalEnv

_OLDEST_RAY = (2, 23)
_OLDEST_NEW_STACK = (2, 40)


class UnsupportedSetupError(RuntimeError):
    """This Ray version, API stack or env cannot give exact per-episode metrics."""


def uses_new_stack(config: Any) -> bool:
    return bool(config.enable_env_runner_and_connector_v2)


def _ray_version() -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", ray.__version__)[:2]))


def supports_new_stack() -> bool:
    return _ray_version() >= _OLDEST_NEW_STACK


def check_ray_version() -> None:
    if _ray_version() < _OLDEST_RAY:
        raise UnsupportedSetupError(
            f"episode_metrics() needs Ray {'.'.join(map(str, _OLDEST_RAY))} or later, and this is"
            f" Ray {ray.__version__}, whose results have no `env_runners` section. Upgrade Ray."
        )


def check_config(config: Any) -> None:
    if uses_new_stack(config):
        if not supports_new_stack():
            raise UnsupportedSetupError(
                f"episode_metrics() cannot count each episode once on the new API stack of Ray"
                f" {ray.__version__}. Upgrade to Ray 2.40 or later, or use the old stack:"
                " config.api_stack(enable_rl_module_and_learner=False,"
                " enable_env_runner_and_connector_v2=False)."
            )
    # Later versions keep the attribute, set to a placeholder, and always use connectors.
    elif getattr(config, "enable_connectors", True) is False:
        raise UnsupportedSetupError(
            "episode_metrics() does not work with the sampler that enable_connectors=False selects."
            " Remove that setting."
        )


def check_old_stack_env(env: Any) -> None:
    from ray.rllib.env.wrappers.atari_wrappers import MonitorEnv, get_wrapper_by_cls

    if isinstance(env, ExternalEnv):
        raise UnsupportedSetupError(
            "episode_metrics() cannot see the actions that an ExternalEnv takes."
            " Use a gymnasium.Env or a MultiAgentEnv."
        )
    if get_wrapper_by_cls(env, MonitorEnv) is not None:
        raise UnsupportedSetupError(
            "episode_metrics() cannot report on an env in RLlib's Atari wrappers on the old API"
            " stack, which discards custom episode data for them. Use the new stack."
        )
