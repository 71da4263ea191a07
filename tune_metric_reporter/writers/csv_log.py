"""Writes a trial's progress.csv, whose header widens as new keys arrive.

Widening rewrites the file. Where keys keep arriving that would take quadratic time, so the
header then gets unnamed spare columns, which later keys take over in place:

    a,b,,,,________     `_` is a space: room for the names
    a,b,new,,,_____     the same length, and the same number of columns

Closing the log drops the spare columns.
"""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..metrics.flatten import picker
from ..metrics.limits import MAX_VALUES
from ..metrics.notices import Notices, quoted
from .csv_cells import Records, as_cell, cell_text, in_quotes
from .csv_summaries import value_cell
from .file_names import PROGRESS_CSV
from .folders import TrialFolder
from .json_lines import scan_logged
from .kept_keys import KeptKeys
from .replace import replacing
from .text_log import TextLog
from .value_text import printer_for

MAX_COLUMNS = MAX_VALUES

# Spare columns begin once rewrites have copied this many times the file, plus the allowance.
_COPIES = 3
_ALLOWANCE_BYTES = 2**20
_MIN_SPARE_COLUMNS = 32
_KEPT_LAYOUTS = 8

# Column names, and the cells under them as they stand in the file.
Row = tuple[Sequence[str], Sequence[str]]
# A row's paths, and the function that puts its cells in the header's order.
Layout = tuple[Sequence[str], Callable[[Sequence[str]], Sequence[str]]]


