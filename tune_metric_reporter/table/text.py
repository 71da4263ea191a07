"""Turns values into short text that a terminal shows and never acts on."""

import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from rich.cells import cell_len, set_cell_size

from ..metrics.numbers import as_float, as_scalar
from ..writers.jsonable import without_addresses

MISSING = "-"

_SUFFIXES = ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k"))
# How a stored config spells a class or a function.
_CLASS_OR_FUNCTION = re.compile(r"<(?:class '|function )(?:\S*\.)?(<?\w+>?)'?>")
_LONGEST_TEXT = 2000


class Charset(NamedTuple):
    """What an output stream can show."""

    encoding: str
    ellipsis: str
    rule: str
    separator: str
    bar: str
    track: str
    ramp: str
    plus_minus: str

    @classmethod
    def of(cls, encoding: str) -> "Charset":
        if encoding.lower().startswith("utf"):
            # The ramp stops short of a full block, which would merge with the row above.
            return cls(encoding, "…", "─", " · ", "█", "░", "▁▂▃▄▅▆▇", "±")
        return cls(encoding, "...", "-", " | ", "#", ".", "_.:-=+%#", "+/-")

    def clean(self, text: str) -> str:
        """Spells out control characters, and those that the stream cannot encode."""
        if not text.isprintable():
            text = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
        return text.encode(self.encoding, "backslashreplace").decode(self.encoding)

    def clip(self, text: str, width: int, keep_end: bool = False) -> str:
        if cell_len(text) <= width:
            return text
        mark = self.ellipsis if width > len(self.ellipsis) else ""
        room = max(width - len(mark), 0)
        if keep_end:
            return mark + set_cell_size(text[::-1], room)[::-1]
        return set_cell_size(text, room) + mark

    def sparkline(self, points: Sequence[float]) -> str:
        """One character per point, scaled to their own range; `x` where one is not finite."""
        finite = [point / 2 for point in points if math.isfinite(point)]  # Halves cannot overflow.
        low, high = min(finite, default=0), max(finite, default=0)

        def character(point: float) -> str:
            if not math.isfinite(point):
                return "x"
            height = (point / 2 - low) / (high - low) if high > low else 0.4
            return self.ramp[round(height * (len(self.ramp) - 1))]

        return "".join(map(character, points))


def format_number(number: int | float) -> str:
    """Four significant digits or more: `3e-05`, `41.53`, `64000`, `1.5M`."""
    value = as_float(number)
    if value != value:
        return "NaN"
    if 1000 <= abs(value) < 99_999.5:
        return f"{value:.0f}"
    rounded = float(f"{value:.4g}")
    if 1e5 <= abs(rounded) < 1e15:
        scale, suffix = next(entry for entry in _SUFFIXES if abs(rounded) >= entry[0])
        return f"{rounded / scale:.4g}{suffix}"
    # An accuracy or a discount just short of 1 must not read as 1.
    return f"{value:.7g}" if rounded == 1 and value < 1 else f"{value:.4g}"


def format_value(value: Any) -> str:
    value = as_scalar(value)
    if isinstance(value, int | float) and not isinstance(value, bool):
        return format_number(value)
    if isinstance(value, type) or (callable(value) and hasattr(value, "__name__")):
        return str(value.__name__)
    try:
        text = without_addresses(str(value)[:_LONGEST_TEXT])
    except Exception:  # One broken __str__ must not cost the whole table.
        return f"<{type(value).__name__}>"
    return _CLASS_OR_FUNCTION.sub(r"\1", text) if "<" in text else text


def format_parameter(value: Any) -> str:
    """Like `format_value`, but a seed or a number that someone typed keeps all its digits."""
    value, short = as_scalar(value), format_value(value)
    if type(value) is int and abs(value) < 10**20:
        return short if float(f"{value:.4g}") == value else str(value)
    if type(value) is float and float(f"{value:.4g}") != value == float(f"{value:.6g}"):
        return f"{value:.6g}"
    return short


def format_duration(seconds: float) -> str:
    minutes, seconds = divmod(max(round(seconds), 0), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    if days:
        return f"{days}d {hours}h"
    if hours:
        return f"{hours}h {minutes:02}m"
    return f"{minutes}m {seconds:02}s" if minutes else f"{seconds}s"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
