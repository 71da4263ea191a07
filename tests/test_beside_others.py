"""Our callbacks among the other things that people put in a Tune run."""

import pytest
from ray import tune

from tests.events import event_files, series
from tests.names.scripted import last_iterations, run_scripted
from tests.tuning import RAY_VERSION, fit, stored_rows
from tune_metric_reporter import MetricReporter, default_callbacks

pytestmark = [pytest.mark.integration, pytest.mark.usefixtures("inline")]

STOP = {"timesteps_total": 200}
needs_recent_ray = pytest.mark.skipif(RAY_VERSION < (2, 50), reason="older Rays lack the feature")


@needs_recent_ray
def test_the_callbacks_load_through_rays_environment_variable(tmp_path, monkeypatch):
    names = ["DedupTBLogger", "LosslessJsonLogger", "LosslessCSVLogger", "MetricResolver"]
    monkeypatch.setenv("RAY_TUNE_CALLBACKS", ",".join(f"tune_metric_reporter.{n}" for n in names))
    (result,) = run_scripted(tmp_path, [{}], callbacks=[], stop=STOP)
    assert series(result.path)["skill"] == [(100, 1), (200, 1)]
    assert (len(event_files(result.path)), len(stored_rows(result))) == (1, 2)


def test_a_users_callback_sees_each_result_and_can_add_to_it(tmp_path):
    class Doubler(tune.Callback):
        def on_trial_result(self, iteration, trials, trial, result, **info):
            result["doubled"] = 2 * result["timesteps_total"]

    (result,) = run_scripted(tmp_path, [{}], callbacks=[Doubler(), *default_callbacks()], stop=STOP)
    assert series(result.path)["doubled"] == [(100, 200), (200, 400)]
    assert result.metrics_dataframe["doubled"].tolist() == [200, 400]


def test_the_same_objects_serve_a_second_run(tmp_path):
    callbacks, reporter = default_callbacks(), MetricReporter()
    for name in ("first", "second"):
        options = {"callbacks": list(callbacks), "progress_reporter": reporter, "stop": STOP}
        grid = run_scripted(tmp_path / name, [{}], **options)
        assert (last_iterations(grid), len(series(grid[0].path)["skill"])) == ([2], 2)


@needs_recent_ray
def test_a_ray_train_trainer_inside_a_tune_function_is_logged(tmp_path):
    def drive_trainer(config):
        import ray.train
        from ray.train.torch import TorchTrainer
        from ray.tune.integration.ray_train import TuneReportCallback

        def train():
            for loss in (4.0, 2.0):
                ray.train.report({"train": {"loss": loss}})

        TorchTrainer(
            train,
            scaling_config=ray.train.ScalingConfig(num_workers=1),
            run_config=ray.train.RunConfig(
                storage_path=str(tmp_path / "train"), callbacks=[TuneReportCallback()]
            ),
        ).fit()

    options = {"callbacks": default_callbacks(), "progress_reporter": MetricReporter()}
    grid = fit(drive_trainer, tmp_path, None, {"metric": "train/loss", "mode": "min"}, **options)
    assert grid.get_best_result().metrics["train"]["loss"] == 2
    assert series(grid[0].path)["train/loss"] == [(1, 4), (2, 2)]
