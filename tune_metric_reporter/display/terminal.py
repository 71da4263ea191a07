"""Redraws the table in place, below whatever else the process prints.

Between redraws the cursor rests on an empty line above the table, and is never hidden. Erasing is
then always "from here down", even after a resize, and a killed driver leaves no mode switched on.
"""

import atexit
import logging
import re
import sys
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import IO, Any

from ..table import TableView
from .pipe import Display, encoding_of, is_terminal, size_of, styled

_ERASE_DOWN = "\r\x1b[J"
# A line that wrapped after the window shrank would spoil the count of lines to go back up.
_WRAP_OFF, _WRAP_ON = "\x1b[?7l", "\x1b[?7h"
_ENDS_LINE = re.compile(r"\n(?:\x1b\[[0-9;]*m)*\Z")
# In a flood of prints the table comes back no more often than this.
_REPAINT_S = 0.05

# CPython's `print` holds no reference to sys.stdout, and crashes if that is freed while it runs.
_immortal: list["_Passage"] = []


class TerminalDisplay(Display):
    interval_s = 1

    def __init__(self, is_going: Callable[[], bool]) -> None:
        super().__init__()
        self._is_going = is_going
        self._terminal: IO[str] = sys.stdout
        # Re-entrant, because Tune's Ctrl-C handler logs from wherever the driver happens to be.
        self._lock = threading.RLock()
        self._frame = ""
        self._is_painted = self._is_mid_line = False
        self._painted_at = 0.0
        self._diverted: list[tuple[Any, str, _Passage]] = []

    def show(self, view: TableView) -> None:
        columns, lines = size_of(self._terminal)
        # One line for the cursor, and one so that the cursor is never in the top corner, from
        # where some terminals copy what is erased into their history.
        view = view if view.final else replace(view, height=max(lines - 2, 1))
        heading, body = view.sections(columns, encoding_of(self._terminal))
        frame = styled([*heading, *body], self._terminal)
        with self._lock:
            self._frame = frame
            if view.final:
                self.close()
                return
            if not self._diverted:
                self._divert()
            self._paint()

    def poll(self) -> None:
        if not self._is_painted:
            with self._lock:
                self._repaint()

    def close(self) -> None:
        """Leaves the last frame on the screen, with the cursor below it."""
        with self._lock:
            for owner, name, passage in self._diverted:
                if getattr(owner, name) is passage:
                    setattr(owner, name, passage.stream)
            self._diverted.clear()
            self._is_going = lambda: True  # Lets go of the run, which the passages would keep.
            atexit.unregister(self.close)
            frame, self._frame = self._frame, ""
            if frame:
                self._send(f"{self._fresh_line()}\n{frame}")
            self._is_painted = False

    def write_above(self, stream: IO[str], text: str) -> int:
        with self._lock:
            if self._frame and not self._is_going():
                self.close()
            if not self._frame or not text:
                return stream.write(text)
            if self._is_painted:
                self._is_painted = False
                self._send(_ERASE_DOWN)
            written = stream.write(text)
            stream.flush()
            self._is_mid_line = not _ENDS_LINE.search(text)
            self._repaint()
            return written

    def _repaint(self) -> None:
        is_due = time.monotonic() - self._painted_at > _REPAINT_S
        if is_due and self._frame and not self._is_mid_line:
            self._paint()

    def _paint(self) -> None:
        height, rows = self._frame.count("\n"), self._frame.removesuffix("\n")
        self._send(f"{self._fresh_line()}{_WRAP_OFF}\n{rows}{_WRAP_ON}\r\x1b[{height}A")
        self._is_painted, self._painted_at = True, time.monotonic()

    def _fresh_line(self) -> str:
        """Ends someone's unfinished line, or else erases the frame."""
        was_mid_line, self._is_mid_line = self._is_mid_line, False
        return "\n" if was_mid_line else _ERASE_DOWN if self._is_painted else ""

    def _send(self, text: str) -> None:
        self._terminal.write(text)
        self._terminal.flush()

    def _divert(self) -> None:
        """Routes through us all that Python writes to the terminal. Ray's log holds its stream."""
        loggers: list[Any] = [logging.root, *logging.root.manager.loggerDict.values()]
        handlers = {handler for logger in loggers for handler in getattr(logger, "handlers", ())}
        places = [(sys, "stdout"), (sys, "stderr"), *((handler, "stream") for handler in handlers)]
        for owner, name in places:
            # Not a property: a handler that has one looks up sys.stderr each time.
            if is_terminal(stream := vars(owner).get(name)):
                passage = _Passage(stream, self)
                _immortal.append(passage)
                setattr(owner, name, passage)
                self._diverted.append((owner, name, passage))
        atexit.register(self.close)


class _Passage:
    """A text stream whose writes go above the table."""

    def __init__(self, stream: Any, display: TerminalDisplay) -> None:
        self.stream = stream
        self._display = display

    def write(self, text: str) -> int:
        return self._display.write_above(self.stream, text)

    def writelines(self, lines: Iterable[str]) -> None:
        self.write("".join(lines))

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "stream"), name)
