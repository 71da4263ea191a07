"""Prints reports one below the other: for pipes, logs, and wherever redrawing is off."""

import os
import sys
from collections.abc import Iterable
from typing import IO, Any

from rich.console import Console
from rich.segment import SegmentLines

from ..table import TableView
from ..table.render.line_writer import Line
from ..table.text import Charset

# A log has no edge, but it is read on a screen.
_UNBOUNDED_SIZE = os.terminal_size((160, 50))


class Display:
    #: Seconds between reports, unless the user sets them.
    interval_s: float = 30

    def __init__(self) -> None:
        self._printed: object = None

    def __enter__(self) -> "Display":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def show(self, view: TableView) -> None:
        """Prints the view, unless nothing but the clock has changed."""
        stream = sys.stdout
        heading, body = view.sections(size_of(stream).columns, encoding_of(stream))
        content = (view.standings.statuses, body)
        if view.final or content != self._printed:
            self._printed = content
            self._print("\n" + styled([*heading, *body], stream))

    def print_lines(self, lines: Iterable[str]) -> None:
        """Prints lines that stay, and are never broken, so that they can be copied."""
        charset = Charset.of(encoding_of(sys.stdout))
        self._print("".join(f"{charset.clean(line)}\n" for line in lines))

    def poll(self) -> None:
        """Call often, as on each step of Tune's loop. Brings back a table that prints erased."""

    def close(self) -> None:
        """Leaves the output as it was found. May be called again."""

    def _print(self, text: str) -> None:
        print(text, end="", flush=True)


def is_terminal(stream: Any) -> bool:
    try:
        return bool(stream.isatty())
    except (AttributeError, ValueError):
        return False


def encoding_of(stream: IO[str]) -> str:
    return getattr(stream, "encoding", None) or "utf-8"


def size_of(stream: IO[str]) -> os.terminal_size:
    """The terminal's size, or less if COLUMNS or LINES asks for less."""
    try:
        real = tuple(os.get_terminal_size(stream.fileno()))
    except (AttributeError, OSError, ValueError):
        real = (0, 0)
    asked = (os.environ.get(name, "") for name in ("COLUMNS", "LINES"))
    limits = zip(real, (int(text) if text.isdecimal() else 0 for text in asked), strict=True)
    sizes = zip(limits, (80, 24) if is_terminal(stream) else _UNBOUNDED_SIZE, strict=True)
    return os.terminal_size([min(filter(None, pair), default=usual) for pair, usual in sizes])


def styled(lines: Iterable[Line], stream: IO[str]) -> str:
    """The lines as text, in colour if the stream is a terminal that takes it."""
    if not is_terminal(stream):
        return "".join("".join(segment.text for segment in line) + "\n" for line in lines)
    console = Console(file=stream, force_terminal=True, force_jupyter=False)
    with console.capture() as capture:
        console.print(SegmentLines(lines, new_lines=True), crop=False)
    return capture.get()
