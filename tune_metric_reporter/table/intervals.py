"""A mean with its 95% Student-t interval. The live table needs it, so it does without scipy."""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

CONFIDENCE = 0.95

# What `t_factor` tends to for many degrees of freedom, and a little more than it gives for one.
_SMALLEST_FACTOR, _LARGEST_FACTOR = 1.959963984540054, 12.71


class Estimate(NamedTuple):
    """
    >>> result = estimate([68.0, 70.0, 72.0])
    >>> result.n, result.mean, round(result.low, 2), round(result.high, 2)
    (3, 70.0, 65.03, 74.97)
    """

    n: int
    #: NaN if `n` is 0.
    mean: float
    #: The standard error of the mean. NaN if `n` is below 2, as are the next three.
    error: float

    @property
    def margin(self) -> float:
        """Half the interval's width."""
        return self.error * t_factor(self.n - 1) if self.n > 1 else math.nan

    @property
    def low(self) -> float:
        return self.mean - self.margin

    @property
    def high(self) -> float:
        return self.mean + self.margin

    def differs_from(self, other: "Estimate") -> bool:
        """Whether Welch's t-test tells the two means apart. Never, with a single value."""
        if min(self.n, other.n) < 2 or self.mean == other.mean:
            return False
        error = math.hypot(self.error, other.error)
        t = abs(self.mean - other.mean) / error if error else math.inf
        if not _SMALLEST_FACTOR < t < _LARGEST_FACTOR:
            return t >= _LARGEST_FACTOR
        freedom = 1 / sum((side.error / error) ** 4 / (side.n - 1) for side in (self, other))
        return _chance_within(t, freedom) > CONFIDENCE


def estimate(values: Sequence[float]) -> Estimate:
    """`values` are finite."""
    n = len(values)
    if n < 2:
        return Estimate(n, values[0] if n else math.nan, math.nan)
    # Measured from the first value, so that equal values have exactly their own mean.
    first = values[0]
    mean = first + sum([value - first for value in values]) / n
    return Estimate(n, mean, math.dist(values, [mean] * n) / math.sqrt(n * (n - 1)))


@cache
def t_factor(freedom: int) -> float:
    """How many standard errors the interval reaches to each side: `scipy.stats.t.ppf(0.975)`."""
    # Newton's method. The function is concave, so from below it never overshoots.
    t, change = _SMALLEST_FACTOR, math.inf
    while change > 1e-11 * t:
        change = (CONFIDENCE - _chance_within(t, freedom)) / (2 * _density(t, freedom))
        t += change
    return t


def _density(t: float, freedom: float) -> float:
    half = (freedom + 1) / 2
    logarithm = math.lgamma(half) - math.lgamma(freedom / 2) - half * math.log1p(t * t / freedom)
    return math.exp(logarithm) / math.sqrt(freedom * math.pi)


def _chance_within(t: float, freedom: float) -> float:
    """P(|T| < t), by the power series of the incomplete beta function."""
    x, term, total, k = t * t / (freedom + t * t), 1.0, 0.0, 0
    while term > 1e-17 * total:
        total += term
        term *= x * ((freedom + 1) / 2 + k) / (1.5 + k)
        k += 1
    return 2 * t * _density(t, freedom) * total
