"""Holds Ray to each private name in `tune/ray_private`. A failure here names what has moved."""

import logging

import pytest
from ray import tune
from ray.tune import schedulers, stopper
from ray.tune.execution.tune_controller import TuneController

from tests.names.scripted import OLD_NAMES, last_iterations, run_scripted
from tests.tuning import CheckpointConfig, fit
from tune_metric_reporter import MetricReporter, MetricResolver, default_callbacks
from tune_metric_reporter.metrics.notices import Notices
from tune_metric_reporter.tune.ray_private import Controller, names, trials
from tune_metric_reporter.tune.ray_private.names import PRIVATE_NAMES, Part, moved_names
from tune_metric_reporter.tune.ray_private.schedulers import (
    SchedulerSettings,
    plateau_metric,
    single_stoppers,
)

pytestmark = pytest.mark.integration

NAMES = {"metric": "m", "mode": "min", "time_attr": "t"}


@pytest.fixture(autouse=True)
def fresh_notices(monkeypatch):
    monkeypatch.setattr(names, "_notices", Notices())
    yield
    trials._can_list_checkpoints.cache_clear()


@pytest.mark.parametrize("entry", PRIVATE_NAMES, ids=lambda e: f"{e.part.name}-{e.owner}")
def test_ray_has_every_name_in_the_table(entry):
    if entry.used_by == "PB2":
        pytest.importorskip("ray.tune.schedulers.pb2", exc_type=ImportError)
    assert moved_names(entry) == []
    assert len(moved_names(entry._replace(names=entry.names + " _never_there"))) == 1


@pytest.mark.parametrize(
    ("scheduler", "max_t", "needs_time", "mutated"),
    [
        (schedulers.ASHAScheduler(**NAMES, max_t=7), 7, False, ()),
        (schedulers.HyperBandScheduler(**NAMES, max_t=7), 7, True, ()),
        (schedulers.HyperBandScheduler(**NAMES, stop_last_trials=False), None, True, ()),
        (schedulers.MedianStoppingRule(**NAMES), None, False, ()),
        (
            schedulers.PopulationBasedTraining(**NAMES, hyperparam_mutations={"a": {"b": [1]}}),
            *(None, True, ("a/b",)),
        ),
        (schedulers.ResourceChangingScheduler(schedulers.ASHAScheduler(**NAMES)), 100, False, ()),
    ],
)
def test_schedulers_keep_their_settings_where_we_read_them(scheduler, max_t, needs_time, mutated):
    settings = SchedulerSettings.of(scheduler)
    assert (settings.time_attr, settings.max_t, settings.needs_time) == ("t", max_t, needs_time)
    assert (settings.mode, settings.mutated_parameters) == ("min", mutated)


def test_stoppers_keep_their_parts_where_we_read_them():
    parts = [stopper.TrialPlateauStopper("a"), stopper.ExperimentPlateauStopper("b")]
    combined = stopper.CombinedStopper(parts[0], stopper.CombinedStopper(parts[1]))
    assert list(map(plateau_metric, single_stoppers(combined))) == ["a", "b"]


@pytest.mark.parametrize("moved", [None, *Part])
def test_a_moved_name_is_reported_once_and_only_its_part_is_left_to_ray(
    moved, inline, monkeypatch, tmp_path, caplog
):
    table = [e._replace(names="_never_there") if e.part is moved else e for e in PRIVATE_NAMES]
    monkeypatch.setattr(names, "PRIVATE_NAMES", table)
    trials._can_list_checkpoints.cache_clear()
    # Under Ray's own keys, so that stock Ray can run it as well.
    real = {"metric": "skill", "time_attr": "training_iteration"}
    scheduler = schedulers.ASHAScheduler(**OLD_NAMES | real, max_t=4, grace_period=2)
    grid = run_scripted(
        tmp_path,
        [{"skill": 9}, {"skill": 1}],
        {"scheduler": scheduler, "max_concurrent_trials": 1},
        callbacks=[MetricResolver({"steps": "ts"}), *default_callbacks()],
        progress_reporter=MetricReporter(),
        stop=stopper.TrialPlateauStopper("training_iteration"),
        checkpoint_config=CheckpointConfig(checkpoint_frequency=1),
    )
    assert last_iterations(grid) == [4, 2]
    assert ("steps" in grid[0].metrics) == (moved not in (Part.RUN, Part.RESULTS))
    told = [record.getMessage() for record in caplog.records if "does not fit" in record.message]
    assert [moved.value in text and "_never_there" in text for text in told] == [True] * bool(moved)


def test_a_method_that_is_really_gone_is_noticed(inline, monkeypatch, tmp_path, caplog):
    class Counter(tune.Trainable):
        def step(self):
            return {"t": self.iteration + 1}

    monkeypatch.delattr(TuneController, "_process_trial_save")
    options = {"stop": {"n": 2}, "checkpoint_config": CheckpointConfig(checkpoint_at_end=False)}
    (result,) = fit(Counter, tmp_path, callbacks=[MetricResolver({"n": "t"})], verbose=0, **options)
    assert result.metrics["t"] == 2
    assert f"TuneController._process_trial_save. {Part.CHECKPOINTS.value}" in caplog.text


def test_the_driver_lets_go_of_results_that_it_has_handled(inline, tmp_path):
    class Holding(tune.Callback):
        def setup(self, **info):
            self.manager = Controller.calling()._runner._actor_manager

        def on_trial_result(self, **info):
            self.held = sum(map(len, self.manager._tracked_actors_to_task_futures.values()))

    def held(*ours):
        probe, stop = Holding(), {"training_iteration": 200}
        run_scripted(tmp_path / str(len(ours)), [{}], callbacks=[probe, *ours], stop=stop)
        return probe.held

    assert held(MetricResolver()) < 70 < 200 <= held()


class CountsItsPrints:
    prints = 0

    def __repr__(self):
        CountsItsPrints.prints += 1
        return "<printed>"


class ReportsAnObject(tune.Trainable):
    def step(self):
        return {"object": CountsItsPrints(), "done": self.iteration == 3}


@pytest.fixture
def run_with_an_object(inline, tmp_path, monkeypatch):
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
