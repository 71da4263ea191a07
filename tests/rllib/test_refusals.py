import pytest
import ray
from ray.rllib.env.external_env import ExternalEnv
from ray.rllib.env.wrappers.atari_wrappers import MonitorEnv
from ray.tune import register_env

from tests.rllib.envs import Drive
from tests.rllib.runs import HAS_NEW_STACK, RAY, SUPPORTED, needs_support, tiny_config, train
from tune_metric_reporter.rllib import Track, UnsupportedSetupError, episode_metrics


@pytest.mark.integration
@pytest.mark.skipif(SUPPORTED, reason="this Ray is supported")
def test_an_early_ray_is_refused_at_once():
    with pytest.raises(UnsupportedSetupError, match=f"this is Ray {ray.__version__}"):
        episode_metrics(cost=Track("cost"))


@pytest.mark.integration
@needs_support
@pytest.mark.skipif(HAS_NEW_STACK, reason="this Ray's new stack is supported")
def test_an_early_new_stack_is_refused_when_the_algorithm_is_built(ray_cluster, tmp_path):
    config = tiny_config("old", Drive, tmp_path).training(model={"uses_new_env_runners": True})
    config.api_stack(enable_rl_module_and_learner=True, enable_env_runner_and_connector_v2=True)
    with pytest.raises(UnsupportedSetupError, match="use the old stack"):
        train(config, 0)


@pytest.mark.integration
@pytest.mark.skipif(RAY != (2, 23), reason="only Ray 2.23 is supported and has the setting")
def test_the_sampler_without_connectors_is_refused(ray_cluster, tmp_path):
    config = tiny_config("old", Drive, tmp_path).env_runners(enable_connectors=False)
    with pytest.raises(UnsupportedSetupError, match="enable_connectors=False"):
        train(config, 0)


class Served(ExternalEnv):
    def __init__(self, config):
        super().__init__(Drive.action_space, Drive.observation_space)


@needs_support
@pytest.mark.parametrize(
    ("make_env", "cause"),
    [(lambda config: MonitorEnv(Drive(config)), "Atari"), (Served, "ExternalEnv")],
)
def test_an_env_that_the_old_stack_hides_is_refused(make_env, cause, ray_cluster, tmp_path):
    register_env(cause, make_env)
    with pytest.raises(UnsupportedSetupError, match=cause):
        train(tiny_config("old", cause, tmp_path), 0)


@pytest.mark.parametrize(
    ("make", "error", "cause"),
    [
        (lambda: Track("cost", reduce="median"), ValueError, "mean, sum, min, max, last"),
        (lambda: Track(3), TypeError, "an info key or a function"),
        (lambda: Track(""), ValueError, "empty"),
        (lambda: Track(lambda observation, info: 0), TypeError, "one argument"),
        (lambda: episode_metrics(), ValueError, "needs a track"),
        (lambda: episode_metrics(cost="cost"), TypeError, r"cost=\.\.\.\) takes a Track"),
        (lambda: episode_metrics(**{"a/b": Track("cost")}), ValueError, "slash"),
        (lambda: episode_metrics(episode_reward=Track("cost")), ValueError, "RLlib has its own"),
        (lambda: episode_metrics(a=Track("a"), policy_a=Track("b")), ValueError, "per-policy"),
    ],
)
def test_a_bad_argument_is_refused_with_its_cause(make, error, cause):
    with pytest.raises(error, match=cause):
        make()
