"""Real PPO, through the set-up that the README shows."""

import re
import runpy
from pathlib import Path

import pytest
from ray import tune
from ray.rllib.algorithms.callbacks import DefaultCallbacks
from ray.tune.schedulers import ASHAScheduler, PopulationBasedTraining

from tests.events import histograms, series
from tests.names.test_schedulers import pbt
from tests.tuning import (
    HAS_NEW_STACK,
    RAY_VERSION,
    RunConfig,
    counts_steps_once,
    fit,
    stored_rows,
    tiny_ppo,
)
from tune_metric_reporter import DedupTBLogger, MetricReporter, default_callbacks, resolve_metric

pytestmark = [pytest.mark.integration, pytest.mark.usefixtures("inline")]

EXAMPLES = Path(__file__).parent.parent / "examples"
STACKS = {"new stack": True, "old stack": False} if HAS_NEW_STACK else {"old stack": False}


@pytest.fixture(autouse=True)
def wide_console(monkeypatch):
    monkeypatch.setenv("COLUMNS", "250")


def final_table(output):
    """The best row of the last table, by header."""
    lines = output.splitlines()
    at = max(at for at, line in enumerate(lines) if line.startswith("Trial name"))
    header, row = lines[at], next(line for line in lines[at:] if "TERMINATED" in line)
    return dict(zip(re.split(r"\s{2,}", header), re.split(r"\s{2,}", row), strict=True))


def ours():
    return {"progress_reporter": MetricReporter(), "callbacks": [DedupTBLogger()]}


@pytest.mark.parametrize("new_stack", STACKS.values(), ids=STACKS)
def test_ppo_shows_its_reward_and_no_noise_and_charts_each_metric_once(new_stack, tmp_path, capsys):
    class CustomMetric(DefaultCallbacks):
        def on_episode_end(self, *, episode, metrics_logger=None, **kwargs):
            if metrics_logger:
                metrics_logger.log_value("wobble_mean", 0.25)
            else:
                episode.custom_metrics["wobble"] = 0.25

    config = tiny_ppo(new_stack).callbacks(CustomMetric)
    (result,) = fit("PPO", tmp_path, config, stop={"timesteps_total": 384}, **ours())
    table = final_table(capsys.readouterr().out)
    curves = series(result.path)

    assert {header for header in table if not header.startswith("wobble")} <= {
        *("Trial name", "status", "iter", "total time (s)", "ts", "reward", "peak", "trend")
    }
    reward = result.metrics_dataframe[resolve_metric("reward", result.metrics)].tolist()
    assert float(table["reward"]) == pytest.approx(reward[-1], rel=1e-3)
    assert (table["iter"], table["ts"], table["wobble_mean"]) == ("3", "384", "0.25")
    (reward_tag,) = [tag for tag in curves if re.search(r"(reward|returns?)_mean", tag)]
    assert curves[reward_tag] == list(zip([128, 256, 384], map(pytest.approx, reward), strict=True))
    assert len([tag for tag in curves if tag.endswith("wobble_mean")]) == 1
    assert not [tag for tag in curves if tag.startswith(("sampler_results", "counters"))]


@counts_steps_once
@pytest.mark.parametrize("example", ["ppo_pbt.py", "ppo_pb2.py"])
def test_the_examples_exploit_and_stop_on_time(example, tmp_path, monkeypatch):
    if example == "ppo_pb2.py" and not HAS_NEW_STACK:
        pytest.importorskip("GPy")
    monkeypatch.setattr(tune, "RunConfig", RunConfig, raising=False)  # Older Rays: in `ray.train`.
    main = runpy.run_path(str(EXAMPLES / example))["main"]
    grid = main(tiny_ppo(), steps=768, storage_path=str(tmp_path))
    assert [result.metrics["timesteps_total"] for result in grid] == [768, 768]
    assert [result.metrics["training_iteration"] for result in grid] == [6, 6]
    rates = [{rate for _, rate in series(result.path)["config/lr"]} for result in grid]
    assert max(map(len, rates)) > 1
    assert any("perturbed" in result.metrics["experiment_tag"] for result in grid)


