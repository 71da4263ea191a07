"""Updates one output of a notebook cell in place."""

import html
import sys
from importlib import import_module
from typing import Any

from rich.segment import Segment

from ..table import TableView
from .pipe import Display

_WIDTH = 140
# Kernels whose front end shows HTML. Spyder's and other shells' does not.
_NOTEBOOK_SHELLS = ("ipykernel.zmqshell", "google.colab", "dbruntime")
# The classes keep MathJax from reading dollar signs in users' text.
_PRE = (
    '<pre class="tex2jax_ignore mathjax_ignore" '
    'style="white-space:pre;overflow-x:auto;line-height:1.3;font-family:Menlo,Consolas,monospace">'
)
# Readable on light and dark themes alike.
_COLOURS = {"green": "#2e9e44", "yellow": "#b8860b", "red": "#e04b4b", "cyan": "#1b9aaa"}


def in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return bool(ipython and type(ipython.get_ipython()).__module__.startswith(_NOTEBOOK_SHELLS))


class NotebookDisplay(Display):
    interval_s = 1

    def __init__(self) -> None:
        super().__init__()
        self._output: Any = None

    def show(self, view: TableView) -> None:
        heading, body = view.sections(_WIDTH, "utf-8")
        lines = [*heading, *body]
        bundle = {
            "text/plain": "\n".join("".join(segment.text for segment in line) for line in lines),
            "text/html": _PRE + "\n".join("".join(map(_html, line)) for line in lines) + "</pre>",
        }
        if self._output is None:
            display = import_module("IPython.display").display
            self._output = display(bundle, raw=True, display_id=True)
        else:
            self._output.update(bundle, raw=True)

    def close(self) -> None:
        self._output = None


def _html(segment: Segment) -> str:
    text, style = html.escape(segment.text), segment.style
    if not style:
        return text
    rules = [
        "font-weight:bold" if style.bold else "",
        "opacity:0.6" if style.dim else "",
        f"color:{_COLOURS.get(style.color.name, 'inherit')}" if style.color else "",
    ]
    return f'<span style="{";".join(filter(None, rules))}">{text}</span>'
