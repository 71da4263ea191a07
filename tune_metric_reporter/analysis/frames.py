"""Gathers stored results into one pandas frame."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..metrics import catalog
from ..metrics.flatten import picker, value_at
from ..metrics.stream import Measurement, TrialStream
from ..stored.progress import with_progress
from ..stored.stored_trial import StoredTrial
from ..table import Goal, History, TrialSnapshot
from ..table.headers import PARAMETER_PREFIX, globbed, is_glob
from ..table.parameters import Parameters

TRIAL_NAME = "trial_name"


def results_frame(trials: Sequence[StoredTrial], names: Sequence[str]) -> pd.DataFrame:
    """One row per result. Without names, a column per key. What was not measured is NaN."""
    rows = _Rows(list(dict.fromkeys([catalog.ITERATION, *names])) if names else None)
    counts = [rows.add(trial) for trial in with_progress(trials)]
    columns = {TRIAL_NAME: np.repeat(np.array([t.name for t in trials], object), counts)}
    metrics = rows.metric_columns()
    if not names:
        columns |= metrics
    for name in rows.names or ():
        if name in metrics:
            columns[name] = metrics[name]
        elif is_glob(name) and (keys := globbed(name, rows.keys.paths)):
            columns |= {key: metrics[key] for key in keys}
        elif not rows.count or name not in names:
            columns[name] = _empty(rows.count)
        else:
            columns |= rows.parameter_columns(name, trials)
    return pd.DataFrame(columns).infer_objects()


@dataclass
class _Block:
    """The results that have the same keys and the same gaps."""

    #: The (column, key) of each value that `read` gives.
    sources: list[tuple[str, str]]
    read: Callable[[Measurement], Sequence[Any]]
    rows: list[int] = field(default_factory=list)
    values: list[Sequence[Any]] = field(default_factory=list)


class _Rows:
    """Keeps only the values asked for. Which of them count is settled once all are read, because
    a later result may hold a key with a better claim to a name."""

    def __init__(self, names: list[str] | None) -> None:
        self.names = names
        self.count = 0
        self._goal = Goal()
        self.keys = self._goal.keys
        self._blocks: dict[object, _Block] = {}
        self._key_columns: dict[str, None] = {}
        # The config of the rows from each row number on.
        self._configs: dict[int, Mapping[str, Any]] = {}

    def add(self, trial: StoredTrial) -> int:
        """Returns how many results the trial has."""
        names, blocks = self.keys.names, self._blocks
        push = TrialStream(names, notices=trial.notices).push
        start = row = final_config_start = self.count
        config: object = None
        self._configs[start] = {}
        for result in trial.shared_results():
            measurement = push(result)
            pattern = (measurement.scan.shape, measurement.gaps, len(names.aliases))
            block = blocks.get(pattern) or blocks.setdefault(pattern, self._block(measurement))
            block.rows.append(row)
            block.values.append(block.read(measurement))
            if result.get(catalog.CONFIG) is not config:
                config = result.get(catalog.CONFIG)
                if type(config) is dict:
                    self._configs[row] = config
            # Without times, a clone cannot be told from a retry.
            if measurement.rewound and (
                measurement.cloned or trial.is_pbt or catalog.TOTAL_TIME not in result
            ):
                final_config_start = row
            row += 1
        if row > start and type(config) is not dict:
            # Only the final config is stored, and an exploit may have changed any part of it.
            if final_config_start == start and trial.state and trial.state.is_perturbed:
                final_config_start = row - 1
            self._configs[final_config_start] = trial.config
        self.count = row
        return row - start

    def _block(self, measurement: Measurement) -> _Block:
        self.keys.learn(measurement)
        shape = measurement.scan.shape
        own = list(shape.paths) if self.names is None else []
        own += [
            key for name in self.names or () if is_glob(name) for key in globbed(name, shape.paths)
        ]
        self._key_columns |= dict.fromkeys(own)
        named = [(name, key) for name in self.names or () if (key := measurement.key_of(name))]
        pairs, gaps = [*((key, key) for key in own), *named], set(measurement.gaps)
        sources = [pair for pair in pairs if shape.position_of.get(pair[1]) not in gaps]
        if all(key in shape.position_of for _, key in sources):
            pick = picker([shape.position_of[key] for _, key in sources])
            return _Block(sources, lambda measured: pick(measured.scan.values))
        # A name may stand for the sum of several keys.
        return _Block(sources, lambda measured: [_value(measured, key) for _, key in sources])

    def metric_columns(self) -> dict[str, NDArray[Any]]:
        """By key, and by each name that means one metric."""
        names = self.keys.names
        meant = [name for name in self.names or () if len(names.keys(name)) == 1]
        columns = {label: _empty(self.count) for label in [*self._key_columns, *meant]}
        with_lists = set()
        for block in self._blocks.values():
            rows = np.array(block.rows)
            per_source = zip(block.sources, zip(*block.values, strict=True), strict=True)
            for (label, key), values in per_source:
                if label in columns and (label == key or names.means(label, key)):
                    columns[label][rows] = np.fromiter(values, object, len(rows))
                    with_lists.update([label] if type(values[0]) is list else [])
        for label in with_lists:
            columns[label] = _unwrapped(columns[label])
        return columns

    def parameter_columns(self, name: str, trials: Sequence[StoredTrial]) -> dict[str, Any]:
        """Raises a `MetricError` if the name means no parameter either."""
        parameters, history = Parameters(), History(self._goal)
        for trial in trials:
            parameters.learn(TrialSnapshot(trial.name, history, config=trial.config))
        is_ambiguous = len(self.keys.names.keys(name)) > 1
        paths = [] if is_ambiguous else parameters.named(name)
        is_parameter = paths or name.startswith(PARAMETER_PREFIX)
        if error := (is_parameter and parameters.error(name)) or (
            not paths and self.keys.error(name)
        ):
            raise error.asked_by(f'"{name}"', "the trials report")
        labels = [PARAMETER_PREFIX + path for path in paths] if is_glob(name) else [name]
        return dict(zip(labels, self._parameter_values(paths), strict=True))

    def _parameter_values(self, paths: Sequence[str]) -> Iterator[NDArray[Any]]:
        lengths = np.diff([*self._configs, self.count])
        for path in paths:
            values = (value_at(config, path, math.nan) for config in self._configs.values())
            yield np.repeat(np.fromiter(values, object), lengths)


def _empty(count: int) -> NDArray[Any]:
    return np.full(count, math.nan, object)


def _value(measurement: Measurement, key: str) -> Any:
    reading = measurement.read_key(key)
    return math.nan if reading is None else reading.value


def _unwrapped(column: NDArray[Any]) -> NDArray[Any]:
    """Ray stores an array of one number as a list. RLlib's empty list means no episode."""
    is_single = all(len(value) <= 1 for value in column if type(value) is list)
    values = (
        value
        if type(value) is not list
        else math.nan
        if not value
        else value[0]
        if is_single
        else value
        for value in column
    )
    return np.fromiter(values, object, len(column))
