"""Picks the display that suits where the output goes."""

import os
import sys
from collections.abc import Callable

from rich.console import detect_legacy_windows

from .notebook import NotebookDisplay, in_notebook
from .pipe import Display, is_terminal
from .terminal import TerminalDisplay


def choose_display(live: bool = True, is_going: Callable[[], bool] = lambda: True) -> Display:
    """`is_going` is for a run that may end without closing the display, which then does so."""
    if live and in_notebook():
        return NotebookDisplay()
    # Some CI services give jobs a terminal, and keep every redraw in the log.
    in_ci = os.environ.get("CI", "").lower() not in ("", "0", "false")
    can_move_cursor = os.environ.get("TERM") != "dumb" and not detect_legacy_windows()
    if live and is_terminal(sys.stdout) and can_move_cursor and not in_ci:
        return TerminalDisplay(is_going)
    return Display()
