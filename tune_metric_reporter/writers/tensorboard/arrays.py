"""Reads a list, tuple, array or tensor as an array of numbers or as lines of text."""

from collections import deque
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...metrics.numbers import as_float, as_number, unwrap

MAX_AXES = 6
MAX_LIST_ITEMS = 10_000_000

_FLOAT64 = np.dtype(np.float64)
_SEQUENCES = (list, tuple, deque, set, frozenset, range)


class UnchartableError(ValueError):
    """Its message says why, and completes "not charted:"."""


def read_array(value: Any) -> NDArray[Any] | str:
    # The usual cases, a flat list of numbers or of strings, skip the checks below.
    if type(value) is list:
        try:
            if value and type(value[0]) is str:
                return "\n".join(value)
            return np.fromiter(value, _FLOAT64, len(value))
        except (ValueError, OverflowError, TypeError, RuntimeError):
            pass
    array = _as_array(value, axes_left=MAX_AXES, room=MAX_LIST_ITEMS)
    if array.dtype.kind in "biuf" or not array.size:
        return array
    items = array.ravel().tolist()
    if all(isinstance(item, str) for item in items):
        return "\n".join(items)
    numbers = [np.nan if item is None else as_number(item) for item in items]
    if array.dtype.kind != "O" or None in numbers:
        raise UnchartableError("it holds something other than only real numbers or only strings")
    return np.reshape(list(map(as_float, numbers)), array.shape)


def _as_array(value: Any, axes_left: int, room: int) -> NDArray[Any]:
    value = unwrap(value)
    if not isinstance(value, _SEQUENCES):
        if not hasattr(value, "__array__"):
            raise UnchartableError(f"TensorBoard cannot show a value such as {value!r:.120}")
        return np.asarray(value)
    if not axes_left or len(value) > room:
        raise UnchartableError(
            f"lists may be nested {MAX_AXES} deep and hold {MAX_LIST_ITEMS:,} items"
        )
    items = list(map(unwrap, value))
    nested = [isinstance(item, _SEQUENCES) or np.ndim(item) > 0 for item in items]
    if not any(nested):
        return np.fromiter(items, object, len(items))
    rows = items if all(nested) else []
    parts = [_as_array(row, axes_left - 1, room // len(rows)) for row in rows]
    if len({part.shape for part in parts}) != 1:
        raise UnchartableError("its rows differ in length")
    return np.stack(parts)
