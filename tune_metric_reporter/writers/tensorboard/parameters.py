"""Follows a trial's parameters, so that those which change become curves."""

from collections.abc import Iterable, Mapping
from typing import Any

from ...metrics import catalog
from ...metrics.flatten import flatten_tree
from . import wire
from .hparams import Parameter, as_parameter
from .non_scalars import NonScalarEncoder
from .plan import NonScalar
from .purge import WrittenTags
from .tags import SCALAR, Tags

# A larger config is a framework's, such as RLlib's, and mostly defaults.
MAX_CONSTANT_COLUMNS = 100


class Parameters:
    def __init__(self, tags: Tags, encoder: NonScalarEncoder, written: WrittenTags) -> None:
        self._tags, self._encoder, self._written = tags, encoder, written
        self._current: dict[str, Parameter] = {}
        self._curves: set[str] = set()
        self.has_curves = False
        # The numbers go out with every result, so they are encoded once per change.
        self._numbers = b""
        self._number_tags: frozenset[str] = frozenset()
        self._texts: list[tuple[NonScalar, str]] = []

    def columns(self, searched: Iterable[str]) -> dict[str, Parameter]:
        """The parameters to show in HParams."""
        shown = self._curves.union(searched)
        if len(self._current) <= MAX_CONSTANT_COLUMNS or not shown:
            return self._current
        return {path: value for path, value in self._current.items() if path in shown}

    def update(self, config: Mapping[str, Any], mutable: Iterable[str], has_points: bool) -> bytes:
        """Takes the trial's latest config. Returns the earlier values of the curves it starts."""
        earlier = self._current
        self._current = {path: as_parameter(value) for path, value in flatten_tree(config).items()}
        changed = {path for path, old in earlier.items() if self._current.get(path, old) != old}
        started = self._charted(changed - self._curves if has_points else (), earlier)
        self._curves.update(changed, mutable)
        values = self._charted(self._curves, self._current)
        numbers = {self._tags.tag(k.path, SCALAR): v for k, v in values if not isinstance(v, str)}
        self._numbers = b"".join(wire.scalar_value(t, wire.float32s([numbers[t]])) for t in numbers)
        self._number_tags = frozenset(numbers)
        self._tags.written.update(numbers)
        self._texts = [(key, value) for key, value in values if isinstance(value, str)]
        self.has_curves = bool(values)
        return b"".join(self._encoder.encode(key, value) for key, value in started)

    def encode(self) -> bytes:
        """What to write with a result: every number, and the texts that have changed."""
        self._written.note(self._number_tags)
        return self._numbers + b"".join([self._encoder.encode(*text) for text in self._texts])

    def _charted(
        self, paths: Iterable[str], values: Mapping[str, Parameter]
    ) -> list[tuple[NonScalar, Parameter]]:
        keys = {f"{catalog.CONFIG}/{path}": values[path] for path in paths if path in values}
        return [(NonScalar(key), keys[key]) for key in keys if self._tags.selection.selects(key)]
