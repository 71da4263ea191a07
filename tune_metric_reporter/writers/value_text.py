"""Prints all the values of a result, for result.json or for progress.csv."""

from collections.abc import Callable, Sequence
from itertools import chain
from operator import is_
from typing import Any

from ..metrics.flatten import Shape, picker
from ..metrics.numbers import is_float
from .kept_keys import KeptKeys
from .number_text import AS_IN_PYTHON, float_texts


class ValuePrinter:
    """Prints the kept values of results of one shape. Floats and integers are done in bulk."""

    def __init__(self, shape: Shape, kept: KeptKeys) -> None:
        positions = [at for at, path in enumerate(shape.paths) if path in kept]
        #: The paths of the values that `texts` returns.
        self.paths = [shape.paths[at] for at in positions]
        groups: tuple[list[int], list[int], list[int]] = ([], [], [])
        for position in positions:
            kind = shape.types[position]
            is_integer = kind is int or (kind.__module__ == "numpy" and "int" in kind.__name__)
            groups[0 if is_float(kind) else 1 if is_integer else 2].append(position)
        self._floats, self._integers, self._others = map(picker, groups)
        self._other_paths = self._others(shape.paths)
        order = list(chain(*groups))
        self._in_order = picker(sorted(range(len(order)), key=order.__getitem__))
        self._latest: tuple[Sequence[Any], list[str]] = ((), [])

    def texts(
        self, values: Sequence[Any], as_json: bool, other_text: Callable[[Any, str], str]
    ) -> Sequence[str]:
        """`other_text(value, path)` prints what is no plain number."""
        floats, (printed, texts) = self._floats(values), self._latest
        # The CSV logger mostly gets the very numbers that the JSON logger has just printed.
        if len(floats) != len(printed) or not all(map(is_, floats, printed)):
            texts = float_texts(floats)
            self._latest = floats, texts
        texts = [*texts] if as_json else list(map(AS_IN_PYTHON.get, texts, texts))
        texts += map(str, self._integers(values))
        texts += map(other_text, self._others(values), self._other_paths)
        return self._in_order(texts)


def printer_for(shape: Shape, kept: KeptKeys) -> ValuePrinter:
    return shape.derived((ValuePrinter, kept.excluded), lambda _: ValuePrinter(shape, kept))
