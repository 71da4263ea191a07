"""Follows a trial's parameters, so that those which change become curves."""

from collections.abc import Iterable, Mapping
from typing import Any

from ...metrics import catalog
from ...metrics.flatten import flatten_tree
from .charting import Charting
from .hparams import Parameter, as_parameter
from .non_scalars import NonScalarEncoder
from .plan import NonScalar

# A larger config is a framework's, such as RLlib's, and mostly defaults.
MAX_CONSTANT_COLUMNS = 100


class Parameters:
    def __init__(self, charting: Charting) -> None:
        self._selection = charting.tags.selection
        self._encoder = NonScalarEncoder(charting)
        self._current: dict[str, Parameter] = {}
        self._curves: set[str] = set()
        self._points = b""
        self._texts = b""

    def columns(self, searched: Iterable[str]) -> dict[str, Parameter]:
        """The parameters to show in HParams."""
        shown = self._curves.union(searched)
        if len(self._current) <= MAX_CONSTANT_COLUMNS or not shown:
            return self._current
        return {path: value for path, value in self._current.items() if path in shown}

    def update(self, config: Mapping[str, Any], mutable: Iterable[str]) -> bytes:
        """Takes the trial's latest config. Returns the earlier values of the curves it starts."""
        earlier = self._current
        self._current = {path: as_parameter(value) for path, value in flatten_tree(config).items()}
        changed = {path for path, old in earlier.items() if self._current.get(path, old) != old}
        backfill = b"".join(self._encode(path, earlier[path]) for path in changed - self._curves)
        self._curves.update(changed, mutable)
        values = [(path, self._current[path]) for path in self._curves if path in self._current]
        self._points = b"".join(self._encode(*v) for v in values if not isinstance(v[1], str))
        self._texts += b"".join(self._encode(*v) for v in values if isinstance(v[1], str))
        return backfill

    def next_values(self) -> bytes:
        """What to write with the next result: every number, and the texts that have changed."""
        texts, self._texts = self._texts, b""
        return self._points + texts

    def _encode(self, path: str, value: Parameter) -> bytes:
        key = f"{catalog.CONFIG}/{path}"
        return self._encoder.encode(NonScalar(key), value) if self._selection.selects(key) else b""
