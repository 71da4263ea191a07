"""Compact histograms: a few even buckets, where Ray's logger writes hundreds."""

import math
import struct
import sys

import numpy as np
from numpy.typing import NDArray

from . import wire

# As many as TensorBoard draws.
MAX_BUCKETS = 30

# The right edges of n buckets, as fractions of the range.
_EDGES = {n: np.arange(1, n + 1) / n for n in range(1, MAX_BUCKETS + 1)}
# HistogramProto's min, max, num, sum and sum_squares, each after its key.
_FIGURES = struct.Struct("<BdBdBdBdBd")


def encode_histogram(numbers: NDArray[np.float64]) -> bytes | None:
    """A HistogramProto of the finite numbers, or None if there are none."""
    ordered = np.sort(numbers, axis=None)
    low, high = ordered.item(0), ordered.item(-1)
    if not (math.isfinite(low) and math.isfinite(high)):
        finite = ordered[np.isfinite(ordered)]
        return encode_histogram(finite) if finite.size else None
    count = ordered.size
    with np.errstate(over="ignore", invalid="ignore"):
        span = min(high - low, sys.float_info.max)
        edges = _EDGES[min(count, MAX_BUCKETS) if span else 1] * span + low
        total, squares = np.add.reduce(ordered), ordered.dot(ordered)
    edges[-1] = high
    up_to_edge = ordered.searchsorted(edges, "right")
    counts = up_to_edge.astype(np.float64)
    counts[1:] -= up_to_edge[:-1]
    figures = _FIGURES.pack(0x09, low, 0x11, high, 0x19, count, 0x21, total, 0x29, squares)
    return figures + wire.field(6, edges.tobytes()) + wire.field(7, counts.tobytes())
