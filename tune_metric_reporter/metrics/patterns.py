"""Glob patterns over slash paths."""

import re
from collections.abc import Iterable
from fnmatch import translate
from typing import Any


class Patterns:
    """Matches a path if any pattern matches it, or a group that it is in."""

    def __init__(self, patterns: str | Iterable[str], argument: str) -> None:
        single = isinstance(patterns, str) or not isinstance(patterns, Iterable)
        self.globs: list[Any] = [patterns] if single else list(patterns)
        expressions = []
        for glob in self.globs:
            if not isinstance(glob, str):
                raise TypeError(f'{argument}= takes glob patterns such as "timers/*", not {glob!r}')
            expressions += [translate(glob), translate(glob.rstrip("/") + "/*")]
        self._expressions = [re.compile(expression) for expression in expressions]

    def __bool__(self) -> bool:
        return bool(self._expressions)

    def match(self, path: str) -> bool:
        return any(expression.match(path) for expression in self._expressions)
