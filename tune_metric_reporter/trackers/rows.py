"""Turns one trial's results into rows. This is all that a result costs the driver."""

import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..metrics import catalog
from ..metrics.flatten import flatten_tree
from ..metrics.notices import Notices
from ..metrics.numbers import as_number, same_value
from ..metrics.stream import TrialStream
from ..writers.jsonable import jsonable, without_addresses
from .credentials import redacted
from .service import Row

# Most values are of these types. Converting them here is ten times quicker than `as_number`.
_PYTHON_TYPE: dict[type, type] = {
    **dict.fromkeys([float, np.float32, np.float64], float),
    **dict.fromkeys([int, np.int32, np.int64], int),
    bool: bool,
}


class Content(NamedTuple):
    """What a tracker wants in its rows."""

    #: Whether a `config/...` key may be a curve.
    selects: Callable[[str], bool]
    #: A copy of a value that the tracker can show though it is no number, or else None.
    as_media: Callable[[Any], Any] = lambda value: None
    #: Picks `Row.details` from the first result after each start.
    details: Callable[[Mapping[str, Any]], dict[str, Any]] = lambda result: {}
    #: Whether each number in the config is a curve, even if it never changes.
    charts_config: bool = False


class RowMaker:
    def __init__(self, stream: TrialStream, content: Content, last_number: int) -> None:
        self.last_number = last_number
        self._stream, self._content = stream, content
        self._parameters: dict[str, Any] = {}
        self._curves: dict[str, Any] = {}
        self._has_just_started = True
        # The (step, time) of the first and the latest result.
        self._span: list[tuple[int, float]] = []

    def start(self, config: dict[str, Any], mutated: Iterable[str]) -> list[Row]:
        """Takes the config that the trial starts or restarts with.

        Parameters that a scheduler mutates are curves from the first result. Any other becomes
        one when it changes: the rows returned then draw its old value up to here.
        """
        earlier, self._parameters = self._parameters, flatten_tree({catalog.CONFIG: config})
        now, self._has_just_started = self._parameters, True
        changed = [key for key in earlier if key in now and not same_value(earlier[key], now[key])]
        wanted = {*self._curves, *changed, *(f"{catalog.CONFIG}/{path}" for path in mutated)}
        if self._content.charts_config:
            wanted.update(key for key, value in now.items() if isinstance(value, int | float))
        curves = {
            k: _charted(v) for k, v in now.items() if k in wanted and self._content.selects(k)
        }
        old = {k: _charted(earlier[k]) for k in changed if k in curves and k not in self._curves}
        self._curves = curves
        return [self._row(0, step, at, old, {}, {}) for step, at in self._span] if old else []

    def row_of(self, result: Mapping[str, Any]) -> Row:
        measurement = self._stream.push(result)
        values, media = {}, {}
        for path, value in measurement.items():
            if convert := _PYTHON_TYPE.get(type(value)):
                values[path] = convert(value)
            elif type(value) is str or (type(value) is list and not _may_hold_media(value)):
                continue
            elif (number := as_number(value)) is not None:
                values[path] = number
            elif (shown := self._content.as_media(value)) is not None:
                media[path] = shown
        values.update(self._curves)
        details = self._content.details(result) if self._has_just_started else {}
        self._has_just_started, now = False, time.time()
        self._span[1:] = [(measurement.step, now)]
        return self._row(measurement.iteration, measurement.step, now, values, media, details)

    def _row(self, iteration: int, step: int, at: float, *contents: dict[str, Any]) -> Row:
        # The iteration for as long as the trial never goes back, as with Ray's W&B callback.
        self.last_number = max(self.last_number + 1, iteration)
        return Row(self.last_number, step, at, *contents)


def plain_config(config: Any, notices: Notices) -> dict[str, Any]:
    """A copy of built-in values, without credentials. Copies of one object come out equal."""
    return _with_safe_text(jsonable(config, catalog.CONFIG, notices)) or {}


def _with_safe_text(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_safe_text(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_with_safe_text, value))
    return redacted(without_addresses(value)) if isinstance(value, str) else value


def _may_hold_media(values: list[Any]) -> bool:
    return bool(values) and type(values[0]) not in _PYTHON_TYPE


def _charted(parameter: Any) -> Any:
    return parameter if isinstance(parameter, int | float) else str(parameter)
