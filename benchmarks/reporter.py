"""CPU time of one report, beside Ray's two console reporters: `python -m benchmarks.reporter`.

The reporters take turns on the same trials, and before each round the running trials report anew.
"""

import gc
import io
import os
import statistics
import tempfile
import time
from contextlib import redirect_stdout
from functools import partial
from typing import Any

from ray.train._internal.storage import StorageContext
from ray.tune import CLIReporter
from ray.tune.experiment import Trial
from ray.tune.experimental.output import AirVerbosity, TuneTerminalReporter

from benchmarks.common import cpu_seconds
from tests.streams import load_stream
from tune_metric_reporter import MetricReporter
from tune_metric_reporter.local_ray import local_ray
from tune_metric_reporter.metrics.flatten import scan
from tune_metric_reporter.table import Goal, History

SIZES = (20, 1_000, 10_000)
RUNNING = 16
ROUNDS = 9
METRIC = "env_runners/episode_return_mean"
RESOURCES = "Logical resource usage: 16.0/16 CPUs, 0/0 GPUs"


class Terminal(io.StringIO):
    def isatty(self) -> bool:
        return True


def varied(result: dict[str, Any], number: int) -> dict[str, Any]:
    episodes = {**result["env_runners"], "episode_return_mean": number * 7919 % 10_007 / 20}
    return {**result, "env_runners": episodes, "config": {}}


def make_trials(count: int, result: dict[str, Any], folder: str) -> list[Trial]:
    storage = StorageContext(folder, "experiment")
    trials = []
    for number in range(count):
        config = {"lr": 1e-5 * (number + 1), "gamma": 1 - 1 / (number + 2)}
        trial = Trial(
            "PPO",
            stub=True,
            trial_id=f"abcde_{number:05}",
            config=config,
            evaluated_params=dict(config),
            storage=storage,
        )
        trial.init_local_path()
        trial.update_last_result(varied(result, number))
        trial.status = Trial.RUNNING if number >= count - RUNNING else Trial.TERMINATED
        trials.append(trial)
    return trials


def compare(trials: list[Trial], results: list[dict[str, Any]]) -> dict[str, float]:
    ours, cli = MetricReporter(), CLIReporter(print_intermediate_tables=True)
    default = TuneTerminalReporter(AirVerbosity.DEFAULT, len(trials), METRIC, "max")
    default.setup(start_time=time.time(), total_samples=len(trials))
    for reporter in (ours, cli):
        reporter.setup(time.time(), len(trials), METRIC, "max")
    reports = {
        "MetricReporter": partial(ours.report, trials, False, RESOURCES),
        "CLIReporter": partial(cli.report, trials, False, RESOURCES),
        # The public method either waits for its turn or prints the final table, with every trial.
        "Ray's default": partial(default._print_heartbeat, trials, RESOURCES),
    }
    times: dict[str, list[float]] = {name: [] for name in reports}
    gc.collect()  # Or the first reporter pays for collecting what making the trials left.
    with redirect_stdout(Terminal()):
        for turn in range(ROUNDS + 1):
            for number, trial in enumerate(trials[-RUNNING:]):
                trial.update_last_result(varied(results[turn % len(results)], number + turn))
            for name, report in reports.items():
                times[name].append(cpu_seconds(report))
        asking = cpu_seconds(lambda: [ours.should_report(trials) for _ in range(20_000)]) / 20_000
        share = driver_share(ours, trials)
        ours.report(trials, True)
    figures = {f"{name}, ms": statistics.median(t[1:]) * 1e3 for name, t in times.items()}
    # The first report meets every trial for the first time, as after `Tuner.restore`.
    figures |= {f"{name}, first, ms": t[0] * 1e3 for name, t in times.items()}
    return figures | {
        "should_report, µs": asking * 1e6,
        "Share of the driver's time, live, %": share * 100,
    }


def driver_share(reporter: MetricReporter, trials: list[Trial]) -> float:
    """Over three reports of a loop that steps ten times a second, as an idle Tune does."""
    busy, reports = 0.0, 0
    reporter.report(trials, False, RESOURCES)
    start = time.monotonic()
    while reports < 3:
        time.sleep(0.1)
        began = time.process_time()
        if reporter.should_report(trials):
            reporter.report(trials, False, RESOURCES)
            reports += 1
        busy += time.process_time() - began
    return busy / (time.monotonic() - start)


def cost_per_result(stream: str) -> float:
    scanned = [(result, scan(result)) for result in load_stream(stream)] * 500
    history = History(Goal())
    return cpu_seconds(lambda: [history.add(*pair) for pair in scanned]) / len(scanned)


def main() -> None:
    os.environ.update(COLUMNS="160", LINES="50", TERM="xterm-256color", CI="")
    results = load_stream("2.61.0-ppo")
    with local_ray(), tempfile.TemporaryDirectory() as folder:  # CLIReporter needs a Ray.
        columns = [compare(make_trials(size, results[-1], folder), results) for size in SIZES]
    print(f"CPU time, median of {ROUNDS} reports on PPO results, {RUNNING} trials running")
    print(f"{'Trials':<38}" + "".join(f"{size:>10,}" for size in SIZES))
    for name in columns[0]:
        print(f"{name:<38}" + "".join(f"{column[name]:>10.2f}" for column in columns))
    for stream in ("2.61.0-ppo", "2.61.0-ppo-eval-custom", "2.61.0-ppo-multi-agent-20"):
        print(f"Following one result of {stream}: {cost_per_result(stream) * 1e6:.1f} µs")


if __name__ == "__main__":
    main()
