"""Turns any reported value into the built-in types that JSON has."""

import re
import sys
from collections import deque
from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import chain
from numbers import Real
from typing import Any

from ..metrics.flatten import key_text, numbered
from ..metrics.limits import Nested, within_limits
from ..metrics.notices import Notices
from ..metrics.numbers import as_number, unwrap

_AS_THEY_ARE = frozenset({float, str, bool, type(None)})
_PLAIN = _AS_THEY_ARE | {int, list, tuple, dict}
# `plain_contents` gives up past these, which also ends its walk of a list that contains itself.
_PLAIN_DEPTH = 6
_PLAIN_ITEMS = 10_000_000
_SEQUENCES = (list, tuple, set, frozenset, deque)
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+(?=>)")


def jsonable(value: Any, path: str, notices: Notices) -> Any:
    """A copy made of dicts with distinct string keys, lists, numbers, strings and None.

    What is past a limit is left out, and the notice about it names `path`.
    """
    copy, problem = within_limits({path: value}, convert=_converted)
    if problem:
        notices.once(problem, problem)
    return copy.get(path)


def plain_contents(value: Any) -> tuple[set[type], int] | None:
    """The types in a list or tuple that needs no conversion, and its number of innermost items.

    None if it may need one. This looks at a whole level per step, and so is far quicker than
    `jsonable`.
    """
    if type(value) is not list and type(value) is not tuple:
        return None
    found: set[type] = {type(value)}
    level: list[Any] = [value]
    for _ in range(_PLAIN_DEPTH):
        dicts = [node for node in level if type(node) is dict] if dict in found else []
        if not {str}.issuperset(map(type, chain.from_iterable(dicts))):
            break
        lists = [node for node in level if type(node) is list or type(node) is tuple]
        if sum(map(len, lists)) + sum(map(len, dicts)) > _PLAIN_ITEMS:
            break
        level = [*chain.from_iterable(lists), *chain.from_iterable(map(dict.values, dicts))]
        found |= (kinds := set(map(type, level)))
        if not found <= _PLAIN:
            break
        if kinds.isdisjoint((list, tuple, dict)):
            return found, len(level)
    return None


def single(value: Any) -> Any:
    """An array or tensor of one number as that number, which is how schedulers read it."""
    number = as_number(value) if getattr(value, "ndim", 0) else None
    return value if number is None else number


def as_array(value: Any) -> Any:
    """Any library's array, tensor or image of real numbers, as a numpy array. Else None."""
    value = unwrap(value)
    kind = type(value)
    is_image = hasattr(kind, "__array_interface__")  # As PIL's are.
    if not (is_image or (hasattr(kind, "__array__") and hasattr(value, "dtype"))):
        return None
    import numpy as np

    try:
        # A masked array keeps its mask, so that `tolist` gives None for what it hides.
        array = np.asanyarray(value)
    except TypeError:  # CuPy leaves the GPU only through its own methods, such as `tolist`.
        return None
    return array if array.dtype.char in "?bBhHiIlLqQefd" else None


def key_names(keys: Iterable[Any]) -> list[str]:
    """The keys of one dict as text. Of the keys `1` and `"1"`, the later becomes `"1 (2)"`."""
    names: dict[str, None] = {}
    for text in map(key_text, keys):
        names[numbered(text, names) if text in names else text] = None
    return list(names)


def without_addresses(text: str) -> str:
    """Removes memory addresses, which differ between copies of the same object."""
    return _ADDRESS.sub("", text) if " at 0x" in text else text


def _converted(value: Any) -> Any:
    """Converts the outermost level of a value. `within_limits` comes back for the inner ones."""
    kind = type(value)
    if kind in _AS_THEY_ARE or (kind is int and abs(value) < sys.maxsize):
        return value
    if isinstance(value, _SEQUENCES):
        is_flat = all(map(_is_scalar, set(map(type, value))))
        return list(map(_converted, value)) if is_flat else Nested(value)
    if kind is dict or isinstance(value, Mapping):
        return dict(zip(key_names(value), value.values(), strict=True))
    if isinstance(value, str):
        return key_text(value)
    if (array := as_array(value)) is not None:
        return array.tolist()  # It needs no checks, so it may be as large as a video.
    opened = unwrap(value)
    if hasattr(type(opened), "tolist"):
        opened = opened.tolist()
    if type(opened) is not kind:  # A numpy long double gives itself back.
        return _converted(opened)
    text = str(value)  # Raises for an integer that Python could neither print nor read back.
    number = as_number(value)
    return text if number is None else number


@lru_cache(maxsize=256)
def _is_scalar(kind: type) -> bool:
    return issubclass(kind, Real | str | None)
