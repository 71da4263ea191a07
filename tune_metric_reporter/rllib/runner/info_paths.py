"""Slash paths into an info dict, whose keys may be numbers or hold slashes themselves."""

from collections.abc import Iterator, Mapping
from typing import Any


def value_at(info: Mapping[Any, Any], path: str) -> Any:
    """The value that `path` names, or None."""
    if path in info:
        return info[path]
    for key, value in info.items():
        if str(key) == path:
            return value
        if path.startswith(prefix := f"{key}/") and isinstance(value, Mapping):
            found = value_at(value, path.removeprefix(prefix))
            if found is not None:
                return found
    return None


def paths_in(info: Mapping[Any, Any]) -> Iterator[str]:
    for key, value in info.items():
        if isinstance(value, Mapping) and value:
            yield from (f"{key}/{path}" for path in paths_in(value))
        else:
            yield str(key)
