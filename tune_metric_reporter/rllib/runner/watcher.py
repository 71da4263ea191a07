"""Watches a runner's env and keeps the state of its running episodes.

Steps are read at the env, not from RLlib's episodes. Those hold filtered observations, clipped
rewards and unscaled actions, lose some infos, and differ by stack.
"""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping
from functools import partial
from typing import Any

from ..track import Step, Track
from ..transport import Route
from .multi_agent import JointStep, MultiAgentFollower
from .recorder import EpisodeRecorder


class EnvWatcher(ABC):
    """Holds one episode per sub-env, so one that never ends is dropped when the next starts.

    Subclasses see what the env takes and gives by wrapping that one env object's methods.
    """

    def __init__(
        self, env: Any, tracks: Mapping[str, Track], route: Route, multi_agent: bool
    ) -> None:
        self.env = env
        self._tracks = tracks
        self._route = route
        self._multi_agent = multi_agent
        self._running: dict[Hashable, EpisodeRecorder | MultiAgentFollower] = {}

    def start(self, index: Any) -> None:
        self._running[index] = (
            MultiAgentFollower(self._tracks, self._first_observations(index))
            if self._multi_agent
            else EpisodeRecorder(self._tracks)
        )

    def step(self, index: Any, episode: Any) -> None:
        running = self._running[index]
        if isinstance(running, EpisodeRecorder):
            step = self._step(index)
            running.read_info(step.info)
            running.read_step(step)
        else:
            running.follow(self._joint_step(index), partial(self._policy_of, episode))

    def end(self, index: Any, episode: Any) -> None:
        running = self._running.pop(index, None)
        # The old stack passes the error in place of an episode whose env crashed.
        if running is None or isinstance(episode, Exception):
            return
        if isinstance(running, EpisodeRecorder):
            records = running.records()
        else:
            records = running.finish(partial(self._policy_of, episode))
        self._route.send(episode, records)

    @abstractmethod
    def _step(self, index: Any) -> Step:
        """The latest step of a single-agent sub-env."""

    @abstractmethod
    def _joint_step(self, index: Any) -> JointStep:
        """The latest step of a multi-agent sub-env."""

    @abstractmethod
    def _first_observations(self, index: Any) -> Mapping[Hashable, Any]:
        """What a multi-agent sub-env's reset has just returned."""

    @abstractmethod
    def _policy_of(self, episode: Any, key: Hashable) -> str | None:
        """The policy of agent `key`, or None if it is not an agent."""
