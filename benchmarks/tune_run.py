"""Results a second through a real Tuner that replays RLlib's results, and what resolving costs."""

import logging
import os
import tempfile
import time
from functools import partial
from statistics import median
from unittest.mock import patch

from ray import tune
from ray.tune.execution.tune_controller import TuneController
from ray.tune.logger import CSVLoggerCallback, TBXLoggerCallback
from ray.tune.result import AUTO_RESULT_KEYS
from ray.tune.schedulers import ASHAScheduler

from benchmarks import common
from tests.streams import load_stream
from tests.tuning import CheckpointConfig, fit
from tune_metric_reporter import DedupTBLogger, MetricReporter, MetricResolver, default_callbacks
from tune_metric_reporter.local_ray import local_ray
from tune_metric_reporter.tune.ray_private import controller

STREAMS = ("2.61.0-ppo", "2.61.0-dqn", "2.61.0-ppo-old-stack-custom-metrics")
TRIALS = 2
WARM_UP = 40
MEASURED_SECONDS = 4

OLD_NAMES = ("episode_reward_mean", "timesteps_total")
REAL_NAMES = ("env_runners/episode_return_mean", "num_env_steps_sampled_lifetime")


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


def run(stream, make_options, tune_config=None, stock_loggers=True):
    """Returns the wall-clock and the driver thread's CPU seconds a result."""
    meter = Meter()
    switch = {"TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": str(int(not stock_loggers))}
    with tempfile.TemporaryDirectory() as storage, patch.dict(os.environ, switch), common.muted():
        grid = fit(
            replay_of(stream),
            storage,
            load_stream(stream)[0]["config"],
            {"num_samples": TRIALS, **(tune_config or {})},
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

    rates = common.interleaved(
        {
            "stock": rate(lambda: {"verbose": 1}),
            "loggers": rate(lambda: {"verbose": 1, "callbacks": default_callbacks()}),
            "all": rate(
                lambda: {"callbacks": default_callbacks(), "progress_reporter": MetricReporter()}
            ),
            "csv": rate(
                lambda: {"verbose": 1, "callbacks": [CSVLoggerCallback()]}, stock_loggers=False
            ),
        }
    )
    return stream, *(f"{rate:,.0f} ({rate / rates['stock']:.1f}x)" for rate in rates.values())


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


def resolving(stream):
    """Times the part of Tune's step in which names are resolved, with and without resolving.

    No logger runs, which makes the driver's time as small, and the share as large, as they get.
    """
    controller._wrap_results(TuneController)  # The timer must lie outside our wrapper.
    handle, handling, driver = TuneController._process_trial_result, [], []

    def timed(*arguments):
        start = time.perf_counter()
        decision = handle(*arguments)
        handling.append(time.perf_counter() - start)
        return decision

    def seconds(names, callbacks):
        metric, steps = names
        scheduler = ASHAScheduler(steps, metric, "max", max_t=10**9, grace_period=10**8)
        options = partial(dict, verbose=1, callbacks=callbacks)
        handling.clear()
        driver.append(run(stream, options, {"scheduler": scheduler}, stock_loggers=False)[1])
        return median(handling)

    contenders = {
        "stock": lambda: seconds(REAL_NAMES, []),
        "ours": lambda: seconds(OLD_NAMES, [MetricResolver()]),
    }
    with patch.object(TuneController, "_process_trial_result", timed):
        stock, ours = common.interleaved(contenders, rounds=5).values()
    whole = median(driver[::2])
    microseconds = (f"{value * 1e6:,.0f}" for value in (whole, stock, ours))
    return stream, *microseconds, f"{(ours - stock) / whole:+.1%}"


def main():
    logging.getLogger("tune_metric_reporter").setLevel(logging.ERROR)
    with local_ray(num_cpus=TRIALS, logging_level="error", log_to_driver=False):
        headers = ["Stock", "default_callbacks()", "With MetricReporter", "Stock CSV alone"]
        common.print_table("Results a second", ["Results", *headers], map(throughput, STREAMS))
        headers = ["Results", "Ours, µs", "Stock, µs", "vs stock"]
        rows = map(tensorboard_in_the_driver, STREAMS)
        common.print_table("TensorBoard logging in the driver", headers, rows)
        headers = ["Whole driver, µs", "Handling: stock, µs", "Resolving, µs", "Of the whole"]
        rows = [resolving(STREAMS[0])]
        common.print_table("The driver's CPU time a result", ["Results", *headers], rows)


if __name__ == "__main__":
    main()
