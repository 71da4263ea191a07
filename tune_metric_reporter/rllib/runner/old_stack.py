"""Reads steps from the old API stack's `BaseEnv`."""

from collections.abc import Hashable, Mapping
from typing import Any

from ray.rllib.env.vector_env import VectorEnvWrapper

from ..track import Step, Track
from ..transport import Route
from .multi_agent import JointStep
from .watcher import EnvWatcher


class OldStackWatcher(EnvWatcher):
    def __init__(self, env: Any, tracks: Mapping[str, Track], route: Route) -> None:
        multi_agent = getattr(env, "multiagent", not isinstance(env, VectorEnvWrapper))
        super().__init__(env, tracks, route, multi_agent)
        self._actions: dict[Hashable, Mapping[Hashable, Any]] = {}
        self._polled: Any = ()
        self._env_send_actions, env.send_actions = env.send_actions, self._send_actions
        self._env_poll, env.poll = env.poll, self._poll

    def _send_actions(self, action_dict: Mapping[Hashable, Any]) -> None:
        # Remote sub-envs answer in their own time, so a call need not cover them all.
        self._actions.update(action_dict)
        self._env_send_actions(action_dict)

    def _poll(self) -> Any:
        self._polled = self._env_poll()
        return self._polled

    def _step(self, index: Any) -> Step:
        observations, rewards, _, _, infos, _ = self._polled
        ((agent, action),) = self._actions.pop(index).items()
        reward, info = float(rewards[index][agent]), infos[index].get(agent) or {}
        return Step(observations[index][agent], action, reward, info)

    def _joint_step(self, index: Any) -> JointStep:
        return JointStep(self._actions.pop(index, {}), *(each[index] for each in self._polled[:5]))

    def _first_observations(self, index: Any) -> Mapping[Hashable, Any]:
        states = getattr(self.env, "env_states", None)
        if states is not None:
            return dict(states[index].last_obs)
        return dict(self._polled[0].get(index, {})) if self._polled else {}

    def _policy_of(self, episode: Any, key: Hashable) -> str | None:
        return None if key == "__common__" else str(episode.policy_for(key))
