"""DedupTBLogger's CPU time and bytes a result, beside the other ways to write TensorBoard logs."""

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
from tests.streams import STREAMS
from tune_metric_reporter import DedupTBLogger

RECORDED_LENGTH = 10


class TorchLogger(LoggerCallback):
    """Ray's loop over the values, writing through torch's SummaryWriter."""

    def log_trial_start(self, trial):
        self._writer = SummaryWriter(trial.local_path)

    def log_trial_result(self, iteration, trial, result):
        step = result["training_iteration"]
        for path, value in flatten_dict({**result, "config": {}}).items():
            if isinstance(value, Real) and value == value:
                self._writer.add_scalar(f"ray/tune/{path}", value, step)
            elif isinstance(value, list) and value and isinstance(value[0], Real):
                self._writer.add_histogram(f"ray/tune/{path}", np.array(value), step)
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
    """CPU seconds a result over a trial's whole life, with each result freshly unpickled."""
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
    seconds = common.interleaved(contenders, rounds=7)
    ours = seconds["ours"]
    return (
        name,
        f"{ours * 1e6:,.0f}",
        f"{seconds['stock'] * 1e6:,.0f}",
        *(f"{seconds[peer] / ours:.0f}x" for peer in peers),
        f"{sizes['ours']:,.0f}",
        f"{sizes['ours'] / sizes['stock']:.0%}",
    )


def main():
    logging.getLogger("ray.tune.logger.tensorboardx").setLevel(logging.ERROR)
    rows = [compare(name, partial(common.replayed_results, name), 1000, 30) for name in STREAMS]
    for size in common.SIZES:
        results = partial(common.generated_results, size)
        ours_count, peer_count = min(2_000_000 // size, 1000), max(3000 // size, 2)
        rows.append(compare(f"{size:,} generated scalars", results, ours_count, peer_count))
    headers = ["Results", "Ours, µs", "Stock, µs", "vs stock", "vs stock + crc32c", "vs torch"]
    common.print_table("TensorBoard logging", [*headers, "Bytes", "Of stock's"], rows)


if __name__ == "__main__":
    main()
