"""Finds the key that a metric name means."""

from collections.abc import Collection, Mapping
from typing import Any

from . import catalog
from .errors import AmbiguousMetricError, MetricNotFoundError
from .flatten import flatten, flatten_tree
from .kinds import split_evaluation
from .mirrors import mirror_groups
from .renames import FIXED_NAMES, spellings
from .suggestions import nearest


def resolve_metric(name: str, result: Mapping[Any, Any]) -> str:
    """Returns the slash path of the value that `name` means in a nested or flat result.

    Tries the exact path, then what other RLlib versions call the metric, then a unique path
    ending. Raises `AmbiguousMetricError` or `MetricNotFoundError`, with the nearest keys.
    """
    if not isinstance(name, str):
        raise TypeError(f"A metric name is a string, not {type(name).__name__}: {name!r}")
    aliases = result.get(catalog.ALIASES)
    if isinstance(aliases, dict):
        name = aliases.get(name, name)
    is_parameter = name.startswith(catalog.CONFIG + "/")
    return resolve_among(name, flatten_tree(result) if is_parameter else flatten(result))


def resolve_among(name: str, paths: Collection[str]) -> str:
    """`resolve_metric` for a result's slash paths. Pass a set or a dict."""
    found = matches(name, paths)
    if len(found) > 1:
        raise AmbiguousMetricError(name, found)
    if not found:
        raise MetricNotFoundError(name, nearest(name, paths))
    return found[0]


def matches(name: str, paths: Collection[str]) -> list[str]:
    """The keys that `name` may mean: none, the one, or several if it is ambiguous."""
    if name in paths:
        return [name]
    if key := renamed(name, paths):
        return [key]
    scope, rest = split_evaluation(name)
    ending = "/" + rest
    found = [
        path
        for path in paths
        if path.endswith(ending) and path.startswith(scope) and _may_shorten(path, name)
    ]
    repeats = {path for group in mirror_groups(found) for path in group[1:]}
    return [path for path in found if path not in repeats]


def column_matches(name: str, paths: Collection[str]) -> list[str]:
    """`matches`, or else the key that Tune's tables head with `name`, such as `loss`."""
    headed = (key for key, header in catalog.TUNE_HEADERS.items() if header == name)
    return matches(name, paths) or [key for key in headed if key in paths]


def renamed(name: str, paths: Collection[str]) -> str | None:
    """The catalog's most trustworthy key for `name`, even if `name` is itself there."""
    return next((key for key in spellings(name) if key in paths), None)


def _may_shorten(path: str, name: str) -> bool:
    dropped = set(path.split("/")[:-1]) - set(name.split("/"))
    if path.startswith(catalog.CONFIG + "/") or not dropped.isdisjoint(catalog.SEPARATE_GROUPS):
        return False
    # Two catalogued names that are not renames of each other are different quantities.
    return not {split_evaluation(path)[1], split_evaluation(name)[1]} <= FIXED_NAMES
