"""`python -m tune_metric_reporter` is `tune-metrics`."""

from .cli import main

if __name__ == "__main__":
    main(prog_name="tune-metrics")
