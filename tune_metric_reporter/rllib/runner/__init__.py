"""The part of `episode_metrics` that runs on RLlib's env runners."""
