"""Searchers, stop criteria, checkpoints and results, given names that need resolving."""

import math
import tempfile

import numpy as np
import pytest
from ray import tune
from ray.tune.search import ConcurrencyLimiter
from ray.tune.search.optuna import OptunaSearch
from ray.tune.stopper import (
    CombinedStopper,
    ExperimentPlateauStopper,
    MaximumIterationStopper,
    TrialPlateauStopper,
)

from tests.events import series
from tests.names.scripted import NAN, REWARD, Scripted, last_iterations, run_scripted
from tests.tuning import Checkpoint, CheckpointConfig, FailureConfig, fit, report, stored_rows
from tune_metric_reporter import DedupTBLogger, MetricResolver, default_callbacks

pytestmark = [pytest.mark.integration, pytest.mark.usefixtures("inline")]

BEST_REWARD = {"metric": "episode_reward_mean", "mode": "max"}


def replay(storage, results, tune_config=None, checkpoints=False, **run_config):
    def train(config):
        for result in results:
            with tempfile.TemporaryDirectory() as folder:
                report(
                    result, checkpoint=Checkpoint.from_directory(folder) if checkpoints else None
                )

    run_config.setdefault("callbacks", [MetricResolver()])
    space = run_config.pop("param_space", None)
    return fit(train, storage, space, tune_config, verbose=0, **run_config)[0]


def rewards(*values):
    return [{"env_runners": {"episode_return_mean": value}} for value in values]


@pytest.mark.parametrize("is_limited", [False, True])
@pytest.mark.parametrize(
    ("metric", "mode", "signs"),
    [
        ("episode_reward_mean", "max", [1]),
        (["episode_reward_mean", "total_loss"], ["max", "min"], [1, -1]),
    ],
)
def test_optuna_is_told_each_trials_last_real_value(metric, mode, signs, is_limited, tmp_path):
    optuna = OptunaSearch(metric=metric, mode=mode, seed=0)
    searcher = ConcurrencyLimiter(optuna, 1) if is_limited else optuna
    space = {"skill": tune.uniform(1, 9), "first": 2, "every": 50}
    config = {"search_alg": searcher, "num_samples": 3, "reuse_actors": True}
    stop = {"timesteps_total": 400}
    fit(Scripted, tmp_path, space, config, callbacks=[MetricResolver()], stop=stop, verbose=0)
    trials = optuna._ot_study.trials
    assert [trial.state.name for trial in trials] == ["COMPLETE"] * 3
    for trial in trials:
        assert trial.values == [sign * trial.params["skill"] for sign in signs]


@pytest.mark.parametrize(
    ("stop", "iterations"),
    [
        ({"timesteps_total": 300}, [3, 3]),
        ({"episode_reward_mean": 5, "timesteps_total": 600}, [4, 6]),
        ({"evaluation/episode_reward_mean": 1, "training_iteration": 2}, [2, 2]),
    ],
)
def test_a_stop_dict_stops_on_time(stop, iterations, tmp_path):
    grid = run_scripted(tmp_path, [{"skill": 9, "first": 4}, {"skill": 1}], stop=stop)
    assert last_iterations(grid) == iterations


def test_todays_names_work_on_an_old_rays_results(tmp_path):
    results = [{"episode_reward_mean": n, "timesteps_total": 10 * n} for n in range(1, 9)]
    config, stop = {"metric": REWARD, "mode": "max"}, {"num_env_steps_sampled_lifetime": 30}
    assert replay(tmp_path, results, config, stop=stop).metrics[REWARD] == 3


@pytest.mark.parametrize("name", ["episode_reward_mean", REWARD])
@pytest.mark.parametrize(
    "stopper",
    [
        lambda name: TrialPlateauStopper(name, num_results=3, grace_period=1),
        lambda name: ExperimentPlateauStopper(name, top=3, mode="max"),
    ],
    ids=["trial", "experiment"],
)
def test_a_plateau_counts_measured_values_only(name, stopper, tmp_path):
    stop = CombinedStopper(MaximumIterationStopper(30), CombinedStopper(stopper(name)))
    assert last_iterations(run_scripted(tmp_path, [{"first": 2, "every": 4}], stop=stop)) == [10]


