"""Redraws the table in place, below whatever else the process prints.

Between redraws the cursor rests above the table, just where others left it, and is never hidden.
So their unfinished lines and progress bars carry on undisturbed, erasing is "from here down" even
after a resize, and a killed driver leaves no mode switched on.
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

_ERASE_DOWN, _UP, _SAVE_CURSOR, _RESTORE_CURSOR = "\x1b[J", "\x1b[A", "\x1b7", "\x1b8"
# Goes down a line, scrolling if need be. Unlike a newline, it keeps the column.
_DOWN = "\x1bD"
# A line that wrapped after the window shrank would spoil the count of lines to go back up.
_WRAP_OFF, _WRAP_ON = "\x1b[?7l", "\x1b[?7h"
_ENDS_LINE = re.compile(r"\n(?:\x1b\[[0-9;]*m)*\Z")
_VERTICAL_MOVE = re.compile(r"\n|\x1b\[(\d*)A")
# tqdm draws a bar in three writes: down to its line, the bar after a carriage return, and back up.
_BAR_STEP = re.compile(r"\n+|\r[^\n]*|(?:\x1b\[A)+")
# In a flood of prints the table comes back no more often than this.
_REPAINT_S = 0.05

# CPython's `print` holds no reference to sys.stdout, and crashes if that is freed while it runs.
_immortal: list["_Redirect"] = []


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
        # The lines under the cursor's that hold others' progress bars. The table goes below them.
        self._bar_lines = 0
        self._painted_at = 0.0
        self._diverted: list[tuple[Any, str, _Redirect]] = []

    def show(self, view: TableView) -> None:
        columns, lines = size_of(self._terminal)
        # One line for the cursor, and one so that the cursor is never in the top corner, from
        # where some terminals copy what is erased into their history.
        view = view if view.final else replace(view, height=max(lines - 2 - self._bar_lines, 1))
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
            for owner, name, redirect in self._diverted:
                if getattr(owner, name) is redirect:
                    setattr(owner, name, redirect.stream)
            self._diverted.clear()
            self._is_going = lambda: True  # Lets go of the run, which the redirects would keep.
            atexit.unregister(self.close)
            frame, self._frame = self._frame, ""
            if frame:
                past_others = "\n" * (self._bar_lines + self._is_mid_line)
                self._send(f"{self._eraser()}{past_others}\r\n{frame}")
            self._is_painted = self._is_mid_line = False
            self._bar_lines = 0

    def write_above(self, stream: IO[str], text: str) -> int:
        with self._lock:
            if self._frame and not self._is_going():
                self.close()
            if not self._frame or not text:
                return stream.write(text)
            is_bar = bool(_BAR_STEP.fullmatch(text)) and text.count("\n") <= self._bar_lines
            if self._is_painted and not (is_bar and self._fits_a_line(text)):
                self._send(self._eraser())
                self._is_painted = False
            written = stream.write(text)
            stream.flush()
            if "\n" in text or "\x1b" in text:
                self._follow_cursor(text)
            self._is_mid_line = not _ENDS_LINE.search(text)
            # `print` ends its line in a second write, which would erase the table again.
            if is_bar or not self._is_mid_line:
                self._repaint()
            return written

    def _fits_a_line(self, text: str) -> bool:
        return len(text) <= size_of(self._terminal).columns + 1

    def _follow_cursor(self, text: str) -> None:
        for move in _VERTICAL_MOVE.finditer(text):
            change = -1 if move[0] == "\n" else int(move[1] or 1)
            self._bar_lines = max(self._bar_lines + change, 0)

    def _repaint(self) -> None:
        is_due = time.monotonic() - self._painted_at > _REPAINT_S
        if is_due and self._frame and not self._is_painted:
            self._paint()

    def _paint(self) -> None:
        room = max(size_of(self._terminal).lines - 1 - self._bar_lines, 0)
        rows = self._frame.splitlines()[:room]
        # Scroll first, since a saved position would not follow the text as it scrolls.
        depth = self._bar_lines + len(rows)
        start = f"{_DOWN * depth}{_UP * depth}{_SAVE_CURSOR}{_DOWN * self._bar_lines}{_WRAP_OFF}"
        lines = "".join(f"\r\n{row}" for row in rows)
        self._send(f"{self._eraser()}{start}{lines}{_WRAP_ON}{_RESTORE_CURSOR}")
        self._is_painted, self._painted_at = True, time.monotonic()

    def _eraser(self) -> str:
        """Erases the table, and leaves the cursor and others' text as they are."""
        if not self._is_painted:
            return ""
        if not self._is_mid_line and not self._bar_lines:
            return _ERASE_DOWN
        return f"{_SAVE_CURSOR}{_DOWN * (self._bar_lines + 1)}\r{_ERASE_DOWN}{_RESTORE_CURSOR}"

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
                redirect = _Redirect(stream, self)
                _immortal.append(redirect)
                setattr(owner, name, redirect)
                self._diverted.append((owner, name, redirect))
        atexit.register(self.close)


class _Redirect:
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
