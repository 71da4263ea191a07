"""Results reported against results stored, in real Tuner runs that are paused or go wrong."""

import resource
import signal
from pathlib import Path

import pytest
from ray import tune
from ray.tune.schedulers import PopulationBasedTraining

from tests.events import event_files, series, session
from tests.faults.counted import Counted, Ledger, assert_nothing_lost
from tests.names.scripted import OLD_NAMES
from tests.tuning import CheckpointConfig, FailureConfig, fit, report
from tune_metric_reporter import default_callbacks

pytestmark = pytest.mark.usefixtures("inline")


@pytest.fixture
def ledger(tmp_path):
    return Ledger(tmp_path / "ledger")


def run_pbt(storage, ledger):
    scheduler = PopulationBasedTraining(
        **OLD_NAMES, perturbation_interval=300, synch=True, hyperparam_mutations={"lr": [1, 2, 4]}
    )
    return fit(
        tune.with_resources(Counted, {"cpu": 2}),
        storage,
        {"skill": tune.grid_search(range(4)), "lr": 0.5},
        {"scheduler": scheduler, "reuse_actors": True},
        callbacks=[*default_callbacks(), ledger],
        stop={"timesteps_total": 1000},
        verbose=0,
    )


@pytest.mark.integration
def test_pbt_with_more_trials_than_cpus_loses_nothing(tmp_path, ledger):
    grid = run_pbt(tmp_path, ledger)
    assert_nothing_lost(grid, ledger)
    for skill, result in enumerate(grid):
        assert len(event_files(result.path)) == 1
        assert session(result.path) == ({"lr": 0.5, "skill": skill}, "success")
        rates = [rate for _, rate in series(result.path)["config/lr"]]
        assert (len(rates), rates[0], rates[-1]) == (10, 0.5, result.config["lr"])
    assert grid[0].config["lr"] != 0.5


def run_retried(storage, ledger):
    return fit(
        Counted,
        storage,
        {"fail_once": str(storage / "failed")},
        name=storage.name,  # Ray 2.9 merges the folders of experiments that share a name.
        callbacks=[*default_callbacks(), ledger],
        stop={"timesteps_total": 800},
        checkpoint_config=CheckpointConfig(checkpoint_frequency=3),
        failure_config=FailureConfig(max_failures=1),
        verbose=0,
    )


@pytest.mark.integration
def test_a_retry_from_an_older_checkpoint_loses_nothing(tmp_path, ledger):
    grid = run_retried(tmp_path, ledger)
    assert_nothing_lost(grid, ledger)
    iterations = grid[0].metrics_dataframe["training_iteration"].tolist()
    assert iterations == [1, 2, 3, 4, 5, 4, 5, 6, 7, 8]
    assert session(grid[0].path)[1] == "success"


@pytest.mark.integration
def test_trials_ended_by_a_stopper_or_an_error_get_their_true_status(tmp_path):
    class StopAll(tune.Stopper):
        def __init__(self):
            self.has_failed = self.is_running = False

        def __call__(self, trial_id, result):
            self.is_running |= not result["fails"]
            return False

        def stop_all(self):
            return self.is_running and (tmp_path / "failed").exists()

    class NoteFailure(tune.Callback):
        def on_trial_error(self, **info):
            (tmp_path / "failed").touch()

    def train(config):
        while True:
            report(config)
            assert not config["fails"]

    space, callbacks = {"fails": tune.grid_search([1, 0])}, [*default_callbacks(), NoteFailure()]
    grid = fit(train, tmp_path, space, callbacks=callbacks, stop=StopAll(), verbose=0)
    assert [session(result.path)[1] for result in grid] == ["failure", "success"]


class DuringOutage(tune.Callback):
    """Acts on the trial's folder at the third, fourth and fifth result."""

    def __init__(self, action):
        self.action = action

    def on_trial_result(self, iteration, trials, trial, result, **info):
        if 3 <= result["training_iteration"] < 6:
            self.action(Path(trial.local_path))


def block_folder(folder):
    folder.rename(folder.with_name("aside"))
    folder.touch()


def unblock_folder(folder):
    folder.unlink()
    folder.with_name("aside").rename(folder)


def fill_disk(folder):
    """The kernel now cuts each write to a log short, and then refuses it."""
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    room = (folder / "progress.csv").stat().st_size + 10
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))


def free_disk(folder):
    resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))


@pytest.mark.parametrize(
    ("begin", "end", "cause"),
    [(fill_disk, free_disk, "File too large"), (block_folder, unblock_folder, "Error")],
)
def test_an_outage_warns_once_and_loses_nothing(begin, end, cause, tmp_path, ledger, monkeypatch):
    # A log handler could not write to its own file either.
    warnings = []
    monkeypatch.setattr("tune_metric_reporter.metrics.notices.logger.warning", warnings.append)
    callbacks = [DuringOutage(begin), *default_callbacks(), DuringOutage(end), ledger]
    grid = fit(Counted, tmp_path, callbacks=callbacks, stop={"training_iteration": 8}, verbose=0)
    assert_nothing_lost(grid, ledger)
    assert len(ledger.serials(grid[0].metrics["trial_id"])) == 8
    assert len(warnings) == 1
    assert all(cause in warning for warning in warnings)
