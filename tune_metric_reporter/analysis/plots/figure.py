"""Draws a chart with matplotlib, without pyplot, so that it needs no display and keeps no state."""

import io
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import Formatter, MaxNLocator

from .chart import COLOURS, Chart, Line, Panel, tick_text

FORMATS = (".png", ".svg", ".pdf")

_GREY = "#BBBBBB"
# One panel is about as wide as a column of a paper, so its text needs no scaling there.
_PANEL_INCHES = (4.2, 2.8)
_LEGEND_ROW_INCHES = 0.19
_CHARACTER_INCHES = 0.07
_MOST_COLUMNS = 3
_DOTS_PER_INCH = 200
_FEW_POINTS = 12
# A user's `$` is no formula, even where their own settings would typeset it.
_LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}


class _Figure(Figure):
    def _repr_png_(self) -> bytes:
        """A notebook shows matplotlib's own figures only once pyplot has been used."""
        picture = io.BytesIO()
        self.savefig(picture, format="png", dpi=130)
        return picture.getvalue()


class _ShortTicks(Formatter):
    def format_ticks(self, values: Sequence[float]) -> list[str]:
        spacing = float(np.diff(values).min()) if len(values) > 1 else 0
        return [tick_text(value, spacing or abs(value) or 1) for value in values]

    def __call__(self, x: float, pos: int | None = None) -> str:
        return f"{x:g}"


def figure_of(chart: Chart) -> Figure:
    count = len(chart.panels)
    columns = 2 if count == 4 else min(count, _MOST_COLUMNS)
    rows = math.ceil(count / columns)
    labels = [*chart.legend, *filter(None, [chart.crowd])]
    entry_inches = 0.6 + _CHARACTER_INCHES * max(map(len, labels))
    width = max(_PANEL_INCHES[0] * columns, entry_inches)
    legend_rows = math.ceil(len(labels) / int(width / entry_inches))
    legend_inches = _LEGEND_ROW_INCHES * (legend_rows + bool(chart.caption)) + 0.1
    height = _PANEL_INCHES[1] * rows + legend_inches
    figure = _Figure(figsize=(width, height), dpi=_DOTS_PER_INCH, layout="constrained")
    first = None
    for at, panel in enumerate(chart.panels):
        axes = figure.add_subplot(rows, columns, at + 1, sharex=first)
        first = first or axes
        _draw_panel(axes, panel, chart)
    colours = [*COLOURS[: len(chart.legend)], _GREY]
    # matplotlib would drop a label that begins with an underscore, so they are set afterwards.
    legend = figure.legend(
        [Line2D([], [], color=colour, linewidth=2) for colour in colours[: len(labels)]],
        ["label"] * len(labels),
        title=chart.caption,
        loc="outside lower center",
        ncols=math.ceil(len(labels) / legend_rows),
        frameon=False,
        fontsize=8.5,
        title_fontsize=8.5,
        handlelength=1.5,
        columnspacing=1.4,
    )
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, **_LITERAL)
    legend.get_title().set(color="#555555", **_LITERAL)
    return figure


def _draw_panel(axes: Axes, panel: Panel, chart: Chart) -> None:
    low, high = panel.limits()
    for line in panel.lines:
        _draw_line(axes, line, low if panel.log else -math.inf)
    if panel.log:
        axes.set_yscale("log")
    else:
        axes.yaxis.set_major_locator(MaxNLocator(7, steps=[1, 2, 2.5, 5, 10]))
        axes.yaxis.set_major_formatter(_ShortTicks())
    axes.set_ylim(low, high)
    are_whole = all((line.curve.step % 1 == 0).all() for line in panel.lines)
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 2.5, 5, 10], integer=are_whole))
    axes.xaxis.set_major_formatter(_ShortTicks())
    axes.margins(x=0.02)
    axes.set_xlabel(chart.x_title, fontsize=9.5, **_LITERAL)
    axes.set_ylabel(panel.title, fontsize=9.5 if len(panel.title) < 36 else 7, **_LITERAL)
    axes.tick_params(which="both", labelsize=8.5)
    axes.grid(color="#E8E8E8", linewidth=0.6)
    axes.set_axisbelow(True)
    for side in ("top", "right"):
        axes.spines[side].set_visible(False)


def _draw_line(axes: Axes, line: Line, floor: float) -> None:
    step, n, mean, low, high = line.curve
    is_sparse = len(step) <= (1 if line.place is None else _FEW_POINTS)
    style: dict[str, Any] = {"marker": "o" if is_sparse else None, "markersize": 2.5}
    if line.place is None:
        axes.plot(step, mean, color=_GREY, linewidth=0.6, alpha=0.6, zorder=1, **style)
        return
    style |= {"color": COLOURS[line.place], "linewidth": 1.5, "zorder": 3}
    is_whole = n == n.max()
    low = np.maximum(low, floor)
    band: dict[str, Any] = {"color": style["color"], "linewidth": 0, "zorder": 2}
    if n.max() > 1:
        axes.fill_between(step, low, high, where=is_whole, alpha=0.16, **band)
    axes.plot(step, np.where(is_whole, mean, np.nan), **style)
    if not is_whole.all():
        # Dotted where some repeats have ended, and up to the neighbouring point so that it joins.
        is_dotted = np.convolve(~is_whole, [1, 1, 1])[1:-1] > 0
        axes.plot(step, np.where(is_dotted, mean, np.nan), linestyle=":", **style)
        axes.fill_between(step, low, high, where=is_dotted, alpha=0.06, **band)


def check_file(out: str | os.PathLike[str]) -> Path:
    path = Path(out).expanduser()
    if path.suffix.lower() not in FORMATS:
        raise ValueError(f"A plot's file ends in .png, .svg or .pdf, unlike {path.name!r}.")
    return path


def save(figure: Figure, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    # Publishers refuse the Type 3 fonts that matplotlib puts in a PDF by default.
    with matplotlib.rc_context({"pdf.fonttype": 42}):
        figure.savefig(path)
