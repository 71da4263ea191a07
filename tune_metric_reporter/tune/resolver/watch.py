"""Follows the names that a run was given through its results: what each means, whether it was
measured, and its last real value."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ...metrics import catalog
from ...metrics.errors import AmbiguousMetricError, MetricError, MetricNotFoundError
from ...metrics.flatten import Scan, Shape
from ...metrics.gaps import nan_is_gap
from ...metrics.names import matches, renamed
from ...metrics.notices import Notices, logger, quoted
from ...metrics.numbers import as_number, same_value
from ...metrics.stream import TrialStream
from ...metrics.suggestions import misspelt_key, nearest

# Looking for typing slips is slow, and a trial's keys may change with every result.
_SHAPES_SEARCHED_FOR_SLIPS = 200


def measured(path: str, value: Any) -> int | float | None:
    number = as_number(value)
    return None if number != number and nan_is_gap(path) else number


@dataclass
class Request:
    name: str
    #: Who uses the name, as the user wrote it: `PB2(metric="score")`.
    asker: str
    #: Whether a wrong name ends the run. It must not where stock Ray would have finished.
    is_vital: bool
    was_found: bool = False
    was_measured: bool = False
    searched: set[int] = field(default_factory=set)


class Reading(NamedTuple):
    #: The key that the name means in this result, if it holds one.
    key: str | None
    #: None in a gap.
    value: Any


class _Match(NamedTuple):
    keys: list[str]
    by_ending: bool = False
    #: Whether the name is a group of the result, which its value would overwrite.
    is_group: bool = False


@dataclass
class TrialHistory:
    name: str
    last_values: dict[str, Any] = field(default_factory=dict)
    matches: dict[str, _Match] = field(default_factory=dict)
    repeats: TrialStream = field(default_factory=TrialStream)

    def key_of(self, name: str) -> str | None:
        """What the name last meant in this trial."""
        keys = self.matches[name].keys if name in self.matches else []
        return keys[0] if len(keys) == 1 else None


class Watch:
    """All the names of one run."""

    def __init__(self) -> None:
        self.aliases: dict[str, str] = {}
        self.requests: dict[str, Request] = {}
        #: Set once a vital name is known to be wrong.
        self.error: MetricError | None = None
        self._notices = Notices()
        self._has_read = False

    def request(self, name: str, asker: str, is_vital: bool) -> None:
        known = self.requests.setdefault(name, Request(name, asker, is_vital))
        if is_vital and not known.is_vital:
            known.asker, known.is_vital = asker, True

    def waiting(self) -> list[Request]:
        """The names that no result has had a value for, once there has been a result."""
        return [r for r in self.requests.values() if self._has_read and not r.was_measured]

    def recall(self, history: TrialHistory, name: str, value: Any) -> None:
        """Takes over a value that an earlier driver process measured."""
        if (number := measured(self.aliases.get(name, name), value)) is not None:
            history.last_values[name] = number
            self.requests[name].was_found = self.requests[name].was_measured = True

    def read(
        self,
        history: TrialHistory,
        result: Mapping[str, Any],
        scanned: Scan,
        restored_with: Mapping[str, Any],
    ) -> dict[str, Reading]:
        """Reads each name in a trial's next result. `restored_with`: its checkpoint's metrics."""
        self._has_read = True
        shape, values, _ = scanned
        readings = {}
        repeats = None
        for name, request in self.requests.items():
            key = self._key(request, history, shape)
            if key in restored_with and key in catalog.RESTORED_COUNTERS:
                key = _unfrozen(key, restored_with[key], scanned)
            value = None
            if key is not None:
                position = shape.position_of[key]
                value = read_value(key, name, values[position])
                if key.startswith(catalog.EVALUATION):
                    if repeats is None:
                        repeats = history.repeats.push(result, scanned).gaps
                    value = None if position in repeats else value
                self._announce(request, key)
            if value is not None:
                history.last_values[name] = value
                request.was_measured = True
            elif key is not None and not request.was_measured:
                self._notices.once(("wait", name), f"{request.asker} has no value yet. Waiting.")
            readings[name] = Reading(key, value)
        return readings

    def log_never_measured(self) -> None:
        if self.error is None:
            for request in self.waiting():
                logger.error("%s had no effect: no trial ever reported a value.", request.asker)

    def _key(self, request: Request, history: TrialHistory, shape: Shape) -> str | None:
        name = request.name
        target = name if name in shape.position_of else self.aliases.get(name, name)
        match = shape.derived((_Match, name, target), lambda shape: _match(name, target, shape))
        keys = match.keys
        if match.is_group:
            self._reject(request, AmbiguousMetricError(name, keys), history)
            return None
        if not keys:
            if not request.was_found:
                self._consider_missing(request, target, history, shape)
            return None
        earlier = history.matches.get(name, match)
        if match.by_ending and earlier.keys != keys:
            # A key of that very name is only missing from this result.
            if not earlier.by_ending:
                return None
            keys = list(dict.fromkeys(earlier.keys + keys))
        history.matches[name] = match if keys is match.keys else _Match(keys, by_ending=True)
        if len(keys) > 1:
            self._reject(request, AmbiguousMetricError(target, keys), history)
            return None
        request.was_found = True
        return keys[0]

    def _consider_missing(
        self, request: Request, target: str, history: TrialHistory, shape: Shape
    ) -> None:
        fingerprint = shape.derived(hash, lambda shape: hash(frozenset(shape.paths)))
        if fingerprint in request.searched or len(request.searched) >= _SHAPES_SEARCHED_FOR_SLIPS:
            return
        request.searched.add(fingerprint)
        if slip := misspelt_key(target, shape.position_of):
            self._reject(request, MetricNotFoundError(target, [slip]), history)
        elif len(request.searched) == 1:
            near = ", ".join(map(quoted, nearest(target, shape.position_of)))
            self._notices.once(
                ("wait", request.name),
                f"{request.asker} matches nothing that trial {history.name} reports yet. "
                f"Waiting for it. The nearest keys are {near}.",
            )

    def _reject(self, request: Request, error: MetricError, history: TrialHistory) -> None:
        error = error.asked_by(request.asker, f"trial {history.name} reports")
        if request.is_vital:
            self.error = self.error or error
        else:
            message = f"WARNING: {error} The run goes on, and this name has NO EFFECT on it."
            self._notices.once(("wrong", request.name), message)

    def _announce(self, request: Request, key: str) -> None:
        if key != request.name:
            self._notices.once((request.name, key), _Resolved(request.name, key))


class _Resolved(NamedTuple):
    """A message that is formatted only if it is shown."""

    name: str
    key: str

    def __str__(self) -> str:
        return f"Metric {quoted(self.name)} resolved to {quoted(self.key)}."


def _match(name: str, target: str, shape: Shape) -> _Match:
    paths = shape.position_of
    members = zip(shape.paths, shape.chains, strict=True)
    if group := [path for path, keys in members if keys[0] == name and len(keys) > 1]:
        return _Match(group, is_group=True)
    by_ending = target not in paths and not renamed(target, paths)
    return _Match(matches(target, paths), by_ending)


def _unfrozen(key: str, frozen: Any, scanned: Scan) -> str:
    """The live counter, if `key` only repeats what a checkpoint held."""
    position_of, values = scanned.shape.position_of, scanned.values
    live = renamed(key, position_of) or key
    is_frozen = same_value(values[position_of[key]], frozen)
    return live if is_frozen and not same_value(values[position_of[live]], frozen) else key


def read_value(key: str, name: str, raw: Any) -> Any:
    """What the trial measured under a key, or None in a gap."""
    if as_number(raw) is not None or raw is None:
        return measured(key, raw)
    if hasattr(raw, "item") and math.prod(getattr(raw, "shape", (0,))) == 1:
        return measured(key, raw.item())
    # What is no number is none of our business, if it was asked for by its real name.
    is_empty = isinstance(raw, str | list | tuple) and not raw
    return raw if key == name and not is_empty else None
