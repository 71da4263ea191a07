"""The one pass that makes any result safe to walk: finite, shallow enough, and readable."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

from .notices import quoted
from .numbers import is_stats, unwrap

MAX_DEPTH = 50
MAX_VALUES = 200_000


class Nested(list[Any]):
    """A list whose items `within_limits` must check too. It leaves other lists as they are."""


def _open_stats(value: Any) -> Any:
    return unwrap(value) if is_stats(type(value)) else value


def within_limits(
    result: Mapping[Any, Any],
    without: Collection[Any] = (),
    convert: Callable[[Any], Any] = _open_stats,
) -> tuple[dict[Any, Any], str | None]:
    """Copies a result, leaving out what contains itself, is past a limit, or cannot be read.

    `without` names top-level keys to skip. Each value goes through `convert`, and is copied in
    turn if that gives a mapping or a `Nested` list. Returns the copy, and a sentence for the user
    about the first thing that was left out, if anything was.
    """
    room = MAX_VALUES
    problems: list[str] = []

    def leave_out(keys: tuple[Any, ...], reason: str) -> None:
        if not problems:
            path = "/".join(map(str, keys[:4])) + ("/..." if len(keys) > 4 else "")
            problems.append(f"Left {quoted(path)} out of the result: {reason}.")

    copy: dict[Any, Any] = {}
    top = {key: value for key, value in result.items() if key not in without}
    # Each entry is a container, its copy, the keys that lead to it and the ids of its ancestors.
    # Breadth first, so that what is cut is the deepest part and never Tune's own counters.
    queue: list[tuple[Any, Any, tuple[Any, ...], tuple[int, ...]]]
    queue = [(top, copy, (), (id(result),))]
    for source, target, keys, ancestors in queue:
        items: Any = enumerate(source) if type(source) is Nested else source.items()
        if len(source) > room:
            leave_out(keys or ("some keys",), f"a result may hold {MAX_VALUES:,} values")
            # Tune appends its counters to the top level.
            items = [] if keys else list(items)[-room // 2 :]
        for key, original in items:
            room -= 1
            try:
                value = convert(original)
            except Exception as error:
                leave_out((*keys, key), f"reading it raised {error!r}")
                continue
            if isinstance(value, Mapping | Nested):
                if id(original) in ancestors or len(ancestors) >= MAX_DEPTH:
                    too_deep = f"a result may be nested {MAX_DEPTH} levels deep"
                    is_loop = id(original) in ancestors
                    leave_out((*keys, key), "it contains itself" if is_loop else too_deep)
                    continue
                inner, value = value, [] if type(value) is Nested else {}
                queue.append((inner, value, (*keys, key), (*ancestors, id(original))))
            if type(target) is list:
                target.append(value)
            else:
                target[key] = value
    return copy, problems[0] if problems else None
