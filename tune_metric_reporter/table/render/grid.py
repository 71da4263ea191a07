"""Lays rows and columns out within a width."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, NamedTuple

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style

from ...metrics import catalog
from ...metrics.numbers import as_scalar
from ..column import Column, Entry, Role, Use
from ..standings import Standings
from ..text import MISSING, Charset, format_parameter, format_value
from ..trial import TrialSnapshot
from .cell_text import distinct_texts, is_number
from .line_writer import BOLD, DIM, STATUS_STYLES, Line

OLDER = "*"

_ROLE_STYLES = {Role.SCORE: BOLD, Role.TREND: Style(color="cyan")}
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
    """Makes room by folding headers and shortening names, and only then drops columns."""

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
        self._front = set(standings.front)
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
        by_use = sorted(others, key=lambda column: -column.use)
        # First what fits at the tightest: with short names, and every header folded.
        wanted = [column for column in by_use if column.use > Use.DETAIL]
        kept = self._fitting(wanted, width - _span([short_names]), lambda strip: strip.folded)
        # Then undo as much of that as there is room for.
        folded = {header: strip.folded for header, strip in kept.items()}
        layouts = [(names, kept), (names, folded), (short_names, kept)]
        roomy = (pair for pair in layouts if _span([pair[0], *pair[1].values()]) <= width)
        names, kept = next(roomy, (short_names, folded))
        if len(kept) == len(wanted):
            room = width - _span([names, *kept.values()])
            kept |= self._fitting(by_use[len(wanted) :], room, lambda strip: strip)
        return [names, *(kept[column.header] for column in others if column.header in kept)]

    def _fitting(
        self, columns: Sequence[Column], room: int, measured: Callable[[_Strip], _Strip]
    ) -> dict[str, _Strip]:
        kept, misses = {}, 0
        for column in columns:
            strip = self._strip(column)
            if (needed := measured(strip).width + _GAP) <= room:
                kept[column.header] = strip
                room -= needed
            elif (misses := misses + 1) == _MAX_MISSES:
                break
        return kept

    def _strip(self, column: Column) -> _Strip:
        entries = [column.read(trial) for trial in self._trials]
        texts = iter(self._texts(column, [entry.value for entry in entries if entry]))
        cells = [
            self._cell(column, trial, entry, next(texts)) if entry else _Cell(MISSING, DIM)
            for trial, entry in zip(self._trials, entries, strict=True)
        ]
        # Columns only ever widen, so that a live table does not jitter.
        width = max([self._widths.get(column.header, 0), *(cell_len(c.text) for c in cells)])
        self._widths[column.header] = width
        return _Strip(column, [self._charset.clean(column.header)], cells, width)

    def _texts(self, column: Column, values: list[Any]) -> list[str]:
        role, charset = column.role, self._charset
        if role is Role.TREND:
            return list(map(charset.sparkline, values))
        if role in (Role.NAME, Role.STATUS):
            return list(map(charset.clean, values))
        if role is Role.PARETO:
            return ["yes" if is_on_front else "" for is_on_front in values]
        if column.name == catalog.TOTAL_TIME:  # No one needs the fifth digit of a duration.
            return [charset.clean(format_value(value)) for value in values]
        spell = format_parameter if role is Role.PARAMETER else format_value
        return distinct_texts(values, spell, charset, self._max_cell)

    def _cell(self, column: Column, trial: TrialSnapshot, entry: Entry, text: str) -> _Cell:
        role, style = column.role, _ROLE_STYLES.get(column.role)
        if role is Role.NAME and (trial is self._standings.best or trial in self._front):
            style = BOLD
        elif role is Role.STATUS:
            style = STATUS_STYLES.get(entry.value)
        elif role is Role.GOAL and self._standings.goal.scope == "last":
            style = BOLD
        is_text = not is_number(as_scalar(entry.value)) and role is not Role.TREND
        return _Cell(text, DIM if entry.is_older else style, is_text, entry.is_older)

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
