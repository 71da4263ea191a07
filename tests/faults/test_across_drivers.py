"""Results reported against results stored, when the driver dies or the cluster has two nodes."""

import signal
from pathlib import Path

import pytest
from ray import tune

from tests.events import series, session
from tests.faults.counted import Counted, Ledger, run_until_signal, stored_serials
from tests.tuning import RAY_VERSION, run_driver

PRELUDE = """
import os, signal, sys
from tune_metric_reporter.local_ray import confine_ray
from tune_metric_reporter.local_ray import local_ray
confine_ray()
import ray
from ray import tune
from tests.faults.counted import Counted, Ledger
from tests.tuning import RAY_VERSION, fit
from tune_metric_reporter import default_callbacks
storage = sys.argv[1]
if RAY_VERSION < (2, 10):  # It stages under HOME, of which each driver here has its own.
    os.environ["RAY_AIR_LOCAL_CACHE_DIR"] = storage + "/staging"
"""

KILLED = (
    PRELUDE
    + """
from tests.faults.counted import run_until_signal
from tests.inline import inline_actors
with local_ray(), inline_actors():
    run_until_signal(signal.SIGKILL, storage)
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
    assert not tune.Tuner.restore(str(storage / "experiment"), Counted).fit().errors


def assert_all_stored(storage):
    folders = trial_folders(storage)
    assert list(map(stored_serials, folders)) == [reported(storage, each) for each in folders]
    assert len(folders) == 2


def test_ctrl_c_and_a_restore_lose_nothing(tmp_path, inline):
    run_until_signal(signal.SIGINT, tmp_path)
    assert_all_stored(tmp_path)
    _, folder = trial_folders(tmp_path)
    assert session(folder)[1] is None
    restore(tmp_path)
    assert_all_stored(tmp_path)
    assert session(folder)[1] == "success"
    assert [step for step, _ in series(folder)["serial"]] == list(range(100, 700, 100))


@pytest.mark.integration
def test_a_driver_killed_during_an_upload_and_a_restore_lose_nothing(tmp_path, inline, monkeypatch):
    if RAY_VERSION < (2, 10):  # Its default staging folder holds other tests' trials too.
        monkeypatch.setenv("RAY_AIR_LOCAL_CACHE_DIR", str(tmp_path / "new staging"))
    assert run_driver(KILLED, tmp_path).returncode == -signal.SIGKILL
    # An upload empties each stored file before it writes it again.
    finished, _ = trial_folders(tmp_path)
    files = {file: file.read_bytes() for file in finished.iterdir() if file.is_file()}
    for file in files:
        file.write_bytes(b"")
    restore(tmp_path)  # This process has another Ray, and so another staging folder.
    assert_all_stored(tmp_path)
    for name in ("result.json", "progress.csv", "params.json"):
        assert (finished / name).read_bytes() == files[finished / name]


@pytest.mark.slow
def test_trials_on_another_node_lose_nothing(tmp_path):
    finished = run_driver(TWO_NODES, tmp_path)
    assert finished.returncode == 0, finished.stderr
    stored = [stored_serials(folder) for folder in trial_folders(tmp_path)]
    assert stored == [reported(tmp_path, folder) for folder in trial_folders(tmp_path)]
    assert list(map(len, stored)) == [5, 5]
