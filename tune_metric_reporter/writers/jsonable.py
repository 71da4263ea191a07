"""Turns any reported value into the built-in types that JSON has."""

import re
from collections import deque
from collections.abc import Mapping
from typing import Any

from ..metrics.limits import MAX_DEPTH, MAX_VALUES
from ..metrics.notices import Notices, quoted
from ..metrics.numbers import as_number, unwrap

_AS_THEY_ARE = frozenset({float, str, bool, type(None)})
_SEQUENCES = (list, tuple, set, frozenset, deque)
# Python neither prints nor parses a decimal integer of more than 4,300 digits.
_MAX_INTEGER_BITS = 14_000
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+(?=>)")


class _TooLarge(Exception):
    pass


def plain(value: Any, name: object, notices: Notices) -> Any:
    """A copy made of dicts with distinct string keys, lists, numbers, strings and None.

    What is past a limit is replaced by a note, with one notice for `name`.
    """
    if _holds_only_numbers(value):
        return value.tolist()
    converter = _Converter()
    try:
        copy = converter.convert(value)
    except _TooLarge:
        copy = converter.leave_out(f"a value may hold {MAX_VALUES:,} lists and dicts")
    if converter.problem:
        notices.once(name, f"Left part of {quoted(name)} out of the result: {converter.problem}.")
    return copy


def plain_tree(tree: Mapping[Any, Any], notices: Notices) -> dict[str, Any]:
    """`plain` for each entry of a result or a config, so that one cannot cost the others."""
    pairs = zip(distinct_keys(tree), tree.values(), strict=True)
    return {key: plain(value, key, notices) for key, value in pairs}


def distinct_keys(mapping: Mapping[Any, Any]) -> list[str]:
    """The keys as JSON spells them. Beside `"1"`, the key `1` becomes `"1 (2)"`."""
    taken = {key for key in mapping if type(key) is str}
    keys = []
    for key in mapping:
        if type(key) is not str:
            key = spelling = key_text(key)
            copy = 1
            while key in taken:
                copy += 1
                key = f"{spelling} ({copy})"
            taken.add(key)
        keys.append(key)
    return keys


def key_text(key: Any) -> str:
    if key is None or isinstance(key, bool):
        return {None: "null", True: "true", False: "false"}[key]
    return str.__str__(key) if isinstance(key, str) else _text(key)


def without_addresses(text: str) -> str:
    """Each copy of an object prints with another address, which says nothing about it."""
    return _ADDRESS.sub("", text) if " at 0x" in text else text


def _text(value: Any) -> str:
    try:
        return str(value)
    except Exception:
        return f"<{type(value).__name__}>"


def _holds_only_numbers(value: Any) -> bool:
    """A numpy scalar or array that needs no walk, and so may be as large as a video."""
    dtype = getattr(value, "dtype", None) if type(value).__module__ == "numpy" else None
    return dtype is not None and dtype.char in "?bBhHiIlLqQefd"


def _opened(value: Any) -> Any:
    """One step from an object towards built-in types."""
    if isinstance(value, type):
        return _text(value)
    if isinstance(value, str):
        return str.__str__(value)
    try:
        if (inner := unwrap(value)) is not value:
            return inner
        # A numpy long double gives itself back.
        if hasattr(value, "tolist") and type(inner := value.tolist()) is not type(value):
            return inner
        number = as_number(value)
    except Exception:
        number = None
    return _text(value) if number is None else number


class _Converter:
    def __init__(self) -> None:
        self.problem: str | None = None
        self._room = MAX_VALUES
        self._ancestors: list[int] = []

    def convert(self, value: Any) -> Any:
        kind = type(value)
        if kind in _AS_THEY_ARE:
            return value
        if kind is int:
            return value if value.bit_length() <= _MAX_INTEGER_BITS else hex(value)
        if isinstance(value, float):
            return float(value)
        if _holds_only_numbers(value):
            return value.tolist()
        if id(value) in self._ancestors:
            return self.leave_out("it contains itself")
        if len(self._ancestors) > MAX_DEPTH:
            return self.leave_out(f"a result may be nested {MAX_DEPTH} levels deep")
        self._ancestors.append(id(value))
        copy = self._convert_inside(value)
        self._ancestors.pop()
        return copy

    def leave_out(self, reason: str) -> str:
        self.problem = self.problem or reason
        return f"<left out: {reason}>"

    def _convert_inside(self, value: Any) -> Any:
        if not isinstance(value, (*_SEQUENCES, Mapping)):
            return self.convert(_opened(value))
        self._room -= 1
        if self._room < 0:
            raise _TooLarge
        if isinstance(value, Mapping):
            return dict(zip(distinct_keys(value), map(self.convert, value.values()), strict=True))
        if _AS_THEY_ARE.issuperset(map(type, value)):
            return list(value)
        return list(map(self.convert, value))
