"""Gathers stored results into one pandas frame."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, compress, islice, repeat
from operator import is_not
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..metrics import catalog
from ..metrics.flatten import picker, scan, value_at
from ..metrics.gaps import nan_is_gap
from ..metrics.names import is_from_rllib
from ..metrics.stream import Measurement, TrialStream
from ..stored.progress import with_progress
from ..stored.result_file import Result
from ..stored.stored_trial import StoredTrial
from ..table import Goal, History, TrialSnapshot
from ..table.headers import PARAMETER_PREFIX, globbed, is_glob
from ..table.parameters import Parameters

TRIAL_NAME = "trial_name"

_BATCH_RESULTS = 128


def results_frame(trials: Sequence[StoredTrial], names: Sequence[str]) -> pd.DataFrame:
    """One row per result. Without names, a column per key. What was not measured is NaN."""
    wanted = list(dict.fromkeys([catalog.ITERATION, *names])) if names else None
    # Reading is faster without the ends of long lists, and few columns hold any.
    for whole_lists in (False, True) if names else (True,):
        rows = _Rows(wanted, whole_lists)
        counts = [rows.add(trial) for trial in with_progress(trials)]
        metrics = rows.metric_columns()
        if not rows.has_lists:
            break
    columns = {TRIAL_NAME: np.repeat(np.array([t.name for t in trials], object), counts)}
    if not names:
        columns |= metrics
    for name in rows.names or ():
        if name in metrics:
            columns[name] = metrics[name]
        elif is_glob(name) and (keys := globbed(name, rows.key_columns)):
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
    #: Row after row. One flat list leaves the garbage collector nothing to walk through.
    values: list[Any] = field(default_factory=list)


class _Rows:
    """Keeps only the values asked for. Which of them count is settled once all are read, because
    a later result may hold a key with a better claim to a name."""

    def __init__(self, names: list[str] | None, whole_lists: bool) -> None:
        self.names = names
        self.has_lists = False
        self._whole_lists = whole_lists
        self.count = 0
        self._goal = Goal()
        self.keys = self._goal.keys
        self._blocks: dict[object, _Block] = {}
        #: The keys that have a column under their own name: all, or those that a glob matches.
        self.key_columns: dict[str, None] = {}
        # The config of the rows from each row number on.
        self._configs: dict[int, Mapping[str, Any]] = {}

    def add(self, trial: StoredTrial) -> int:
        """Returns how many results the trial has."""
        start, results = self.count, trial.shared_results(self._whole_lists)
        self._configs[start] = {}
        stream = TrialStream(self.keys.names, notices=trial.notices)
        # One result comes first, to see at little cost whether batches will do.
        size = 1
        while (batch := list(islice(results, size))) and self._add_batch(batch, stream):
            size = _BATCH_RESULTS
        self._add_each(chain(batch, results), stream, trial)
        return self.count - start

    def _add_batch(self, results: list[Result], stream: TrialStream) -> bool:
        """Reads many results as one whose values are columns, which is several times faster.

        Refuses where a result's meaning depends on its values or its neighbours: for RLlib's
        gaps, for changing aliases, and for results without a config.
        """
        configs: list[Any] = list(map(dict.get, results, repeat(catalog.CONFIG)))
        aliases = list(map(dict.get, results, repeat(catalog.ALIASES)))
        if set(map(type, configs)) != {dict} or aliases.count(aliases[0]) < len(aliases):
            return False
        columns = _transposed(results, without=(catalog.CONFIG, catalog.ALIASES))
        if columns is None:
            return False
        columns[catalog.ALIASES] = aliases[0] or {}
        scanned = scan(columns)
        paths = scanned.shape.paths
        # One result may have `a/b` where another has `b` inside `a`.
        has_clash = paths != list(map("/".join, scanned.shape.chains))
        if scanned.problem or has_clash or is_from_rllib(paths) or any(map(nan_is_gap, paths)):
            return False
        measurement = TrialStream(stream.names).push(columns, scanned)
        block, rows = self._block_of(measurement), range(self.count, self.count + len(results))
        block.rows += rows
        block.values += chain.from_iterable(zip(*block.read(measurement), strict=True))
        is_new = map(is_not, configs, [None, *configs])
        self._configs.update(compress(zip(rows, configs, strict=True), is_new))
        self.count = rows.stop
        return True

    def _add_each(self, results: Iterable[Result], stream: TrialStream, trial: StoredTrial) -> None:
        start = final_config_start = self.count
        config: object = None
        for result in results:
            measurement = stream.push(result)
            block = self._block_of(measurement)
            block.rows.append(self.count)
            block.values += block.read(measurement)
            if result.get(catalog.CONFIG) is not config:
                config = result.get(catalog.CONFIG)
                if type(config) is dict:
                    self._configs[self.count] = config
            # Without times, a clone cannot be told from a retry.
            if measurement.rewound and (
                measurement.cloned or trial.is_pbt or catalog.TOTAL_TIME not in result
            ):
                final_config_start = self.count
            self.count += 1
        if self.count > start and type(config) is not dict:
            # Only the final config is stored, and an exploit may have changed any part of it.
            if final_config_start == start and trial.state and trial.state.is_perturbed:
                final_config_start = self.count - 1
            self._configs[final_config_start] = trial.config

    def _block_of(self, measurement: Measurement) -> _Block:
        pattern = (measurement.scan.shape, measurement.gaps, len(self.keys.names.aliases))
        block = self._blocks.get(pattern)
        return block or self._blocks.setdefault(pattern, self._new_block(measurement))

    def _new_block(self, measurement: Measurement) -> _Block:
        self.keys.learn(measurement)
        shape = measurement.scan.shape
        own = list(shape.paths) if self.names is None else []
        own += [
            key for name in self.names or () if is_glob(name) for key in globbed(name, shape.paths)
        ]
        self.key_columns |= dict.fromkeys(own)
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
        columns = {label: _empty(self.count) for label in [*self.key_columns, *meant]}
        for block in self._blocks.values():
            rows = np.array(block.rows)
            values = np.fromiter(block.values, object).reshape(len(rows), len(block.sources))
            for at, (label, key) in enumerate(block.sources):
                if label in columns and (label == key or names.means(label, key)):
                    columns[label][rows] = values[:, at]
        for label, column in columns.items():
            types = set(map(type, column))
            if list in types or type(None) in types:
                columns[label] = _tidied(column)
                self.has_lists |= list in set(map(type, columns[label]))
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
        configs = dict(sorted(self._configs.items()))
        lengths = np.diff([*configs, self.count])
        for path in paths:
            values = (value_at(config, path, math.nan) for config in configs.values())
            yield np.repeat(np.fromiter(values, object), lengths)


def _empty(count: int) -> NDArray[Any]:
    return np.full(count, math.nan, object)


def _value(measurement: Measurement, key: str) -> Any:
    reading = measurement.read_key(key)
    return math.nan if reading is None else reading.value


def _transposed(trees: Sequence[Result], without: Sequence[str] = ()) -> Result | None:
    """One nested dict, with a list of the trees' values for each leaf, None where one has none.

    Returns None if a key holds a dict in one tree and another value in the next.
    """
    columns: Result = {}
    for key in dict.fromkeys(chain.from_iterable(trees)):
        if key not in without:
            columns[key] = column = list(map(dict.get, trees, repeat(key)))
            if dict in (types := set(map(type, column))):
                is_group = types <= {dict, type(None)}
                columns[key] = _transposed([tree or {} for tree in column]) if is_group else None
                if columns[key] is None:
                    return None
    return columns


def _tidied(column: NDArray[Any]) -> NDArray[Any]:
    """None and RLlib's empty list become NaN. Ray stores an array of one number as a list."""
    values = [math.nan if value is None or value == [] else value for value in column]
    if all(len(value) == 1 for value in values if type(value) is list):
        values = [value[0] if type(value) is list else value for value in values]
    return np.fromiter(values, object, len(values))
