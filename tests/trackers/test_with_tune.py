"""Both trackers in real experiments: one run per trial, each point once, and the true status."""

import runpy
from contextlib import suppress
from pathlib import Path

import pytest
from ray import tune
from ray.tune.schedulers import PopulationBasedTraining

from tests.trackers.driving import REWARD, Learner, measured
from tests.trackers.services import wandb_runs
from tests.tuning import CheckpointConfig, FailureConfig, fit, run_driver, stored_rows, tiny_ppo
from tune_metric_reporter import DedupMLflowLogger, DedupWandbLogger, RunLogger, default_callbacks

pytest.importorskip("wandb")
pytestmark = pytest.mark.slow

STATUSES = {0: "FINISHED", 1: "FAILED", 255: "KILLED"}


class Both:
    """Reads both trackers, and checks that they agree."""

    def __init__(self, server, experiment, folder):
        self.server, self.experiment, self.folder = server, experiment, folder

    def loggers(self, **options):
        return [
            DedupMLflowLogger(self.server.uri, experiment_name=self.experiment, **options),
            DedupWandbLogger("project", **options),
        ]

    def curves(self, key):
        curves = [run.curve(key) for run in wandb_runs(self.folder)]
        stored = [self.server.curve(run, key) for run in self.server.runs(self.experiment)]
        assert list(map(sorted, stored)) == list(map(sorted, curves))
        return curves

    def statuses(self):
        statuses = [run.info.status for run in self.server.runs(self.experiment)]
        assert [STATUSES[run.exit_codes[-1]] for run in wandb_runs(self.folder)] == statuses
        return statuses


@pytest.fixture
def both(server, experiment, tmp_path):
    return Both(server, experiment, tmp_path)


def logs_of(grid):
    return [stored_rows(result) for result in sorted(grid, key=lambda result: result.path)]


def test_real_ppo_under_pbt_reaches_both_with_every_point_once(inline, server, tmp_path):
    main = runpy.run_path(str(Path(__file__).parents[2] / "examples/ppo_trackers.py"))["main"]
    logs = logs_of(main(tiny_ppo(), 768, server.uri, str(tmp_path)))
    both = Both(server, "ppo-pbt", tmp_path)
    assert both.curves(REWARD) == [measured(rows) for rows in logs]
    rates = both.curves("config/lr")
    assert rates == [measured(rows, lambda row: row["config"]["lr"]) for rows in logs]
    assert max(len({rate for _, rate in curve}) for curve in rates) > 1
    assert both.curves("episode_reward_mean") == both.curves("timesteps_total") == [[], []]
    assert both.statuses() == ["FINISHED", "FINISHED"]


def test_no_row_is_dropped_when_pbt_takes_a_trial_back(inline, both, tmp_path):
    scheduler = PopulationBasedTraining(
        "training_iteration",
        "episode_reward_mean",
        "max",
        perturbation_interval=3,
        hyperparam_mutations={"lr": [1, 2, 30]},
        synch=True,
    )
    grid = fit(
        Learner,
        tmp_path,
        {"lr": tune.grid_search([1, 30])},
        {"scheduler": scheduler},
        stop={"training_iteration": 9},
        callbacks=[*default_callbacks(), *both.loggers(noise=False)],
    )
    logs = logs_of(grid)
    steps = [[step for step, _ in measured(rows)] for rows in logs]
    assert any(trial != sorted(set(trial)) for trial in steps), steps
    assert both.curves(REWARD) == [measured(rows) for rows in logs]
    assert both.curves("config/lr") == [measured(r, lambda row: row["config"]["lr"]) for r in logs]
    assert both.curves("timers/sample") == [[], []]


def test_a_retried_trial_continues_its_run_and_a_failed_one_says_so(inline, both, tmp_path):
    space = {"recovers": tune.grid_search([True, False]), "fails_at": 4}
    fit(
        Learner,
        tmp_path,
        {**space, "marker": str(tmp_path / "failed")},
        stop={"training_iteration": 5},
        checkpoint_config=CheckpointConfig(checkpoint_frequency=3),
        failure_config=FailureConfig(max_failures=1),
        callbacks=both.loggers(),
    )
    retried = [(200, 2), (300, 3), (400, 4), (400, 4)]
    assert both.curves(REWARD) == [[*retried, (500, 5)], retried]
    assert [row["_step"] for row in wandb_runs(tmp_path)[0].rows] == [1, 2, 3, 4, 5, 6]
    assert both.statuses() == ["FINISHED", "FAILED"]


class StopsAll(tune.Stopper):
    def __init__(self):
        self.trials = set()

    def __call__(self, trial_id, result):
        self.trials.add(trial_id)
        return False

    def stop_all(self):
        return len(self.trials) == 2


def test_trials_that_a_stopper_ends_together_have_finished(inline, both, tmp_path):
    fit(Learner, tmp_path, None, {"num_samples": 2}, stop=StopsAll(), callbacks=both.loggers())
    assert both.statuses() == ["FINISHED", "FINISHED"]


class Raises(tune.Callback):
    def __init__(self, error):
        self.error = error

    def on_step_end(self, iteration, trials, **info):
        if trials and trials[0].run_metadata.last_result.get("training_iteration") == 3:
            error, self.error = self.error, None
            if error:
                raise error


