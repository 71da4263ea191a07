"""Finds the parameters that tell trials apart."""

from collections.abc import Iterable
from typing import Any

from ..metrics.errors import AmbiguousMetricError, MetricError, MetricNotFoundError
from ..metrics.flatten import flatten_tree
from ..metrics.numbers import same_value
from ..metrics.suggestions import nearest
from ..writers.jsonable import without_addresses
from .headers import PARAMETER_PREFIX, globbed, is_glob, parameters_named
from .settings import comparable
from .trial import ABSENT, TrialSnapshot

# Configs that differ in more than this are of unlike runs, and no few columns tell them apart.
_MAX_UNSEARCHED = 20
_MAX_EXAMPLES = 100
_SOURCE = "the trials' configs hold"


class Parameters:
    """Learns which parameters vary. One that has varied stays so."""

    def __init__(self) -> None:
        self._first: TrialSnapshot | None = None
        #: The parameters that any trial's search drew, and whether each has varied.
        self.searched: dict[str, bool] = {}
        # From whole configs: each path's first value, and the paths found to differ.
        self._values: dict[str, Any] = {}
        self._differing: dict[str, None] = {}
        self._in_every_config: set[str] | None = None
        # One trial per set of keys, to look up the names that a user asks for.
        self._examples: dict[tuple[Any, ...], TrialSnapshot] = {}
        self._found: dict[str, list[str]] = {}

    def learn(self, trial: TrialSnapshot) -> None:
        if not trial.parameters and not trial.config:
            return
        keys = (*trial.config, *trial.parameters)
        if keys not in self._examples and len(self._examples) < _MAX_EXAMPLES:
            self._examples[keys] = trial
            self._found.clear()
        first = self._first = self._first or trial
        for path in {**self.searched, **trial.parameters}:
            if not self.searched.get(path):
                self.searched[path] = not _alike(first.parameter(path), trial.parameter(path))
        if not trial.only_parameters_vary:
            if self._in_every_config is None:
                self._compare_config(first)
            self._compare_config(trial)

    def varying(self) -> list[str]:
        """The searched first, then others that differ, then those that only some trials set."""
        others: dict[str, None] = {}
        for paths in (self._differing, self._in_some_configs()):
            more = others | {path: None for path in paths if not self._overlaps_search(path)}
            others = more if len(more) <= _MAX_UNSEARCHED else others
        return [*sorted(path for path, varies in self.searched.items() if varies), *sorted(others)]

    def differing(self) -> list[str]:
        """Every path in which two trials differ, however many there are."""
        searched = (path for path, varies in self.searched.items() if varies)
        return list(dict.fromkeys([*searched, *self._differing, *self._in_some_configs()]))

    def named(self, name: str) -> list[str]:
        """The paths that a name may mean, or all that a glob matches."""
        if name not in self._found:
            self._found[name] = self._search(name)
        found = self._found[name]
        # A header is only as long as it takes to tell the columns apart.
        if len(found) > 1 and not is_glob(name):
            return [path for path in self.varying() if path in found] or found
        return found

    def error(self, name: str) -> MetricError | None:
        found = self.named(name)
        if len(found) == 1 or (found and is_glob(name)) or not self._examples:
            return None
        if found:
            return AmbiguousMetricError(name, found, source=_SOURCE)
        return MetricNotFoundError(name, nearest(name, self.paths()), source=_SOURCE)

    def paths(self) -> dict[str, None]:
        trees = (flatten_tree(trial.config) for trial in self._examples.values())
        return dict.fromkeys([*(path for tree in trees for path in tree), *self.searched])

    def _in_some_configs(self) -> list[str]:
        return [path for path in self._values if path not in (self._in_every_config or ())]

    def _compare_config(self, trial: TrialSnapshot) -> None:
        values = flatten_tree(trial.config)
        if self._in_every_config is None:
            self._in_every_config = set(values)
        self._in_every_config.intersection_update(values)
        for path, value in values.items():
            first = self._values.setdefault(path, value)
            if first is not value and path not in self._differing and not _alike(first, value):
                self._differing[path] = None

    def _overlaps_search(self, path: str) -> bool:
        """Whether a searched parameter is this one, a dict around it or an item of its list."""
        return path in self.searched or any(
            path.startswith(other + "/") or other.startswith(path + "/") for other in self.searched
        )

    def _search(self, name: str) -> list[str]:
        for path in (name, name.removeprefix(PARAMETER_PREFIX)):
            if any(trial.parameter(path) is not ABSENT for trial in self._examples.values()):
                return [path]
        if is_glob(name):
            return globbed(name.removeprefix(PARAMETER_PREFIX), self.paths())
        return parameters_named(name, self.paths())


def varying_parameters(trials: Iterable[TrialSnapshot]) -> list[str]:
    """The slash paths of the parameters that tell these trials apart."""
    parameters = Parameters()
    for trial in trials:
        parameters.learn(trial)
    return parameters.varying()


def _alike(first: Any, second: Any) -> bool:
    if same_value(first, second):
        return True
    if first is ABSENT or second is ABSENT:
        return False
    # Each trial has its own copy of an object, and a stored config holds that copy's address.
    if isinstance(first, str | list) and type(first) is type(second) and " at 0x" in str(first):
        return without_addresses(str(first)) == without_addresses(str(second))
    return comparable(first) == comparable(second)
