import math
import random

import numpy as np
import pytest

from tune_metric_reporter import get_metric
from tune_metric_reporter.metrics.flatten import scan
from tune_metric_reporter.metrics.names import Names
from tune_metric_reporter.metrics.selection import Selection
from tune_metric_reporter.metrics.stream import TrialStream

NAN = math.nan


def tuned(iteration, since_restore=None, seconds=1.0, **metrics):
    """A result with Tune's counters, of a trial whose iterations all took `seconds`."""
    return {
        "training_iteration": iteration,
        "iterations_since_restore": since_restore or iteration,
        "time_this_iter_s": seconds,
        "time_total_s": iteration * seconds,
        **metrics,
    }


def values(name, results, **options):
    stream = TrialStream(**options)
    return [(reading := stream.push(result).read(name)) and reading.value for result in results]


@pytest.mark.parametrize(
    ("name", "result", "is_sure"),
    [
        ("accuracy", {"train": {"accuracy": 1}}, False),
        ("accuracy", {"info": {"accuracy": 1}}, False),
        ("accuracy", {"custom_metrics": {"accuracy": 1}}, False),
        ("accuracy", {"env_runners": {"mine": {"accuracy": 1}}}, False),
        ("loss", {"mean_loss": 1}, False),
        ("accuracy", {"env_runners": {"custom_metrics": {"accuracy": 1}}}, True),
        ("total_loss", {"learners": {"p": {"total_loss": 1}}}, True),
        ("p/total_loss", {"learners": {"p": {"total_loss": 1}, "q": {"total_loss": 2}}}, True),
        ("total_loss", {"info": {"learner": {"p": {"learner_stats": {"total_loss": 1}}}}}, True),
        ("episode_return_mean", {"env_runners": {"episode_return_mean": 1}}, True),
    ],
)
def test_only_rllibs_own_groups_may_be_left_out_of_a_sure_name(name, result, is_sure):
    assert values(name, [result]) == [1]
    assert values(name, [result], names=Names(sure=True)) == [1 if is_sure else None]


def test_an_ending_stands_in_only_until_the_very_name_is_reported():
    stream = TrialStream()
    stream.push({"train/acc": 9})
    assert stream.last("acc").value == 9
    stream.push({"train/acc": 9, "acc": 1})
    assert stream.push({"train/acc": 9}).read("acc") is None
    assert stream.last("acc").value == 1
    assert not stream.names.means("acc", "train/acc")


def test_a_name_has_one_meaning_across_a_runs_trials():
    names = Names()
    first, second = TrialStream(names), TrialStream(names)
    assert first.push({"x/acc": 1}).read("acc").value == 1
    assert second.push({"y/acc": 2}).read("acc") is None
    assert (first.last("acc"), names.error("acc", ()).candidates) == (None, ["x/acc", "y/acc"])


def test_two_ray_versions_keys_are_one_meaning():
    results = [{"episode_reward_mean": 1}, {"env_runners": {"episode_return_mean": 2}}]
    assert values("reward", results) == values("episode_reward_mean", results) == [1, 2]


def test_nan_is_a_gap_only_among_episode_statistics():
    measurement = TrialStream().push({"episode_reward_mean": NAN, "loss": NAN, "other": None})
    assert [path for path, _ in measurement.items()] == ["loss"]


def evaluations(*pairs):
    config = {"evaluation_interval": 3}
    return [
        {**result, "config": config, "evaluation": {"episode_reward_mean": reward}}
        for result, reward in pairs
    ]


def test_an_evaluation_counts_when_it_is_due_even_if_it_equals_the_last():
    results = evaluations(*((tuned(at), 28) for at in range(3, 8)))
    assert values("eval reward", results) == [28, None, None, 28, None]


def test_a_clone_has_not_measured_the_evaluation_that_it_took_over():
    results = evaluations((tuned(3), 1), (tuned(4, 1, seconds=2.0), 9), (tuned(5, 2, 2.0), 9))
    assert values("eval reward", results) == [1, None, None]


