"""Reads a list, tuple, array or tensor as an array of numbers or as lines of text."""

from collections import deque
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...metrics.numbers import unwrap

MAX_AXES = 6

_FLOAT64 = np.dtype(np.float64)
_SEQUENCES = (list, tuple, deque, set, frozenset, range)


class UnchartableError(ValueError):
    """Its message says why, and completes "not charted:"."""


def read_array(value: Any) -> NDArray[Any] | str:
    # The usual cases, a list of strings, of numbers or of rows of numbers, skip the checks below.
    if type(value) is list:
        try:
            if value and type(value[0]) is str:
                return "\n".join(value)
            if value and type(value[0]) is list and len(set(map(len, value))) == 1:
                return np.fromiter(chain.from_iterable(value), _FLOAT64)
            return np.fromiter(value, _FLOAT64, len(value))
        except (ValueError, TypeError, RuntimeError):
            pass
    if not isinstance(value, _SEQUENCES) and not hasattr(value, "__array__"):
        raise UnchartableError(f"TensorBoard cannot show a value such as {value!r:.120}")
    content = _without_tensors(value, MAX_AXES)
    with suppress(ValueError, TypeError):
        array = np.asarray(content)
        if array.dtype.kind in "biuf":
            return array
        items = np.asarray(content, object).ravel()
        if all(isinstance(item, str) for item in items):
            return "\n".join(items) if items.size else items
        if array.dtype.kind == "O":
            return array.astype(_FLOAT64)  # None becomes NaN.
    raise UnchartableError("it is neither only real numbers, in even rows, nor only strings")


def _without_tensors(value: Any, axes_left: int) -> Any:
    """numpy cannot read a tensor that needs a gradient or lives on a GPU."""
    if not isinstance(value, _SEQUENCES):
        return unwrap(value)
    if not axes_left:
        raise UnchartableError(f"lists may be nested {MAX_AXES} deep")
    if type(value) is list and value and type(value[0]) in (float, int):
        return value
    return [_without_tensors(item, axes_left - 1) for item in value]
