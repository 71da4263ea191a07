import pytest
from ray.rllib.algorithms.callbacks import DefaultCallbacks

from tests.rllib.envs import Drive
from tests.rllib.runs import DEFAULT_STACK, built, needs_support, tiny_config
from tests.streams import load_stream
from tune_metric_reporter.metrics.notices import Notices
from tune_metric_reporter.tune.doubled_steps import warn_of_doubled_steps


@pytest.mark.integration
@needs_support
def test_the_warning_comes_exactly_when_this_ray_doubles_the_count(ray_cluster, tmp_path, caplog):
    config = tiny_config(DEFAULT_STACK, Drive, tmp_path / "ledgers").callbacks(DefaultCallbacks)
    with built(config) as algorithm:
        assert algorithm.train()["num_env_steps_sampled_lifetime"] == 24
        algorithm.save(str(tmp_path / "checkpoint"))
    with built(config) as algorithm:
        algorithm.restore(str(tmp_path / "checkpoint"))
        result = algorithm.train()
    warn_of_doubled_steps(result, Notices())
    assert result["num_env_steps_sampled_lifetime"] == (72 if "Ray 2.53" in caplog.text else 48)


@pytest.mark.parametrize(
    ("stream", "runners", "warnings"),
    [
        ("2.40.0-ppo-eval", 0, 1),
        ("2.52.1-multi-agent", 0, 1),
        ("2.46.0-ppo-eval", 1, 0),
        ("2.40.0-ppo-eval-old", 0, 0),
        ("2.53.0-ppo-eval", 0, 0),
    ],
)
def test_it_is_said_once_and_only_where_it_is_true(stream, runners, warnings, caplog):
    notices = Notices()
    for result in load_stream(stream):
        result["config"]["num_env_runners"] = runners
        warn_of_doubled_steps(result, notices, ray_version=stream.partition("-")[0])
    assert caplog.text.count("Upgrade to Ray 2.53") == warnings
