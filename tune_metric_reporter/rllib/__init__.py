"""Per-episode custom metrics for RLlib. The only part of the package that imports RLlib."""

from .callbacks import episode_metrics
from .support import UnsupportedSetupError
from .track import Step, Track

__all__ = ["Step", "Track", "UnsupportedSetupError", "episode_metrics"]
