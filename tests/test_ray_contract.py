"""Holds Ray to each private name in `tune/hooks.py`. A failure here names what has moved."""

import logging
from importlib import import_module

import pytest
from ray import tune
from ray.tune import schedulers, stopper
from ray.tune.execution.tune_controller import TuneController

from tests.tuning import CheckpointConfig, fit
from tune_metric_reporter import MetricReporter, MetricResolver
from tune_metric_reporter.metrics.notices import Notices
from tune_metric_reporter.tune import ray_private

pytestmark = pytest.mark.integration

NAMES = {"metric": "m", "mode": "min", "time_attr": "t"}


class Counter(tune.Trainable):
    def step(self):
        return {"m": self.iteration, "t": self.iteration + 1}

    def save_checkpoint(self, checkpoint_dir):
        return {"nothing": None}


@pytest.fixture
def fresh_hooks(monkeypatch):
    monkeypatch.setattr(ray_private, "_notices", Notices())
    monkeypatch.setattr(
        ray_private, "_wrap_output_choice", ray_private._wrap_output_choice.__wrapped__
    )
    monkeypatch.setattr(ray_private, "_wrap_controller", ray_private._wrap_controller.__wrapped__)


@pytest.mark.parametrize(
    "name", ["_process_trial_result", "_process_trial_save", "_validate_result_metrics"]
)
def test_the_controller_has_the_methods_that_we_wrap(name):
    assert callable(getattr(TuneController, name))


@pytest.mark.parametrize(
    ("scheduler", "max_t", "needs_time", "mutated"),
    [
        (schedulers.ASHAScheduler(**NAMES, max_t=7), 7, False, []),
        (schedulers.HyperBandScheduler(**NAMES, max_t=7), 7, True, []),
        (schedulers.HyperBandScheduler(**NAMES, stop_last_trials=False), None, True, []),
        (schedulers.MedianStoppingRule(**NAMES), None, False, []),
        (
            schedulers.PopulationBasedTraining(**NAMES, hyperparam_mutations={"a": {"b": [1]}}),
            *(None, True, ["a/b"]),
        ),
        (schedulers.ResourceChangingScheduler(schedulers.ASHAScheduler(**NAMES)), 100, False, []),
    ],
)
def test_schedulers_keep_their_settings_where_we_read_them(scheduler, max_t, needs_time, mutated):
    settings = ray_private.SchedulerSettings.of(scheduler)
    assert (settings.time_attr, settings.max_t, settings.needs_time) == ("t", max_t, needs_time)
    assert (settings.mode, settings.mutated_parameters, settings.is_pb2) == ("min", mutated, False)


def test_stoppers_keep_their_parts_where_we_read_them():
    parts = [stopper.TrialPlateauStopper("a"), stopper.ExperimentPlateauStopper("b")]
    combined = stopper.CombinedStopper(parts[0], stopper.CombinedStopper(parts[1]))
    assert list(map(ray_private.plateau_metric, ray_private.single_stoppers(combined))) == [
        "a",
        "b",
    ]


def test_a_running_experiment_has_every_part_that_we_reach_for(ray_cluster, tmp_path, caplog):
    scheduler, seen = schedulers.HyperBandScheduler(**NAMES, max_t=3), {}

    class Probe(tune.Callback):
        def setup(self, **info):
            seen["controller"] = ray_private.Controller.calling()

        def on_trial_save(self, iteration, trials, trial, **info):
            seen["milestone"] = ray_private.hyperband_milestone(scheduler, trial)
            seen["score"] = ray_private.checkpoint_score_attribute(trial)
            seen["metrics"] = ray_private.latest_checkpoint_metrics(trial)

    checkpoints = CheckpointConfig(checkpoint_frequency=1, checkpoint_score_attribute="m")
    options = {"progress_reporter": MetricReporter(), "checkpoint_config": checkpoints}
    fit(Counter, tmp_path, None, {"scheduler": scheduler}, callbacks=[Probe()], **options)
    assert seen["controller"].experiment_path == str(tmp_path / "experiment")
    assert seen["controller"].interceptor is not None
    assert (seen["milestone"], seen["score"], seen["metrics"]["t"]) == (3, "m", 3)
    assert "does not fit" not in caplog.text


