"""Runs an example for each extra, briefly. check-install copies it beside the examples."""

import os
from pathlib import Path

from tune_metric_reporter.local_ray import confine_ray, local_ray

confine_ray()
os.environ.update(
    MLFLOW_DISABLE_TELEMETRY="true",
    # The `mlflow` extra is only the client, so there is no server to start.
    MLFLOW_ALLOW_FILE_STORE="true",
    WANDB_ERROR_REPORTING="false",
    WANDB_MODE="offline",
)


def tiny_ppo():
    from ray.rllib.algorithms.ppo import PPOConfig

    config = PPOConfig().environment("CartPole-v1").env_runners(num_env_runners=0)
    return config.training(train_batch_size=128, minibatch_size=128, num_epochs=1)


def main():
    import numpy as np
    import plain_loop
    import ppo_sweep
    import ppo_trackers

    from tune_metric_reporter import RunLogger

    here = Path.cwd()
    with RunLogger(here / "media", progress_reporter=False) as run:
        run.log({"picture": np.zeros((8, 8, 3))})
    assert any(b"PNG" in file.read_bytes() for file in here.glob("media/events.*"))

    with local_ray(num_cpus=2):
        plain_loop.main(tiny_ppo(), here / "loop", iterations=2)
        assert len((here / "loop/result.json").read_text().splitlines()) == 2

        ppo_sweep.main(tiny_ppo(), steps=256, storage_path=str(here / "sweep")).stop()
        assert (here / "ppo_sweep.png").stat().st_size

        store, runs = here / "mlruns", here / "tracked"
        assert not ppo_trackers.main(tiny_ppo(), 384, store.as_uri(), str(runs)).errors
        assert len(list(store.glob("*/*/metrics/env_runners/episode_return_mean"))) == 2
        assert list(runs.rglob("*.wandb"))
    print("The examples ran with every extra.")


if __name__ == "__main__":
    main()
