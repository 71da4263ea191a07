"""PPO under PB2 (needs scikit-learn), with metric names that today's RLlib no longer reports."""

from ray import tune
from ray.rllib.algorithms.ppo import PPOConfig
from ray.tune.schedulers.pb2 import PB2

from tune_metric_reporter import MetricReporter, default_callbacks


def main(config, steps=60_000, storage_path=None):
    scheduler = PB2(
        metric="episode_reward_mean",
        mode="max",
        time_attr="timesteps_total",
        perturbation_interval=steps // 3,
        hyperparam_bounds={"lr": [1e-4, 1e-2]},
        synch=True,
    )
    return tune.Tuner(
        "PPO",
        param_space=config.training(lr=tune.grid_search([1e-4, 3e-3])),
        tune_config=tune.TuneConfig(scheduler=scheduler),
        run_config=tune.RunConfig(
            progress_reporter=MetricReporter(),
            callbacks=default_callbacks(),
            stop={"timesteps_total": steps},
            storage_path=storage_path,
        ),
    ).fit()


if __name__ == "__main__":
    main(PPOConfig().environment("CartPole-v1"))
