"""`MetricReporter`, which shows Tune's trials in the table."""
