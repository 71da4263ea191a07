"""Feeds a recorder from a multi-agent episode, one `env.step()` at a time."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..track import Step, Track
from .recorder import EpisodeRecorder, Record

# None for a key that is no agent's, such as `__common__`.
PolicyOf = Callable[[Hashable], str | None]

_NO_ACTION = object()


class JointStep(NamedTuple):
    """One `step()` of a multi-agent env. Each field is keyed by agent."""

    actions: Mapping[Hashable, Any]
    observations: Mapping[Hashable, Any]
    rewards: Mapping[Hashable, float]
    terminateds: Mapping[Hashable, bool]
    truncateds: Mapping[Hashable, bool]
    infos: Mapping[Hashable, Any]


@dataclass(slots=True)
class _Agent:
    """What is known so far of an agent's next `Step`."""

    observation: Any = None
    action: Any = _NO_ACTION
    reward: float = 0.0
    info: Mapping[Any, Any] | None = None


class MultiAgentFollower:
    """Pairs each action with its outcome, which in a turn-based env comes several steps later."""

    def __init__(self, tracks: Mapping[str, Track], observations: Mapping[Hashable, Any]) -> None:
        self._recorder = EpisodeRecorder(tracks)
        self._agents = {agent_id: _Agent(seen) for agent_id, seen in observations.items()}
        self._finished: set[Hashable] = set()

    def follow(self, joint: JointStep, policy_of: PolicyOf) -> None:
        for agent_id, action in joint.actions.items():
            self._agent(agent_id).action = action
        for agent_id, reward in joint.rewards.items():
            self._agent(agent_id).reward += float(reward)
        self._read_infos(joint.infos, policy_of)
        for agent_id, observation in joint.observations.items():
            self._agent(agent_id).observation = observation
            self._complete_step(agent_id, policy_of)
        for flags in (joint.terminateds, joint.truncateds):
            for agent_id, done in flags.items():
                if done and agent_id != "__all__":
                    self._complete_step(agent_id, policy_of)
                    self._agents.pop(agent_id, None)
                    self._finished.add(agent_id)

    def finish(self, policy_of: PolicyOf) -> dict[str, Record]:
        for agent_id in self._agents:
            self._complete_step(agent_id, policy_of)
        return self._recorder.records()

    def _agent(self, agent_id: Hashable) -> _Agent:
        agent = self._agents.get(agent_id)
        if agent is None:
            agent = _Agent()
            if agent_id not in self._finished:  # Whatever a finished agent is given is dropped.
                self._agents[agent_id] = agent
        return agent

    def _read_infos(self, infos: Mapping[Hashable, Any], policy_of: PolicyOf) -> None:
        shared = {}
        for key, info in infos.items():
            if key in self._finished:
                continue
            policy = policy_of(key)
            if policy is None:
                shared[key] = info
            elif isinstance(info, Mapping):
                self._agent(key).info = info
                self._recorder.read_info(info, policy)
        if shared:
            self._recorder.read_info(shared)

    def _complete_step(self, agent_id: Hashable, policy_of: PolicyOf) -> None:
        agent = self._agent(agent_id)
        if agent.action is not _NO_ACTION:
            step = Step(agent.observation, agent.action, agent.reward, agent.info or {}, agent_id)
            self._recorder.read_step(step, policy_of(agent_id))
            agent.action, agent.reward = _NO_ACTION, 0.0
        agent.info = None
