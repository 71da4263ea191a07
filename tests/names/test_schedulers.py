"""Each test checks what Ray's own scheduler decided, given RLlib's old names."""

import json

import pytest
from ray.tune.schedulers import (
    ASHAScheduler,
    FIFOScheduler,
    HyperBandScheduler,
    MedianStoppingRule,
    PopulationBasedTraining,
    ResourceChangingScheduler,
)

from tests.names.scripted import OLD_NAMES, REWARD, last_iterations, run_scripted
from tests.tuning import RAY_VERSION, stored_rows
from tune_metric_reporter import DedupTBLogger, MetricReporter, MetricResolver

pytestmark = [pytest.mark.integration, pytest.mark.usefixtures("inline")]

IN_TURN = {"max_concurrent_trials": 1}
NEVER = 10**6


def asha(**names):
    return ASHAScheduler(**OLD_NAMES | names, max_t=800, grace_period=200, reduction_factor=2)


def pbt(kind="PBT", interval=200, **options):
    options = {**OLD_NAMES, "perturbation_interval": interval, **options}
    if kind == "PBT":
        return PopulationBasedTraining(hyperparam_mutations={"lr": [0.25, 0.5, 1.0]}, **options)
    if RAY_VERSION < (2, 50):
        pytest.importorskip("GPy")
    from ray.tune.schedulers.pb2 import PB2

    return PB2(hyperparam_bounds={"lr": [1e-7, 1.0]}, **options)


def skills(grid):
    return [result.metrics["skill"] for result in grid]


@pytest.mark.parametrize(
    "ours",
    [
        lambda: {"callbacks": [MetricResolver()]},
        lambda: {"callbacks": [DedupTBLogger()]},
        lambda: {"callbacks": [], "progress_reporter": MetricReporter()},
    ],
    ids=["resolver", "logger", "reporter"],
)
def test_any_one_of_our_objects_lets_asha_stop_the_bad_trial(ours, tmp_path):
    trials = [{"skill": 9}, {"skill": 1}]
    grid = run_scripted(tmp_path, trials, {"scheduler": asha(), **IN_TURN}, **ours())
    assert last_iterations(grid) == [8, 2]


def test_a_run_without_our_objects_is_stock_ray(tmp_path):
    run_scripted(tmp_path / "ours", [{}], {"scheduler": asha()})
    with pytest.raises(Exception, match=r"did not include the specified metric|Tune run failed"):
        run_scripted(tmp_path / "stock", [{}], {"scheduler": asha()}, callbacks=[])


def test_asha_judges_a_trial_only_when_it_has_a_value_and_still_enforces_max_t(tmp_path):
    trials = [{"skill": 9}, {"skill": 1, "first": 3}, {"first": NEVER}, {"skill": 0, "every": 9}]
    grid = run_scripted(tmp_path, trials, {"scheduler": asha(), **IN_TURN})
    assert last_iterations(grid) == [8, 3, 8, 8]


def test_a_scheduler_inside_a_resource_changing_one_is_served(tmp_path):
    scheduler = ResourceChangingScheduler(asha(), resources_allocation_function=None)
    config = {"scheduler": scheduler, "reuse_actors": False, **IN_TURN}
    grid = run_scripted(tmp_path, [{"skill": 9}, {"skill": 1}], config)
    assert last_iterations(grid) == [8, 2]


def test_median_stopping_spares_a_good_trial_that_starts_with_gaps(tmp_path):
    rule = MedianStoppingRule(**OLD_NAMES, grace_period=100, min_samples_required=1)
    trials = [{"first": NEVER}, {"skill": 5, "every": 2}, {"skill": 9, "first": 3}, {"skill": 1}]
    config = {"scheduler": rule, **IN_TURN}
    grid = run_scripted(tmp_path, trials, config, stop={"timesteps_total": 500})
    assert last_iterations(grid) == [5, 5, 5, 1]


def run_hyperband(storage, trials, metric="episode_reward_mean", mode="max"):
    """Runs the trials in one bracket, of which one goes on after the first iteration."""
    scheduler = HyperBandScheduler("timesteps_total", max_t=900, reduction_factor=100)
    unhalved_bracket = [{"ends": 1}, {"ends": 1}]
    config = {"scheduler": scheduler, "metric": metric, "mode": mode}
    grid = run_scripted(storage, unhalved_bracket + trials, config)
    return last_iterations(grid)[2:]


@pytest.mark.parametrize("gaps", [{"every": 50}, {"first": 5}], ids=str)
def test_hyperband_keeps_the_best_trial_whatever_its_gaps(gaps, tmp_path):
    trials = [{"first": NEVER}, {"skill": 1}, {"skill": 9, **gaps}, {"skill": 2}]
    assert run_hyperband(tmp_path, trials) == [9, 1, 9, 1]


