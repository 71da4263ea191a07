"""Scripts that work under stock Ray, or nearly do, and that our objects must not make worse."""

import csv
import logging
import math
import tempfile
from enum import Enum
from pathlib import Path

import numpy as np
import pytest
from ray import tune
from ray.tune.logger import CSVLoggerCallback, JsonLoggerCallback, TBXLoggerCallback
from ray.tune.schedulers import ASHAScheduler, FIFOScheduler, MedianStoppingRule
from ray.tune.search import Searcher
from ray.tune.stopper import ExperimentPlateauStopper, TrialPlateauStopper

from tests.events import raw_values, series
from tests.names.scripted import NAN, REWARD, last_iterations, run_scripted
from tests.names.test_other_consumers import replay, rewards
from tests.names.test_schedulers import IN_TURN, pbt, skills
from tests.streams import load_stream
from tests.tuning import Checkpoint, CheckpointConfig, fit, report, stored_rows
from tune_metric_reporter import (
    Dedup,
    DedupTBLogger,
    LosslessCSVLogger,
    MetricNotFoundError,
    MetricResolver,
    default_callbacks,
)

pytestmark = pytest.mark.usefixtures("inline")

BEST_ACCURACY = {"metric": "accuracy", "mode": "max"}


@pytest.fixture
def lax(monkeypatch):
    monkeypatch.setenv("TUNE_DISABLE_STRICT_METRIC_CHECKING", "1")


def play(config):
    for result in config["results"]:
        if result == "crash":
            raise RuntimeError("crash")
        with tempfile.TemporaryDirectory() as folder:
            report(result, checkpoint=Checkpoint.from_directory(folder))


def run_trials(storage, trials, tune_config=None, **run_config):
    """Runs one trial per list of results, one after the other."""
    run_config.setdefault("callbacks", [DedupTBLogger()])
    space = {"results": tune.grid_search(trials)}
    return fit(play, storage, space, IN_TURN | (tune_config or {}), verbose=0, **run_config)


def validating(accuracies, every=5):
    """A training accuracy of 0.99 in each result, and `accuracy` in every fifth."""
    results = [{"train": {"accuracy": 0.99}} for _ in range(every * len(accuracies))]
    for at, accuracy in enumerate(accuracies, 1):
        results[at * every - 1]["accuracy"] = accuracy
    return results


def kept(result):
    return [metrics["training_iteration"] for _, metrics in result.best_checkpoints]


def notices(caplog):
    return [r.getMessage() for r in caplog.records if r.name == "tune_metric_reporter"]


def test_a_training_accuracy_never_meets_a_stop_criterion_on_accuracy(tmp_path):
    trials = [validating([0.5, 0.9, 0.95]), validating([0.1, 0.2, 0.3])]
    grid = run_trials(tmp_path, trials, stop={"accuracy": 0.85})
    assert last_iterations(grid) == [10, 15]
    assert grid.get_best_result(**BEST_ACCURACY).path == grid[0].path


def test_a_training_accuracy_never_scores_a_checkpoint(tmp_path):
    config = CheckpointConfig(num_to_keep=1, checkpoint_score_attribute="accuracy")
    (result,) = run_trials(tmp_path, [validating([0.8, 0.6])], checkpoint_config=config)
    assert kept(result) == [5]
    assert Path(result.best_checkpoints[0][0].path).exists()


def test_a_trial_that_crashed_before_validating_does_not_win(lax, tmp_path):
    grid = run_trials(tmp_path, [[*validating([0])[:3], "crash"], validating([0.6])], BEST_ACCURACY)
    assert grid.get_best_result().path == grid[1].path
    assert [row.get("accuracy") for row in stored_rows(grid[1])] == [None] * 4 + [0.6]


def test_the_end_of_a_users_key_is_an_error_where_stock_ray_raises(tmp_path):
    with pytest.raises(MetricNotFoundError, match='Did you mean "val/loss"'):
        replay(tmp_path, [{"val": {"loss": 1}}] * 2, {"metric": "loss", "mode": "min"})


