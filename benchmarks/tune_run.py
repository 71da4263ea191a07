"""Results per second through a real Tuner that replays recorded results."""

import logging
import os
import tempfile
import time
from functools import partial
from statistics import median
from unittest.mock import patch

from ray import tune
from ray.tune.logger import TBXLoggerCallback
from ray.tune.result import AUTO_RESULT_KEYS

from benchmarks import common
from tests.streams import load_stream
from tests.tuning import CheckpointConfig, fit
from tune_metric_reporter import DedupTBLogger, MetricReporter, default_callbacks
from tune_metric_reporter.local_ray import local_ray

STREAMS = ("2.61.0-ppo", "2.61.0-ppo-old-stack-custom-metrics", "2.61.0-function")
TRIALS = 2
WARM_UP = 40
MEASURED_SECONDS = 3


def replay_of(stream):
    added_by_tune = (*AUTO_RESULT_KEYS, "config", "done")
    recorded = [
        {key: value for key, value in result.items() if key not in added_by_tune}
        for result in load_stream(stream)
    ]

    class Replay(tune.Trainable):
        def step(self):
            return dict(recorded[self.iteration % len(recorded)])

    return Replay


class Meter(tune.Stopper):
    """Counts results once every trial is under way, and ends the run when time is up."""

    def __init__(self):
        self.counts, self.results, self.start, self.end = {}, 0, None, None

    def __call__(self, trial_id, result):
        self.counts[trial_id] = self.counts.get(trial_id, 0) + 1
        now = (time.perf_counter(), time.thread_time())
        if self.start:
            self.results, self.end = self.results + 1, now
        elif len(self.counts) == TRIALS and min(self.counts.values()) > WARM_UP:
            self.start = now
        return False

    def __deepcopy__(self, memo):
        return self  # Tuner copies its RunConfig.

    def stop_all(self):
        return bool(self.end) and self.end[0] - self.start[0] > MEASURED_SECONDS


def run(stream, make_options, stock_loggers=True):
    """Returns the wall-clock and the driver thread's CPU seconds per result."""
    meter = Meter()
    switch = {"TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": str(int(not stock_loggers))}
    with tempfile.TemporaryDirectory() as storage, patch.dict(os.environ, switch), common.muted():
        grid = fit(
            replay_of(stream),
            storage,
            load_stream(stream)[0]["config"],
            {"num_samples": TRIALS},
            stop=meter,
            checkpoint_config=CheckpointConfig(checkpoint_at_end=False),
            **make_options(),
        )
    assert not grid.errors, grid.errors
    return [
        (end - start) / meter.results for start, end in zip(meter.start, meter.end, strict=True)
    ]


def throughput(stream):
    def rate(make_options, **options):
        return lambda: 1 / run(stream, make_options, **options)[0]

    def with_table():
        return {"callbacks": default_callbacks(), "progress_reporter": MetricReporter()}

    rates = common.interleaved(
        {
            "none": rate(lambda: {"verbose": 1}, stock_loggers=False),
            "stock": rate(lambda: {"verbose": 1}),
            "loggers": rate(lambda: {"verbose": 1, "callbacks": default_callbacks()}),
            "all": rate(with_table),
        }
    )
    shares = f"{rates['all'] / rates['none']:.0%}", f"{rates['all'] / rates['stock']:.1f}x"
    return stream, *(f"{rate:,.0f}" for rate in rates.values()), *shares


def tensorboard_in_the_driver(stream):
    """Here Tune's own work leaves the processor's caches cold for each call, unlike in a replay."""

    def seconds(logger):
        calls = []

        class Timed(logger):
            def log_trial_result(self, *arguments):
                calls.append(common.cpu_seconds(partial(super().log_trial_result, *arguments)))

        run(stream, lambda: {"verbose": 1, "callbacks": [Timed()]}, stock_loggers=False)
        return median(calls)

    loggers = (TBXLoggerCallback, DedupTBLogger)
    stock, ours = common.interleaved({each: partial(seconds, each) for each in loggers}).values()
    return stream, f"{ours * 1e6:,.0f}", f"{stock * 1e6:,.0f}", f"{stock / ours:.0f}x"


def main():
    logging.getLogger("tune_metric_reporter").setLevel(logging.ERROR)
    with local_ray(num_cpus=TRIALS, logging_level="error", log_to_driver=False):
        headers = ["No logger", "Stock", "Our loggers", "And the table", "Of no logger", "vs stock"]
        common.print_table("Results per second", ["Results", *headers], map(throughput, STREAMS))
        headers = ["Results", "Ours, µs", "Stock, µs", "vs stock"]
        rows = map(tensorboard_in_the_driver, STREAMS)
        common.print_table("TensorBoard logging in the driver", headers, rows)


if __name__ == "__main__":
    main()
