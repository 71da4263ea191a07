"""Prints the small tables of `compare`, `curves` and `lineage`."""

from collections.abc import Collection, Mapping, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..table.text import Charset


def print_table(columns: Mapping[str, Sequence[str]], left: Collection[str] = ()) -> None:
    """Takes each header with its cells. Those in `left` are text, and the rest are numbers."""
    console = Console()
    charset = Charset.of(console.encoding)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for header in columns:
        justify = "left" if header in left else "right"
        table.add_column(Text(charset.clean(header)), justify=justify, overflow="fold")  # type: ignore[arg-type]
    for row in zip(*columns.values(), strict=True):
        table.add_row(*(Text(charset.clean(cell)) for cell in row))
    if not console.is_terminal:
        console.width = 10_000  # A pipe has no edge to fold at.
    for line in console.render_lines(table, pad=False):
        text = Text.assemble(*((part.text, part.style or "") for part in line))
        text.rstrip()
        console.print(text)


def print_line(text: str, style: str = "") -> None:
    console = Console()
    console.print(Text(Charset.of(console.encoding).clean(text), style=style), soft_wrap=True)
