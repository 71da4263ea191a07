"""Turns the cells of progress.csv back into values."""

import json
import re
from typing import Any

from ..writers.csv_cells import cell_text

_INTEGER = re.compile(r"[+-]?[0-9]{1,4000}")
_FLOAT = re.compile(r"[+-]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[+-]?[0-9]+)?|nan|inf)", re.I)
_DECIMAL_COMMA = re.compile(r"[+-]?[0-9]+,[0-9]+(?:[eE][+-]?[0-9]+)?")
_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2}(?:[,. '\u2019\xa0\u202f][0-9]{3})+(?:[.,][0-9]+)?")
_DECORATED = re.compile(r"\([0-9.,]*[0-9]\)|[0-9][0-9.,]*-")
_GROUPED = re.compile(r"(.*[0-9]([^0-9])[0-9]{3})(?!\2)[.,]([0-9]+)")
_TENSOR = re.compile(r"tensor\(([^\s,\[\]]+)(?:, [^\[\]]*)?\)")
_NUMPY_SCALAR = re.compile(r"np\.\w+\(([^()]*)\)")
_GAP_IN_ARRAY = re.compile(r"(?<=[\w.])\s+(?=[\w-])")
_BARE_POINT = re.compile(r"(?<=\d)\.(?!\d)")
_BOOLEANS = {"true": True, "false": False}


class AmbiguousNumber(ValueError):
    """A spreadsheet formatted it for display, and its value would be a guess."""


def cell_value(cell: str, separator: str) -> Any:
    text = cell.strip().replace("\N{MINUS SIGN}", "-")
    if _INTEGER.fullmatch(text):
        return int(text)
    if _FLOAT.fullmatch(text):
        return float(text)
    if text.lower() in _BOOLEANS:
        return _BOOLEANS[text.lower()]
    if _DECORATED.fullmatch(text):
        raise AmbiguousNumber
    if text.startswith(("[", "(")):
        return _numbers_in(text) if text.endswith(("]", ")")) else cell
    # Spreadsheets separate with semicolons exactly where the comma is the decimal mark.
    if _DECIMAL_COMMA.fullmatch(text) and (separator == ";" or not _THOUSANDS.fullmatch(text)):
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
    items = _NUMPY_SCALAR.sub(r"\1", text[1:-1]).replace("nan", "NaN").replace("inf", "Infinity")
    if "," not in items:
        items = _GAP_IN_ARRAY.sub(",", _BARE_POINT.sub(".0", items))
    try:
        return json.loads(f"[{items.rstrip(',')}]")
    except (ValueError, RecursionError):
        return text
