"""Reads the values that trials report, whichever library made them. Imports neither torch nor,
until a value needs it, numpy."""

import math
import sys
from decimal import Decimal
from numbers import Real
from typing import Any


def is_stats(kind: type) -> bool:
    """Whether this is one of RLlib's `Stats` classes, whose base moves between releases."""
    return hasattr(kind, "peek") and hasattr(kind, "reduce")


def is_float(kind: type) -> bool:
    return issubclass(kind, float) or (kind.__module__ == "numpy" and "float" in kind.__name__)


def unwrap(value: Any) -> Any:
    """Opens an RLlib `Stats` without resetting it, and turns a tensor into an array."""
    if is_stats(type(value)):
        value = value.peek()
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(value, torch.Tensor):
        tensor = value.detach().cpu()
        # numpy has no bfloat16 or float8.
        narrow = tensor.is_floating_point() and tensor.element_size() < 4
        return (tensor.float() if narrow else tensor).numpy()
    if type(value).__module__.startswith("tensorflow.") and hasattr(value, "numpy"):
        return value.numpy()
    return value


def as_number(value: Any) -> int | float | None:
    """The Python number that a value stands for, or None if it is no single real number.

    An array or tensor of one number, such as `np.array([0.7])`, is that number.
    """
    if type(value) is float or type(value) is int:
        return value
    value = unwrap(value)
    if hasattr(value, "dtype") and not isinstance(value, type):
        if getattr(value.dtype, "kind", "O") not in "biuf" or getattr(value, "size", 0) != 1:
            return None
        value = value.item()
    if isinstance(value, int):
        return int(value)
    return float(value) if isinstance(value, Real | Decimal) else None


def as_scalar(value: Any) -> Any:
    """The Python number or bool for any library's scalar. Anything else as it is."""
    number = as_number(value)
    if number is None or number is value or type(value) is bool:
        return value
    is_bool = getattr(getattr(unwrap(value), "dtype", None), "kind", None) == "b"
    return bool(number) if is_bool else number


def as_float(number: Any) -> float:
    """Like `float`, but an integer too large for one becomes infinite."""
    try:
        return float(number)
    except OverflowError:
        return math.inf if number > 0 else -math.inf


def same_value(first: Any, second: Any) -> bool:
    """Equality that also holds for arrays, and for NaN beside NaN. Never raises."""
    # Arrays have no single truth value, and a user's object may raise anything.
    try:
        if first is second or first == second or (first != first and second != second):
            return True
        if type(first) is not list:
            return False
        if type(second) is list:
            # Unequal lists may still hold NaN in the same places.
            return len(first) == len(second) and all(map(same_value, first, second))
    except Exception:
        pass
    import numpy as np

    try:
        return bool(np.array_equal(unwrap(first), unwrap(second), equal_nan=True))
    except Exception:
        return False