def test_a_driver_that_fails_leaves_failed_runs(inline, both, tmp_path):
    with pytest.raises(Exception, match=r"The driver broke|Tune run failed"):
        callbacks = [*both.loggers(), Raises(RuntimeError("The driver broke."))]
        fit(Learner, tmp_path, callbacks=callbacks)
    assert (both.statuses(), both.curves(REWARD)) == (["FAILED"], [[(200, 2), (300, 3)]])


def test_the_next_experiment_ends_the_runs_that_a_second_ctrl_c_left(inline, both, tmp_path):
    with suppress(KeyboardInterrupt):
        fit(Learner, tmp_path, callbacks=[*both.loggers(), Raises(KeyboardInterrupt())])
    fit(Learner, tmp_path, name="next", stop={"training_iteration": 1}, callbacks=both.loggers())
    assert sorted(both.statuses()) == ["FINISHED", "KILLED"]


DRIVER = """
import os, signal, sys
from ray import tune
from tests.inline import inline_actors
from tests.trackers.driving import Learner
from tests.tuning import CheckpointConfig, fit
from tune_metric_reporter import DedupMLflowLogger, DedupWandbLogger, default_callbacks
from tune_metric_reporter.local_ray import local_ray

class PressesCtrlC(tune.Callback):
    def on_trial_result(self, iteration, trials, trial, result, **info):
        if result["training_iteration"] == 4 and "PRESS" in os.environ:
            os.kill(os.getpid(), signal.SIGINT)

storage, uri, experiment = sys.argv[1:]
signal.signal(signal.SIGINT, signal.default_int_handler)
with local_ray(), inline_actors():
    trackers = [
        DedupMLflowLogger(uri, experiment_name=experiment, tracking_token="token-1234"),
        DedupWandbLogger("project", api_key="key-123456"),
    ]
    fit(
        Learner,
        storage,
        stop={"training_iteration": 6},
        checkpoint_config=CheckpointConfig(checkpoint_frequency=2),
        callbacks=[*default_callbacks(), *trackers, PressesCtrlC()],
    )
"""


def test_ctrl_c_and_a_restore_in_another_process(inline, both, tmp_path, monkeypatch, caplog):
    uri = both.server.uri.replace("://", "://ada:password-1234@")
    with monkeypatch.context() as patch:
        patch.setenv("PRESS", "1")
        done = run_driver(DRIVER, tmp_path, uri, both.experiment)
    assert done.returncode == 0, done.stderr
    assert both.statuses() == ["KILLED"]

    grid = tune.Tuner.restore(str(tmp_path / "experiment"), Learner).fit()
    assert both.statuses() == ["FINISHED"]
    [curve] = both.curves(REWARD)
    assert [curve] == [measured(rows) for rows in logs_of(grid)]
    assert curve[0] == (200, 2) and curve[-1] == (600, 6)
    numbers = [row["_step"] for row in wandb_runs(tmp_path)[0].rows]
    assert numbers == sorted(set(numbers))

    assert "Set MLFLOW_TRACKING_TOKEN and MLFLOW_TRACKING_URI before" in caplog.text
    written = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    for secret in (b"token-1234", b"key-123456", b"password-1234"):
        assert not any(secret in text for text in [*written, (done.stdout + done.stderr).encode()])


def test_a_plain_loop_that_is_opened_again_continues_its_run(both, tmp_path):
    def loop(lr, steps, error=None):
        path, loggers = tmp_path / "run", both.loggers()
        with RunLogger(path, {"lr": lr}, callbacks=loggers) as run:
            for step in steps:
                run.log({"timesteps_total": step, "score": step / 10})
            if error:
                raise error
        assert [logger.unsent for logger in loggers] == [{}, {}]

    for steps, error, status in [
        ([10, 20], KeyboardInterrupt, "KILLED"),
        ([30], RuntimeError, "FAILED"),
        ([40], None, "FINISHED"),
        ([50], None, "FINISHED"),
    ]:
        with suppress(KeyboardInterrupt, RuntimeError):
            loop(0.1, steps, error)
        assert both.statuses() == [status]
    assert both.curves("score") == [[(step, step / 10) for step in range(10, 60, 10)]]


LEFT_OPEN = """
import sys
from tests.trackers.driving import Trial
from tune_metric_reporter import DedupWandbLogger

logger, trial = DedupWandbLogger("project"), Trial(sys.argv[1])
logger.setup()
logger.log_trial_result(0, trial, {"score": 1})
if sys.argv[2] == "opened":
    while not logger._outbox._backlogs["trial"].run or logger._outbox._queued():
        pass
    logger.log_trial_result(0, trial, {"score": 2})
raise KeyboardInterrupt
"""


@pytest.mark.parametrize("moment", ["opened", "queued"])
def test_a_process_that_exits_in_mid_run_still_sends_its_results(tmp_path, moment):
    done = run_driver(LEFT_OPEN, tmp_path, moment)
    [run] = wandb_runs(tmp_path)
    expected = [(1, 1), (2, 2)] if moment == "opened" else [(1, 1)]
    assert (run.curve("score"), run.exit_codes) == (expected, [255]), done.stderr
