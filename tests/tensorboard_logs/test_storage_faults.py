"""A restored trial whose earlier event files are in a storage that does not answer."""

import threading
from types import SimpleNamespace

import pytest

from tests.events import series, session
from tests.faults.flaky import Flaky
from tests.tensorboard_logs.conftest import Trial, log_results
from tune_metric_reporter import DedupTBLogger
from tune_metric_reporter.writers import errands


@pytest.mark.parametrize("fault", ["hangs", "raises"])
def test_events_are_written_at_once_and_storage_catches_up(fault, tmp_path, monkeypatch):
    monkeypatch.setattr(errands, "PATIENCE_S", 0.01)
    results = [{"training_iteration": n, "x": n} for n in (1, 2, 3)]
    stored = log_results(
        tmp_path / "stored", [*results[:2], {**results[2], "rare": 1}], failed=True
    )
    logger, trial = DedupTBLogger(), Trial(tmp_path / "staging/trial")
    trial.trial_id = "id"
    trial.storage = SimpleNamespace(storage_filesystem=Flaky.fresh(), trial_fs_path=str(stored))
    Flaky.answering.clear() if fault == "hangs" else Flaky.go_down()
    try:
        logger.log_trial_start(trial)
        for result in results[1:]:
            logger.log_trial_result(0, trial, {**result, "x": 0})
        logger.log_trial_end(trial)
        assert series(trial.local_path)["x"] == [(2, 0), (3, 0)]
    finally:
        Flaky.refused = set()
        Flaky.answering.set()
    logger.on_experiment_end([trial])

    assert threading.current_thread() not in Flaky.calls
    assert series(stored)["x"] == [(1, 1), (2, 0), (3, 0)]
    assert session(stored)[1] == "success"
    assert not series(stored)["rare"]
