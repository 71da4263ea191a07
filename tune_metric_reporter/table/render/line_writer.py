"""Fits text to a width, as lines of styled segments."""

from collections.abc import Iterable, Sequence
from itertools import accumulate

from rich.cells import cell_len, chop_cells
from rich.segment import Segment
from rich.style import Style

from ..text import Charset

Line = list[Segment]
Phrase = tuple[str, Style | None]

BOLD, DIM = Style(bold=True), Style(dim=True)
STATUS_STYLES = {
    "RUNNING": Style(color="green"),
    "PAUSED": Style(color="yellow"),
    "PENDING": DIM,
    "ERROR": Style(color="red"),
}


class LineWriter:
    def __init__(self, width: int, charset: Charset) -> None:
        self.width, self.charset = width, charset

    def clipped(self, text: str, style: Style | None = DIM) -> Line:
        return [Segment(self.charset.clip(self.charset.clean(text), self.width), style)]

    def unbroken(self, text: str, style: Style | None = DIM) -> Line:
        """For a path, which is there to be copied."""
        return [Segment(self.charset.clean(text), style)]

    def listed(self, start: str, items: Sequence[str]) -> str:
        """Ends in an ellipsis, rather than in half an item, if not all fit."""
        items = items[: self.width]
        if cell_len(whole := start + ", ".join(items)) <= self.width:
            return whole
        room = self.width - cell_len(start + self.charset.ellipsis)
        ends = accumulate(cell_len(item) + len(", ") for item in items)
        fitting = [item for item, end in zip(items, ends, strict=True) if end <= room]
        return start + ", ".join([*fitting, self.charset.ellipsis])

    def flow(self, phrases: Iterable[Phrase]) -> list[Line]:
        """Joins phrases, breaking lines between them where it can, else between words."""
        lines: list[Line] = []
        room = 0
        for phrase, style in phrases:
            text, joint = self.charset.clean(phrase), self.charset.separator
            pieces = [text] if cell_len(text) <= self.width else self._words(text)
            for piece in pieces:
                if len(joint) + cell_len(piece) <= room:
                    lines[-1] += [Segment(joint, DIM), Segment(piece, style)]
                    room -= len(joint) + cell_len(piece)
                else:
                    lines.append([Segment(piece, style)])
                    room = self.width - cell_len(piece)
                joint = " "
        return lines

    def _words(self, text: str) -> list[str]:
        return [part for word in text.split() for part in chop_cells(word, max(self.width, 2))]