class CsvLog(TextLog[Row]):
    def __init__(self, folder: TrialFolder, notices: Notices, kept: KeptKeys) -> None:
        super().__init__(PROGRESS_CSV, folder, notices)
        self._kept = kept
        self._names: list[str] = []
        self._column_of: dict[str, int] = {}
        self._spare_columns = self._spare_bytes = 0
        # Where the last name ends in the header, and how much all rewrites have copied, in bytes.
        self._names_end = self._copied = 0
        # By the id of the paths, of which rows of one shape share a list.
        self._layouts: dict[int, Layout] = {}

    def _row_of(self, result: Mapping[Any, Any]) -> Row:
        shape, values, _ = scan_logged(result, self._notices)
        printer = printer_for(shape, self._kept)
        return printer.paths, printer.texts(values, False, self._text_of)

    def close(self) -> None:
        super().close()
        if self._spare_columns:
            self._rewrite(self._names)

    def _text_of(self, value: Any, path: str) -> str:
        return in_quotes(value_cell(value, path, self._notices))

    def _rows_in(self, path: Path) -> Iterator[Row]:
        rows = _whole_rows(path)
        header = next(rows, [])
        for row in rows:
            pairs = zip(_named(header, len(row)), row, strict=False)
            filled = [(name, in_quotes(cell)) for name, cell in pairs if cell]
            yield tuple(name for name, _ in filled), tuple(cell for _, cell in filled)

    def _trial_id_in(self, row: Row) -> object:
        cell = dict(zip(*row, strict=True)).get("trial_id")
        return cell and cell_text(cell)

    def _size_of(self, record: Row) -> int:
        return sum(map(len, record[1])) + 64 * len(record[1])

    def _repair(self, path: Path) -> None:
        rows = _whole_rows(path)
        header = next(rows, [])
        # After a restore, Ray's own logger writes rows that are wider than its header.
        width = max(map(_filled_width, rows), default=0)
        names = _named(header[: _filled_width(header)], width)
        if path.stat().st_size:
            self._rewrite(names)
        else:
            self._adopt(names)

    def _bytes_of(self, record: Row) -> bytes:
        paths, cells = record
        if not cells:
            return b""
        _, in_order = self._layouts.get(id(paths)) or self._lay_out(paths)
        return _encoded(_line(in_order([*cells, ""])))

    def _lay_out(self, paths: Sequence[str]) -> Layout:
        self._widen([path for path in paths if path not in self._column_of])
        # A column that the row has no cell for takes the last one, which is the empty cell.
        cell_of = [len(paths)] * (len(self._names) + self._spare_columns)
        for cell, path in enumerate(paths):
            if path in self._column_of:
                cell_of[self._column_of[path]] = cell
        if len(self._layouts) >= _KEPT_LAYOUTS:
            self._layouts.clear()
        return self._layouts.setdefault(id(paths), (paths, picker(cell_of)))

    def _widen(self, new: list[str]) -> None:
        """Gives each new name a column."""
        room = max(MAX_COLUMNS - len(self._names), 0)
        if len(new) > room:
            self._notices.once(
                "columns",
                f"Left {quoted(new[room])} and later new keys out of {PROGRESS_CSV}: "
                f"it may have {MAX_COLUMNS:,} columns.",
            )
            new = new[:room]
        if not new or self._take_spare_columns(new):
            return
        size = os.path.getsize(self._name)
        self._rewrite(self._names + new, self._copied > _COPIES * size + _ALLOWANCE_BYTES)
        self._copied += size

    def _take_spare_columns(self, new: list[str]) -> bool:
        """Writes new names over the header's spare room, if they fit."""
        added = b"," + _header(new)
        left = self._spare_columns - len(new)
        # The last spare column holds the spaces, so it is never taken.
        if left < 1 or len(added) - len(new) > self._spare_bytes:
            return False
        with open(self._name, "r+b", buffering=0) as file:
            file.seek(self._names_end)
            file.write(added + b"," * left)
        self._column_of.update((name, at) for at, name in enumerate(new, len(self._names)))
        self._names += new
        self._names_end += len(added)
        self._spare_columns = left
        self._spare_bytes -= len(added) - len(new)
        return True

    def _rewrite(self, names: list[str], with_spares: bool = False) -> None:
        """Writes the file anew under these names, which begin with the present ones."""
        header = _header(names)
        spare_columns = max(len(names), _MIN_SPARE_COLUMNS) if with_spares else 0
        spare_bytes = 2 * spare_columns * len(header) // max(len(names), 1)
        width = len(names) + spare_columns
        path = Path(self._name)
        with replacing(path, self._folder.drafts) as draft, draft.open("wb") as file:
            if names:
                file.write(header + b"," * spare_columns + b" " * spare_bytes + b"\r\n")
            rows = _whole_rows(path)
            next(rows, None)
            for row in rows:
                cells = [cell and in_quotes(cell) for cell in row[:width]]
                file.write(_encoded(_line(cells + [""] * (width - len(cells)))))
            self._release()
        self._adopt(names, spare_columns, spare_bytes)

    def _adopt(self, names: list[str], spare_columns: int = 0, spare_bytes: int = 0) -> None:
        self._names, self._column_of = names, {name: at for at, name in enumerate(names)}
        self._spare_columns, self._spare_bytes = spare_columns, spare_bytes
        self._names_end = len(_header(names))
        self._layouts.clear()


def _whole_rows(path: Path) -> Iterator[list[str]]:
    with path.open(encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
        records = Records(file)
        yield from (row for row in records if records.is_ended)


def _filled_width(row: list[str]) -> int:
    return next((at for at in range(len(row), 0, -1) if row[at - 1].strip()), 0)


def _named(header: list[str], width: int) -> list[str]:
    """The header's keys, with pandas' names for the cells beyond it."""
    return [*map(cell_text, header), *(f"Unnamed: {at}" for at in range(len(header), width))]


def _header(names: list[str]) -> bytes:
    return _encoded(",".join(in_quotes(as_cell(name)) or '""' for name in names))


def _line(cells: Sequence[str]) -> str:
    # Readers skip a blank line, which a single empty cell would be.
    line = ",".join(cells)
    return (line if line.strip() else f'"{line}"') + "\r\n"


def _encoded(text: str) -> bytes:
    return text.encode(errors="backslashreplace")
