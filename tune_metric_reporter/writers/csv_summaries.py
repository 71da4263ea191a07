"""Decides whether progress.csv holds a value in full, or only its shape and type."""

from collections import deque
from numbers import Real
from typing import Any

from ..metrics.notices import Notices
from .csv_cells import as_cell
from .jsonable import as_array, jsonable, plain_contents, single
from .number_text import number_list_text

# Python's csv module refuses a longer cell. MAX_LIST_ITEMS floats always fit.
MAX_CELL_CHARACTERS = 131_072
MAX_LIST_ITEMS = 5000
# Past this, an array of several dimensions is an image or a table, and of no use in one cell.
MAX_GRID_ITEMS = 500

_LISTS = (list, tuple, set, deque)


def value_cell(value: Any, path: str, notices: Notices) -> str:
    """The content of the cell for any reported value."""
    if type(value) is str or type(value) is bool or value is None:
        return as_cell(value)
    if isinstance(value, _LISTS):
        if _item_count(value) <= MAX_LIST_ITEMS:
            cell = _list_cell(value, path, notices)
            if len(cell) <= MAX_CELL_CHARACTERS:
                return cell
        return f"<{type(value).__name__} of {len(value)} items>"
    if (array := as_array(value)) is not None:
        limit = MAX_LIST_ITEMS if max(array.shape, default=1) == array.size else MAX_GRID_ITEMS
        if array.size > limit:
            return f"<{array.dtype} array of shape {array.shape}>"
    converted = jsonable(single(value), path, notices)
    # An RLlib `Stats` or an array of objects turns out to be a list.
    return value_cell(converted, path, notices) if type(converted) is list else as_cell(converted)


def _list_cell(items: Any, path: str, notices: Notices) -> str:
    if numbers := number_list_text(items, as_json=False):
        return numbers
    contents = plain_contents(items)
    return repr(items if contents and tuple not in contents[0] else jsonable(items, path, notices))


def _is_scalar(kind: type) -> bool:
    return issubclass(kind, str | Real)  # numpy's numbers too, which fill RLlib's lists.


def _item_count(items: Any) -> int:
    """Counts the items of nested lists and arrays, and stops once there are too many."""
    count, waiting = 0, [items]
    while waiting and count <= MAX_LIST_ITEMS:
        value = waiting.pop()
        if isinstance(value, (*_LISTS, dict)):
            count += len(value)
            inner = value.values() if isinstance(value, dict) else value
            if count <= MAX_LIST_ITEMS and not all(map(_is_scalar, set(map(type, inner)))):
                waiting += inner
        elif getattr(value, "ndim", 0) and (array := as_array(value)) is not None:
            count += array.size
    return count
