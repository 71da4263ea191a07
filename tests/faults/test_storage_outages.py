"""Real Tuner runs whose storage stops answering: S3 with 503, and fsspec with its own errors."""

import shutil
from contextlib import suppress
from types import SimpleNamespace

import pytest
from pyarrow.fs import FileSelector, copy_files
from ray import tune

from tests.faults.counted import Counted, Ledger, stored_serials, wait_for_upload
from tests.faults.flaky import Flaky
from tests.s3 import s3  # noqa: F401
from tests.tuning import CheckpointConfig, fit
from tune_metric_reporter import default_callbacks

pytestmark = pytest.mark.usefixtures("inline")

#: What `Script` does, by hook or by iteration. Tune copies its callbacks, but not this.
ACTIONS = {}


class Script(tune.Callback):
    def on_trial_start(self, trial, **info):
        ACTIONS.pop("start", id)(trial)

    def on_trial_result(self, trial, result, **info):
        ACTIONS.pop(result["training_iteration"], id)(trial)

    def on_step_end(self, **info):
        wait_for_upload()

    def on_experiment_end(self, trials, **info):
        ACTIONS.pop("end", id)(trials[0])


@pytest.fixture(params=["s3", "fsspec"])
def storage(request, tmp_path):
    if request.param == "s3":
        server = request.getfixturevalue("s3")
        path, filesystem = f"{server.bucket}/{tmp_path.name}", server.filesystem
        down, up = server.outage.set, server.outage.clear
    else:
        path, filesystem = str(tmp_path / "storage"), Flaky.fresh()
        down, up = Flaky.go_down, lambda: Flaky.refused.clear()
    yield SimpleNamespace(
        path=path, filesystem=filesystem, down=lambda _: down(), up=lambda _: up()
    )
    up()
    ACTIONS.clear()


def run(storage, ledger, config):
    fit(
        Counted,
        storage.path,
        config,
        storage_filesystem=storage.filesystem,
        callbacks=[Script(), *default_callbacks(), ledger],
        stop={"training_iteration": 8},
        checkpoint_config=CheckpointConfig(checkpoint_at_end=False),
        verbose=0,
    )


def assert_all_stored(storage, ledger, count):
    copy = ledger.path.with_name("copy")
    copy.mkdir()
    folder = f"{storage.path}/experiment"
    (trial,) = (i for i in storage.filesystem.get_file_info(FileSelector(folder)) if not i.is_file)
    copy_files(trial.path, str(copy), source_filesystem=storage.filesystem, use_threads=False)
    serials = ledger.serials("_".join(trial.base_name.split("_")[1:3]))
    assert (stored_serials(copy), len(serials)) == (serials, count)


def test_an_outage_from_the_start_until_after_tunes_last_copy(storage, tmp_path):
    ledger, on_disk = Ledger(tmp_path / "ledger"), []

    def note_rows(trial):
        on_disk.extend(stored_serials(trial.local_path))

    ACTIONS.update({"start": storage.down, 6: note_rows, "end": storage.up})
    with suppress(ValueError):  # Tune then misses its own state file, with any loggers.
        run(storage, ledger, {})
    assert len(on_disk) == 5
    assert_all_stored(storage, ledger, 8)


def test_a_trial_is_restored_on_another_machine_during_an_outage(storage, tmp_path, monkeypatch):
    ledger = Ledger(tmp_path / "ledger")
    stagings = []
    ACTIONS["end"] = lambda trial: stagings.append(trial.local_experiment_path)
    run(storage, ledger, {"fail_once": str(tmp_path / "failed")})
    shutil.rmtree(*stagings)

    # Tune uploads after every step, also while the loggers still wait to ask storage again.
    monkeypatch.setenv("TUNE_GLOBAL_CHECKPOINT_S", "0")
    ACTIONS.update({"start": storage.down, 6: storage.up})
    tune.Tuner.restore(
        f"{storage.path}/experiment",
        Counted,
        resume_errored=True,
        storage_filesystem=storage.filesystem,
    ).fit()
    assert_all_stored(storage, ledger, 5 + 8)