def test_the_end_of_a_users_key_is_one_warning_elsewhere(lax, tmp_path, caplog):
    result = replay(tmp_path, [{"val": {"loss": 1}}] * 3, {"metric": "loss", "mode": "min"})
    assert [row.get("loss") for row in stored_rows(result)] == [None] * 3
    (warning,) = [r.getMessage() for r in caplog.records if "val/loss" in r.getMessage()][:1]
    assert "NO EFFECT" in warning
    assert caplog.text.count("NO EFFECT") == 1


@pytest.mark.parametrize(
    ("early", "name"),
    [({"head1": {"accuracy": 1}, "head2": {"accuracy": 1}}, "accuracy"), ({"score": 1}, "scores")],
)
def test_a_stop_key_may_come_after_keys_that_look_like_it(early, name, tmp_path):
    results = [early, early, {name: 0}, {name: 1}, {name: 1}]
    assert last_iterations(run_trials(tmp_path, [results], stop={name: 1})) == [4]


@pytest.mark.integration
def test_one_experiments_stop_key_is_not_held_against_anothers_results(tmp_path):
    def experiment(key, **options):
        config = {"results": [{key: n} for n in range(1, 5)]}
        return tune.Experiment(key, play, config=config, storage_path=str(tmp_path), **options)

    both = [experiment("score", stop={"score": 2}), experiment("scores")]
    trials = tune.run(both, callbacks=[DedupTBLogger()], verbose=0).trials
    assert [trial.last_result["training_iteration"] for trial in trials] == [2, 4]


@pytest.mark.integration
def test_only_checkpoints_that_were_validated_have_a_score(tmp_path, caplog):
    config = CheckpointConfig(num_to_keep=3, checkpoint_score_attribute="accuracy")
    (result,) = run_trials(tmp_path, [validating([0.7, 0.8, 0.75])], checkpoint_config=config)
    assert kept(result) == [5, 15, 10]
    config = CheckpointConfig(num_to_keep=4, checkpoint_score_attribute="accuracy")
    (result,) = run_trials(tmp_path / "b", [validating([0.7, 0.8])], checkpoint_config=config)
    assert kept(result) == [8, 9, 5, 10]
    assert [m.get("accuracy") for _, m in result.best_checkpoints] == [None, None, 0.7, 0.8]
    assert "No checkpoint has a score" not in caplog.text


@pytest.mark.parametrize(
    ("name", "results"),
    [
        ("accuracy", validating([0.5, 0.9, 0.7], every=2)),
        ("episode_reward_mean", rewards(NAN, 5, NAN, 9, NAN, 7)),
        (REWARD, rewards(NAN, 5, NAN, 9, NAN, 7)),
    ],
)
def test_the_best_checkpoint_is_the_best_one_that_was_validated(name, results, tmp_path):
    config = CheckpointConfig(checkpoint_score_attribute=name)
    grid = run_trials(tmp_path, [results], checkpoint_config=config)
    analysis = grid._experiment_analysis
    best = analysis.get_best_checkpoint(analysis.trials[0], name, "max")
    assert best.path == grid[0].get_best_checkpoint(name, "max").path
    assert best.path.endswith("checkpoint_000003")


@pytest.mark.integration
@pytest.mark.parametrize(("order", "best"), [("max", 2), ("min", 4)])
def test_a_nested_score_ranks_checkpoints_and_is_stored_once(order, best, tmp_path):
    results = [{"x": 0}, {"val": {"loss": 9}}, {"x": 0}, {"val": {"loss": 1}}, {"x": 0}]
    config = CheckpointConfig(1, "val/loss", order)
    (result,) = run_trials(tmp_path, [results], checkpoint_config=config)
    assert kept(result) == [best]
    assert "val/loss" not in result.best_checkpoints[0][1]


def test_a_repeated_evaluation_scores_no_checkpoint(tmp_path):
    name = "evaluation/episode_reward_mean"
    results = [{"evaluation": rewards(value)[0]} for value in (NAN, 9, 9, 1, 1)]
    options = {"checkpoint_config": CheckpointConfig(2, name), "checkpoints": True}
    result = replay(tmp_path, results, param_space={"evaluation_interval": 2}, **options)
    assert kept(result)[-2:] == [4, 2]


