"""Makes any result safe to walk: finite, shallow enough, and built of plain dicts."""

from collections.abc import Collection, Mapping
from typing import Any

from .notices import quoted
from .numbers import is_stats, unwrap

MAX_DEPTH = 50
MAX_VALUES = 200_000


def within_limits(
    result: Mapping[Any, Any], without: Collection[Any] = ()
) -> tuple[dict[Any, Any], str | None]:
    """Copies a result's nested dicts, opening `Stats` objects and leaving out what is past a limit.

    `without` names top-level keys to skip. Also returns a sentence on the first thing that was
    left out, if anything was.
    """
    room = MAX_VALUES
    problems: list[str] = []

    def leave_out(keys: tuple[Any, ...], reason: str) -> None:
        if not problems:
            path = "/".join(map(str, keys[:4])) + ("/..." if len(keys) > 4 else "")
            problems.append(f"Left {quoted(path)} out of the result: {reason}.")

    copy: dict[Any, Any] = {}
    # Breadth first, so that what is cut is the deepest part and never Tune's own counters.
    queue: list[tuple[Mapping[Any, Any], dict[Any, Any], tuple[Any, ...], tuple[int, ...]]]
    top = {key: value for key, value in result.items() if key not in without}
    queue = [(top, copy, (), (id(result),))]
    for source, target, keys, ancestors in queue:
        items: Any = source.items()
        if len(source) > room:
            leave_out(keys or ("some keys",), f"a result may hold {MAX_VALUES:,} values")
            # Tune appends its counters to the top level.
            items = [] if keys else list(items)[-room // 2 :]
        room -= len(items)
        for key, value in items:
            if is_stats(type(value)):
                value = _peek(value)
            if not isinstance(value, Mapping):
                target[key] = value
            elif id(value) in ancestors:
                leave_out((*keys, key), "it contains itself")
            elif len(ancestors) >= MAX_DEPTH:
                leave_out((*keys, key), f"a result may be nested {MAX_DEPTH} levels deep")
            else:
                target[key] = {}
                queue.append((value, target[key], (*keys, key), (*ancestors, id(value))))
    return copy, problems[0] if problems else None


def _peek(stats: Any) -> Any:
    try:
        return unwrap(stats)
    except Exception as error:
        return Unreadable(f"{type(stats).__name__}.peek() raised {error!r}")


class Unreadable:
    """Stands in for a value that could not be read, and says why."""

    def __init__(self, reason: str) -> None:
        self._reason = reason

    def __repr__(self) -> str:
        return self._reason
