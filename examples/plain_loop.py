"""PPO without Tune. Press Ctrl-C and run it again: the run goes on from its last checkpoint."""

from pathlib import Path

from ray.rllib.algorithms.ppo import PPOConfig

from tune_metric_reporter import RunLogger, get_metric


def main(config, folder="runs/ppo", iterations=30, checkpoint_every=5):
    folder = Path(folder).resolve()
    algo = config.algo_class(config=config)
    # Saving to a new folder each time means that Ctrl-C cannot spoil the last whole checkpoint.
    if checkpoints := sorted(folder.glob("checkpoint_*")):
        algo.restore(str(checkpoints[-1]))
    try:
        with RunLogger(folder, config) as run:
            while algo.iteration < iterations:
                result = algo.train()
                run.log(result)
                if algo.iteration % checkpoint_every == 0:
                    algo.save(str(folder / ".saving"))
                    (folder / ".saving").rename(folder / f"checkpoint_{algo.iteration:06}")
                    print("Saved at a reward of", get_metric("episode_reward_mean", result))
    finally:
        algo.stop()


if __name__ == "__main__":
    main(PPOConfig().environment("CartPole-v1"))