@pytest.mark.parametrize("epochs", [2, 8])
def test_checkpoints_that_never_meet_a_validation_are_reported_once(epochs, tmp_path, caplog):
    def train(config):
        for epoch in range(epochs):
            with tempfile.TemporaryDirectory() as folder:
                report({"loss": 1}, checkpoint=Checkpoint.from_directory(folder))
            report({"accuracy": epoch})

    config = CheckpointConfig(checkpoint_score_attribute="accuracy")
    fit(train, tmp_path, callbacks=[MetricResolver()], checkpoint_config=config, verbose=0)
    (warning,) = [text for text in notices(caplog) if "No checkpoint has a score" in text]
    assert "checkpoint_frequency" in warning


def test_asha_judges_a_trial_at_its_next_validation(tmp_path):
    def trial(*accuracies):
        at = dict(zip((1, 5, 10), accuracies, strict=True))
        return [{"accuracy": at[n]} if n in at else {"loss": 1} for n in range(1, 11)]

    scheduler = ASHAScheduler(**BEST_ACCURACY, max_t=10, grace_period=4, reduction_factor=2)
    trials = [trial(0.5, 0.6, 0.6), trial(0.1, 0.9, 0.9), trial(0.9, 0.1, 0.1)]
    assert last_iterations(run_trials(tmp_path, trials, {"scheduler": scheduler})) == [10, 10, 5]


def test_a_searcher_hears_of_a_metric_that_a_callback_adds(lax, tmp_path, caplog):
    class AddF1(tune.Callback):
        def on_trial_result(self, iteration, trials, trial, result, **info):
            result["f1"] = 2 * result["precision"]

    class Listener(Searcher):
        def suggest(self, trial_id):
            return {"results": [{"precision": 1}, {"precision": 2}]}

        def on_trial_complete(self, trial_id, result=None, error=False):
            self.score = result["f1"]

    searcher, callbacks = Listener("f1", "max"), [AddF1(), DedupTBLogger()]
    fit(play, tmp_path, None, {"search_alg": searcher}, callbacks=callbacks, verbose=0)
    assert searcher.score == 4
    assert not [record for record in caplog.records if record.levelno >= logging.ERROR]


def test_a_scheduler_subclass_may_compute_its_own_metric(lax, tmp_path):
    class ByF1(ASHAScheduler):
        def on_trial_result(self, tune_controller, trial, result):
            result["f1"] = 2 * result["precision"]
            return super().on_trial_result(tune_controller, trial, result)

    scheduler = ByF1(metric="f1", mode="max", max_t=3, reduction_factor=2)
    trials = [[{"precision": precision}] * 5 for precision in (9, 1)]
    assert last_iterations(run_trials(tmp_path, trials, {"scheduler": scheduler})) == [3, 1]


def test_a_scheduler_may_end_the_trial_by_itself(tmp_path):
    class Ending(FIFOScheduler):
        def on_trial_result(self, tune_controller, trial, result):
            tune_controller._tune_controller.stop_trial(trial)
            return self.NOOP

    grid = run_trials(tmp_path, [[{"accuracy": 1}] * 3], {"scheduler": Ending(), **BEST_ACCURACY})
    assert (last_iterations(grid), grid.errors) == ([1], [])


class Metric(str, Enum):
    LOSS = "loss"


@pytest.mark.parametrize("name", ["loss", Metric.LOSS, "val/loss"])
def test_an_enum_key_is_its_value(name, tmp_path):
    trials = [[{Metric.LOSS: n, "val": {Metric.LOSS: n}} for n in ns] for ns in ([5], [1, 2, 3])]
    grid = run_trials(tmp_path, trials, {"metric": name, "mode": "min"}, stop={name: 2})
    assert last_iterations(grid) == [1, 2]
    assert grid.get_best_result().path == grid[1].path
    assert {"loss", "val/loss"} <= series(grid[1].path).keys()