def test_a_repeated_evaluation_is_no_plateau_and_is_never_the_training_reward(tmp_path):
    evaluations = [None, None, 1, 1, 1, 2, 2, 2, 3]
    results = [
        {**rewards(7)[0], **({"evaluation": rewards(value)[0]} if value else {})}
        for value in evaluations
    ]
    name = "evaluation/episode_reward_mean"
    stop = TrialPlateauStopper(name, num_results=2, grace_period=1)
    result = replay(tmp_path, results, stop=stop, param_space={"evaluation_interval": 3})
    assert [row.get(name) for row in stored_rows(result)] == [
        *(None, None, 1),
        *(None, None, 2),
        *(None, None, 3),
    ]


@pytest.mark.parametrize(
    ("name", "results", "kept"),
    [
        ("e/r", [{"e": {"r": value}} for value in (9, 1, 2)], 1),
        ("episode_reward_mean", rewards(NAN, 1, 9, NAN, 2, 3), 3),
        (REWARD, rewards(NAN, 1, 9, NAN, 2, 3), 3),
        ("timesteps_total", [{"num_env_steps_sampled_lifetime": n} for n in (9, 1, 2)], 1),
    ],
)
def test_the_best_checkpoint_is_kept(name, results, kept, tmp_path):
    config = CheckpointConfig(num_to_keep=1, checkpoint_score_attribute=name)
    result = replay(tmp_path, results, checkpoints=True, checkpoint_config=config)
    metrics = [metrics for _, metrics in result.best_checkpoints]
    assert metrics[-1]["training_iteration"] == kept
    assert not any("timesteps_total" in m for m in metrics)


@pytest.mark.parametrize("name", ["episode_reward_mean", REWARD])
def test_the_best_result_is_found_though_its_trial_ended_in_a_gap(name, tmp_path):
    trials, config = [{"skill": 1}, {"skill": 9, "every": 2}], {"metric": name, "mode": "max"}
    grid = run_scripted(tmp_path, trials, config, stop={"training_iteration": 4})
    for scope in ("last", "all", "last-5-avg"):
        assert grid.get_best_result(scope=scope).config["skill"] == 9
    logged = grid.get_best_result().metrics_dataframe[name].tolist()
    assert [None if math.isnan(value) else value for value in logged] == [9, None, 9, None]


def test_a_results_metrics_hold_the_last_real_value_under_the_given_name(tmp_path):
    assert replay(tmp_path, rewards(4, NAN), BEST_REWARD).metrics["episode_reward_mean"] == 4


@pytest.mark.parametrize("logger", [[], [DedupTBLogger()]], ids=["stock", "ours"])
def test_tensorboard_gets_no_copy_under_an_alias(logger, tmp_path):
    callbacks = [MetricResolver(aliases={"score": "episode_reward_mean"}), *logger]
    grid = run_scripted(
        tmp_path, [{"skill": 7}], BEST_REWARD, callbacks=callbacks, stop={"timesteps_total": 200}
    )
    curves = series(grid[0].path)
    assert [value for _, value in curves[REWARD]] == [7, 7]
    assert not {"score", "episode_reward_mean", "timesteps_total"} & set(curves)
    assert grid[0].metrics_dataframe["score"].tolist() == [7, 7]


def test_each_name_is_announced_once(tmp_path, caplog):
    run_scripted(tmp_path, [{}, {}], BEST_REWARD, stop={"timesteps_total": 300})
    assert [r.getMessage() for r in caplog.records if r.name == "tune_metric_reporter"] == [
        f'Metric "episode_reward_mean" resolved to "{REWARD}".',
        'Metric "timesteps_total" resolved to "num_env_steps_sampled_lifetime".',
    ]


def test_a_key_that_the_trial_really_reports_wins(tmp_path):
    results = [
        {"timesteps_total": n, "num_env_steps_sampled_lifetime": 100 * n, "score": -n}
        for n in range(1, 9)
    ]
    callbacks = [MetricResolver(aliases={"score": "num_env_steps_sampled_lifetime"})]
    result = replay(tmp_path, results, callbacks=callbacks, stop={"timesteps_total": 3})
    assert (result.metrics["timesteps_total"], result.metrics["score"]) == (3, -3)


