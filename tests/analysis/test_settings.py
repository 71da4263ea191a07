import copy
import math
import random

import numpy as np
import pytest

from tune_metric_reporter.table.intervals import estimate, t_factor
from tune_metric_reporter.table.settings import Repeats, closest_rival, rank_settings


@pytest.fixture
def stats():
    return pytest.importorskip("scipy.stats")


def test_the_factor_is_scipys(stats):
    for freedom in [*range(1, 60), 199, 1000, 9999]:
        assert t_factor(freedom) == pytest.approx(stats.t.ppf(0.975, freedom), rel=1e-9)


def test_intervals_and_verdicts_are_scipys(stats):
    rng = random.Random(0)
    verdicts = set()
    for _ in range(120):
        a, b = (
            [rng.gauss(centre, spread) for _ in range(rng.randint(2, 9))]
            for centre, spread in [(1e6, 1), (1e6 + rng.uniform(0, 6), rng.uniform(0.1, 3))]
        )
        ours = estimate(a)
        interval = stats.t.interval(0.95, len(a) - 1, np.mean(a), stats.sem(a))
        assert (ours.low, ours.high) == pytest.approx(interval, abs=1e-6)
        verdict = ours.differs_from(estimate(b))
        assert verdict == (stats.ttest_ind(a, b, equal_var=False).pvalue < 0.05)
        verdicts.add(verdict)
    assert verdicts == {True, False}


def test_one_value_has_no_interval_and_equal_values_have_no_spread():
    assert estimate([3.0]).mean == 3 and math.isnan(estimate([3.0]).low)
    assert not estimate([3.0]).differs_from(estimate([90.0, 91.0]))
    equal = estimate([0.1] * 3)
    assert (equal.low, equal.mean, equal.high) == (0.1, 0.1, 0.1)
    assert equal.differs_from(estimate([0.2] * 2)) and not equal.differs_from(equal)


SEEDS = ["seed", "SEED", "env_config/seed", "env_seed", "randomSeed", "seeds/torch", "train.seed"]


@pytest.mark.parametrize("path", [*SEEDS, "seed_id", "random_state", "__trial_index__"])
def test_seeds_repeat_a_setting(path):
    assert Repeats().key({"lr": 1, path: 1}) == Repeats().key({"lr": 1, path: 2})


@pytest.mark.parametrize("path", ["num_seeds", "seed_steps", "num_seed_frames", "reseed", "fold"])
def test_other_parameters_do_not(path):
    assert Repeats().key({path: 1}) != Repeats().key({path: 2})


def test_a_switch_is_no_seed():
    assert Repeats().key({"fixed_seed": True}) != Repeats().key({"fixed_seed": False})


@pytest.mark.parametrize("over", ["fold", ["data/fold"], ("config/data/fold",), "data"])
def test_over_names_more(over):
    repeats = Repeats(over)
    assert repeats.setting({"lr": 1, "data": {"fold": 2}, "folds": 5}) == {"lr": 1, "folds": 5}
    assert repeats.error(["lr", "data/fold"]) is None


def test_a_wrong_over_is_explained():
    assert "Did you mean" in str(Repeats("fodl").error(["lr", "fold"]))
    with pytest.raises(TypeError, match="over= takes names"):
        Repeats(3)


class Schedule:
    def __init__(self, rate):
        self.rate = rate


def times(factor):
    return lambda x: factor * x


def test_copies_of_a_value_are_one_setting_and_other_values_are_not():
    values = [1, True, "1", None, math.nan, [64, 64], [64, 32], Schedule(1), Schedule(2), Schedule]
    values += [np.arange(5000), np.arange(5000) % 4000, lambda x: x, lambda x: -x]
    values += [times(1), times(2)]
    keys = [Repeats().key({"p": value}) for value in values]
    assert len(set(keys)) == len(values)
    assert keys == [Repeats().key({"p": copy.deepcopy(value)}) for value in values]


def ranked(scores, mode="max", failed=()):
    entries = [
        (f"{key}{at}", key, score, f"{key}{at}" in failed)
        for key, values in scores.items()
        for at, score in enumerate(values)
    ]
    return rank_settings(entries, mode)


def test_the_luckiest_seed_does_not_win():
    scores = {"lucky": [100, 10, 10], "steady": [69, 70, 71]}
    assert [s.estimate.mean for s in ranked(scores)] == [70, 40]
    assert [s.estimate.mean for s in ranked(scores, "min")] == [40, 70]
    assert closest_rival(ranked(scores)).trials[0] == "lucky0"
    assert closest_rival(ranked({"a": [1, 2, 3], "b": [69, 70, 71]})) is None


def test_failed_diverged_and_silent_repeats_are_not_averaged():
    scores = {"none": [None], "crashed": [99], "a": [70, 72, 3, math.nan, None], "b": [60]}
    settings = ranked(scores, failed={"a2", "crashed0"})
    assert [s.counted for s in settings] == [["a0", "a1"], ["b0"], ["crashed0"], []]
    assert settings[0].estimate.mean == 71 and len(settings[0].trials) == 5
