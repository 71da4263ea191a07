"""The callbacks that most runs want."""

from collections.abc import Iterable

from ray.tune import Callback

from ...metrics.patterns import Patterns
from .tensorboard import DedupTBLogger
from .text import LosslessCSVLogger, LosslessJsonLogger


def default_callbacks(*, exclude: str | Iterable[str] = ()) -> list[Callback]:
    """A new list of the three loggers, each of which takes the place of one of Ray's.

    >>> from ray import tune
    >>> run_config = tune.RunConfig(callbacks=default_callbacks(exclude=["timers", "perf"]))

    Args:
        exclude: Glob patterns of keys that all three leave out.
    """
    globs = Patterns(exclude, "exclude").globs  # An iterator could be read only once.
    loggers = (DedupTBLogger, LosslessJsonLogger, LosslessCSVLogger)
    return [logger(exclude=globs) for logger in loggers]
