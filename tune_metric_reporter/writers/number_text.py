"""Spells all the values of a result as text, for result.json and progress.csv.

Printing floats is most of what the two logs cost. pydantic-core, which Ray Tune installs, finds
the same shortest digits as `repr` several times faster, and unlike other encoders keeps NaN.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from pydantic_core import to_json

from ..metrics.flatten import Shape, picker
from ..metrics.numbers import is_float

#: Spells one value, given its path.
Spell = Callable[[Any, str], str]


def _spell_floats(values: Iterable[Any], as_json: bool) -> list[str]:
    floats = list(map(float, values))
    joined = to_json(floats).decode()[1:-1]
    if not as_json:
        joined = joined.replace("NaN", "nan").replace("Infinity", "inf")
    texts = joined.split(",") if floats else []
    if "e" in joined or "0.0000" in joined:
        # Python has its own rules for exponents, and the files stay as Ray would write them.
        pairs = zip(floats, texts, strict=True)
        return [repr(x) if "e" in text or "0.0000" in text else text for x, text in pairs]
    return texts


def spell_float_list(value: Any, as_json: bool) -> str | None:
    """A list that holds floats alone, as JSON or as Python prints it. None for any other value."""
    if type(value) is list and all(map(is_float, set(map(type, value)))):
        return f"[{', '.join(_spell_floats(value, as_json))}]"
    return None


class Speller:
    """For results of one shape."""

    def __init__(self, shape: Shape, as_json: bool) -> None:
        groups: tuple[list[int], list[int], list[int]] = ([], [], [])
        for position, kind in enumerate(shape.types):
            groups[0 if is_float(kind) else 1 if kind is int else 2].append(position)
        self._floats, self._integers, self._others = map(picker, groups)
        self._other_paths = self._others(shape.paths)
        order = [position for group in groups for position in group]
        self._in_order = picker(sorted(range(len(order)), key=order.__getitem__))
        self._as_json = as_json

    def spell(self, values: Sequence[Any], spell_other: Spell) -> Sequence[str]:
        texts = _spell_floats(self._floats(values), self._as_json)
        texts += map(repr, self._integers(values))
        texts += map(spell_other, self._others(values), self._other_paths)
        return self._in_order(texts)
