"""The few changes that the resolver makes to a result, or to a checkpoint's copy of one."""

from collections.abc import Mapping, Sequence
from numbers import Number
from typing import Any

from ...metrics import catalog
from ...metrics.flatten import Scan, key_text
from ...metrics.names import logged_aliases
from ...metrics.stream import Reading

_REMOVED = object()


def add_alias(result: dict[str, Any], name: str, key: str, value: Any) -> None:
    """Adds the name at the top level, and lists it so that logs can tell it from a measurement."""
    if not isinstance(result.get(name), Mapping):
        result[name] = value
        result[catalog.ALIASES] = {**logged_aliases(result), name: key}


def offer(result: dict[str, Any], scan: Scan, name: str, reading: Reading) -> None:
    """Makes sure that Tune finds a measured value under the name."""
    if reading.key != name:
        add_alias(result, name, reading.key, reading.value)
        return
    position = scan.shape.position_of.get(name)
    if position is None:
        return  # The sum of a group, which must stay a group.
    keys, reported = scan.shape.chains[position], scan.values[position]
    # Tune ranks no array of one number, and writes a nested enum key as `Metric.LOSS`.
    is_boxed = isinstance(reading.value, Number) and not isinstance(reported, Number)
    if is_boxed or (len(keys) > 1 and _has_enum_key(result, keys)):
        _replace(result, keys, reading.value)


def remove(result: dict[str, Any], scan: Scan, key: str) -> None:
    _replace(result, scan.shape.chains[scan.shape.position_of[key]], _REMOVED)


def _has_enum_key(tree: Any, keys: Sequence[Any]) -> bool:
    for key in keys[:-1]:
        tree = tree[key]
        if not {str}.issuperset(map(type, tree)):
            return any(isinstance(inner, str) and str(inner) != key_text(inner) for inner in tree)
    return False


def _replace(tree: dict[Any, Any], keys: Sequence[Any], value: Any) -> None:
    """Copies the dicts on the way down, since earlier results may share them."""
    for key in keys[:-1]:
        inner = tree[key].items()
        tree[key] = tree = {key_text(k) if isinstance(k, str) else k: v for k, v in inner}
    if value is _REMOVED:
        del tree[keys[-1]]
    else:
        tree[keys[-1]] = value