class Handicapped(DefaultCallbacks):
    """Takes 1000 from the evaluations of the trial with the lowest `lr`, so that it must lose."""

    def on_train_result(self, *, algorithm, result, **kwargs):
        if algorithm.config.lr == 1e-6 and result["training_iteration"] % 3 == 0:
            group = result["evaluation"].get("env_runners", result["evaluation"])
            for key in group.keys() & {"episode_reward_mean", "episode_return_mean"}:
                group[key] = float(group[key]) - 1000


def evaluated_ppo():
    config = tiny_ppo().evaluation(evaluation_interval=3, evaluation_duration=2)
    return config.callbacks(Handicapped).training(lr=tune.grid_search([1e-3, 1e-6]))


EVALUATED = {"time_attr": "timesteps_total", "metric": "evaluation/episode_reward_mean"}


def test_asha_culls_ppo_at_its_first_evaluation_and_ends_the_other_on_time(tmp_path):
    scheduler = ASHAScheduler(**EVALUATED, mode="max", grace_period=256, max_t=640)
    config = {"scheduler": scheduler, "max_concurrent_trials": 1}
    grid = fit("PPO", tmp_path, evaluated_ppo(), config, callbacks=[DedupTBLogger()], verbose=0)
    assert [result.metrics["training_iteration"] for result in grid] == [5, 3]


@counts_steps_once
@pytest.mark.parametrize("kind", ["PBT", "PB2"])
def test_ppo_is_exploited_at_an_evaluation_and_stops_on_time(kind, tmp_path):
    scheduler = pbt(kind, 256, **EVALUATED, synch=True)
    options = {"stop": {"timesteps_total": 640}, "callbacks": default_callbacks(), "verbose": 0}
    grid = fit("PPO", tmp_path, evaluated_ppo(), {"scheduler": scheduler}, **options)
    rows = stored_rows(grid[1])
    assert [row["timesteps_total"] for row in rows] == [128, 256, 384, 512, 640]
    assert [row["config"]["lr"] == 1e-6 for row in rows] == [True, True, True, False, False]


@counts_steps_once
@pytest.mark.skipif(RAY_VERSION < (2, 23), reason="episode_metrics needs Ray 2.23")
@pytest.mark.parametrize("new_stack", STACKS.values(), ids=STACKS)
def test_a_tracked_metric_reaches_the_table_tensorboard_and_pbt(new_stack, tmp_path, capsys):
    from tune_metric_reporter.rllib import Track, episode_metrics

    # Pendulum's episodes take 200 steps, so some iterations of 128 finish none.
    effort = Track(lambda step: 1.0, reduce="sum")
    config = tiny_ppo(new_stack, "Pendulum-v1").callbacks(episode_metrics(effort=effort))
    scheduler = PopulationBasedTraining(
        "timesteps_total",
        "effort_mean",
        "max",
        384,
        hyperparam_mutations={"lr": [1e-4]},
        synch=True,
    )
    grid = fit(
        "PPO",
        tmp_path,
        config.training(lr=tune.grid_search([1e-5, 1e-3])),
        {"scheduler": scheduler},
        stop={"effort_count": 5, "timesteps_total": 640},
        progress_reporter=MetricReporter(),
        callbacks=default_callbacks(),  # Ray's JSON logger loses rows under PBT.
    )
    assert final_table(capsys.readouterr().out)["effort_mean"].startswith("200")
    # The third iteration was a gap, so PBT ranked the trials at the fourth.
    assert [row.get("effort_mean") for row in stored_rows(grid[0])][:3] == [None, 200, None]
    assert any("perturbed" in result.metrics["experiment_tag"] for result in grid)
    curves = series(grid[0].path)
    assert [tag for tag in curves if "effort_mean" in tag] == [
        "env_runners/custom_metrics/effort_mean"
    ]
    assert curves["env_runners/custom_metrics/effort_mean"][0] == (256, 200)
    assert histograms(grid[0].path)["env_runners/hist_stats/effort"][0][1].num == 1
