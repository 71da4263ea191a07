import logging

import pytest
from ray.tune.schedulers import ASHAScheduler, PopulationBasedTraining

from tests.names.scripted import OLD_NAMES, last_iterations, run_scripted
from tests.names.test_other_consumers import replay
from tests.tuning import CheckpointConfig, stored_rows
from tune_metric_reporter import AmbiguousMetricError, MetricNotFoundError, MetricResolver

pytestmark = pytest.mark.usefixtures("inline")

LEAST_LOSS = {"metric": "loss", "mode": "min"}


def test_a_misspelt_metric_ends_the_run_at_once_with_a_short_error(tmp_path):
    names = {**OLD_NAMES, "metric": "episode_retrun_mean"}
    scheduler = PopulationBasedTraining(**names, hyperparam_mutations={"lr": [1, 2]})
    with pytest.raises(MetricNotFoundError) as caught:
        run_scripted(tmp_path, [{}], {"scheduler": scheduler})
    message = str(caught.value)
    assert message.startswith(
        'PopulationBasedTraining(metric="episode_retrun_mean") matches nothing'
    )
    assert message.endswith('Did you mean "env_runners/episode_return_mean"?')
    assert len(message) < 200


def test_an_ambiguous_metric_names_its_candidates(tmp_path):
    with pytest.raises(AmbiguousMetricError, match='"train/loss" and "val/loss"'):
        replay(tmp_path, [{"train/loss": 1, "val/loss": 2}], LEAST_LOSS)


def test_a_name_does_not_overwrite_a_group_of_that_name(tmp_path, caplog):
    result = replay(tmp_path, [{"loss": {"loss": 1, "kl": 7}}], stop={"loss": 0, "done": 1})
    assert stored_rows(result)[0]["loss"] == {"loss": 1, "kl": 7}
    assert '"loss/loss" and "loss/kl"' in caplog.text


def test_a_misspelt_sole_stop_key_is_an_error(tmp_path):
    with pytest.raises(MetricNotFoundError, match=r'stop=\{"timestep_total"'):
        run_scripted(tmp_path, [{}], stop={"timestep_total": 100})


@pytest.mark.parametrize(
    "options",
    [
        lambda: {"stop": {"timestep_total": 100, "training_iteration": 3}},
        lambda: {
            "stop": {"timestep_total": 100},
            "tune_config": {"scheduler": ASHAScheduler(**OLD_NAMES, max_t=300)},
        },
        lambda: {
            "stop": {"training_iteration": 3},
            "checkpoint_config": CheckpointConfig(checkpoint_score_attribute="timestep_total"),
        },
    ],
    ids=["another key", "a time limit", "a checkpoint score"],
)
def test_a_slip_that_stock_ray_would_survive_is_one_prominent_warning(options, tmp_path, caplog):
    assert last_iterations(run_scripted(tmp_path, [{}], **options())) == [3]
    (warning,) = [r.getMessage() for r in caplog.records if "NO EFFECT" in r.getMessage()]
    assert 'Did you mean "num_env_steps_sampled_lifetime"?' in warning


def test_rays_switch_for_strict_checking_is_honoured(tmp_path, monkeypatch):
    monkeypatch.setenv("TUNE_DISABLE_STRICT_METRIC_CHECKING", "1")
    assert len(stored_rows(replay(tmp_path, [{"lose": 1}] * 2, LEAST_LOSS))) == 2


def test_a_late_name_is_waited_for_visibly(tmp_path, caplog):
    results = [{"train_loss": 1}, {"train_loss": 1, "val_loss": 3}, {"train_loss": 1}]
    result = replay(tmp_path, results, {"metric": "val_loss", "mode": "min"})
    assert result.metrics["val_loss"] == 3
    assert caplog.text.count("Waiting") == 1
    assert not [record for record in caplog.records if record.levelno >= logging.ERROR]


def test_a_name_that_never_comes_logs_an_error_and_the_results_are_returned(tmp_path, caplog):
    result = replay(tmp_path, [{"accuracy": 1}] * 2, LEAST_LOSS)
    assert len(stored_rows(result)) == 2
    (error,) = [record for record in caplog.records if record.levelno >= logging.ERROR]
    assert 'TuneConfig(metric="loss")' in error.getMessage()


@pytest.mark.parametrize("aliases", [["a"], {"a": 1}, {"": "a"}])
def test_aliases_must_map_names_to_names(aliases):
    with pytest.raises(TypeError, match="aliases= maps names"):
        MetricResolver(aliases)
