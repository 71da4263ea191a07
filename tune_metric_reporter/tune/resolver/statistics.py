"""Keeps gaps and abandoned values out of the running statistics that `get_best_result` reads."""

import copy
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from ray.tune.experiment import Trial


@contextmanager
def left_unchanged(trial: Trial, keys: Iterable[str]) -> Iterator[None]:
    """Undoes what the block adds to a trial's statistics under these keys."""
    before = [
        (record, key, {name: copy.copy(figure) for name, figure in record.get(key, {}).items()})
        for key in keys
        for record in (trial.metric_analysis, trial.metric_n_steps)
    ]
    yield
    for record, key, figures in before:
        if figures:
            record[key] = figures
        else:
            record.pop(key, None)


def rewind(trial: Trial, keys: Iterable[str], surviving_value: Any) -> None:
    """After a retry or an exploit, a value of the abandoned attempt must not stay the last one."""
    for key in keys:
        if surviving_value is None:
            trial.metric_analysis.pop(key, None)
            trial.metric_n_steps.pop(key, None)
        elif key in trial.metric_analysis:
            trial.metric_analysis[key]["last"] = surviving_value
