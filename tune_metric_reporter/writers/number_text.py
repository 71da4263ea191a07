"""Prints numbers quickly, which is most of the work of result.json and progress.csv.

pydantic's core finds the same shortest digits as `repr` several times faster, and unlike other
JSON encoders it keeps NaN.
"""

import json
from collections.abc import Iterable
from functools import cache
from typing import Any

from pydantic_core import to_json

from ..metrics.numbers import is_float
from .jsonable import as_array, plain_contents

#: The floats that `repr` prints differently from JSON.
AS_IN_PYTHON = {"NaN": "nan", "Infinity": "inf", "-Infinity": "-inf"}

# Where pydantic prints 1e-7 and 0.00001, Python and so Ray print 1e-07 and 1e-05.
_UNLIKE_PYTHON = ("e", "0.0000")
# Up to this many numbers, a value is printed exactly as by Ray. A larger one goes without the
# space after each comma, which is several times quicker.
_FEW_NUMBERS = 500
_LISTS = frozenset({list, tuple})


def float_texts(values: Iterable[Any]) -> list[str]:
    """Each float exactly as `json.dumps` prints it."""
    floats = list(map(float, values))
    return _split(_joined(floats, as_json=True), floats)


def number_list_text(value: Any, as_json: bool) -> str | None:
    """A list of only floats or only integers, as JSON or as Python prints it. Else None."""
    if type(value) is not list:
        return None
    kinds = set(map(type, value))
    if kinds <= {int}:
        return repr(value)
    if not all(map(is_float, kinds)):
        return None
    floats = value if kinds == {float} else list(map(float, value))
    joined = _joined(floats, as_json)
    if any(mark in joined for mark in _UNLIKE_PYTHON):
        return f"[{', '.join(_split(joined, floats))}]"
    return f"[{joined.replace(',', ', ')}]"


def bulk_json(value: Any) -> str | None:
    """A large array, a list of arrays or a list of built-in values, as JSON. Else None."""
    if type(value) not in _LISTS:
        array = as_array(value)
        return _array_json(array) if array is not None and array.size > _FEW_NUMBERS else None
    if value and getattr(value[0], "ndim", 0):
        arrays = list(map(as_array, value))
        if any(array is None for array in arrays) or sum(a.size for a in arrays) <= _FEW_NUMBERS:
            return None
        return f"[{','.join(map(_array_json, arrays))}]"
    if (contents := plain_contents(value)) is None:
        return None
    kinds, count = contents
    is_bulk = count > _FEW_NUMBERS and kinds <= {*_LISTS, float, int}
    return to_json(value).decode() if is_bulk else json.dumps(value, check_circular=False)


def _joined(floats: list[float], as_json: bool) -> str:
    joined = to_json(floats).decode()[1:-1]
    return joined if as_json else joined.replace("NaN", "nan").replace("Infinity", "inf")


def _split(joined: str, floats: list[float]) -> list[str]:
    """Cuts `joined` into one text per float, and mends the few that Python prints differently."""
    texts = joined.split(",") if floats else []
    for mark in _UNLIKE_PYTHON:
        position = start = 0
        while (found := joined.find(mark, start)) >= 0:
            position += joined.count(",", start, found)
            texts[position], start = repr(floats[position]), found + 1
    return texts


def _array_json(array: Any) -> str:
    import numpy as np

    if array.dtype != np.uint8 or type(array) is not np.ndarray or array.size < _FEW_NUMBERS:
        return to_json(array.tolist()).decode()
    # An image: `tolist` would make a list per pixel. Instead every byte is looked up as four
    # characters, such as "  7,", and brackets are put around each axis, from the innermost out.
    text = _byte_texts().take(array)[..., None].view(np.uint8)
    for _ in array.shape:
        outer = text.shape[:-2]
        wrapped = np.empty((*outer, text.shape[-2] * text.shape[-1] + 2), np.uint8)
        wrapped[..., 1:-1] = text.reshape(*outer, -1)
        wrapped[..., 0], wrapped[..., -2], wrapped[..., -1] = b"[],"
        text = wrapped
    return str(text[:-1].tobytes().translate(None, b" "), "ascii")


@cache
def _byte_texts() -> Any:
    import numpy as np

    return np.frombuffer(b"".join(b"%3d," % byte for byte in range(256)), np.uint32)
