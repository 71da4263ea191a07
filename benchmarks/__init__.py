"""Times each feature beside its stock peer. Run all with `python -m benchmarks`."""

from tune_metric_reporter.local_ray import confine_ray

confine_ray()
