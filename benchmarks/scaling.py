"""How the three loggers' time and memory grow with keys, trials and iterations."""

import gc
import logging
import tempfile
import tracemalloc
from functools import partial
from itertools import cycle
from pathlib import Path

from benchmarks import common
from tune_metric_reporter import DedupTBLogger, LosslessCSVLogger, LosslessJsonLogger

LOGGERS = (DedupTBLogger, LosslessJsonLogger, LosslessCSVLogger)
BASE = {"keys": 100, "trials": 20, "iterations": 20}
CHECKPOINTS = (3_000, 10_000, 30_000)


def seconds(make_logger, keys, trials, iterations):
    results = cycle(list(common.generated_results(keys, 10)))
    with tempfile.TemporaryDirectory() as folder:
        logger = make_logger()
        population = [common.StandInTrial(Path(folder, str(n))) for n in range(trials)]

        def work():
            for _ in range(iterations):
                for trial in population:
                    logger.log_trial_result(0, trial, next(results))
            for trial in population:
                logger.log_trial_end(trial)

        return common.cpu_seconds(work)


def growth(make_logger):
    contenders = {"base": lambda: seconds(make_logger, **BASE)}
    for name, size in BASE.items():
        contenders[name] = partial(seconds, make_logger, **BASE | {name: 10 * size})
    times = common.interleaved(contenders)
    return make_logger.__name__, *(f"{times[name] / times['base']:.1f}x" for name in BASE)


def memory(make_logger, new_key_every):
    """The most megabytes held, up to each checkpoint."""
    (result,) = common.generated_results(10, 1)
    held, most = [], 0
    with tempfile.TemporaryDirectory() as folder:
        logger, trial = make_logger(), common.StandInTrial(folder)
        gc.collect()
        tracemalloc.start()
        for count in range(1, CHECKPOINTS[-1] + 1):
            key = f"key_{count // new_key_every if new_key_every else 0}"
            logger.log_trial_result(0, trial, {**result, "training_iteration": count, key: 1.0})
            if count % 100 == 0:
                most = max(most, tracemalloc.get_traced_memory()[0])
            if count in CHECKPOINTS:
                held.append(f"{most / 1e6:.1f}")
        tracemalloc.stop()
        logger.log_trial_end(trial)
    keys = f"a new one every {new_key_every}" if new_key_every else "steady"
    return make_logger.__name__, keys, *held


def main():
    logging.getLogger("tune_metric_reporter").setLevel(logging.ERROR)
    headers = ["Logger", *(f"10x the {name}" for name in BASE)]
    common.print_table(f"CPU time, against {BASE}", headers, map(growth, LOGGERS))
    # Each key is a column of every later row, so the CSV gets fewer of them.
    cases = [(logger, 0) for logger in LOGGERS]
    cases += [(DedupTBLogger, 1), (LosslessJsonLogger, 1), (LosslessCSVLogger, 100)]
    headers = ["Logger", "Keys", *(f"{count:,} results" for count in CHECKPOINTS)]
    common.print_table("Most memory held so far, MB", headers, (memory(*case) for case in cases))


if __name__ == "__main__":
    main()
