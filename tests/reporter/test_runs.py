"""The reporter in real Tune runs whose output is piped."""

import shlex
from pathlib import Path

import pytest
from ray import tune
from ray.tune.schedulers import ASHAScheduler, PopulationBasedTraining

from tests.tuning import fit, report, run_driver
from tune_metric_reporter import MetricReporter, MetricResolver
from tune_metric_reporter.tune import ray_private

from .trials import last_table

pytestmark = pytest.mark.usefixtures("inline")

LEVELS = {"level": tune.grid_search([1, 2])}


def learner(config):
    for steps, gain in [(100, 10), (200, 30), (300, 20), (400, float("nan"))]:
        if config["level"] < 0:
            raise ValueError("level [too] low")
        episodes = {"episode_return_mean": gain * config["level"]}
        report({"num_env_steps_sampled_lifetime": steps, "env_runners": episodes})


@pytest.mark.integration
def test_tuner_fit_shows_only_our_table_and_a_later_run_is_stock(tmp_path, capsys, caplog):
    storage = tmp_path / "my runs"
    fit(learner, storage, LEVELS, progress_reporter=MetricReporter(), verbose=3)
    out = capsys.readouterr().out
    rows = [(r["level"], r["ts"], r["reward"], r["peak"], r["trend"]) for r in last_table(out)]
    assert rows == [("2", "400", "40*", "60", "▁▇▄"), ("1", "400", "20*", "30", "▁▇▄")]
    assert not any(stock in out for stock in ("Trial status", "== Status", "Result for", "node_ip"))
    assert not [record for record in caplog.records if record.name == "tune_metric_reporter"]
    ours = [line for line in out.splitlines() if line and not line.startswith(("(", "\x1b"))]
    assert ours[:2] == ours[-2:]
    assert ours[0] == f"Results: {storage / 'experiment'}"
    assert shlex.split(ours[1])[1:] == ["tensorboard", "--logdir", str(storage / "experiment")]
    assert list((storage / "experiment").glob("*/events.out.tfevents.*"))

    fit(learner, tmp_path, {"level": 1})
    out = capsys.readouterr().out
    assert "Trial status" in out
    assert "Best: " not in out


@pytest.mark.integration
def test_one_reporter_serves_tune_run_twice_with_each_runs_own_metric(tmp_path, capsys):
    reporter, common = MetricReporter(), {"config": LEVELS, "storage_path": str(tmp_path)}
    scheduler = ASHAScheduler(metric="episode_reward_mean", mode="min", grace_period=9, max_t=9)
    tune.run(learner, progress_reporter=reporter, scheduler=scheduler, **common)
    assert [row["level"] for row in last_table(capsys.readouterr().out)] == ["1", "2"]
    tune.run(learner, progress_reporter=reporter, **common)
    assert [row["level"] for row in last_table(capsys.readouterr().out)] == ["2", "1"]


def test_verbose_zero_silences_it(tmp_path, capsys):
    fit(learner, tmp_path, {"level": 1}, progress_reporter=MetricReporter(), verbose=0)
    out = capsys.readouterr().out
    assert not any(ours in out for ours in ("Trial name", "Results:", "elapsed"))


@pytest.mark.integration
def test_equal_errors_are_grouped_with_a_file_that_lasts(tmp_path, capsys):
    space = {"level": tune.grid_search([-1, -2])}
    fit(learner, tmp_path, space, progress_reporter=MetricReporter())
    lines = capsys.readouterr().out.splitlines()
    at = len(lines) - lines[::-1].index("2 trials failed: ValueError: level [too] low") - 1
    error_file = Path(lines[at + 2])
    assert error_file.is_relative_to(tmp_path)
    assert "level [too] low" in error_file.read_text()


def test_aliases_name_the_goal_and_stop_criteria_move_the_bar(tmp_path, capsys):
    fit(
        learner,
        tmp_path,
        {"level": 1},
        {"metric": "gain", "mode": "min"},
        progress_reporter=MetricReporter(metric_columns=["gain"], max_report_frequency=0),
        callbacks=[MetricResolver(aliases={"gain": "episode_reward_mean"})],
        stop={"timesteps_total": 300, "evaluation/episode_reward_mean": 99},
    )
    out = capsys.readouterr().out
    assert "gain 20 (peak 10)" in out
    assert " 33% " in out
    assert "Not reported yet: evaluation/episode_reward_mean" in out


