"""Two learning rates by three seeds of PPO: which is better, its figure, and its checkpoint.

Needs the `rllib` and `plot` extras.
"""

from ray import tune
from ray.rllib.algorithms.algorithm import Algorithm
from ray.rllib.algorithms.ppo import PPOConfig

from tune_metric_reporter import MetricReporter, default_callbacks, load_experiment


def main(config, steps=40_000, storage_path=None, figure="ppo_sweep.png"):
    config = config.training(lr=tune.grid_search([3e-5, 1e-3]))
    results = tune.Tuner(
        "PPO",
        param_space=config.debugging(seed=tune.grid_search([1, 2, 3])),
        tune_config=tune.TuneConfig(metric="episode_reward_mean", mode="max"),
        run_config=tune.RunConfig(
            progress_reporter=MetricReporter(),
            callbacks=default_callbacks(),
            stop={"timesteps_total": steps},
            checkpoint_config=tune.CheckpointConfig(checkpoint_frequency=5, checkpoint_at_end=True),
            storage_path=storage_path,
        ),
    ).fit()

    experiment = load_experiment(results.experiment_path)
    print(experiment.compare())
    experiment.plot("reward", smooth=0.8, out=figure)
    best = experiment.best()
    print(f"{best.trial} reached {best.value} at iteration {best.iteration}")
    return Algorithm.from_checkpoint(best.checkpoint)


if __name__ == "__main__":
    config = PPOConfig().environment("CartPole-v1")
    config = config.env_runners(num_env_runners=0, num_envs_per_env_runner=8)
    main(config.training(train_batch_size=1000, minibatch_size=250, num_epochs=8)).stop()
