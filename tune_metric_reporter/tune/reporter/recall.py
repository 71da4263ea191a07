"""Fills in the results that the reporter never saw, as after `Tuner.restore`.

Tune keeps the last ten values of each key, and its extremes and average.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ray.tune.experiment import Trial

from ...metrics import catalog
from ...metrics.gaps import nan_is_gap
from ...metrics.names import logged_aliases
from ...metrics.numbers import as_float, as_number
from ...metrics.stream import Measurement, Reading
from ...table import History
from ...table.series import Number, Summary

Records = Mapping[str, Mapping[str, Sequence[Any]]]

_KEPT_BY_TUNE = 10


def recall(history: History, trial: Trial, result: Mapping[str, Any]) -> None:
    """`result` is the last one that Tune stored."""
    latest = history.add(result)
    records: Records = getattr(trial, "metric_n_steps", None) or {}
    history.recall(_last_values(latest, records, logged_aliases(result)))
    recall_goal(history, trial, latest.iteration)


def recall_goal(history: History, trial: Trial, iteration: int) -> None:
    records: Records = getattr(trial, "metric_n_steps", None) or {}
    goal = history.goal
    for name in goal.followed:
        key = next((key for key in goal.keys.spellings_of(name) if key in records), None)
        if key and (values := _real_values(key, records)):
            figures = trial.metric_analysis[key]
            low, high, average = (as_float(figures[field]) for field in Summary._fields)
            has_all = len(_recent(key, records)) < _KEPT_BY_TUNE
            # Where Tune took a gap's NaN for a value, its summary is worth less than the values.
            summary = None if has_all and average != average else Summary(low, high, average)
            history.recall_series(name, key, iteration, values, summary)


def _last_values(
    latest: Measurement, records: Records, aliases: Mapping[str, str]
) -> Iterator[Reading]:
    """Of the keys that the last result did not measure."""
    shape = latest.scan.shape
    gaps = (shape.paths[at] for at in latest.gaps)
    absent = sorted(map(str, records.keys() - shape.position_of.keys() - aliases.keys()))
    for key in [*absent, *gaps]:
        is_metric = key in records and not key.startswith(catalog.CONFIG + "/")
        if is_metric and (values := _real_values(key, records)):
            yield Reading(key, values[-1], latest.iteration - 1)


def _recent(key: str, records: Records) -> Sequence[Any]:
    return max(records[key].values(), key=len, default=())


def _real_values(key: str, records: Records) -> list[Number]:
    numbers = (
        number for value in _recent(key, records) if (number := as_number(value)) is not None
    )
    return [number for number in numbers if number == number or not nan_is_gap(key)]
