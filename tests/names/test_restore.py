"""An interrupted experiment, taken up again by a new process."""

import json

import pytest

from tests.tuning import run_driver

pytestmark = pytest.mark.slow

DRIVER = """
import json, os, signal, sys
from pathlib import Path
from tune_metric_reporter.local_ray import confine_ray
from tune_metric_reporter.local_ray import local_ray
confine_ray()
os.environ["TUNE_GLOBAL_CHECKPOINT_S"] = "0"
from ray import tune
from ray.tune.schedulers import PopulationBasedTraining
from tests.names.scripted import OLD_NAMES, Scripted
from tests.tuning import CheckpointConfig, fit
from tune_metric_reporter import MetricResolver

storage, phase, interval = sys.argv[1:]

class Interrupt(tune.Callback):
    def on_trial_result(self, iteration, trials, trial, result, **info):
        if sys.argv[2] == "begin" and result["num_env_steps_sampled_lifetime"] == 500:
            os.kill(os.getpid(), signal.SIGUSR1)

class StopByRealName(tune.Callback):
    def on_step_begin(self, iteration, trials, **info):
        for trial in trials:
            trial.stopping_criterion = {"num_env_steps_sampled_lifetime": 900}

with local_ray():
    if phase == "begin":
        scheduler = PopulationBasedTraining(
            **OLD_NAMES, perturbation_interval=int(interval), synch=True,
            hyperparam_mutations={"lr": [1, 2]},
        )
        grid = fit(
            Scripted, storage, {"skill": tune.grid_search([1, 9]), "every": 2},
            {"scheduler": scheduler}, callbacks=[MetricResolver(), Interrupt()],
            stop={"timesteps_total": 1200}, verbose=0,
            checkpoint_config=CheckpointConfig(checkpoint_frequency=1),
        )
    elif phase == "restore":
        grid = tune.Tuner.restore(storage + "/experiment", Scripted).fit()
    else:
        grid = tune.run(
            Scripted, name="experiment", storage_path=storage, resume="AUTO", verbose=0,
            callbacks=[StopByRealName()],
        ).trials
    last = [getattr(r, "metrics", None) or r.last_result for r in grid]
    Path(storage, phase + ".json").write_text(json.dumps(last, default=str))
"""


def drive(storage, phase, interval):
    finished = run_driver(DRIVER, storage, phase, interval)
    assert finished.returncode == 0, finished.stderr
    return json.loads((storage / f"{phase}.json").read_text())


@pytest.mark.integration
def test_names_resolve_after_a_restore_in_a_new_process(tmp_path):
    assert sorted(last.get("skill", 1) for last in drive(tmp_path, "begin", 800))[0] == 1
    after = drive(tmp_path, "restore", 800)
    assert [(last["skill"], last["timesteps_total"]) for last in after] == [(9, 1200)] * 2


def test_a_run_resumed_without_the_package_inherits_no_frozen_counter(tmp_path):
    drive(tmp_path, "begin", 200)
    for last in drive(tmp_path, "stock", 200):
        assert (last["skill"], last["num_env_steps_sampled_lifetime"]) == (9, 900)
        assert "timesteps_total" not in last
