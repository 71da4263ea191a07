"""DedupTBLogger's CPU time and bytes per result, beside other ways to write TensorBoard logs."""

import logging
import tempfile
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from itertools import islice
from numbers import Real
from pathlib import Path
from unittest.mock import patch

import crc32c
import numpy as np
from ray.tune.logger import LoggerCallback, TBXLoggerCallback
from ray.tune.utils import flatten_dict
from torch.utils.tensorboard import SummaryWriter

from benchmarks import common
from tune_metric_reporter import DedupTBLogger
from tune_metric_reporter.metrics.flatten import flatten

RECORDED_LENGTH = 10
STREAMS = (
    "2.9.3-ppo-custom-metrics",
    "2.23.0-ppo-custom-metrics-eval",
    "2.23.0-ppo-new-stack",
    "2.46.0-ppo-eval",
    "2.61.0-appo",
    "2.61.0-dqn",
    "2.61.0-function",
    "2.61.0-ppo",
    "2.61.0-ppo-eval-custom",
    "2.61.0-ppo-multi-agent-20",
    "2.61.0-ppo-old-stack-custom-metrics",
)


def replayed(stream, count):
    """A recording over and over, with env steps that go on rising. Otherwise each round would be
    a rewind."""

    def advance(tree, steps, by):
        for key, value in tree.items():
            if isinstance(value, dict) and key != "config":
                advance(value, steps, by)
            elif isinstance(value, Real) and value == steps:
                tree[key] = value + by

    for index, result in enumerate(common.replayed_results(stream, count)):
        flat = flatten(result)
        if steps := flat.get("num_env_steps_sampled_lifetime") or flat.get("timesteps_total"):
            advance(result, steps, by=index // RECORDED_LENGTH * 10**6)
        yield {**result, "iterations_since_restore": index + 1}


def large_values():
    rng = np.random.default_rng(0)
    ramps = np.stack([*np.mgrid[:256, :256], np.full((256, 256), 99)])
    photo = np.clip(ramps + rng.normal(0, 4, ramps.shape), 0, 255)
    scene = np.full((3, 400, 600), 255, np.uint8)
    scene[:, 100:200, 250:300] = 50
    return {
        "A 10,000 x 10 array": rng.normal(size=(10_000, 10)),
        "A million float32": rng.normal(size=10**6).astype(np.float32),
        "A list of 10,000": rng.normal(size=10_000).tolist(),
        "10,000 lists of 10": rng.normal(size=(10_000, 10)).tolist(),
        "A 256 x 256 photo": photo.astype(np.uint8),
        "The same as floats": (photo / 255).astype(np.float32),
        "A rendered 600 x 400 frame": scene,
    }


def repeated(value, count):
    return ({"training_iteration": index + 1, "value": value} for index in range(count))


def quieten_rays_logger():
    logging.getLogger("ray.tune.logger.tensorboardx").setLevel(logging.ERROR)


class TorchLogger(LoggerCallback):
    """Ray's loop over the values, writing through torch's SummaryWriter."""

    def log_trial_start(self, trial):
        self._writer = SummaryWriter(trial.local_path)

    def log_trial_result(self, iteration, trial, result):
        step = result["training_iteration"]
        for path, value in flatten_dict({**result, "config": {}}).items():
            if isinstance(value, Real) and value == value:
                self._writer.add_scalar(f"ray/tune/{path}", value, step)
            elif isinstance(value, np.ndarray) and value.ndim == 3:
                self._writer.add_image(f"ray/tune/{path}", value, step)
            elif (
                isinstance(value, list | np.ndarray)
                and len(value)
                and not isinstance(value[0], str | dict)
            ):
                self._writer.add_histogram(f"ray/tune/{path}", np.asarray(value), step)
        self._writer.flush()

    def log_trial_end(self, trial, failed=False):
        self._writer.close()


@contextmanager
def stock_checksum(native):
    """tensorboardX loops in Python unless the crc32c package is installed."""
    checksum = crc32c.crc32c if native else import_module("tensorboardX.crc32c")._crc32c
    with patch("tensorboardX.record_writer.crc32c", checksum):
        yield


def measure(make_logger, results, count, sizes, name, native=False):
    """CPU seconds per result over a trial's whole life, with each result freshly unpickled."""
    with tempfile.TemporaryDirectory() as folder, stock_checksum(native):
        logger, trial, stream = make_logger(), common.StandInTrial(folder), results(count)
        seconds = common.cpu_seconds(partial(logger.log_trial_start, trial))
        while batch := list(islice(stream, RECORDED_LENGTH)):
            seconds += common.cpu_seconds(
                lambda batch=batch: [logger.log_trial_result(0, trial, r) for r in batch]
            )
        seconds += common.cpu_seconds(partial(logger.log_trial_end, trial))
        sizes[name] = sum(file.stat().st_size for file in Path(folder).iterdir()) / count
    return seconds / count


def compare(name, results, ours_count, peer_count):
    sizes = {}
    peers = {"stock": TBXLoggerCallback, "crc32c": TBXLoggerCallback, "torch": TorchLogger}
    contenders = {
        peer: partial(measure, make, results, peer_count, sizes, peer, native=peer == "crc32c")
        for peer, make in peers.items()
    }
    contenders["ours"] = partial(measure, DedupTBLogger, results, ours_count, sizes, "ours")
    seconds = common.interleaved(contenders)
    ours = seconds["ours"]
    return (
        name,
        f"{ours * 1e6:,.0f}",
        f"{seconds['stock'] * 1e6:,.0f}",
        *(f"{seconds[peer] / ours:.1f}x" for peer in peers),
        f"{sizes['ours']:,.0f}",
        f"{sizes['ours'] / sizes['stock']:.0%}",
    )


def main():
    quieten_rays_logger()
    rows = [compare(name, partial(replayed, name), 500, 20) for name in STREAMS]
    for size in common.SIZES:
        results = partial(common.generated_results, size)
        ours_count, peer_count = min(2_000_000 // size, 1000), max(3000 // size, 2)
        rows.append(compare(f"{size:,} generated scalars", results, ours_count, peer_count))
    for name, value in large_values().items():
        rows.append(compare(name, partial(repeated, value), 20, 10))
    headers = ["Results", "Ours, µs", "Stock, µs", "vs stock", "vs stock + crc32c", "vs torch"]
    common.print_table("TensorBoard logging", [*headers, "Bytes", "Of stock's"], rows)


if __name__ == "__main__":
    main()
