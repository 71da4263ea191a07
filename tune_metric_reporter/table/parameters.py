"""Finds the parameters that tell trials apart, and their values."""

from collections.abc import Iterable, Mapping
from typing import Any

from ..metrics import catalog
from ..metrics.errors import AmbiguousMetricError, MetricError, MetricNotFoundError
from ..metrics.flatten import flatten_tree
from ..metrics.numbers import as_number, same_value
from ..metrics.suggestions import nearest
from .text import format_value
from .trial import TrialSnapshot

ABSENT: Any = object()


def value_at(tree: Any, path: str) -> Any:
    """The value at a slash path, or ABSENT. Keys may hold slashes, be numbers, or index a list."""
    if isinstance(tree, list | tuple):
        tree = dict(enumerate(tree))
    if not isinstance(tree, Mapping):
        return ABSENT
    if path in tree:
        return tree[path]
    for key, branch in tree.items():
        if str(key) == path:
            return branch
        if path.startswith(f"{key}/"):
            found = value_at(branch, path.removeprefix(f"{key}/"))
            if found is not ABSENT:
                return found
    return ABSENT


def parameter_of(trial: TrialSnapshot, path: str) -> Any:
    if trial.parameters and path in trial.parameters:
        return trial.parameters[path]
    return value_at(trial.config, path)


class Parameters:
    """Learns which parameters vary. One that has varied stays so."""

    def __init__(self) -> None:
        self.varying: dict[str, None] = {}
        self._first: dict[str, Any] | None = None
        # One trial for each set of keys, to look up the names that a user asks for.
        self._examples: dict[tuple[Any, ...], TrialSnapshot] = {}
        self._found: dict[str, list[str]] = {}

    def learn(self, trial: TrialSnapshot) -> None:
        values = flatten_tree(trial.config) if trial.parameters is None else trial.parameters
        if not values and not trial.config:
            return
        keys = (*trial.config, *values)
        if keys not in self._examples and len(self._examples) < 100:
            self._examples[keys] = trial
            self._found.clear()
        if self._first is None:
            self._first = dict(values)
        elif not self.varying.keys() >= values.keys() >= self._first.keys():
            for path in {**self._first, **values}:
                first, value = self._first.get(path, ABSENT), values.get(path, ABSENT)
                if path not in self.varying and not _alike(first, value):
                    self.varying[path] = None

    def candidates(self, name: str) -> list[str]:
        """The paths that a name may mean: itself, else those that end with it."""
        if name not in self._found:
            self._found[name] = self._search(name)
        return self._found[name]

    def error(self, name: str) -> MetricError | None:
        found = self.candidates(name)
        if len(found) == 1 or not self._examples:
            return None
        if found:
            return AmbiguousMetricError(name, found, source="the trials' configs hold")
        suggestions = nearest(name, list(self._paths()))
        return MetricNotFoundError(name, suggestions, source="the trials' configs hold")

    def _search(self, name: str) -> list[str]:
        for path in (name, name.removeprefix(catalog.CONFIG + "/")):
            if any(parameter_of(trial, path) is not ABSENT for trial in self._examples.values()):
                return [path]
        return [path for path in self._paths() if path.endswith("/" + name)]

    def _paths(self) -> Iterable[str]:
        trees = (flatten_tree(trial.config) for trial in self._examples.values())
        return dict.fromkeys(path for tree in trees for path in tree)


def _alike(first: Any, second: Any) -> bool:
    if same_value(first, second):
        return True
    if first is ABSENT or second is ABSENT or as_number(first) is not None:
        return False
    # Each trial has its own copy of an object, equal in all but its address.
    return type(first) is type(second) and format_value(first) == format_value(second)
