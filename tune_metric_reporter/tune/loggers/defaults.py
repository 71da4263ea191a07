"""The callbacks that most runs want."""

from ray.tune import Callback

from .tensorboard import DedupTBLogger
from .text import LosslessCSVLogger, LosslessJsonLogger


def default_callbacks() -> list[Callback]:
    """A new list of the three loggers, each of which takes the place of one of Ray's."""
    return [DedupTBLogger(), LosslessJsonLogger(), LosslessCSVLogger()]