def test_rays_own_path_for_an_enum_key_still_stops_a_trial(tmp_path):
    trials = [[{"val": {Metric.LOSS: n}} for n in (1, 2, 3)]]
    assert last_iterations(run_trials(tmp_path, trials, stop={"val/Metric.LOSS": 2})) == [2]


def test_an_array_of_one_number_is_ranked(tmp_path):
    trials = [[{"accuracy": np.array([value])}] for value in (0.2, 0.7)]
    assert run_trials(tmp_path, trials, BEST_ACCURACY).get_best_result().metrics["accuracy"] == 0.7


class RecordedPPO(tune.Trainable):
    def step(self):
        result = load_stream("2.61.0-ppo")[self.iteration]
        return {key: result[key] for key in ("learners", "num_env_steps_sampled_lifetime")}


@pytest.mark.parametrize("name", ["num_env_steps_trained", "num_env_steps_trained_lifetime"])
def test_trained_steps_never_mean_the_count_of_minibatch_passes(name, tmp_path, caplog):
    options = {"checkpoint_config": CheckpointConfig(checkpoint_at_end=False), "verbose": 0}
    hint = 'Did you mean "num_env_steps_sampled_lifetime"'
    with pytest.raises(MetricNotFoundError, match=hint):
        fit(RecordedPPO, tmp_path, stop={name: 1}, callbacks=[MetricResolver()], **options)
    stop = {name: 1, "training_iteration": 3}
    grid = fit(RecordedPPO, tmp_path / "b", stop=stop, callbacks=[MetricResolver()], **options)
    assert (last_iterations(grid), hint in caplog.text) == ([3], True)


@pytest.mark.parametrize(
    ("name", "first", "second"),
    [
        ("acc", {"x": {"acc": 9}}, {"y": {"acc": 1}}),
        ("gain", {"learners": {"x": {"gain": 9}}}, {"learners": {"y": {"gain": 1}}}),
    ],
)
def test_two_keys_are_never_compared_under_one_name(name, first, second, lax, tmp_path):
    scheduler = ASHAScheduler(metric=name, mode="max", reduction_factor=2)
    grid = run_trials(tmp_path, [[first] * 3, [second] * 3], {"scheduler": scheduler})
    assert last_iterations(grid) == [3, 3]


@pytest.mark.integration
@pytest.mark.parametrize("loss", [NAN, math.inf])
@pytest.mark.parametrize(
    "scheduler",
    [
        lambda: ASHAScheduler(max_t=6, grace_period=2, reduction_factor=2),
        lambda: MedianStoppingRule("training_iteration", grace_period=2, min_samples_required=1),
    ],
    ids=["ASHA", "median"],
)
def test_a_trial_that_diverges_is_culled_and_healthy_ones_are_not(scheduler, loss, tmp_path):
    trials = [[{"loss": x} for x in losses] for losses in ([3] * 6, [1] + [loss] * 5, [2] * 6)]
    grid = run_trials(tmp_path, trials, {"metric": "loss", "mode": "min", "scheduler": scheduler()})
    assert last_iterations(grid) == [6, 2, 6]


@pytest.mark.integration
@pytest.mark.parametrize("kind", ["PBT", "PB2"])
def test_population_training_replaces_a_diverged_trial(kind, tmp_path):
    scheduler = pbt(kind, metric="total_loss", mode="min", synch=True)
    trials = [{"skill": 1}, {"skill": 9, "diverges": 1}]
    grid = run_scripted(tmp_path, trials, {"scheduler": scheduler}, stop={"timesteps_total": 700})
    assert skills(grid) == [1, 1]


def test_a_population_that_is_all_nan_clones_nothing(tmp_path):
    scheduler = pbt(metric="total_loss", mode="min", synch=True)
    trials = [{"skill": 1, "diverges": 1}, {"skill": 9, "diverges": 1}]
    grid = run_scripted(tmp_path, trials, {"scheduler": scheduler}, stop={"timesteps_total": 500})
    assert skills(grid) == [1, 9]


