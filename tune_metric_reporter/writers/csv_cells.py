"""The cells of progress.csv: how values are written, and how rows are told apart."""

import csv
import re
from collections.abc import Iterable, Iterator
from typing import Any

# Apostrophes count too, so that taking one off again always gives the original text.
_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[=+\-@])")
_NUMBER = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?|-inf")
_NEEDS_QUOTES = re.compile(r'[",\r\n]')


def as_cell(value: Any) -> str:
    """The content of the cell for a plain value."""
    if type(value) is str:
        is_formula = _FORMULA.match(value) and not _NUMBER.fullmatch(value)
        return "'" + value if is_formula else value
    return "" if value is None else repr(value)


def cell_text(cell: str) -> str:
    """Undoes `as_cell` for text."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def in_quotes(cell: str) -> str:
    """A cell as it stands in the file."""
    return '"' + cell.replace('"', '""') + '"' if _NEEDS_QUOTES.search(cell) else cell


class Records:
    """The rows of a CSV file, without its blank lines."""

    def __init__(self, lines: Iterable[str], separator: str = ",") -> None:
        # One cell holds a whole list, and the default limit is 128 KB.
        csv.field_size_limit(max(csv.field_size_limit(), 2**31 - 1))
        self._reader = csv.reader(self._watch(lines), delimiter=separator)
        #: The line on which the latest row begins.
        self.line = 0
        #: Whether a line end follows the latest row.
        self.is_ended = True
        #: Whether the file ends between the quotes of one of its cells.
        self.is_in_quotes = False

    @property
    def lines_read(self) -> int:
        return self._reader.line_num

    def __iter__(self) -> Iterator[list[str]]:
        start = self._reader.line_num
        for row in self._reader:
            self.line, start = start + 1, self._reader.line_num
            if row:
                yield row

    def _watch(self, lines: Iterable[str]) -> Iterator[str]:
        for line in lines:
            self.is_ended = line.endswith(("\n", "\r"))
            yield line
        # The reader asks for another line before giving a row only if a quote is open.
        self.is_ended, self.is_in_quotes = False, True