def test_the_user_is_told_if_the_choice_of_reporter_has_moved(fresh_hooks, monkeypatch, caplog):
    monkeypatch.delattr(import_module("ray.tune.tune"), "get_air_verbosity")
    MetricReporter()
    assert "get_air_verbosity" in caplog.text
    assert "RAY_AIR_NEW_OUTPUT=0" in caplog.text


def test_the_user_is_told_if_the_controller_has_changed_and_the_run_goes_on(
    ray_cluster, fresh_hooks, monkeypatch, tmp_path, caplog
):
    monkeypatch.delattr(TuneController, "_process_trial_save")
    no_checkpoints = CheckpointConfig(checkpoint_at_end=False)
    options = {"stop": {"t": 2}, "checkpoint_config": no_checkpoints, "verbose": 0}
    (result,) = fit(Counter, tmp_path, callbacks=[MetricResolver()], **options)
    assert result.metrics["t"] == 2
    assert "_process_trial_save" in caplog.text
    assert "Metric names will not be resolved" in caplog.text


def test_a_name_that_has_moved_on_a_trial_gives_a_plain_error():
    with pytest.raises(RuntimeError, match=r"does not fit Ray .*run_metadata"):
        ray_private.latest_checkpoint_metrics(object())


class CountsItsPrints:
    prints = 0

    def __repr__(self):
        CountsItsPrints.prints += 1
        return "<printed>"


class ReportsAnObject(tune.Trainable):
    def step(self):
        return {"object": CountsItsPrints(), "done": self.iteration == 3}


@pytest.fixture
def run_with_an_object(ray_cluster, tmp_path, monkeypatch):
    """Returns how often results were printed on their way to the callbacks, and those results."""
    monkeypatch.setenv("TUNE_DISABLE_AUTO_CALLBACK_LOGGERS", "1")

    def run(*callbacks):
        results, prints = [], []

        class Collector(tune.Callback):
            def on_trial_result(self, iteration, trials, trial, result, **info):
                results.append(result)
                prints.append(CountsItsPrints.prints)

        CountsItsPrints.prints = 0
        tune.run(
            ReportsAnObject,
            storage_path=str(tmp_path),
            callbacks=[*callbacks, Collector()],
            verbose=0,
        )
        return prints[-1], results

    return run


@pytest.mark.parametrize("buffer_length", ["1", "4"])
def test_results_are_not_printed_for_debug_messages_that_nobody_sees(
    buffer_length, run_with_an_object, monkeypatch
):
    monkeypatch.setenv("TUNE_RESULT_BUFFER_LENGTH", buffer_length)
    prints, results = run_with_an_object(MetricResolver())
    assert prints == 0
    assert [(type(r), r["training_iteration"]) for r in results] == [(dict, n) for n in range(1, 5)]
    stock_prints, _ = run_with_an_object()
    assert stock_prints >= 4


def test_debug_messages_that_are_shown_hold_the_whole_result(run_with_an_object, caplog):
    log = logging.getLogger(TuneController.__module__)
    log.addHandler(caplog.handler)  # Ray's loggers do not propagate.
    with caplog.at_level(logging.DEBUG, log.name):
        run_with_an_object(MetricResolver())
    log.removeHandler(caplog.handler)
    assert "'object': <printed>" in caplog.text
    assert "{...}" not in caplog.text


def test_names_are_still_resolved_if_the_actor_manager_has_changed(
    run_with_an_object, monkeypatch, caplog
):
    monkeypatch.setattr(ray_private, "_notices", Notices())
    spare = ray_private._spare_debug_messages
    monkeypatch.setattr(ray_private, "_spare_debug_messages", lambda manager: spare(object()))
    _, results = run_with_an_object(MetricResolver(aliases={"round": "training_iteration"}))
    assert [result["round"] for result in results] == [1, 2, 3, 4]
    assert "schedule_actor_task" in caplog.text
