import math
import pickle
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.rllib.runs import REDUCERS
from tune_metric_reporter.rllib import Step, Track
from tune_metric_reporter.rllib.runner.multi_agent import JointStep, MultiAgentFollower
from tune_metric_reporter.rllib.runner.recorder import EpisodeRecorder

# Quarters add up without rounding, so sums can be compared exactly.
numbers = st.integers(-4000, 4000).map(lambda n: n / 4)
reduces = st.sampled_from(sorted(REDUCERS))
agents = st.sampled_from("abc")


def record_of(track, infos):
    recorder = EpisodeRecorder({"it": track})
    for info in infos:
        recorder.read_info(info)
        recorder.read_step(Step(None, None, 0.0, info))
    return recorder.records()["it"]


@given(st.lists(st.none() | numbers), reduces, st.sampled_from(["k", lambda s: s.info.get("k")]))
def test_an_episodes_value_reduces_the_steps_that_have_one(values, reduce, source):
    record = record_of(Track(source, reduce), [{} if v is None else {"k": v} for v in values])
    present = [value for value in values if value is not None]
    assert record["value"] == (REDUCERS[reduce](present) if present else None)
    assert record["problem"] is None


@given(st.lists(st.tuples(st.sets(agents), st.dictionaries(agents, numbers), st.sets(agents))))
def test_in_any_order_of_play_each_action_is_one_step_and_no_reward_is_lost(script):
    tracks = {"steps": Track(lambda s: 1, "sum"), "gain": Track(lambda s: s.reward, "sum")}
    follower = MultiAgentFollower(tracks, dict.fromkeys("abc", 0))
    to_move, gone, steps, gain = set("abc"), set(), {}, {}
    for shown, rewards, ending in script:
        for agent in to_move:
            steps[agent] = steps.get(agent, 0) + 1
        for agent in rewards.keys() - gone:
            gain[agent] = gain.get(agent, 0) + rewards[agent]
        actions, observations = dict.fromkeys(to_move, 0), dict.fromkeys(shown, 0)
        ends = dict.fromkeys(ending, True)
        follower.follow(JointStep(actions, observations, rewards, ends, {}, {}), str)
        gone |= ending
        to_move = shown - gone
    records = follower.finish(str)
    assert records["steps"]["by_policy"] == steps
    assert records["gain"]["by_policy"] == {agent: gain.get(agent, 0) for agent in steps}


def test_infos_count_out_of_turn_but_not_once_the_agent_has_finished():
    follower = MultiAgentFollower({"it": Track("k", "sum")}, {"a": 0})
    infos = {"a": {"k": 1}, "b": {"k": 10}}
    follower.follow(JointStep({"a": 0}, {"b": 0}, {}, {}, {}, infos), str)
    follower.follow(JointStep({"b": 0}, {"b": 0}, {}, {"a": True}, {}, infos), str)
    follower.follow(JointStep({"b": 0}, {"b": 0}, {}, {}, {}, infos), str)
    assert follower.finish(str)["it"]["by_policy"] == {"a": 2, "b": 30}


@pytest.mark.parametrize("one", [1, True, np.bool_(1), np.float16(1), np.ones((1, 1)), Decimal(1)])
def test_any_single_real_number_counts(one):
    value = record_of(Track("k"), [{"k": one}])["value"]
    assert (value, type(value)) == (1.0, float)


@pytest.mark.parametrize("junk", ["1", np.str_("1"), [1], np.ones(2), {"a": 1}, 1j, math.nan])
def test_anything_else_is_skipped_and_reported(junk):
    record = record_of(Track("k", "sum"), [{"k": 2}, {"k": junk, "other": 0}, {"k": 3}])
    assert record["value"] == 5
    assert "not a number" in record["problem"]
    assert "other" in record["info_keys"]


@pytest.mark.parametrize(
    "info",
    [{"a": {"b": {"0": 5}}}, {"a/b/0": 5}, {"a/b": {0: 5}}, {"a": 1, "a/b": {"0": 5}}],
)
def test_a_slash_path_finds_nested_numeric_and_slashed_keys(info):
    assert record_of(Track("a/b/0"), [info, {"a": {"b": 9}}])["value"] == 5


def test_a_function_that_raises_once_gives_no_value_for_the_episode():
    record = record_of(Track(lambda step: 1 / step.info["k"]), [{"k": 1}, {"k": 0}, {"k": 1}])
    assert record["value"] is None
    assert "ZeroDivisionError" in record["problem"]


def test_memory_does_not_grow_with_the_length_of_an_episode():
    def size_after(steps):
        recorder = EpisodeRecorder({"there": Track("k"), "missing": Track("nowhere")})
        for t in range(steps):
            recorder.read_info({"k": t, f"key_{t}": 0}, "policy")
        return len(pickle.dumps(recorder))

    assert size_after(10_000) == size_after(1_000)
