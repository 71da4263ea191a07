"""Turns the cells of progress.csv back into values."""

import re
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

import jiter

from ..writers.csv_cells import cell_text

_INTEGER = re.compile(r"[+-]?[0-9]{1,4000}")
_FLOAT = re.compile(r"[+-]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[+-]?[0-9]+)?|nan|inf)", re.I)
_DECIMAL_COMMA = re.compile(r"[+-]?[0-9]+,[0-9]+(?:[eE][+-]?[0-9]+)?")
_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2}(?:[,. '\u2019\xa0\u202f][0-9]{3})+(?:[.,][0-9]+)?")
_GROUPED_INTEGER = re.compile(r"[+-]?[1-9][0-9]{0,2}(?:[. '\u2019\xa0\u202f][0-9]{3})+")
_DECORATED = re.compile(r"\([0-9.,]*[0-9]\)|[0-9][0-9.,]*-")
_GROUPED = re.compile(r"(.*[0-9]([^0-9])[0-9]{3})(?!\2)[.,]([0-9]+)")
_TENSOR = re.compile(r"tensor\(([^\s,\[\]]+)(?:, [^\[\]]*)?\)")
_NUMPY_SCALAR = re.compile(r"np\.\w+\(([^()]*)\)")
_GAP_IN_ARRAY = re.compile(r"(?<=[\w.])\s+(?=[\w-])")
_BARE_POINT = re.compile(r"(?<=\d)\.(?!\d)")
_PLAIN_NUMBERS = re.compile(r"[-+0-9.eE,naif]+")
_TIME_COLUMNS = ("time_this_iter_s", "time_total_s", "time_since_restore")
_SAMPLE_CELLS = 20_000
_BOOLEANS = {"true": True, "false": False}


class AmbiguousNumber(ValueError):
    """A spreadsheet formatted it for display, and its value would be a guess."""


def decimal_mark(cells: Iterable[tuple[str, str]], separator: str) -> str | None:
    """What a file's first (column, cell) pairs show its decimal mark to be, if they show it.

    It is one mark for the whole file: `16.000` is 16 beside `0.25`, and 16000 beside `1.980,5`.
    """
    votes = {".": 0, ",": 0}
    for column, cell in islice(cells, _SAMPLE_CELLS):
        text = cell.strip()
        if "." in text and _FLOAT.fullmatch(text) and not _GROUPED_INTEGER.fullmatch(text):
            mark = "."
        elif _DECIMAL_COMMA.fullmatch(text.replace(".", "")):
            mark = ","
        else:
            continue
        if column in _TIME_COLUMNS:
            return mark  # Unlike other cells, a time is surely a number.
        votes[mark] += mark == "." or separator == ";" or not _THOUSANDS.fullmatch(text)
    # Between commas, "64,64" is more likely two layer sizes than one number.
    if separator == "," or votes["."] > votes[","]:
        return "."
    return "," if votes[","] else None


def plain_numbers(cells: Sequence[str]) -> list[int | float] | None:
    """Reads many cells in one call, if each holds a number as Python prints it."""
    text = ",".join(cells)
    if not _PLAIN_NUMBERS.fullmatch(text):
        return None
    try:
        numbers: list[int | float] = jiter.from_json(f"[{_as_json(text)}]".encode())
    except ValueError:
        return None
    return numbers if len(numbers) == len(cells) else None


def cell_value(cell: str, decimal_mark: str | None) -> Any:
    text = cell.strip().replace("\N{MINUS SIGN}", "-")
    if _INTEGER.fullmatch(text):
        return int(text)
    if decimal_mark == "," and _GROUPED_INTEGER.fullmatch(text):
        return int(re.sub(r"[^-0-9]", "", text))
    if _FLOAT.fullmatch(text):
        return float(text)
    if text.lower() in _BOOLEANS:
        return _BOOLEANS[text.lower()]
    if _DECORATED.fullmatch(text):
        raise AmbiguousNumber
    if text.startswith(("[", "(")):
        return _numbers_in(text) if text.endswith(("]", ")")) else cell
    is_decimal = decimal_mark == "," or (decimal_mark is None and not _THOUSANDS.fullmatch(text))
    if is_decimal and _DECIMAL_COMMA.fullmatch(text):
        return float(text.replace(",", "."))
    if _THOUSANDS.fullmatch(text):
        if grouped := _GROUPED.fullmatch(text):
            return float(f"{grouped[1].replace(grouped[2], '')}.{grouped[3]}")
        raise AmbiguousNumber
    if (tensor := _TENSOR.fullmatch(text)) and _FLOAT.fullmatch(tensor[1]):
        return float(tensor[1])
    return cell_text(cell)


def _numbers_in(text: str) -> Any:
    """The list that Python or numpy printed as `text`, if it is one of numbers; else the text."""
    if "'" in text or '"' in text:
        return text
    items = _as_json(_NUMPY_SCALAR.sub(r"\1", text[1:-1]))
    if "," not in items:
        items = _GAP_IN_ARRAY.sub(",", _BARE_POINT.sub(".0", items))
    try:
        return jiter.from_json(f"[{items.rstrip(',')}]".encode())
    except ValueError:
        return text


def _as_json(numbers: str) -> str:
    return numbers.replace("nan", "NaN").replace("inf", "Infinity")
