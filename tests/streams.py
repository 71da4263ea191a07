"""Result streams recorded from real Tune runs, named `<Ray version>-<run>`."""

import gzip
import json
import math
import re
from numbers import Real
from pathlib import Path

import numpy as np

DATA = Path(__file__).parent / "data"
STREAMS = sorted(path.name.removesuffix(".jsonl.gz") for path in DATA.glob("*.jsonl.gz"))


def _restore_types(node):
    if "__object__" in node:
        return node["repr"]
    if "__numpy__" in node:
        return np.asarray(node["value"], node["__numpy__"])[()]
    return node


def load_stream(name):
    text = gzip.decompress((DATA / f"{name}.jsonl.gz").read_bytes())
    return [json.loads(line, object_hook=_restore_types) for line in text.splitlines()]


# What follows is written from RLlib's source. It never reads the catalog, which it is a check on.

_RESPELLINGS = [
    (r"^(sampler_results|counters)/|^info/(?=num_)", ""),
    (r"episode_reward_", "episode_return_"),
    (r"episodes_this_iter", "num_episodes"),
    (r"^(env_runners/)?num_env_steps_sampled_lifetime$|^num_env_steps_sampled$", "timesteps_total"),
    (r"^env_runners/(?=num_env_steps_sampled_lifetime_throughput$)", ""),
    (r"^num_agent_steps_sampled(_lifetime)?$", "agent_timesteps_total"),
    (r"^num_env_steps_trained_this_iter", "num_steps_trained_this_iter"),
    (r"^num_env_steps_sampled_this_iter", "timesteps_this_iter"),
    (r"^num_env_steps_sampled_for_evaluation_this_iter", "evaluation/timesteps_this_iter"),
]
_SINGLE_AGENT_RESPELLINGS = [
    (r"hist_stats/policy_default_policy_reward", "hist_stats/episode_reward"),
    (r"policy_reward_(\w+)/default_policy", r"episode_return_\1"),
    (r"(?<=env_runners/)(agent|module)_episode_returns?_mean/default_\w+", "episode_return_mean"),
    (r"num_(agent|module)_steps_(?!trained)(\w+)/default_\w+", r"num_env_steps_\2"),
    (r"(agent|module)_step_utilization/default_\w+", "env_step_utilization"),
    (r"(agent|module)_(episodes_\w+|resamples|actual_n_step)/default_\w+", r"\2"),
    (r"__all_modules__/(total_loss|num_\w+_parameters)$", r"default_policy/\1"),
    (r"__all_modules__/(num_module_steps_trained(_lifetime)?)$", r"default_policy/\1"),
]


def quantity(path, stream):
    """A name that two keys of a recorded stream share only if RLlib copies one from the other."""
    scope, path = re.fullmatch(r"(evaluation(?:_results)?/)?(.*)", path).groups()
    if stream.startswith("2.20") and "new-stack" not in stream:
        path = path.removeprefix("env_runner_results/")
    for pattern, replacement in [] if "multi-agent" in stream else _SINGLE_AGENT_RESPELLINGS:
        path = re.sub(pattern, replacement, path)
    # Before Ray 2.40, this is not the count at the top level.
    if not (stream.startswith(("2.2", "2.3")) and path.startswith("env_runners/num_env_steps_")):
        for pattern, replacement in _RESPELLINGS:
            path = re.sub(pattern, replacement, path)
    return "evaluation/" + path if scope else path


def _flat(tree, prefix=""):
    for key, value in tree.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}/")
        else:
            yield f"{prefix}{key}", value


def measured(results):
    """For each recorded result, {path: value} without its config, NaN and stale evaluation values.

    Mirrors are all still there: `quantity` tells them.
    """
    previous = {}
    for result in results:
        interval = result["config"].get("evaluation_interval")
        between_evaluations = interval and result["training_iteration"] % interval
        flat = dict(_flat({**result, "config": {}}))
        yield {
            path: value
            for path, value in flat.items()
            if not (isinstance(value, Real) and math.isnan(value))
            and not (
                between_evaluations
                and re.search(r"^evaluation|_for_evaluation_", path)
                and value in (previous.get(path), 0)
            )
        }
        previous = flat
