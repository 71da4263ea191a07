"""Per-episode custom metrics for RLlib. The only part of the package that imports RLlib."""

from tune_metric_reporter.rllib.callbacks import episode_metrics
from tune_metric_reporter.rllib.support import UnsupportedSetupError
from tune_metric_reporter.rllib.track import Step, Track

__all__ = ["Step", "Track", "UnsupportedSetupError", "episode_metrics"]
