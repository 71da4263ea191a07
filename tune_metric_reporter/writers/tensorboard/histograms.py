"""Compact histograms: a few even buckets, where Ray's logger writes hundreds."""

import math
import struct
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import wire

# As many as TensorBoard draws.
MAX_BUCKETS = 30

_DOUBLE_SIZE = 8
# A product with ones adds up a short array in half the time that `sum` takes.
_ONES = np.ones(8192)
_SORTED_UP_TO = 4 * len(_ONES)
_FLOAT64 = np.dtype(np.float64)
# Up to this size, sums of squares cannot overflow.
_MODERATE = 1e140
# HistogramProto's min, max, num, sum and sum_squares, each after its key.
_FIGURES = struct.Struct("<BdBdBdBdBd")


class _Buckets:
    """What all histograms with this many buckets share. One product costs less than two ufuncs."""

    def __init__(self, count: int) -> None:
        #: From (range, maximum), the right edges.
        self.edges = np.column_stack([np.arange(1 - count, 1) / count, np.ones(count)]).dot
        #: From the number of values up to each edge, the number in each bucket.
        self.counts = (np.eye(count) - np.eye(count, k=-1)).dot
        self._edges_header = wire.field_header(6, count * _DOUBLE_SIZE)
        self._counts_header = wire.field_header(7, count * _DOUBLE_SIZE)

    def encode(
        self,
        low: float,
        high: float,
        count: int,
        total: float,
        squares: float,
        edges: Any,
        counts: Any,
    ) -> bytes:
        figures = _FIGURES.pack(0x09, low, 0x11, high, 0x19, count, 0x21, total, 0x29, squares)
        return b"".join(
            (figures, self._edges_header, edges.tobytes(), self._counts_header, counts.tobytes())
        )


# Fewer buckets for few values: one more than the square root of their number.
_BUCKETS = [_Buckets(root + 1) for root in range(MAX_BUCKETS)]


def encode_histogram(array: NDArray[Any], may_sort: bool) -> bytes:
    """A HistogramProto of the finite numbers, or nothing if there are none."""
    if array.size > _SORTED_UP_TO:
        low, high = float(array.min()), float(array.max())
        if low > -_MODERATE and high < _MODERATE and high - low > 1 / _MODERATE:
            return _encode_large(array.ravel("K"), low, high)
    is_ours = may_sort and array.dtype is _FLOAT64
    ordered = array if is_ours else array.astype(_FLOAT64, order="C").ravel()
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
    buckets = _BUCKETS[min(math.isqrt(count), MAX_BUCKETS - 1) if span else 0]
    # W&B drops a histogram whose first edge is not above its minimum. TensorBoard ends the last
    # bucket at the maximum, wherever its edge is.
    edges = buckets.edges((span, high if span else math.nextafter(high, math.inf)))
    total = ordered.dot(_ONES[:count]) if count <= len(_ONES) else ordered.sum()
    counts = buckets.counts(ordered.searchsorted(edges, "right"))
    return buckets.encode(low, high, count, total, ordered.dot(ordered), edges, counts)


def _encode_large(values: NDArray[Any], low: float, high: float) -> bytes:
    """Counts without sorting, in blocks that stay in the processor's cache."""
    counts = np.zeros(MAX_BUCKETS + 1)
    total = squares = 0.0
    for start in range(0, len(values), len(_ONES)):
        block = values[start : start + len(_ONES)].astype(_FLOAT64)
        total += block.dot(_ONES[: len(block)])
        squares += block.dot(block)
        # Buckets are numbered down from the maximum, because each includes its right edge.
        block -= high
        block *= MAX_BUCKETS / (low - high)
        counts += np.bincount(block.astype(np.intp), minlength=len(counts))
    counts[-2] += counts[-1]  # The minimum.
    buckets = _BUCKETS[-1]
    edges = buckets.edges((high - low, high))
    return buckets.encode(low, high, len(values), total, squares, edges, counts[-2::-1])