class Climber(tune.Trainable):
    def step(self):
        return {"climb": {"score": self.config["height"]}}

    def save_checkpoint(self, folder):
        return {"saved": True}

    def load_checkpoint(self, state):
        pass

    def reset_config(self, config):
        return True


@pytest.mark.integration
def test_pbt_shows_the_current_value_of_what_it_mutates(tmp_path, capsys):
    scheduler = PopulationBasedTraining(
        "training_iteration",
        perturbation_interval=1,
        hyperparam_mutations={"lr": lambda: 7.0},
        resample_probability=1,
        synch=True,
        log_config=False,
    )
    fit(
        Climber,
        tmp_path,
        {"height": tune.grid_search([1, 2]), "lr": 0.5},
        {"scheduler": scheduler, "metric": "climb/score", "mode": "max", "reuse_actors": True},
        progress_reporter=MetricReporter(max_report_frequency=0),
        stop={"training_iteration": 2},
    )
    rows = last_table(capsys.readouterr().out)
    assert sorted((row["height"], row["lr"]) for row in rows) == [("2", "0.5"), ("2", "7")]
    assert [(row["score"], len(row["trend"])) for row in rows] == [("2", 1), ("2", 2)]


class Crash(tune.Callback):
    def on_step_end(self, iteration, trials, **info):
        if any(trial.run_metadata.last_result.get("training_iteration") for trial in trials):
            raise KeyError("driver")


@pytest.mark.integration
def test_a_driver_exception_still_leaves_a_final_table(tmp_path, capsys):
    with pytest.raises(Exception) as raised:
        fit(
            learner, tmp_path, {"level": 1}, progress_reporter=MetricReporter(), callbacks=[Crash()]
        )
    assert raised.errisinstance((KeyError, tune.TuneError))
    out = capsys.readouterr().out
    assert last_table(out)[0]["reward"] == "10"
    assert out.count("TensorBoard: ") == 2


RESTORE = """
import sys
from ray import tune
from tests.inline import inline_actors
from tests.reporter.test_runs import fails_until_restored
from tune_metric_reporter.local_ray import local_ray

with local_ray(), inline_actors():
    tune.Tuner.restore(sys.argv[1], fails_until_restored, restart_errored=True).fit()
"""


def fails_until_restored(config):
    if config["level"] == 2 and not Path(config["flag"]).exists():
        raise OSError("not yet")
    learner(config)


def test_a_restored_run_in_a_new_process_shows_old_and_new_trials(tmp_path):
    space = {**LEVELS, "flag": str(tmp_path / "flag")}
    fit(fails_until_restored, tmp_path, space, progress_reporter=MetricReporter(hide="ts"))
    (tmp_path / "flag").touch()
    done = run_driver(RESTORE, tmp_path / "experiment")
    assert done.returncode == 0, done.stderr
    rows = last_table(done.stdout)
    assert [(row["reward"], row["peak"]) for row in rows] == [("40*", "60"), ("20*", "30")]
    assert "ts" not in rows[0]
    assert "Trial status" not in done.stdout


@pytest.mark.integration
def test_ray_keeps_the_last_result_and_calls_setup_where_we_look(tmp_path):
    seen = []

    class Probe(MetricReporter):
        def setup(self, *args, **kwargs):
            super().setup(*args, **kwargs)
            self.is_going = ray_private.watch_calling_run()

        def report(self, trials, done, *sys_info):
            stored = [t.run_metadata.last_result is t.last_result for t in trials if done]
            seen.append((self.is_going, self.is_going(), stored))

    tune.run(learner, config={"level": 1}, progress_reporter=Probe(), storage_path=str(tmp_path))
    is_going, was_going, stored = next(entry for entry in seen if entry[2])
    assert (was_going, is_going(), stored) == (True, False, [True])
