"""Gathers stored results into one pandas frame."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import pandas as pd

from ..metrics import catalog
from ..metrics.errors import AmbiguousMetricError, MetricNotFoundError
from ..metrics.flatten import Shape, flatten, flatten_tree, picker
from ..metrics.names import column_matches, matches
from ..metrics.renames import spellings
from ..metrics.suggestions import nearest
from .across_versions import are_one_metric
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
        if rows := list(_rows(trial, tuple(column.name for column in columns))):
            trial_names += [trial.name] * len(rows)
            meanings, values = zip(*rows, strict=True)
            per_column = zip(*meanings, strict=True), zip(*values, strict=True)
            for column, *parts in zip(columns, *per_column, strict=True):
                column.add_trial(*parts)
    for column in columns:
        if trial_names and column.name in names and not column.keys:
            paths = _latest_paths(trials)
            raise MetricNotFoundError(column.name, nearest(column.name, paths), source=_SOURCE)
    return pd.DataFrame({TRIAL_NAME: trial_names, **{c.name: c.values for c in columns}})


def _whole_frame(trials: Sequence[StoredTrial]) -> pd.DataFrame:
    rows = []
    for trial in trials:
        for result in trial.results():
            shape, values, _ = trial.scan(result)
            rows.append({TRIAL_NAME: trial.name, **dict(zip(shape.paths, values, strict=True))})
    return pd.DataFrame(rows or {TRIAL_NAME: []})


class _Meaning(NamedTuple):
    """What a name means in one result."""

    #: The name, or the key that the run's own aliases give for it.
    target: str
    keys: tuple[str, ...]


def _rows(
    trial: StoredTrial, names: tuple[str, ...]
) -> Iterator[tuple[Sequence[_Meaning], Sequence[Any]]]:
    needs_config = any(name.startswith(_PARAMETER) for name in names)
    targets = names
    plan = partial(_plan, targets)
    for result in trial.results():
        if type(aliases := result.get(catalog.ALIASES)) is dict:
            targets = tuple(str(aliases.get(*pair)) for pair in zip(names, targets, strict=True))
            plan = partial(_plan, targets)
        shape, values, _ = trial.scan(result)
        meanings, pick = shape.derived((_plan, targets), plan)
        row = pick((*values, math.nan))
        if needs_config:
            config = flatten_tree({catalog.CONFIG: result.get(catalog.CONFIG, trial.config)})
            row = [config.get(*pair) for pair in zip(names, row, strict=True)]
            pairs = zip(names, meanings, strict=True)
            meanings = [_Meaning(name, (name,)) if name in config else m for name, m in pairs]
        yield meanings, row


def _plan(
    names: Sequence[str], shape: Shape
) -> tuple[Sequence[_Meaning], Callable[[Sequence[Any]], Sequence[Any]]]:
    """The picker takes a result's values followed by NaN, which stands in for what is missing."""
    meanings = [_Meaning(name, tuple(column_matches(name, shape.position_of))) for name in names]
    missing = len(shape.paths)
    return meanings, picker([shape.position_of[m.keys[0]] if m.keys else missing for m in meanings])


def _latest_paths(trials: Iterable[StoredTrial]) -> Collection[str]:
    paths: dict[str, Any] = {}
    for trial in trials:
        paths |= flatten(trial.last_result) | flatten_tree({catalog.CONFIG: trial.config})
    return paths


class _Column:
    """The values of one name. A short name must mean one metric in all results, not one in each."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.values: list[Any] = []
        #: What the name has meant in the trials so far.
        self.keys: dict[str, None] = {}

    def add_trial(self, meanings: Sequence[_Meaning], values: Sequence[Any]) -> None:
        target, distinct = meanings[-1].target, dict.fromkeys(meanings)
        candidates = {key: None for meaning in distinct for key in meaning.keys}
        found = column_matches(target, candidates) or list(candidates)
        self._require_one_metric(found)
        self.keys |= dict.fromkeys(found if target == self.name else [self.name])
        known = (self.name, *spellings(self.name))
        shortened = {key: None for key in self.keys if key not in known}
        self._require_one_metric(matches(self.name, shortened))

        # A result that lacked the metric may have held another with the same ending.
        renames = spellings(target)
        accepted = {*found, *(renames if found and found[0] in renames else ())}
        wrong = {m for m in distinct if m.keys and m.keys[0] not in accepted}
        if wrong:
            values = [math.nan if m in wrong else v for m, v in zip(meanings, values, strict=True)]
        self.values += values

    def _require_one_metric(self, keys: Sequence[str]) -> None:
        if not are_one_metric(keys):
            raise AmbiguousMetricError(self.name, keys, source=_SOURCE)
