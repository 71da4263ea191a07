"""Lays rows and columns out within a width."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style

from ..columns import Column, Role
from ..standings import Standings
from ..text import MISSING, Charset, format_parameter, format_value, plain
from ..trial import TrialSnapshot

Line = list[Segment]

BOLD, DIM = Style(bold=True), Style(dim=True)
STATUS_STYLES = {
    "RUNNING": Style(color="green"),
    "PAUSED": Style(color="yellow"),
    "PENDING": DIM,
    "ERROR": Style(color="red"),
}
OLDER = "*"

_ROLE_STYLES = {Role.GOAL: BOLD, Role.TREND: Style(color="cyan")}
# The first of the two spaces after a cell holds the mark of an older value.
_GAP = 2
_NARROWEST_NAME = 10
# Only a longer header is folded inside a name.
_LONG_HEADER = 14
# With thousands of metrics, the search for one more that fits has to end.
_MAX_MISSES = 8


class _Cell(NamedTuple):
    text: str
    style: Style | None = None
    is_text: bool = False
    older: bool = False


@dataclass
class _Strip:
    """A column with its cells."""

    column: Column
    header: list[str]
    cells: list[_Cell]
    cell_width: int

    @property
    def width(self) -> int:
        return max(self.cell_width, *map(cell_len, self.header))

    @property
    def folded(self) -> "_Strip":
        """With the header on two lines, if that is narrower."""
        text = self.header[0]
        joints = r"[ /_](?=.)" if len(text) > _LONG_HEADER else r"[ /](?=.)"
        breaks = [match.end() for match in re.finditer(joints, text)]
        options = [[text], *([text[:at].rstrip(), text[at:]] for at in breaks)]
        strips = (_Strip(self.column, lines, self.cells, self.cell_width) for lines in options)
        return min(strips, key=lambda strip: strip.width)


class Grid:
    """Makes room by shortening names, then by folding headers, and only then drops columns."""

    def __init__(
        self,
        standings: Standings,
        trials: Sequence[TrialSnapshot],
        width: int,
        charset: Charset,
        max_cell: int,
        widths: dict[str, int],
    ) -> None:
        self._standings, self._trials = standings, trials
        self._charset, self._max_cell, self._widths = charset, max_cell, widths
        self._strips = self._fit(width)
        shown = {strip.column.header for strip in self._strips}
        self.dropped = [column for column in standings.columns if column.header not in shown]
        self.has_older = any(cell.older for strip in self._strips for cell in strip.cells)

    def lines(self) -> list[Line]:
        depth = max(len(strip.header) for strip in self._strips)
        lines: list[Line] = [[] for _ in range(depth + len(self._trials))]
        for strip in self._strips:
            width, left = strip.width, any(cell.is_text for cell in strip.cells)
            header = [_Cell(text, BOLD) for text in ([""] * depth + strip.header)[-depth:]]
            left = left or strip.column.role in (Role.NAME, Role.STATUS, Role.TREND)
            for line, cell in zip(lines, header + strip.cells, strict=True):
                padding = " " * (width - cell_len(cell.text))
                text = cell.text + padding if left else padding + cell.text
                text += (OLDER if cell.older else "").ljust(_GAP)
                line.append(Segment(text, cell.style))
        for line in lines:
            while line and not line[-1].text.strip():
                line.pop()
            line[-1:] = [Segment(last.text.rstrip(), last.style) for last in line[-1:]]
        lines.insert(depth, [Segment(self._charset.rule * (_span(self._strips) - 1), DIM)])
        return lines

    def _fit(self, width: int) -> list[_Strip]:
        name_column, *others = self._standings.columns
        names = self._strip(name_column)
        short_names = self._shortened(names, max(width // 3, min(_NARROWEST_NAME, width - 1)))
        kept, misses = {}, 0
        room = width - _span([short_names])
        for column in sorted(others, key=lambda column: -column.use):
            strip = self._strip(column)
            if (needed := strip.folded.width + _GAP) <= room:
                kept[column.header] = strip
                room -= needed
            elif (misses := misses + 1) == _MAX_MISSES:
                break
        strips = [names, *(kept[column.header] for column in others if column.header in kept)]
        if _span(strips) > width:
            strips[0] = short_names
        for at in sorted(range(1, len(strips)), key=lambda at: -_saving(strips[at])):
            if _span(strips) > width:
                strips[at] = strips[at].folded
        return strips

    def _strip(self, column: Column) -> _Strip:
        cells = [self._cell(column, trial) for trial in self._trials]
        # Columns only ever widen, so that a live table does not jitter.
        width = max([self._widths.get(column.header, 0), *(cell_len(c.text) for c in cells)])
        self._widths[column.header] = width
        return _Strip(column, [self._charset.clean(column.header)], cells, width)

    def _cell(self, column: Column, trial: TrialSnapshot) -> _Cell:
        reading, role, charset = column.read(trial), column.role, self._charset
        if reading is None:
            return _Cell(MISSING, DIM)
        if role is Role.TREND:
            return _Cell(charset.sparkline(reading.value), _ROLE_STYLES[role])
        if role is Role.NAME:
            return _Cell(charset.clean(trial.name), BOLD if trial is self._standings.best else None)
        if role is Role.STATUS:
            return _Cell(charset.clean(reading.value), STATUS_STYLES.get(reading.value))
        value = plain(reading.value)
        text = format_parameter(value) if role is Role.PARAMETER else format_value(value)
        is_text = not isinstance(value, int | float)
        if is_text:
            # Paths differ at their ends.
            text = charset.clip(charset.clean(text), self._max_cell, keep_end="/" in text)
        style = DIM if reading.older else _ROLE_STYLES.get(role)
        return _Cell(text, style, is_text, reading.older)

    def _shortened(self, names: _Strip, limit: int) -> _Strip:
        """Without the words that all trials' names start with."""
        charset = self._charset
        prefix = charset.clean(_shared_start([trial.name for trial in self._standings.trials]))
        cells = names.cells
        if names.cell_width > _NARROWEST_NAME and len(prefix) > len(charset.ellipsis):
            cells = [c._replace(text=charset.ellipsis + c.text[len(prefix) :]) for c in cells]
        cells = [c._replace(text=charset.clip(c.text, limit, keep_end=True)) for c in cells]
        width = max((cell_len(cell.text) for cell in cells), default=0)
        return _Strip(names.column, [charset.clip(names.header[0], limit)], cells, width)


def _shared_start(names: Sequence[str]) -> str:
    # What the first and the last in order share, all between them do.
    pairs = zip(min(names).split("_")[:-1], max(names).split("_")[:-1], strict=False)
    return "".join(f"{word}_" for word, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))


def _span(strips: Sequence[_Strip]) -> int:
    return sum(strip.width + _GAP for strip in strips) - 1


def _saving(strip: _Strip) -> int:
    return strip.width - strip.folded.width