def logged(result):
    """How often `loss` is in result.json, progress.csv and the event files."""
    with Path(result.path, "progress.csv").open(newline="") as file:
        cells = [row["loss"] for row in csv.DictReader(file)]
    points = [value for _, value in raw_values(result.path) if value.tag == "ray/tune/loss"]
    return len(stored_rows(result)), len(cells), len(points)


@pytest.mark.parametrize("ours_first", [True, False])
def test_rays_loggers_beside_ours_write_nothing_twice(ours_first, tmp_path):
    rays = [JsonLoggerCallback(), CSVLoggerCallback(), TBXLoggerCallback(), DedupTBLogger()]
    rays += [Dedup(JsonLoggerCallback()), type("Own", (LosslessCSVLogger,), {})()]
    callbacks = default_callbacks() + rays if ours_first else rays + default_callbacks()
    assert logged(replay(tmp_path, [{"loss": 1}] * 3, callbacks=callbacks)) == (3, 3, 3)


@pytest.mark.integration
@pytest.mark.parametrize("ours_first", [True, False])
def test_a_logger_subclass_beside_ours_keeps_its_additions(ours_first, tmp_path):
    class Stamping(JsonLoggerCallback):
        def log_trial_result(self, iteration, trial, result):
            super().log_trial_result(iteration, trial, {**result, "stamp": 7})

    class Drawing(TBXLoggerCallback):
        def log_trial_result(self, iteration, trial, result):
            super().log_trial_result(iteration, trial, result)
            self._trial_writer[trial].add_scalar("extra", 5, result["training_iteration"])

    own = [Stamping(), Drawing()]
    callbacks = default_callbacks() + own if ours_first else own + default_callbacks()
    result = replay(tmp_path, [{"loss": 1}] * 3, callbacks=callbacks)
    assert logged(result) == (3, 3, 3)
    assert [row["stamp"] for row in stored_rows(result)] == [7] * 3
    assert series(result.path)["extra"] == [(1, 5), (2, 5), (3, 5)]
    assert [type(logger) for logger in own] == [Stamping, Drawing]


def test_an_experiment_plateau_counts_a_functions_results_as_stock_ray_does(tmp_path):
    def trials_run(callbacks):
        stop, trials = ExperimentPlateauStopper("loss", top=7), [[{"loss": 1}]] * 9
        grid = run_trials(tmp_path / str(len(callbacks)), trials, stop=stop, callbacks=callbacks)
        return sum("loss" in result.metrics for result in grid)

    assert trials_run([DedupTBLogger()]) == trials_run([]) == 4


def test_a_plateau_of_a_metric_that_comes_now_and_then_is_found(tmp_path):
    stop = TrialPlateauStopper("accuracy", num_results=3, grace_period=1)
    assert last_iterations(run_trials(tmp_path, [validating([1] * 5, every=2)], stop=stop)) == [6]


def test_rays_trackers_get_no_alias(tmp_path):
    pytest.importorskip("mlflow")
    from ray.air.integrations import mlflow

    class Listening(mlflow.MLflowLoggerCallback):
        setup = log_trial_start = log_trial_end = lambda *args, **info: None

        def log_trial_result(self, iteration, trial, result):
            self.keys = set(result)

    def keys(names, *ours):
        tracker = Listening()
        config, options = {"metric": names[0], "mode": "max"}, {"stop": {names[1]: 200}}
        run_scripted(tmp_path / names[1], [{}], config, callbacks=[tracker, *ours], **options)
        return tracker.keys

    stock = keys([REWARD, "num_env_steps_sampled_lifetime"])
    assert keys(["episode_reward_mean", "timesteps_total"], MetricResolver()) == stock


def test_a_right_name_that_comes_late_gets_one_calm_line(tmp_path, caplog):
    results = [*rewards(1, 2), {**rewards(3)[0], "evaluation": rewards(4)[0]}]
    replay(tmp_path, results, {"metric": "eval reward", "mode": "max"})
    assert notices(caplog) == [
        'Waiting for a first value of TuneConfig(metric="eval reward").',
        f'Metric "eval reward" resolved to "evaluation/{REWARD}".',
    ]
