"""Compact histograms: a few even buckets, where Ray's logger writes hundreds."""

import math
import struct
import sys
from operator import sub
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import wire

# As many as TensorBoard draws.
MAX_BUCKETS = 30

# Fewer for few values.
_BUCKETS = {count: math.isqrt(count) + 1 for count in range(1, (MAX_BUCKETS - 1) ** 2)}
_FLOAT64 = np.dtype("<f8")
_add_up = np.add.reduce
# Up to this size, sums of squares cannot overflow.
_MODERATE = 1e140
# Multiplied by (range, maximum), each gives the right edges of n buckets.
_EDGES = {
    n: np.column_stack([np.arange(1 - n, 1) / n, np.ones(n)]) for n in range(1, MAX_BUCKETS + 1)
}
# HistogramProto's min, max, num, sum and sum_squares, each after its key.
_FIGURES = struct.Struct("<BdBdBdBdBd")
# Its bucket_limit and bucket: the key and length of each, and the packing of the counts.
_LISTS = {
    n: (wire.field_header(6, 8 * n), wire.field_header(7, 8 * n), struct.Struct(f"<{n}d").pack)
    for n in _EDGES
}


def encode_histogram(numbers: NDArray[Any]) -> bytes:
    """A HistogramProto of the finite numbers. Empty if there are none."""
    ordered = (numbers if numbers.ndim == 1 else numbers.ravel()).astype(_FLOAT64)
    ordered.sort()
    low, high = ordered.item(0), ordered.item(-1)
    if low > -_MODERATE and high < _MODERATE:
        return _encode_sorted(ordered, low, high, high - low)
    finite = ordered[np.isfinite(ordered)]
    if not finite.size:
        return b""
    low, high = finite.item(0), finite.item(-1)
    with np.errstate(over="ignore", invalid="ignore"):
        return _encode_sorted(finite, low, high, min(high - low, sys.float_info.max))


def _encode_sorted(ordered: NDArray[np.float64], low: float, high: float, span: float) -> bytes:
    count = len(ordered)
    buckets = _BUCKETS.get(count, MAX_BUCKETS) if span else 1
    edges = _EDGES[buckets].dot((span, high))
    up_to_edge = ordered.searchsorted(edges, "right").tolist()
    total, squares = _add_up(ordered), ordered.dot(ordered)
    edges_header, counts_header, pack_counts = _LISTS[buckets]
    return b"".join(
        (
            _FIGURES.pack(0x09, low, 0x11, high, 0x19, count, 0x21, total, 0x29, squares),
            edges_header,
            edges.tobytes(),
            counts_header,
            pack_counts(*map(sub, up_to_edge, [0, *up_to_edge])),
        )
    )
