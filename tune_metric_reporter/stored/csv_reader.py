"""Reads progress.csv, as Ray wrote it or as a spreadsheet saved it again."""

import codecs
import csv
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import compress, islice
from operator import not_
from typing import BinaryIO, NamedTuple

from ..metrics import catalog
from ..metrics.notices import quoted
from ..writers.csv_cells import Records, cell_text
from .csv_values import AmbiguousNumber, cell_value, decimal_mark, plain_numbers
from .result_file import NOT_UTF8, Result, ResultFile, UnreadableFile

_SEPARATORS = ",;\t|"
_TITLE_LINES = 20
_TUNES_COLUMN = re.compile(rb"\b(?:training_iteration|time_total_s|trial_id)\b")
_UNDECODED = re.compile("[\udc80-\udcff]")
# An id such as 12345e67 is no number.
_TEXT_COLUMNS = frozenset(
    {"trial_id", "experiment_id", "experiment_tag", "date", "hostname", "node_ip"}
)
# Their columns are gathered again, since they hold no metrics.
_GROUPS = (catalog.ALIASES, catalog.CONFIG)


class _Row(NamedTuple):
    line: int
    cells: list[str]


class CsvResults(ResultFile):
    """Gives flat results. A quoted cell may span lines, so rows are always found from the top."""

    _names: list[str]
    _separator = ","
    _decimal_mark: str | None = None
    _lines_read = 0
    _trial_id: str | None = None

    def _results(self, file: BinaryIO, last: int | None) -> Iterator[Result]:
        # The header is read each time, because it can widen in place.
        if not self._read_header(file):
            return
        if self._decimal_mark is None:
            self._decimal_mark = self._find_decimal_mark(file)
        rows = self._rows(file)
        if last is not None:
            latest = deque(rows, maxlen=last)
            self.is_complete, rows = len(latest) < last, iter(latest)
        yield from filter(None, map(self._result, rows))

    def _read_header(self, file: BinaryIO) -> bool:
        top = list(islice(self._lines(file, 0), _TITLE_LINES))
        filled = [at for at, line in enumerate(top) if _decoded(line).strip()]
        if not filled:
            return False
        at = next((at for at in filled if _TUNES_COLUMN.search(top[at])), filled[0])
        self._separator = max(_SEPARATORS, key=_decoded(top[at]).count)
        start = sum(map(len, top[:at]))
        records = Records(map(_decoded, self._lines(file, start)), self._separator)
        header = next(iter(records))
        if not records.is_ended:
            return False
        self._names = [cell_text(name.strip()) for name in header]
        self._check_header(at + 1)
        self._grouped = [name for name in self._names if name.partition("/")[0] in _GROUPS]
        #: For each column, whether it held a number in the row before.
        self._is_numeric = [False] * len(self._names)
        if not self.offset:
            self._lines_read = at + records.lines_read
            self.offset = sum(map(len, islice(self._lines(file, 0), self._lines_read)))
        return True

    def _check_header(self, line: int) -> None:
        names = list(filter(None, self._names))
        if _UNDECODED.search("".join(names)):
            raise UnreadableFile(f"line {line}: {NOT_UTF8}")
        if 2 * sum(name.lstrip("-").replace(".", "").isdigit() for name in names) >= len(names):
            raise UnreadableFile(f"line {line} is no header of column names")
        if len(set(names)) < len(names):
            twice = next(name for name in names if names.count(name) > 1)
            raise UnreadableFile(f"line {line} names two columns {quoted(twice)}")

    def _find_decimal_mark(self, file: BinaryIO) -> str | None:
        lines = map(_decoded, self._lines(file, self.offset))
        with suppress(csv.Error):  # `_rows` reports it.
            rows = Records(lines, self._separator)
            cells = (pair for row in rows for pair in zip(self._names, row, strict=False))
            return decimal_mark(cells, self._separator)
        return None

    def _rows(self, file: BinaryIO) -> Iterator[_Row]:
        end, lines_before = self.offset, self._lines_read

        def lines() -> Iterator[str]:
            nonlocal end
            for line in self._lines(file, end):
                end += len(line)
                yield _decoded(line)

        records = Records(lines(), self._separator)
        try:
            for cells in records:
                line = lines_before + records.line
                if records.is_in_quotes and records.lines_read > records.line:
                    self._report(line, "skipped with the rest, because a quote is never closed")
                if records.is_in_quotes or not (records.is_ended or len(cells) >= len(self._names)):
                    return  # It is still being written.
                yield _Row(line, cells)
                # Without a line end the last cell may yet grow, so the row is read again.
                if records.is_ended:
                    self.offset, self._lines_read = end, lines_before + records.lines_read
        except csv.Error as error:
            raise UnreadableFile(f"line {lines_before + records.lines_read}: {error}") from None

    def _result(self, row: _Row) -> Result | None:
        text = "".join(row.cells)
        if not text.isascii() and _UNDECODED.search(text):
            self._report(row.line, f"skipped, because {NOT_UTF8}")
            return None
        result = self._usual_values(row) or self._any_values(row)
        for name in filter(result.__contains__, self._grouped):
            group, _, key = name.partition("/")
            value = result.pop(name)
            if key:
                result.setdefault(group, {})[key] = value
        return result

    def _usual_values(self, row: _Row) -> Result | None:
        """The quick way, for a row that has its numbers where the row before had them."""
        names, is_numeric = self._names, self._is_numeric
        if len(row.cells) != len(names) or self._decimal_mark == ",":
            return None
        numbers = plain_numbers(list(compress(row.cells, is_numeric)))
        if not numbers:
            return None
        result = dict.fromkeys(names)
        result.update(zip(compress(names, is_numeric), numbers, strict=True))
        for name, cell in compress(zip(names, row.cells, strict=True), map(not_, is_numeric)):
            if name and cell.strip():
                result[name] = self._value(name, cell, row.line)
            else:
                result.pop(name, None)
        return result

    def _any_values(self, row: _Row) -> Result:
        pairs = zip(self._names, row.cells, strict=False)
        cells = {name: cell for name, cell in pairs if name and cell.strip()}
        if all(name == cell.strip() for name, cell in cells.items()):
            return {}  # An empty row, or the header again.
        if len(row.cells) < len(self._names) or "".join(row.cells[len(self._names) :]).strip():
            cells = self._aligned_part(row, cells)
        self._trial_id = cells.get("trial_id", self._trial_id)
        result = {name: self._value(name, cell, row.line) for name, cell in cells.items()}
        self._is_numeric = [type(result.get(name)) in (int, float) for name in self._names]
        return result

    def _aligned_part(self, row: _Row, cells: dict[str, str]) -> dict[str, str]:
        """After a restore Ray writes other keys under the old header, the top-level ones first."""
        misfit = f"{len(row.cells):,} cells under {len(self._names):,} headers"
        trial_id = cells.get("trial_id", self._trial_id)
        is_shifted = cells.get("done", "true").strip().lower() not in ("true", "false")
        if is_shifted or self._trial_id not in (None, trial_id) or len(row.cells) == 1:
            self._report(row.line, f"skipped, because its {misfit} do not line up")
            return {}
        kept = {name: cell for name, cell in cells.items() if "/" not in name}
        left_out = ", so its nested metrics are left out" if len(kept) < len(cells) else ""
        self._report(row.line, f"it has {misfit}{left_out}")
        return kept

    def _value(self, name: str, cell: str, line: int) -> object:
        if name in _TEXT_COLUMNS or name.startswith(catalog.ALIASES):
            return cell_text(cell)
        try:
            return cell_value(cell, self._decimal_mark)
        except AmbiguousNumber:
            self._report(
                line,
                f"{quoted(cell)} under {quoted(name)} is read as text; "
                "save numbers in a plain format, such as -1234.5",
            )
            return cell


def _decoded(line: bytes) -> str:
    return line.removeprefix(codecs.BOM_UTF8).decode(errors="surrogateescape")
