"""PPO under PBT, logged to MLflow and to Weights & Biases.

Needs the `rllib`, `mlflow` and `wandb` extras, and a server: `mlflow server --port 5000`.
W&B runs offline here, so no account is needed. Remove `mode="offline"` to see the runs live.
"""

from ray import tune
from ray.rllib.algorithms.ppo import PPOConfig
from ray.tune.schedulers import PopulationBasedTraining

from tune_metric_reporter import (
    DedupMLflowLogger,
    DedupWandbLogger,
    MetricReporter,
    default_callbacks,
)


def main(config, steps=60_000, tracking_uri="http://127.0.0.1:5000", storage_path=None):
    trackers = [
        DedupMLflowLogger(tracking_uri, experiment_name="ppo-pbt", noise=False),
        DedupWandbLogger("ppo-pbt", mode="offline", noise=False),
    ]
    scheduler = PopulationBasedTraining(
        metric="episode_reward_mean",
        mode="max",
        time_attr="timesteps_total",
        perturbation_interval=steps // 3,
        hyperparam_mutations={"lr": tune.loguniform(1e-4, 1e-2)},
        synch=True,
    )
    return tune.Tuner(
        "PPO",
        param_space=config.training(lr=tune.grid_search([1e-4, 3e-3])),
        tune_config=tune.TuneConfig(scheduler=scheduler),
        run_config=tune.RunConfig(
            progress_reporter=MetricReporter(),
            callbacks=[*default_callbacks(), *trackers],
            stop={"timesteps_total": steps},
            storage_path=storage_path,
        ),
    ).fit()


if __name__ == "__main__":
    main(PPOConfig().environment("CartPole-v1"))
