"""Compact histograms: a few even buckets, where Ray's logger writes hundreds."""

import math
import struct
import sys

import numpy as np
from numpy.typing import NDArray

from . import wire

# As many as TensorBoard draws.
MAX_BUCKETS = 30

_DOUBLE_SIZE = 8
# A product with ones adds up a short array in half the time that `sum` takes.
_ONES = np.ones(4096)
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
        self.edges_header = wire.field_header(6, count * _DOUBLE_SIZE)
        self.counts_header = wire.field_header(7, count * _DOUBLE_SIZE)


# Fewer buckets for few values: one more than the square root of their number.
_BUCKETS = [_Buckets(root + 1) for root in range(MAX_BUCKETS)]


def encode_histogram(ordered: NDArray[np.float64]) -> bytes:
    """A HistogramProto of the finite numbers, or nothing if there are none. Sorts them in place."""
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
    edges = buckets.edges((span, high))
    total = ordered.dot(_ONES[:count]) if count <= len(_ONES) else ordered.sum()
    squares = ordered.dot(ordered)
    return b"".join(
        (
            _FIGURES.pack(0x09, low, 0x11, high, 0x19, count, 0x21, total, 0x29, squares),
            buckets.edges_header,
            edges.tobytes(),
            buckets.counts_header,
            buckets.counts(ordered.searchsorted(edges, "right")).tobytes(),
        )
    )
