"""Cleaned results for MLflow, Weights & Biases and any other callback.

On the driver's thread, a `TrackerLogger` turns each result into a `Row` and leaves it in an
`Outbox`. The outbox's threads hand the rows to a `Service`, which alone talks to the tracker.
"""
