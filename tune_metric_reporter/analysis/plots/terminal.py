"""Draws a chart as text, with plotext."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import plotext
from rich.color import Color
from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Text

from ...table.text import Charset
from ..curves import Floats
from .chart import COLOURS, Chart, Panel, tick_text

# Where there is no colour, each line has a character of its own.
_MARKS, _CROWD_MARK = "*o+x#%@", "."
_GREY = (128, 128, 128)
# More bands than this would hide each other, since a character has only one colour.
_MOST_BANDS = 3
_MOST_WIDTH = 140
_ASCII_FRAME = str.maketrans("─│┌┐└┘┬┴├┤┼", "-|+++++++++")


class TerminalPlot:
    """A rich renderable."""

    def __init__(self, chart: Chart) -> None:
        self._chart = chart

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        chart, charset = self._chart, Charset.of(options.encoding)
        is_rich = bool(console.color_system) and not console.no_color and not options.ascii_only
        width = max(min(options.max_width, _MOST_WIDTH), 30)
        height = max(min((console.height - 4) // len(chart.panels) - 2, 20), 12)
        for panel in chart.panels:
            yield Text(charset.clean(panel.title), style="bold")
            drawing = _drawn(chart, panel, (width, height), is_rich, options.ascii_only)
            for row in drawing.splitlines():
                text = Text.from_ansi(row, no_wrap=True, overflow="crop")
                text.rstrip()
                yield text
        yield Text(charset.clean(chart.x_title).center(width).rstrip())
        yield from self._legend(charset, is_rich, width)
        if chart.caption:
            is_all = len(chart.legend) <= _MOST_BANDS
            yield Text(chart.caption + ("" if is_all else "; bands for the first three"), "dim")

    def _legend(self, charset: Charset, is_rich: bool, width: int) -> Iterator[Text]:
        chart = self._chart
        entries = [
            ("━━" if is_rich else 2 * _MARKS[place], COLOURS[place], label)
            for place, label in enumerate(chart.legend)
        ]
        if chart.crowd:
            entries.append(("━━" if is_rich else 2 * _CROWD_MARK, "#808080", chart.crowd))
        row = Text()
        for mark, colour, label in entries:
            entry = Text.assemble((mark, colour), " ", charset.clean(label))
            if row and row.cell_len + 3 + entry.cell_len > width:
                yield row
                row = Text()
            row = Text("   ").join([row, entry]) if row else entry
        yield row


def _drawn(
    chart: Chart, panel: Panel, size: tuple[int, int], is_rich: bool, ascii_only: bool
) -> str:
    limits = panel.limits()

    # plotext's own log scale moves given ticks to the wrong place, so values are scaled here.
    def scaled(values: Floats) -> Floats:
        clipped = np.clip(values, *limits)
        return np.log10(clipped) if panel.log else clipped

    low, high = scaled(np.array(limits))
    all_steps = np.concatenate([line.curve.step for p in chart.panels for line in p.lines])
    left, right = float(all_steps.min()), float(all_steps.max())
    left, right = (left, right) if left < right else (left - 1, right + 1)
    plotext.clear_figure()
    plotext.theme("clear")
    plotext.limit_size(False, False)
    plotext.plot_size(*size)
    plotext.xlim(left, right)
    plotext.ylim(low, high)
    are_whole = bool((all_steps % 1 == 0).all())
    plotext.xticks(*_ticks(left, right, size[0] // 12, are_whole))
    rows = size[1] // 2 - 1
    plotext.yticks(*(_log_ticks(low, high, rows) if panel.log else _ticks(low, high, rows)))
    columns = np.linspace(left, right, 2 * size[0])
    for line in panel.lines[-_MOST_BANDS:]:
        step, _, _, lows, highs = line.curve
        bottoms, tops = (
            scaled(np.interp(columns, step, edge, left=np.nan, right=np.nan))
            for edge in (lows, highs)
        )
        heights = np.linspace(low, high, 2 * size[1])[:, None]
        at_height, at_column = np.nonzero((bottoms <= heights) & (heights <= tops))
        if len(at_column):
            points = columns[at_column].tolist(), heights[at_height, 0].tolist()
            plotext.scatter(*points, marker="." if ascii_only else "·", color=_rgb(line.place))
    for line in panel.lines:
        step, mean = line.curve.step, line.curve.mean
        # No more points than there are columns to draw them in.
        shown = np.unique(np.linspace(0, len(step) - 1, 2 * size[0]).round().astype(int))
        mark = _CROWD_MARK if line.place is None else _MARKS[line.place]
        points = step[shown].tolist(), scaled(mean[shown]).tolist()
        plotext.plot(
            *points,
            marker="hd" if is_rich and line.place is not None else mark,
            color=_rgb(line.place),
        )
    drawing: str = plotext.build()
    return drawing.translate(_ASCII_FRAME) if ascii_only else drawing


def _rgb(place: int | None) -> tuple[int, ...]:
    return _GREY if place is None else tuple(Color.parse(COLOURS[place]).get_truecolor())


def _ticks(
    low: float, high: float, most: int, are_whole: bool = False
) -> tuple[Sequence[float], list[str]]:
    """Round values: multiples of 1, 2 or 5 times a power of ten."""
    least_spacing = max((high - low) / max(most, 2), 1 if are_whole else 0)
    power = 10.0 ** math.floor(math.log10(least_spacing))
    spacing = next(k * power for k in (1, 2, 5, 10) if k * power >= least_spacing)
    ticks = [k * spacing for k in range(math.ceil(low / spacing), math.floor(high / spacing) + 1)]
    return ticks, [tick_text(tick, spacing) for tick in ticks]


def _log_ticks(low: float, high: float, most: int) -> tuple[Sequence[float], list[str]]:
    """`low`, `high` and the places returned are exponents of ten."""
    if high - low >= 2:
        exponents, _ = _ticks(low, high, most, are_whole=True)
        return exponents, [tick_text(10**exponent, 10**exponent) for exponent in exponents]
    values, texts = _ticks(10**low, 10**high, most)
    return [math.log10(value) for value in values], texts
