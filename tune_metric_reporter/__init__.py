"""The reward in Tune's table, each metric in TensorBoard once, and names that survive renames."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from . import format_1
from .metrics.errors import AmbiguousMetricError, MetricError, MetricNotFoundError
from .metrics.names import resolve_metric
from .metrics.stream import get_metric

if TYPE_CHECKING:
    from .analysis.experiment import load_experiment
    from .run_logger import RunLogger
    from .trackers.dedup import Dedup
    from .trackers.mlflow.logger import DedupMLflowLogger
    from .trackers.wandb.logger import DedupWandbLogger
    from .tune.loggers.defaults import default_callbacks
    from .tune.loggers.tensorboard import DedupTBLogger
    from .tune.loggers.text import LosslessCSVLogger, LosslessJsonLogger
    from .tune.reporter.metric_reporter import MetricReporter
    from .tune.resolver.metric_resolver import MetricResolver

__all__ = [
    "AmbiguousMetricError",
    "Dedup",
    "DedupMLflowLogger",
    "DedupTBLogger",
    "DedupWandbLogger",
    "LosslessCSVLogger",
    "LosslessJsonLogger",
    "MetricError",
    "MetricNotFoundError",
    "MetricReporter",
    "MetricResolver",
    "RunLogger",
    "default_callbacks",
    "get_metric",
    "load_experiment",
    "resolve_metric",
]

# Loaded on first use, so that the command line never waits for Ray.
_MODULE_OF = {
    "Dedup": ".trackers.dedup",
    "DedupMLflowLogger": ".trackers.mlflow.logger",
    "DedupWandbLogger": ".trackers.wandb.logger",
    "RunLogger": ".run_logger",
    "DedupTBLogger": ".tune.loggers.tensorboard",
    "LosslessCSVLogger": ".tune.loggers.text",
    "LosslessJsonLogger": ".tune.loggers.text",
    "MetricReporter": ".tune.reporter.metric_reporter",
    "MetricResolver": ".tune.resolver.metric_resolver",
    "default_callbacks": ".tune.loggers.defaults",
    "load_experiment": ".analysis.experiment",
}

format_1.keep_pickles_loadable()


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULE_OF[name], __name__), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
