"""Reads steps from the new API stack's envs."""

from collections.abc import Hashable, Mapping
from typing import Any

from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv
from gymnasium.vector.utils import iterate
from numpy import ndarray

from ..track import Step, Track
from ..transport import Route
from .multi_agent import JointStep
from .watcher import EnvWatcher


class NewStackWatcher(EnvWatcher):
    """For a vector env, which steps all of a runner's sub-envs in one call."""

    def __init__(
        self, env: Any, tracks: Mapping[str, Track], route: Route, multi_agent: bool
    ) -> None:
        super().__init__(env, tracks, route, multi_agent)
        # The latest step, indexed by sub-env.
        self._actions: Any = ()
        self._observations: Any = ()
        self._result: Any = ()
        self._own_infos: dict[int, Mapping[Any, Any]] = {}
        self._env_step, env.step = env.step, self._step_env
        vector = env.unwrapped
        if isinstance(vector, (SyncVectorEnv, AsyncVectorEnv)):
            self._env_add_info = vector._add_info
            vector._add_info = self._add_info  # type: ignore[method-assign,assignment]

    def _step_env(self, actions: Any) -> Any:
        self._result = self._env_step(actions)
        self._actions, self._observations = actions, self._result[0]
        # Arrays and multi-agent lists can be indexed as they are, and splitting them is slow.
        if not self._multi_agent:
            if type(actions) is not ndarray:
                self._actions = list(iterate(self.env.action_space, actions))
            if type(self._observations) is not ndarray:
                self._observations = list(iterate(self.env.observation_space, self._observations))
        return self._result

    def _add_info(self, merged: dict[str, Any], info: dict[str, Any], index: int) -> dict[str, Any]:
        """Keeps each sub-env's own info.

        gymnasium merges them, casting each key to its type in the first: after a 0, 0.5 becomes 0.
        """
        merged = self._env_add_info(merged, info, index)
        self._own_infos[index] = info  # Only now, as the call above recurses into nested dicts.
        return merged

    def _step(self, index: Any) -> Step:
        _, rewards, _, _, infos = self._result
        info = (self._own_infos or infos)[index]
        return Step(self._observations[index], self._actions[index], float(rewards[index]), info)

    def _joint_step(self, index: Any) -> JointStep:
        return JointStep(self._actions[index], *(column[index] for column in self._result))

    def _first_observations(self, index: Any) -> Mapping[Hashable, Any]:
        # The episode's copy has been through the connectors by now.
        return dict(self.env.unwrapped._observations[index])

    def _policy_of(self, episode: Any, key: Hashable) -> str | None:
        is_agent = key in episode.agent_episodes or key in episode.action_space
        return str(episode.module_for(key)) if is_agent else None


class UnvectorizedWatcher(NewStackWatcher):
    """For the multi-agent runner before Ray 2.43, which steps its one env directly."""

    def __init__(self, env: Any, tracks: Mapping[str, Track], route: Route) -> None:
        super().__init__(env, tracks, route, multi_agent=True)
        self._first: Mapping[Hashable, Any] = {}
        self._env_reset, env.reset = env.reset, self._reset_env

    def _reset_env(self, **kwargs: Any) -> Any:
        observations, infos = self._env_reset(**kwargs)
        self._first = dict(observations)
        return observations, infos

    def _joint_step(self, index: Any) -> JointStep:
        return JointStep(self._actions, *self._result)

    def _first_observations(self, index: Any) -> Mapping[Hashable, Any]:
        return self._first
