"""Makes metric names work for Tune's stoppers, schedulers, searchers and checkpoints."""

from typing import Any


def __getattr__(name: str) -> Any:
    """The pickles of format 1 name `MetricResolver` here."""
    if name != "MetricResolver":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .metric_resolver import MetricResolver

    return MetricResolver