@pytest.mark.parametrize(
    ("result", "rewound", "cloned", "superseded_from", "last"),
    [
        (tuned(5), False, False, None, 4),
        (tuned(5, since_restore=1), False, False, None, 4),
        (tuned(3, since_restore=1), True, False, 3, 2),
        (tuned(1), True, False, 1, None),
        (tuned(5, since_restore=1, seconds=2.0), True, True, None, None),
        (tuned(3, since_restore=1, seconds=2.0), True, True, 3, None),
        (tuned(9, since_restore=1, seconds=2.0), True, True, None, None),
    ],
    ids=["next", "unpaused", "retried", "from scratch", "clone", "slower donor", "faster donor"],
)
def test_a_rewind_drops_what_was_abandoned(result, rewound, cloned, superseded_from, last):
    stream = TrialStream()
    for earlier in (tuned(1), tuned(2, a=2), tuned(3), tuned(4, a=4, b=0)):
        stream.push(earlier)
    read = stream.push(result)
    assert (read.rewound, read.cloned, read.superseded_from) == (rewound, cloned, superseded_from)
    assert ((reading := stream.last("a")) and reading.value) == last


@pytest.mark.parametrize(("lr", "cloned"), [(0.1, False), (0.2, True)])
def test_a_clone_whose_donor_took_exactly_as_long_is_known_by_its_config(lr, cloned):
    stream = TrialStream()
    stream.push(tuned(1, seconds=1e-5, config={"lr": 0.1, "model": object()}))
    result = tuned(2, since_restore=1, seconds=1e-5, config={"lr": lr, "model": object()})
    assert stream.push(result).cloned == cloned


def test_an_undone_iteration_is_superseded_though_its_repetition_lies_further_on():
    stream = TrialStream()
    for iteration, steps in ((1, 200), (2, 290)):
        stream.push(tuned(iteration, timesteps_total=steps))
    read = stream.push(tuned(2, since_restore=1, timesteps_total=310))
    assert (read.step, read.superseded_from) == (310, 290)


@pytest.mark.parametrize(
    ("step", "key", "counts", "steps"),
    [
        (None, "timesteps_total", [0, 0, 500, 500, 900], [1, 2, 500, 501, 900]),
        (None, "other", [7, 7, 7], [1, 2, 3]),
        ("epoch", "epoch", [0, 0, 1, 1, None, 2], [0, 0, 1, 1, 1, 2]),
        ("epoch", "epoch", [0.5, 1.0, 2.9, 3.0], [0, 1, 2, 3]),
        ("epoch", "epcoh", [5, 6], [1, 2]),
    ],
)
def test_only_a_default_step_that_stalls_is_moved(step, key, counts, steps):
    stream = TrialStream(step=step)
    assert [stream.push({key: count}).step for count in counts] == steps


def test_a_mirror_is_kept_if_it_differs_or_its_original_is_excluded():
    def paths(mirror, **options):
        result = {"episode_len_mean": 1, "sampler_results": {"episode_len_mean": mirror}}
        return [path for path, _ in TrialStream(**options).push(result).items()]

    assert (len(paths(1)), len(paths(2))) == (1, 2)
    assert paths(1, selection=Selection(exclude="episode_*")) == [
        "sampler_results/episode_len_mean"
    ]


@pytest.mark.parametrize("seed", range(30))
def test_the_last_value_of_every_key_is_known_however_keys_come_and_go(seed):
    rng, stream, expected = random.Random(seed), TrialStream(), {}
    for _ in range(60):
        result = {key: rng.choice([None, rng.random()]) for key in rng.sample("abcdefgh", 3)}
        stream.push(result, scan(result))
        expected |= {key: value for key, value in result.items() if value is not None}
        assert {key: r.value for key in "abcdefgh" if (r := stream.last(key))} == expected


def test_get_metric_gives_python_values():
    result = {"a": {"score": np.array([0.5])}, "ok": np.True_, "config": {"lr": 3}, "x": [1, 2]}
    found = [get_metric(name, result) for name in ("score", "ok", "config/lr", "x")]
    assert list(map(repr, found)) == ["0.5", "True", "3", "[1, 2]"]
