"""Learns which keys the trials report, and which of them deserve a column unasked."""

import re
from typing import Any

from ..metrics import catalog
from ..metrics.errors import AmbiguousMetricError, MetricError
from ..metrics.flatten import Shape
from ..metrics.kinds import Kind, kind_of, rewarded_policy
from ..metrics.mirrors import find_mirrors, mirror_groups
from ..metrics.names import resolve_among
from ..metrics.numbers import as_number
from ..metrics.suggestions import misspelt_key
from .history import History

_MAX_KEYS = 20_000
_MAX_SHAPES = 200


class MetricKeys:
    def __init__(self) -> None:
        #: Every key that any trial has reported.
        self.paths: dict[str, None] = {}
        #: The user's own numbers, in order of appearance.
        self.own: dict[str, None] = {}
        #: The key of each policy's reward.
        self.policies: dict[str, str] = {}
        self._shapes: set[Shape] = set()
        self._errors: dict[str, tuple[MetricError, bool] | None] = {}

    def learn(self, history: History) -> None:
        shape, values, _ = history.latest
        if shape in self._shapes and history.older.keys() <= self.paths.keys():
            return
        if len(self._shapes) == _MAX_SHAPES:
            self._shapes.clear()
        self._shapes.add(shape)
        if len(self.paths) < _MAX_KEYS:
            # Tune has reported None for counters that a trial does not keep.
            pairs = zip(shape.paths, values, strict=True)
            metrics = {path: value for path, value in pairs if value is not None}
            metrics |= {path: value for path, value in history.older.items() if path not in metrics}
            self._learn(metrics)

    def error(self, name: str) -> tuple[MetricError, bool] | None:
        """Why a name means no single key, and whether a later result could hardly change that."""
        if name not in self._errors:
            try:
                resolve_among(name, self.paths)
                self._errors[name] = None
            except MetricError as error:
                ambiguous = isinstance(error, AmbiguousMetricError)
                self._errors[name] = error, ambiguous or bool(misspelt_key(name, self.paths))
        return self._errors[name]

    def _learn(self, metrics: dict[str, Any]) -> None:
        if not metrics.keys() <= self.paths.keys():
            self.paths.update(dict.fromkeys(metrics))
            self._errors.clear()
        own = [
            path
            for path, value in metrics.items()
            if path not in self.own and _is_own(path) and as_number(value) is not None
        ]
        if own:
            mirrors = find_mirrors(metrics)
            self.own.update((path, None) for path in own if path not in mirrors)
        rewards = {path: policy for path in metrics if (policy := rewarded_policy(path))}
        if not set(rewards.values()) <= self.policies.keys():
            repeats = {path for group in mirror_groups(metrics) for path in group[1:]}
            for path in sorted(rewards.keys() - repeats, key=_natural_order):
                self.policies.setdefault(rewards[path], path)


def _is_own(path: str) -> bool:
    return kind_of(path) is Kind.USER or path == catalog.UNNAMED


def _natural_order(path: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), path)