def test_hyperband_drops_a_diverged_trial_and_keeps_the_best(tmp_path):
    trials = [{"skill": 9}, {"skill": 99, "diverges": 1}, {"skill": 2}]
    assert run_hyperband(tmp_path, trials, metric="total_loss", mode="min") == [9, 1, 1]


@pytest.mark.parametrize("synch", [False, True])
@pytest.mark.parametrize("kind", ["PBT", "PB2"])
def test_population_training_clones_the_best_through_gaps_and_stops_on_time(kind, synch, tmp_path):
    trials = [{"skill": 9, "every": 3}, {"skill": 1, "every": 3}]
    config = {
        "scheduler": pbt(kind, synch=synch),
    }
    grid = run_scripted(tmp_path, trials, config, stop={"timesteps_total": 1200})
    assert skills(grid) == [9, 9]
    for result in grid:
        rows = stored_rows(result)
        assert rows[-1]["timesteps_total"] == 1200
        assert all(r["timesteps_total"] == r["num_env_steps_sampled_lifetime"] for r in rows)


@pytest.mark.parametrize("firsts", [(6, 6), (1, 7), (7, 1)])
def test_synchronous_pbt_waits_for_late_first_values_without_hanging(firsts, tmp_path):
    trials = [{"skill": skill, "first": first} for skill, first in zip((9, 1), firsts, strict=True)]
    config = {"scheduler": pbt(synch=True)}
    grid = run_scripted(tmp_path, trials, config, stop={"timesteps_total": 1200})
    assert skills(grid) == [9, 9]


def test_synchronous_pbt_goes_on_when_a_trial_ends_without_a_value(tmp_path):
    config = {"scheduler": pbt(synch=True)}
    trials = [{"skill": 9}, {"skill": 1, "first": NEVER}]
    grid = run_scripted(tmp_path, trials, config, stop={"timesteps_total": 600})
    assert (skills(grid), last_iterations(grid)) == ([9, 1], [6, 6])


@pytest.mark.parametrize("fails", [1, 3])
def test_synchronous_pbt_goes_on_exploiting_after_a_trial_has_failed(fails, tmp_path):
    trials = [{"skill": 9, "first": 3}, {"skill": 1, "first": 3}, {"fails": fails, "first": NEVER}]
    config = {"scheduler": pbt(synch=True)}
    grid = run_scripted(tmp_path, trials, config, stop={"timesteps_total": 900})
    assert [grid[at].metrics["skill"] for at in (0, 1)] == [9, 9]


def test_no_checkpoint_holds_a_counter_of_ours(tmp_path):
    config = {"scheduler": pbt(synch=True)}
    grid = run_scripted(tmp_path, [{"skill": 9}, {}], config, stop={"timesteps_total": 300})
    trials = grid._experiment_analysis.trials
    assert skills(grid) == [9, 9]
    for trial in trials:
        metrics = trial.run_metadata.checkpoint_manager.latest_checkpoint_result.metrics
        assert "training_iteration" in metrics
        assert "timesteps_total" not in metrics


class Recorder(FIFOScheduler):
    def __init__(self):
        super().__init__()
        self.seen = []

    def on_trial_result(self, tune_controller, trial, result):
        self.seen.append(result[self.metric])
        return super().on_trial_result(tune_controller, trial, result)


def test_a_diverged_loss_is_never_replaced_by_an_older_one(tmp_path):
    config = {"scheduler": Recorder(), "metric": "total_loss", "mode": "min"}
    trials = [{"skill": 9, "diverges": 3}, {"skill": 1}]
    grid = run_scripted(tmp_path, trials, config | IN_TURN, stop={"training_iteration": 4})
    assert json.dumps(config["scheduler"].seen[:3]) == "[-9, -9, NaN]"
    assert grid.get_best_result().config["skill"] == 1


def test_a_users_own_scheduler_decides_even_before_the_first_value(tmp_path):
    class StopAtThree(FIFOScheduler):
        def on_trial_result(self, tune_controller, trial, result):
            return self.STOP if result["training_iteration"] == 3 else self.CONTINUE

    config = {"scheduler": StopAtThree(), "metric": REWARD, "mode": "max"}
    grid = run_scripted(tmp_path, [{"first": NEVER}], config, stop={"training_iteration": 9})
    assert last_iterations(grid) == [3]


@pytest.mark.parametrize("first", [2, NEVER])
def test_hyperband_ends_a_trial_that_waited_at_max_t_for_a_late_one(first, tmp_path):
    scheduler = HyperBandScheduler(**OLD_NAMES, max_t=900, reduction_factor=100)
    grid = run_scripted(tmp_path, [{}, {"first": first, "seconds": 0.3}], {"scheduler": scheduler})
    assert last_iterations(grid) == [9, 9]
