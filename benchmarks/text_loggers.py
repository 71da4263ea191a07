"""CPU time and memory of the JSON and CSV loggers, beside Ray's."""

import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
from ray.tune.logger import CSVLoggerCallback, JsonLoggerCallback

from benchmarks.common import (
    SIZES,
    StandInTrial,
    cpu_seconds,
    generated_results,
    interleaved,
    print_table,
    replayed_results,
)
from tune_metric_reporter import LosslessCSVLogger, LosslessJsonLogger

STREAMS = ("2.61.0-function", "2.61.0-ppo", "2.61.0-ppo-multi-agent-20", "2.9.3-ppo-custom-metrics")


def log_all(logger_class, results):
    """The CPU seconds from a trial's second result to its end."""
    with tempfile.TemporaryDirectory() as folder:
        logger, trial = logger_class(), StandInTrial(Path(folder, "trial"))
        trial.init_local_path()
        logger.log_trial_start(trial)
        results = iter(results)
        logger.log_trial_result(0, trial, next(results))

        def work():
            for result in results:
                logger.log_trial_result(0, trial, result)
            logger.log_trial_end(trial)

        return cpu_seconds(work)


def with_objects(results):
    """A live config holds classes and functions, which the recordings hold as text."""
    for result in results:
        result["config"].update({f"class_{n}": type(f"Stats{n}", (), {}) for n in range(12)})
        result["config"]["mapping_fn"] = lambda: None
        yield result


def changing_keys(count):
    return ({"training_iteration": index, f"level_{index}": 0.5} for index in range(count))


def with_large_value(make):
    return (
        {"training_iteration": iteration, "loss": 0.5, "value": make(), "config": {"lr": 0.001}}
        for iteration in range(1, 7)
    )


def large_values():
    rng = np.random.default_rng(0)
    return {
        "10,000 x 10 array": lambda: rng.random((10_000, 10)),
        "10,000 x 10 list": lambda: rng.random((10_000, 10)).tolist(),
        "128 x 128 image, uint8": lambda: rng.integers(0, 256, (128, 128, 3), np.uint8),
        "64 x 64 image, float32": lambda: rng.random((64, 64, 3), np.float32),
        "8 video frames": lambda: list(rng.integers(0, 256, (8, 64, 64, 3), np.uint8)),
        "list of 500 dicts": lambda: [{"id": n, "reward": rng.random()} for n in range(500)],
    }


def main():
    loggers = [JsonLoggerCallback, LosslessJsonLogger, CSVLoggerCallback, LosslessCSVLogger]
    inputs = {name: with_objects(replayed_results(name, 300)) for name in STREAMS}
    inputs |= {f"{n:,} scalars": generated_results(n, min(100_000 // n, 1000)) for n in SIZES}
    inputs |= {name: with_large_value(make) for name, make in large_values().items()}
    rows = []
    for name, stream in inputs.items():
        results = list(stream)
        seconds = interleaved({kind: partial(log_all, kind, results) for kind in loggers})
        rays_json, json, rays_csv, csv = (s / (len(results) - 1) * 1e6 for s in seconds.values())
        cells = [
            (f"{a:,.0f}", f"{b:,.0f}", f"{b / a:.2f}")
            for a, b in [(rays_json, json), (rays_csv, csv)]
        ]
        rows.append([name, *cells[0], *cells[1]])
    headers = ["Results", "Ray's JSON", "ours", "ratio", "Ray's CSV", "ours", "ratio"]
    print_table("CPU microseconds per result", headers, rows)

    rows = []
    for count in (500, 1_000, 2_000):
        seconds = log_all(LosslessCSVLogger, changing_keys(count))
        tracemalloc.start()
        log_all(LosslessCSVLogger, changing_keys(count))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        rows.append([f"{count:,}", f"{seconds / count * 1e6:,.0f}", f"{peak / 2**20:.1f}"])
    title = "progress.csv with a new key in every result (Ray's logger drops them all)"
    print_table(title, ["Results", "CPU microseconds per result", "Peak MB"], rows)


if __name__ == "__main__":
    main()
