"""Compact histograms: a few even buckets, where Ray's logger writes hundreds."""

import math
import struct
import sys
from operator import sub

import numpy as np
from numpy.typing import NDArray

from . import wire

# As many as TensorBoard draws.
MAX_BUCKETS = 30

# Up to this size, sums of squares cannot overflow.
_MODERATE = 1e140
# The right edges of n buckets, as fractions of the range.
_EDGES = {n: np.arange(1, n + 1) / n for n in range(1, MAX_BUCKETS + 1)}
# HistogramProto's min, max, num, sum and sum_squares, each after its key.
_FIGURES = struct.Struct("<BdBdBdBdBd")
# Its bucket_limit and bucket: the key and length of each, and the packing of the counts.
_LISTS = {
    n: (wire.field_header(6, 8 * n), wire.field_header(7, 8 * n), struct.Struct(f"<{n}d").pack)
    for n in _EDGES
}


def encode_histogram(numbers: NDArray[np.float64]) -> bytes | None:
    """A HistogramProto of the finite numbers, or None if there are none."""
    ordered = numbers.flatten()
    ordered.sort()
    if ordered.item(0) > -_MODERATE and ordered.item(-1) < _MODERATE:
        return _encode_sorted(ordered)
    finite = ordered[np.isfinite(ordered)]
    with np.errstate(over="ignore", invalid="ignore"):
        return _encode_sorted(finite) if finite.size else None


def _encode_sorted(ordered: NDArray[np.float64]) -> bytes:
    low, high, count = ordered.item(0), ordered.item(-1), ordered.size
    buckets = min(count, 2 * math.isqrt(count), MAX_BUCKETS) if low < high else 1
    edges = _EDGES[buckets] * min(high - low, sys.float_info.max)
    edges += low
    edges[-1] = high
    up_to_edge = ordered.searchsorted(edges, "right").tolist()
    total, squares = np.add.reduce(ordered), ordered.dot(ordered)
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
