"""`wandb.init(sync_tensorboard=True)`, offline."""

import os
from unittest.mock import patch

import pytest

from tests.events import series
from tests.tensorboard_logs.conftest import log_results
from tests.trackers.services import stay_offline, wandb_runs


@pytest.mark.slow
def test_scalars_and_histograms_arrive(tmp_path):
    wandb = pytest.importorskip("wandb")
    results = [
        {"loss": 1 / n, "lengths": [n, n + 1, 9], "constant": [n, n], "timesteps_total": 100 * n}
        for n in (1, 2, 4)
    ]
    with patch.dict(os.environ, stay_offline(tmp_path)):
        wandb.teardown()
        try:
            with wandb.init(dir=tmp_path, sync_tensorboard=True):
                folder = log_results(tmp_path / "trial", results, {"lr": 1})
        finally:
            wandb.tensorboard.unpatch()  # The patch outlives the run, and would reach other tests.
            wandb.teardown()
    (run,) = wandb_runs(tmp_path)
    rows = [{key.rpartition("ray/tune/")[2]: value for key, value in r.items()} for r in run.rows]
    rows = [row for row in rows if "loss" in row]
    assert [row["loss"] for row in rows] == [1, 0.5, 0.25]
    for key in ("lengths", "constant"):
        assert [any(name.startswith(key) for name in row) for row in rows] == [True] * 3
    assert series(folder)["loss"] == [(100, 1), (200, 0.5), (400, 0.25)]
