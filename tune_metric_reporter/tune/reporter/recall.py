"""Fills in the results that the reporter never saw, as after `Tuner.restore`.

Tune keeps a trial's last result and, per key, the last ten values, the extremes and the average.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from ray.tune.experiment import Trial

from ...metrics import catalog
from ...metrics.gaps import nan_is_gap
from ...metrics.names import logged_aliases
from ...metrics.numbers import as_float, as_number
from ...metrics.stream import Measurement, Reading
from ...table import History
from ...table.series import Number, Summary

#: Tune's `metric_n_steps`: per key, the last five values and the last ten.
Records = Mapping[str, Mapping[str, Sequence[Any]]]

_KEPT_BY_TUNE = 10


class Recaller:
    def __init__(self) -> None:
        self._known_keys: set[Any] = set()

    def recall(self, history: History, trial: Trial, result: Mapping[str, Any]) -> None:
        """`result` is the last one that Tune stored."""
        records: Records = getattr(trial, "metric_n_steps", None) or {}
        iteration = result.get(catalog.ITERATION)
        last_values = partial(_last_values, records, logged_aliases(result))
        known = self._known_keys
        is_familiar = not history.version and known.issuperset(records) and known.issuperset(result)
        # Of thousands of restored trials only a few get a row. The rest need no more than a score.
        if (
            is_familiar
            and type(iteration) is int
            and _recall_goal(history, trial, records, iteration)
        ):
            history.recall_when_needed(result, last_values)
        else:
            known.update(records, result)
            latest = history.add(result)
            history.recall(last_values(latest))
            _recall_goal(history, trial, records, latest.iteration)


def _recall_goal(history: History, trial: Trial, records: Records, iteration: int) -> bool:
    """Whether Tune's records hold all that ranks. They lack arrays and tensors, for one."""
    is_complete = True
    for name in history.goal.followed:
        keys = history.goal.keys.spellings_of(name)
        key = next(filter(records.__contains__, keys), None)
        is_complete = is_complete and (key is not None or not keys)
        if key and (values := _real_values(key, recent := _recent(key, records))):
            figures = trial.metric_analysis[key]
            summary = Summary(*map(as_float, (figures["min"], figures["max"], figures["avg"])))
            # A NaN spoils Tune's summary, so it is of no use beside all the values.
            is_spoilt = len(recent) < _KEPT_BY_TUNE and summary.avg != summary.avg
            history.recall_series(name, key, iteration, values, None if is_spoilt else summary)
    return is_complete


def _last_values(
    records: Records, aliases: Mapping[str, str], latest: Measurement
) -> Iterator[Reading]:
    """Of the keys that the last result did not measure."""
    shape = latest.scan.shape
    gaps = (shape.paths[at] for at in latest.gaps)
    absent = sorted(map(str, records.keys() - shape.position_of.keys() - aliases.keys()))
    for key in [*absent, *gaps]:
        is_metric = key in records and not key.startswith(catalog.CONFIG + "/")
        if is_metric and (values := _real_values(key, _recent(key, records))):
            yield Reading(key, values[-1], latest.iteration - 1)


def _recent(key: str, records: Records) -> Sequence[Any]:
    return records[key].get(str(_KEPT_BY_TUNE), ())


def _real_values(key: str, recent: Sequence[Any]) -> list[Number]:
    numbers = [number for number in map(as_number, recent) if number is not None]
    return [number for number in numbers if number == number] if nan_is_gap(key) else numbers
