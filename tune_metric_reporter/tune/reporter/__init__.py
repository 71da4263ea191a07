"""`MetricReporter`, which shows Tune's trials in the table."""

# The pickles of format 1 name the class here.
from .metric_reporter import MetricReporter

__all__ = ["MetricReporter"]
