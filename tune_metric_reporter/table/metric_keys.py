"""Learns which keys a run's trials report, and which of them deserve a column unasked."""

import re
from collections import deque
from collections.abc import Collection, Mapping
from typing import Any

from ..metrics import catalog
from ..metrics.errors import MetricError
from ..metrics.flatten import Shape
from ..metrics.kinds import Kind, kind_of, rewarded_policy
from ..metrics.names import Names
from ..metrics.numbers import as_number
from ..metrics.stream import Measurement, Reading
from ..metrics.suggestions import misspelt_key
from .headers import header_aliases

_MAX_KEYS = 20_000
_MAX_SHAPES = 200


class MetricKeys:
    def __init__(self, names: Names) -> None:
        self.names = names
        #: Every key that any trial has reported, in order of appearance.
        self.paths: dict[str, None] = {}
        #: Those that are not known to mirror another key.
        self.originals: dict[str, None] = {}
        #: Those that hold the user's own numbers.
        self.own: dict[str, None] = {}
        #: A key of each policy's reward.
        self.policies: dict[str, str] = {}
        #: The first value of each of those keys and of the user's own.
        self.first: dict[str, Reading] = {}
        #: Rises whenever these change.
        self.version = 0
        self._shapes: set[Shape] = set()
        # The keys of each result that brought a new one. A name is looked up result by result,
        # because in their union two Ray versions' keys for one metric would look ambiguous.
        self._key_sets: deque[Collection[str]] = deque(maxlen=_MAX_SHAPES)
        self._meanings: dict[str, list[str]] = {}
        self._typos: dict[str, bool] = {}

    def learn(self, measurement: Measurement) -> None:
        shape, values, _ = measurement.scan
        if shape not in self._shapes:
            if len(self._shapes) == _MAX_SHAPES:
                self._shapes.clear()
            self._shapes.add(shape)
            self.learn_values(dict(zip(shape.paths, values, strict=True)), measurement.mirrors)
            unread = (key for key in [*self.own, *self.policies.values()] if key not in self.first)
            self.first |= {r.key: r for r in map(measurement.read_key, unread) if r}

    def learn_values(self, values: Mapping[str, Any], mirrors: Collection[str] = ()) -> None:
        # Tune reports None for the counters that a trial does not keep.
        paths = {path: None for path, value in values.items() if value is not None}
        new = [path for path in paths if path not in self.paths]
        if len(self.paths) >= _MAX_KEYS:
            return
        originals = [path for path in paths if path not in self.own and path not in mirrors]
        own = [path for path in originals if _is_own(path) and as_number(values[path]) is not None]
        if not new and not own:
            return
        self.paths.update(paths)
        self.originals.update(dict.fromkeys(originals))
        self.own.update(dict.fromkeys(own))
        for path in sorted(filter(rewarded_policy, set(new) - set(mirrors)), key=_natural_order):
            self.policies.setdefault(rewarded_policy(path) or "", path)
        self.names.aliases = header_aliases(new) | self.names.aliases
        self._key_sets.append(paths)
        self._meanings, self._typos = {}, {}
        self.version += 1

    def key_of(self, name: str) -> str | None:
        """The key that a name means in this run, if it means exactly one."""
        return next(iter(self.spellings_of(name)), None)

    def spellings_of(self, name: str) -> list[str]:
        """Several if the trials ran under Ray versions that have different keys for the metric."""
        if name not in self._meanings:
            found = dict.fromkeys(self.names.key_among(name, paths) for paths in self._key_sets)
            self._meanings[name] = [key for key in found if key and self.names.means(name, key)]
        return self._meanings[name]

    def error(self, name: str) -> MetricError | None:
        return None if self.key_of(name) else self.names.error(name, self.paths)

    def is_wrong(self, name: str) -> bool:
        """Tells a name that is ambiguous or has a typo from one that has yet to come."""
        if self.key_of(name):
            return False
        if name not in self._typos:
            self._typos[name] = bool(misspelt_key(self.names.aliases.get(name, name), self.paths))
        return self._typos[name] or len(self.names.keys(name)) > 1


def _is_own(path: str) -> bool:
    return kind_of(path) is Kind.USER or path == catalog.UNNAMED


def _natural_order(path: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), path)
