"""Decides what a plot shows, whichever library draws it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...metrics.notices import logger, quoted
from ...stored.store import ExperimentError
from ...table.text import Charset, counted
from ..comparison import Comparison
from ..curves import Curve, aligned
from ..reading import missing_mode, title_of

#: Okabe and Ito's colours, which stay apart under colour blindness. Their yellow is too faint.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#7F7F00")

_LONGEST_LABEL = 90
# Two repeats have a band 25 standard errors high, which would flatten every line.
_MOST_ROOM_FOR_BANDS = 0.45
# A loss can explode to the end of the floats, where both libraries' axes overflow.
_LARGEST_VALUE = 1e200
_TEXT = Charset.of("utf-8")


@dataclass(frozen=True)
class Line:
    #: Its place in the legend and in `COLOURS`, or None for one of the crowd.
    place: int | None
    curve: Curve


@dataclass(frozen=True)
class Panel:
    title: str
    #: In the order to draw them, the best last.
    lines: list[Line]
    log: bool

    def limits(self) -> tuple[float, float]:
        """Room for every line, and for as much of the bands as leaves the lines readable."""
        means = np.concatenate([line.curve.mean for line in self.lines])
        banded = [line.curve for line in self.lines if line.place is not None]
        bands = (edge[c.n == c.n.max()] for c in banded for edge in (c.low, c.high))
        edges = np.concatenate([means, *bands])
        edges = edges[np.isfinite(edges)]
        if self.log:
            means, edges = np.log10(means), np.log10(edges[edges > 0])
        room = _MOST_ROOM_FOR_BANDS * np.ptp(means) or np.inf
        low, high = max(edges.min(), means.min() - room), min(edges.max(), means.max() + room)
        margin = 0.03 * (high - low) or 0.05 * abs(high) or 1
        low, high = float(low - margin), float(high + margin)
        return (10**low, 10**high) if self.log else (low, high)


@dataclass(frozen=True)
class Chart:
    x_title: str
    panels: list[Panel]
    legend: list[str]
    #: What the lines without a colour are, if there are any.
    crowd: str | None
    #: What a line and its band mean, if there are repeats.
    caption: str | None


def chart_of(
    comparison: Comparison, names: Sequence[str], x: str | None, smooth: float, log: bool
) -> Chart:
    """The best settings get a colour and a name each. The rest are drawn as a crowd."""
    courses = comparison.courses
    drawn = []
    for setting in comparison.settings:
        curves = [_drawable(courses.curves(setting.trials, name, x), smooth, log) for name in names]
        if any(len(curve.step) for curve in curves):
            drawn.append((setting, curves))
    named = [setting for setting, _ in drawn[: len(COLOURS)]]
    panels = []
    for at, name in enumerate(names):
        lines = [
            Line(place if place < len(named) else None, curves[at])
            for place, (_, curves) in enumerate(drawn)
            if len(curves[at].step)
        ]
        if not lines:
            number = "positive number, which a log scale needs," if log else "number"
            beside = f" beside {quoted(x)}" if x else ""
            raise ExperimentError(f"No trial has a {number} for {quoted(name)}{beside}.")
        title = _plain(title_of(name)) + (" (smoothed)" if smooth not in (0, 1) else "")
        panels.append(Panel(title, lines[::-1], log))
    counts = [max(int(curve.n.max(initial=0)) for curve in curves) for _, curves in drawn]
    counts = counts[: len(named)]
    legend = [_plain(comparison.label(setting)) for setting in named]
    caption = None
    if len(set(counts)) > 1:
        legend = [f"{label} (n={n})" for label, n in zip(legend, counts, strict=True)]
        caption = "mean and 95% interval"
    elif counts[0] > 1:
        caption = f"mean and 95% interval of {counts[0]} repeats"
    others = len(drawn) - len(named)
    if others and not courses.goal.mode:
        logger.warning(
            f"The first settings are in colour, not the best. {missing_mode(courses.goal)}"
        )
    noun = "other setting" if comparison.grouping.has_repeats else "other trial"
    x_title = _plain(title_of(x)) if x else courses.step_title
    return Chart(x_title, panels, legend, counted(others, noun) if others else None, caption)


def _drawable(repeats: Sequence[dict[float, float]], smooth: float, log: bool) -> Curve:
    curve = aligned(repeats, smooth)
    is_kept = (curve.mean > (1 / _LARGEST_VALUE if log else -_LARGEST_VALUE)) & (
        curve.mean < _LARGEST_VALUE
    )
    # Repeats seldom begin and end on the very same step. The mean of those that happen to stick
    # out by one result would only put a hook on each end of the line.
    spans = [(min(points), max(points), len(points)) for points in repeats if len(points) > 1]
    if len(spans) > 1:
        slack = 1.5 * max((last - first) / (count - 1) for first, last, count in spans)
        firsts, lasts, _ = zip(*spans, strict=True)
        start = max(first for first in firsts if first <= min(firsts) + slack)
        end = min(last for last in lasts if last >= max(lasts) - slack)
        if start < end and sum(start <= step <= end for step in curve.step) > 1:
            is_kept &= (curve.step >= start) & (curve.step <= end)
    return Curve._make(column[is_kept] for column in curve)


def _plain(text: str) -> str:
    return _TEXT.clip(_TEXT.clean(text), _LONGEST_LABEL)


def tick_text(value: float, spacing: float) -> str:
    """Such as `1.5M`, with just enough digits for ticks that are `spacing` apart."""
    size = abs(value)
    if size < spacing / 1000:
        return "0"
    digits = max(int(np.floor(np.log10(size)) - np.floor(np.log10(spacing))) + 2, 1)
    for scale, suffix in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")):
        if scale <= size < 1000 * scale:
            return f"{value / scale:.{max(digits, 3)}g}{suffix}"
    return f"{value:.{max(digits, 3)}g}"
