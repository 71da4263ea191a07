"""Envs that write down what really happened, one file for each finished episode."""

import json
import random
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete
from ray.rllib.env.multi_agent_env import MultiAgentEnv


class Ledger:
    """One episode's numbers, as `(track name, agent, number)` in the order they arose."""

    def __init__(self, config):
        self.id = random.SystemRandom().randrange(2**48)
        self.length = random.Random(self.id).randint(*config["lengths"])
        self.path = Path(config["folder"], f"{self.id}.json")
        self.entries = []

    def note(self, agent=None, **numbers):
        self.entries += [(name, agent, float(number)) for name, number in numbers.items()]

    def close(self):
        self.path.parent.mkdir(exist_ok=True)
        self.path.write_text(json.dumps(self.entries))


class Drive(gym.Env):
    """Its observations, actions and rewards are all ones that RLlib would transform."""

    observation_space = Box(-100, 100, (2,), np.float32)
    action_space = Box(10, 20, (1,), np.float32)

    def __init__(self, config):
        self.config = config
        self.random = np.random.default_rng(0)

    def reset(self, *, seed=None, options=None):
        self.ledger, self.t = Ledger(self.config), 0
        return self.observe(np.float32(0)), {"cost": 1000}

    def observe(self, x):
        return np.array([x, self.t], np.float32)

    def step(self, action):
        self.t += 1
        if self.config.get("crashes") and self.ledger.id % 3 == 0:
            raise RuntimeError("the simulator crashed")
        x, reward = np.float32(self.random.uniform(-50, 50)), self.random.uniform(-5, 5)
        # An int on some steps, which a vector env would cast the other sub-envs' floats to.
        cost = 0 if (self.ledger.id + self.t) % 2 else 0.5
        info = {"id": self.ledger.id, "cost": cost, "car": {"skid": np.bool_(x > 0)}}
        self.ledger.note(id=self.ledger.id, cost=cost, skid=x > 0)
        self.ledger.note(x=x, throttle=action[0], gain=reward)
        if self.t % 2 == 0:
            info["gap"] = np.array([x / 2])
            self.ledger.note(gap=x / 2)
        done = self.t == self.ledger.length
        if done:
            self.ledger.close()
        truncated = done and self.ledger.id % 2 == 0
        return self.observe(x), reward, done and not truncated, truncated, info


class DiscreteDrive(Drive):
    action_space = Discrete(3)

    def step(self, action):
        return super().step([action])


class DictDrive(Drive):
    observation_space = Dict(x=Box(-100, 100, (1,), np.float32), t=Box(0, 100, (1,), np.float32))
    action_space = Dict(throttle=Drive.action_space, horn=Discrete(2))

    def observe(self, x):
        return {"x": np.array([x]), "t": np.array([self.t], np.float32)}

    def step(self, action):
        return super().step(action["throttle"])


class Game(MultiAgentEnv):
    NAMES = ("red_1", "red_2", "blue_1")

    def __init__(self, config):
        self.config = config
        self.random = random.Random(0)
        self.agents, self.possible_agents = list(self.NAMES), list(self.NAMES)
        self._agent_ids = set(self.NAMES)
        self.observation_spaces = dict.fromkeys(self.NAMES, Drive.observation_space)
        self.action_spaces = dict.fromkeys(self.NAMES, Discrete(3))
        if config["stack"] == "old":
            self.observation_space, self.action_space = Drive.observation_space, Discrete(3)
        super().__init__()

    def reset(self, *, seed=None, options=None):
        self.ledger, self.t, self.seen = Ledger(self.config), 0, {}
        return self.observe(self.first_movers), {}

    def observe(self, agents):
        self.seen.update({agent: self.random.randint(-50, 50) for agent in agents})
        return {agent: np.array([self.seen[agent], 0], np.float32) for agent in agents}

    def inform(self, agents):
        infos = {agent: {"id": self.ledger.id, "cost": self.random.random()} for agent in agents}
        for agent, info in infos.items():
            self.ledger.note(agent, **info)
        self.ledger.note(wind=self.t)
        return {**infos, "__common__": {"wind": self.t}}

    def pay(self, agents):
        rewards = {agent: self.random.uniform(-5, 5) for agent in agents}
        for agent, reward in rewards.items():
            self.ledger.note(agent, gain=reward)
        return rewards

    def note_moves(self, actions):
        for agent, action in actions.items():
            self.ledger.note(agent, throttle=action, red=agent.startswith("red"))

    def note_outcomes(self, agents):
        for agent in agents:
            self.ledger.note(agent, x=self.seen[agent])


class Race(Game):
    """All move at once, and red_2 drops out after two steps."""

    first_movers = Game.NAMES

    def step(self, actions):
        self.t += 1
        observations, rewards, infos = (
            self.observe(actions),
            self.pay(actions),
            self.inform(actions),
        )
        self.note_moves(actions)
        self.note_outcomes(actions)
        over = self.t == self.ledger.length
        if over:
            self.ledger.close()
        terminateds = {"red_2": True} if self.t == 2 else {}
        return observations, rewards, {**terminateds, "__all__": False}, {"__all__": over}, infos


class Turns(Game):
    """One moves at a time, all are paid at each move, and only the last mover sees the end."""

    first_movers = Game.NAMES[:1]

    def step(self, actions):
        self.t += 1
        self.note_moves(actions)
        over = self.t == self.ledger.length
        shown = list(actions) if over else [self.NAMES[self.t % 3]]
        observations, infos = self.observe(shown), self.inform(shown)
        rewards = self.pay(self.NAMES[: self.t])
        if over:
            self.note_outcomes(self.NAMES[: self.t])
            self.ledger.close()
        elif self.t >= 3:
            self.note_outcomes(shown)
        return observations, rewards, {"__all__": over}, {"__all__": False}, infos
