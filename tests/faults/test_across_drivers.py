"""Results reported against results stored, when the driver dies or the cluster has two nodes."""

import signal
from pathlib import Path

import pytest

from tests.events import event_files, series, session
from tests.faults.counted import Ledger, stored_serials
from tests.faults.server import eventually, tensorboard
from tests.tuning import run_driver

pytestmark = pytest.mark.integration

PRELUDE = """
import os, signal, sys, time
from pathlib import Path
from tune_metric_reporter.local_ray import confine_ray
from tune_metric_reporter.local_ray import local_ray
confine_ray()
import ray
from ray import tune
from tests.faults.counted import Counted, Ledger
from tests.tuning import RAY_VERSION, CheckpointConfig, fit
from tune_metric_reporter import default_callbacks
storage = sys.argv[1]
if RAY_VERSION < (2, 10):  # It stages under HOME, of which each driver here has its own.
    os.environ["RAY_AIR_LOCAL_CACHE_DIR"] = storage + "/staging"
"""

INTERRUPTED = (
    PRELUDE
    + """

class Interrupt(tune.Callback):
    def on_trial_result(self, iteration, trials, trial, result, **info):
        if sys.argv[2] != "restore" and result["training_iteration"] == 5:
            while not list(Path(storage).glob("experiment/callback-states-*")):
                time.sleep(0.1)  # Tune's first copy to storage, without which it cannot restore.
            os.kill(os.getpid(), int(sys.argv[2]))


with local_ray():
    if sys.argv[2] == "restore":
        tune.Tuner.restore(storage + "/experiment", Counted).fit()
    else:
        callbacks = [*default_callbacks(), Ledger(storage + "/ledger"), Interrupt()]
        fit(Counted, storage, {"lr": 1}, callbacks=callbacks, stop={"timesteps_total": 900},
            checkpoint_config=CheckpointConfig(checkpoint_frequency=3), verbose=0)
"""
)

TWO_NODES = (
    PRELUDE
    + """
from ray.cluster_utils import Cluster
small = {"object_store_memory": 100 * 2**20}
cluster = Cluster(True, head_node_args={"num_cpus": 0, "include_dashboard": False, **small})
try:
    cluster.add_node(num_cpus=2, **small)
    ray.init(address=cluster.address)
    fit(Counted, storage, {"skill": tune.grid_search([1, 2])}, stop={"timesteps_total": 500},
        callbacks=[*default_callbacks(), Ledger(storage + "/ledger")], verbose=0)
finally:
    ray.shutdown()
    cluster.shutdown()
"""
)


def trial_folders(storage):
    return sorted(path.parent for path in Path(storage, "experiment").glob("*/result.json"))


def reported(storage, folder):
    return Ledger(storage / "ledger").serials("_".join(folder.name.split("_")[1:3]))


def restore(storage):
    finished = run_driver(INTERRUPTED, storage, "restore")
    assert finished.returncode == 0, finished.stderr


def test_ctrl_c_and_a_restore_lose_nothing(tmp_path):
    run_driver(INTERRUPTED, tmp_path, signal.SIGINT.value)
    (folder,) = trial_folders(tmp_path)
    assert stored_serials(folder) == reported(tmp_path, folder)
    assert session(folder)[1] is None
    restore(tmp_path)
    assert stored_serials(folder) == reported(tmp_path, folder)
    assert (len(event_files(folder)), session(folder)[1]) == (2, "success")
    points = series(folder)["serial"]
    assert len(points) == 11
    with tensorboard(folder, fast=True) as query:
        route = {"route": "scalars/scalars", "run": ".", "tag": "ray/tune/serial"}
        eventually(lambda: [(step, value) for _, step, value in query(**route)], points)


def test_a_killed_driver_and_a_restore_lose_nothing(tmp_path):
    assert run_driver(INTERRUPTED, tmp_path, signal.SIGKILL.value).returncode == -signal.SIGKILL
    restore(tmp_path)
    (folder,) = trial_folders(tmp_path)
    assert stored_serials(folder) == reported(tmp_path, folder)
    assert series(folder)["serial"][-1][0] == 900


def test_trials_on_another_node_lose_nothing(tmp_path):
    finished = run_driver(TWO_NODES, tmp_path)
    assert finished.returncode == 0, finished.stderr
    stored = [stored_serials(folder) for folder in trial_folders(tmp_path)]
    assert stored == [reported(tmp_path, folder) for folder in trial_folders(tmp_path)]
    assert list(map(len, stored)) == [5, 5]
