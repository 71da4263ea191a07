"""Aligns the repeats of a setting on one grid of steps."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..table.intervals import t_factor

Floats = NDArray[np.float64]

# Repeats that never share a step would make a grid as long as all of them together.
_MOST_STEPS = 2000


class Curve(NamedTuple):
    step: Floats
    #: How many repeats had reached the step and not yet ended.
    n: NDArray[np.int64]
    mean: Floats
    #: The 95% interval of the mean. NaN where `n` is 1.
    low: Floats
    high: Floats


def aligned(repeats: Sequence[Mapping[float, float]], smooth: float = 0) -> Curve:
    """Takes each repeat's values by step. The grid is made of the steps that any of them measured.

    Between two of its own points a repeat is read off the line that joins them. Before its first
    point, after its last and where it diverged, it does not count.
    """
    lines = [np.array(sorted(points.items()), dtype=float).T for points in repeats if points]
    grid = np.unique(np.concatenate([steps for steps, _ in lines] or [[]]))
    most = max([_MOST_STEPS, *(len(steps) for steps, _ in lines)])
    if len(grid) > most:
        grid = grid[np.linspace(0, len(grid) - 1, most).round().astype(int)]
    values = np.empty((len(lines), len(grid)))
    for row, (steps, measured) in zip(values, lines, strict=True):
        finite = np.where(np.isfinite(measured), measured, np.nan)
        row[:] = np.interp(grid, steps, smoothed(finite, smooth), left=np.nan, right=np.nan)
    n = np.isfinite(values).sum(axis=0)
    grid, values, n = grid[n > 0], values[:, n > 0], n[n > 0]
    with np.errstate(all="ignore"):
        mean = np.nansum(values, axis=0) / n
        error = np.sqrt(np.nansum((values - mean) ** 2, axis=0) / (n * (n - 1)))
    margin = error * [t_factor(count - 1) if count > 1 else np.nan for count in n.tolist()]
    return Curve(grid, n, mean, mean - margin, mean + margin)


def smoothed(values: Floats, smooth: float) -> Floats:
    """Below 1, TensorBoard's moving average with that weight. Else the mean of so many points.

    Both look only backwards, and pass over NaN, which stays where it is.
    """
    if smooth in (0, 1):
        return values
    import pandas as pd

    series = pd.Series(values)
    if smooth < 1:
        means = series.ewm(alpha=1 - smooth, ignore_na=True).mean()
    else:
        means = series.rolling(int(smooth), min_periods=1).mean()
    return np.where(np.isnan(values), np.nan, means.to_numpy())


def check_smooth(smooth: Any) -> None:
    is_number = isinstance(smooth, Real) and not isinstance(smooth, bool)
    if not is_number or not (0 <= smooth < 1 or (1 <= smooth < 2**31 and smooth % 1 == 0)):
        raise ValueError(
            "smooth takes a weight from 0 to below 1, as in TensorBoard, or a whole number of "
            f"points to average, not {smooth!r}"
        )
