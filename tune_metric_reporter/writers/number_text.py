"""Prints numbers quickly, which is most of the work of result.json and progress.csv.

pydantic's core finds the same shortest digits as `repr` several times faster, and unlike other
JSON encoders it keeps NaN.
"""

from collections.abc import Iterable
from functools import cache
from typing import Any

from pydantic_core import to_json

from ..metrics.numbers import is_float


def float_texts(values: Iterable[Any], as_json: bool) -> list[str]:
    """Each float exactly as `json.dumps` prints it, or else as `repr` does."""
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


def number_list_text(value: Any, as_json: bool) -> str | None:
    """A list of only floats or only integers, as JSON or as Python prints it. Else None."""
    if type(value) is not list:
        return None
    kinds = set(map(type, value))
    if kinds <= {int}:
        return repr(value)
    return f"[{', '.join(float_texts(value, as_json))}]" if all(map(is_float, kinds)) else None


def array_json(array: Any) -> str:
    """A numpy array of numbers as JSON, without spaces."""
    import numpy as np

    if array.dtype != np.uint8 or type(array) is not np.ndarray or not array.size:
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
