"""Inputs and timing that the benchmarks share."""

import io
import pickle
import random
import statistics
import time
from contextlib import redirect_stdout
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table

from tests.streams import load_stream

SIZES = (10, 100, 1_000, 10_000)


class StandInTrial:
    """What a logger needs of a trial, without a running Ray."""

    checkpoint = None

    def __init__(self, folder, config=None):
        self.local_path = str(folder)
        self.trial_id = Path(folder).name
        self.config = config or {}
        self.evaluated_params = {}
        self.last_result = {}

    def init_local_path(self):
        Path(self.local_path).mkdir(parents=True, exist_ok=True)


def generated_results(scalars, count, seed=0):
    """Results of this many numbers, in groups of ten."""
    rng = random.Random(seed)
    for iteration in range(1, count + 1):
        result = {"training_iteration": iteration, "config": {"lr": 0.001}}
        for index in range(scalars):
            result.setdefault(f"group_{index // 10}", {})[f"metric_{index % 10}"] = rng.random()
        yield as_delivered(result)


def replayed_results(stream, count):
    """A recorded stream with rising iterations, each result freshly unpickled."""
    pickled = [pickle.dumps(result) for result in load_stream(stream)]
    for index in range(count):
        yield {**pickle.loads(pickled[index % len(pickled)]), "training_iteration": index + 1}


def as_delivered(result):
    """A copy that shares no object with other results, like one that came from a worker."""
    return pickle.loads(pickle.dumps(result))


def cpu_seconds(work):
    """The CPU time that `work()` takes, in all threads."""
    start = time.process_time()
    work()
    return time.process_time() - start


def interleaved(contenders, rounds=3):
    """Calls each of {name: measure} in turn, `rounds` times, and returns the median of each."""
    figures = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, measure in contenders.items():
            figures[name].append(measure())
    return {name: statistics.median(values) for name, values in figures.items()}


def muted():
    """Keeps Tune's own output out of the figures."""
    return redirect_stdout(io.StringIO())


def print_table(title, headers, rows):
    table = Table(*headers, box=box.MARKDOWN)
    for column in table.columns[1:]:
        column.justify = "right"
    for row in rows:
        table.add_row(*map(str, row))
    print(f"\n{title}")
    Console(width=200, markup=False).print(table)
