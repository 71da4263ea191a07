"""Gathers stored results into one pandas frame."""

import math
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import pandas as pd

from ..metrics import catalog
from ..metrics.errors import AmbiguousMetricError, MetricError, MetricNotFoundError
from ..metrics.renames import spellings
from ..metrics.resolve import matches
from ..metrics.shape import Scan, Shape, flatten_tree, scan
from ..metrics.similar import nearest
from .across_versions import are_one_metric
from .result_file import Result
from .stored_trial import StoredTrial

TRIAL_NAME = "trial_name"

_PARAMETER = catalog.CONFIG + "/"
_SOURCE = "the trials report"


def results_frame(trials: Sequence[StoredTrial], names: Sequence[str]) -> pd.DataFrame:
    if not names:
        return _whole_frame(trials)
    columns = [_Column(name) for name in dict.fromkeys([catalog.ITERATION, *names])]
    trial_names: list[str] = []
    for trial in trials:
        count = 0
        for count, result in enumerate(trial.results(), 1):  # noqa: B007
            scanned = _scan(result, trial)
            for column in columns:
                column.add(result, scanned, trial)
        for column in columns:
            column.end_trial()
        trial_names += [trial.name] * count
    for column in columns:
        if trial_names and column.name in names and not column.keys:
            paths = _latest_paths(trials)
            raise MetricNotFoundError(column.name, nearest(column.name, paths), source=_SOURCE)
    return pd.DataFrame({TRIAL_NAME: trial_names, **{c.name: c.values for c in columns}})


def _whole_frame(trials: Sequence[StoredTrial]) -> pd.DataFrame:
    rows = []
    for trial in trials:
        for result in trial.results():
            shape, values, _ = _scan(result, trial)
            rows.append({TRIAL_NAME: trial.name, **dict(zip(shape.paths, values, strict=True))})
    return pd.DataFrame(rows or {TRIAL_NAME: []})


def _scan(result: Result, trial: StoredTrial) -> Scan:
    scanned = scan(result)
    if scanned.problem:
        trial.notices.once(scanned.problem, scanned.problem)
    return scanned


def _latest_paths(trials: Iterable[StoredTrial]) -> Collection[str]:
    paths: dict[str, None] = {}
    for trial in trials:
        paths |= dict.fromkeys(scan(trial.last_result).shape.paths)
        paths |= dict.fromkeys(flatten_tree({catalog.CONFIG: trial.config}))
    return paths


def _keys_for(name: str, paths: Collection[str]) -> list[str]:
    headed = (key for key, header in catalog.TUNE_HEADERS.items() if header == name)
    return matches(name, paths) or [key for key in headed if key in paths]


class _Column:
    """The values of one name. A short name must mean one key in all results, not one in each."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.values: list[Any] = []
        #: What the name has meant in the trials so far.
        self.keys: dict[str, None] = {}
        self._is_parameter = name.startswith(_PARAMETER)
        self._target = name
        self._row_keys: list[str | None] = []
        self._candidates: dict[str, None] = {}
        self._shape: Shape | None = None
        self._key: str | None = None
        self._position = 0

    def add(self, result: Result, scanned: Scan, trial: StoredTrial) -> None:
        aliases = result.get(catalog.ALIASES)
        if type(aliases) is dict and aliases.get(self.name, self._target) != self._target:
            self._target, self._shape = str(aliases[self.name]), None
        if scanned.shape is not self._shape:
            self._locate(scanned.shape)
        if self._key is None and self._is_parameter:
            self._add_parameter(result.get(catalog.CONFIG, trial.config))
            return
        self._row_keys.append(self._key)
        self.values.append(math.nan if self._key is None else scanned.values[self._position])

    def end_trial(self) -> None:
        """Blanks the values that a later result showed to be of another metric."""
        renames = spellings(self._target)
        if self._candidates:
            found = _keys_for(self._target, self._candidates) or list(self._candidates)
            accepted = {*found, *(renames if found[0] in renames else ())}
            for at, key in enumerate(self._row_keys, len(self.values) - len(self._row_keys)):
                if key not in accepted:
                    self.values[at] = math.nan
            self.keys |= dict.fromkeys(found if self._target == self.name else [self.name])
        self._row_keys, self._candidates, self._shape = [], {}, None
        self._target = self.name
        if error := self._ambiguity():
            raise error

    def _locate(self, shape: Shape) -> None:
        name = self._target
        found = shape.derived((_keys_for, name), lambda _: _keys_for(name, shape.position_of))
        self._candidates |= dict.fromkeys(found)
        self._shape, self._key = shape, found[0] if found else None
        self._position = shape.position_of.get(self._key or "", 0)

    def _add_parameter(self, config: Any) -> None:
        parameters = flatten_tree({catalog.CONFIG: config})
        if self.name in parameters:
            self._candidates[self.name] = None
        self._row_keys.append(self.name)
        self.values.append(parameters.get(self.name, math.nan))

    def _ambiguity(self) -> MetricError | None:
        renames = (self.name, *spellings(self.name))
        found = matches(self.name, {key: None for key in self.keys if key not in renames})
        return (
            None
            if are_one_metric(found)
            else AmbiguousMetricError(self.name, found, source=_SOURCE)
        )