def test_a_key_that_is_only_missing_from_one_result_is_not_swapped_for_another(tmp_path):
    results = [{"loss": 5, "train": {"loss": 1}}, {"train": {"loss": 1}}]
    result = replay(tmp_path, results, {"metric": "loss", "mode": "min"})
    assert [row.get("loss") for row in stored_rows(result)] == [5, None]


class Upgraded(Scripted):
    """Reports `timesteps_total` until it fails, as if RLlib were upgraded before the retry."""

    def step(self):
        if self.iteration == 2 and not self._restored:
            raise RuntimeError("upgrade")
        result = super().step()
        return result if self._restored else {**result, "timesteps_total": self.state["steps"]}


def test_a_counter_that_a_restore_has_frozen_does_not_win(tmp_path):
    grid = fit(
        Upgraded,
        tmp_path,
        callbacks=[MetricResolver()],
        stop={"timesteps_total": 500, "training_iteration": 20},
        checkpoint_config=CheckpointConfig(checkpoint_frequency=1),
        failure_config=FailureConfig(max_failures=1),
        verbose=0,
    )
    assert (last_iterations(grid), grid[0].metrics["timesteps_total"]) == ([5], 500)


def test_a_result_that_contains_itself_does_not_hang_tune(tmp_path, caplog):
    class Endless(tune.Trainable):
        def step(self):
            inner = {"x": 1}
            inner["again"] = inner
            return {"inner": inner}

    stop = {"training_iteration": 2}
    grid = fit(Endless, tmp_path, callbacks=[DedupTBLogger()], stop=stop, verbose=0)
    assert series(grid[0].path)["inner/x"] == [(1, 1), (2, 1)]
    assert caplog.text.count("contains itself") == 1


def test_a_wrapped_searcher_that_takes_its_metric_from_tune_config_is_served(tmp_path):
    optuna = OptunaSearch(seed=0)
    config = {**BEST_REWARD, "search_alg": optuna, "max_concurrent_trials": 2}
    options = {"param_space": {"x": tune.uniform(0, 1)}, "callbacks": default_callbacks()}
    replay(tmp_path, rewards(NAN, 1, 2, NAN), config, **options)
    assert [trial.values for trial in optuna._ot_study.trials] == [[2]]


def test_a_checkpoint_in_a_gap_ranks_below_all_that_have_a_score(tmp_path):
    config = CheckpointConfig(2, "val", checkpoint_score_order="min")
    results = [{"val": 5}, {"val": 1}, {"other": 0}, {"val": 3}]
    result = replay(tmp_path, results, checkpoints=True, checkpoint_config=config)
    assert [metrics["training_iteration"] for _, metrics in result.best_checkpoints][-2:] == [4, 2]


def test_a_retry_from_scratch_does_not_keep_the_failed_attempts_value(tmp_path):
    def train(config):
        if not (tmp_path / "failed").exists():
            (tmp_path / "failed").touch()
            report(rewards(9)[0])
            raise RuntimeError("a passing fault")
        report(rewards(NAN)[0])

    options = {"callbacks": [MetricResolver()], "failure_config": FailureConfig(max_failures=1)}
    (result,) = fit(train, tmp_path, None, BEST_REWARD, verbose=0, **options)
    assert "episode_reward_mean" not in result.metrics


def test_a_users_own_evaluation_error_that_is_nan_has_diverged(tmp_path):
    def train(config):
        for error in config["errors"]:
            report({"evaluation": {"mse": error}})

    space = {"errors": tune.grid_search([[0.1, NAN], [0.5, 0.3]])}
    config = {"metric": "evaluation/mse", "mode": "min"}
    grid = fit(train, tmp_path, space, config, callbacks=[MetricResolver()], verbose=0)
    assert grid.get_best_result().config["errors"] == [0.5, 0.3]


@pytest.mark.parametrize(
    ("results", "stop"),
    [
        ([{"acc": np.array([n])} for n in range(1, 9)], {"acc": 4}),
        ([{"phase": letter} for letter in "abcdefgh"], {"phase": "d"}),
        ([{"_metric": 0.5}] * 8, TrialPlateauStopper("_metric")),
    ],
    ids=["array", "text", "bare number"],
)
def test_what_stops_a_stock_run_still_does(results, stop, tmp_path):
    assert len(stored_rows(replay(tmp_path, results, stop=stop))) == 4
