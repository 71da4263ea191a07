import json
import math
import random

import numpy as np
import pytest

from tests.analysis.sweeps import as_json, by_seed, error_of, plain, rllib, write_sweep
from tests.streams import load_stream
from tune_metric_reporter import load_experiment
from tune_metric_reporter.analysis.curves import aligned
from tune_metric_reporter.table.intervals import estimate


def points(folder, trials, *arguments, **options):
    trials = [({"seed": seed}, results) for seed, results in enumerate(trials)]
    frame = load_experiment(write_sweep(folder, trials)).curves(*arguments, **options)
    return frame[["step", "n", "mean"]].values.tolist()


def test_a_row_per_setting_and_step(tmp_path):
    experiment = load_experiment(write_sweep(tmp_path, by_seed({1: [4, 12], 2: [40, 80]})))
    frame = experiment.curves("episode_reward_mean")
    assert list(frame) == ["lr", "step", "n", "mean", "low", "high"]
    assert frame["lr"].tolist() == [2, 2, 2, 1, 1, 1]
    assert frame["mean"].tolist() == [15, 30, 60, 2, 4, 8]
    ends = frame[frame["step"] == 300].drop(columns="step")
    assert np.allclose(ends, experiment.compare())
    assert as_json("curves", tmp_path) == frame.to_dict("records")


def test_repeats_are_aligned_and_never_extrapolated(tmp_path):
    trials = [rllib([10, 30], [100, 300]), rllib([0, 40], [200, 400], old=True)]
    assert points(tmp_path, trials) == [[100, 1, 10], [200, 2, 10], [300, 2, 25], [400, 1, 40]]


def test_only_the_surviving_history_counts(tmp_path):
    retried = [*rllib([1, 2, 90, 91]), *list(rllib([0, 0, 3]))[2:]]
    assert points(tmp_path, [retried]) == [[100, 1, 1], [200, 1, 2], [300, 1, 3]]


def test_gaps_are_no_points_and_a_diverged_repeat_drops_out(tmp_path):
    assert points(tmp_path / "a", [rllib([math.nan, 2, math.nan, 4])]) == [[200, 1, 2], [400, 1, 4]]
    trials = [plain(loss=[1, 1, 1]), plain(loss=[3, math.nan, math.inf])]
    assert points(tmp_path / "b", trials, "loss") == [[1, 2, 2], [2, 1, 1], [3, 1, 1]]


def test_repeated_evaluations_of_a_real_run_are_no_points(tmp_path):
    results = json.loads(
        json.dumps(load_stream("2.61.0-ppo-eval-custom"), default=lambda v: v.tolist())
    )
    interval = results[0]["config"]["evaluation_interval"]
    write_sweep(tmp_path, [({}, results)], fixed={"evaluation_interval": interval})
    frame = load_experiment(tmp_path).curves("eval reward", x="iter")
    assert interval > 1
    assert frame["step"].tolist() == list(range(interval, len(results) + 1, interval))


def test_another_x_axis(tmp_path):
    trial = plain(loss=[9, 8, 7, None], epoch=[0.5, 0.5, 1, 2])
    assert points(tmp_path, [trial], "loss", x="epoch") == [[0.5, 1, 8], [1, 1, 7]]


@pytest.mark.parametrize(
    ("smooth", "means"), [(2, [0, 3, 9]), (0.5, [0, 4, 60 / 7]), (1, [0, 6, 12])]
)
def test_smoothing(tmp_path, smooth, means):
    found = points(tmp_path, [rllib([0, 6, 12])], smooth=smooth)
    assert [mean for _, _, mean in found] == pytest.approx(means)


def test_each_step_has_the_estimate_of_the_repeats_that_span_it():
    rng = random.Random(1)
    for _ in range(20):
        lines = [(rng.random(), sorted(rng.sample(range(60), 6))) for _ in range(rng.randint(1, 5))]
        curve = aligned([{step: slope * step for step in steps} for slope, steps in lines])
        assert set(curve.step) == {step for _, steps in lines for step in steps}
        for step, *found in zip(*curve, strict=True):
            true = estimate(
                [slope * step for slope, steps in lines if steps[0] <= step <= steps[-1]]
            )
            assert found == pytest.approx([true.n, true.mean, true.low, true.high], nan_ok=True)


def test_the_grid_stays_small_when_no_steps_are_shared():
    curve = aligned([{100 * at + seed: 1.0 for at in range(100)} for seed in range(50)])
    assert len(curve.step) == 2000 and (curve.step[0], curve.step[-1]) == (0, 9949)


def test_later_questions_get_their_own_answers(tmp_path):
    experiment = load_experiment(write_sweep(tmp_path, [({}, plain(a=[1, 2], b=[5, 3]))]))
    assert experiment.compare("a", "max")["mean"].tolist() == [2]
    assert experiment.curves("b")["mean"].tolist() == [5, 3]
    assert experiment.curves("b", x="a")["step"].tolist() == [1, 2]
    assert experiment.compare("b", "max", "all")["mean"].tolist() == [5]
    assert experiment.compare("b", "min", "all")["mean"].tolist() == [3]


def test_bad_input_names_its_cause(tmp_path):
    write_sweep(tmp_path, [({}, plain(loss=[1], note=["text"]))])
    assert "smooth takes" in error_of("curves", tmp_path, "--smooth", "2.5")
    assert '"epoch" matches nothing' in error_of("curves", tmp_path, "--metric=loss", "--x=epoch")
    assert 'No trial has a number for "note"' in error_of("curves", tmp_path, "--metric", "note")
