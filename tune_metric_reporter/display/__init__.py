"""Where a table is shown: a pipe, a terminal or a notebook."""

from .choice import choose_display
from .pipe import Display

__all__ = ["Display", "choose_display"]
