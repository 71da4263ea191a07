"""The whole display: a summary, the table, the best trial and the errors."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from rich.console import Console, ConsoleOptions
from rich.segment import Segment

from ..progress import Progress
from ..standings import Standings
from ..text import Charset, counted
from ..trial import TrialSnapshot
from .grid import OLDER, Grid
from .line_writer import Line, LineWriter
from .summary_lines import by_status, error_lines, progress_lines, status_lines
from .verdict import BestCheckpoint, checkpoint_lines, verdict_lines

_ERRORS_WHILE_RUNNING = 3
_FEWEST_ROWS = 3


@dataclass
class TableView:
    """A rich renderable that fits the console's width, but for paths."""

    standings: Standings
    #: None shows every trial, and 0 only the lines around the table.
    max_rows: int | None = None
    max_errors: int = 20
    max_cell: int = 20
    #: The most lines to take up. Rows give way first.
    height: int | None = None
    #: A final view gives errors in full, and neither a speed nor the time left.
    final: bool = True
    progress: Progress | None = None
    #: Shown after the counts: resources, the scheduler's state.
    notes: Sequence[str] = ()
    #: Names that something other than a column waits for.
    waiting: Sequence[str] = ()
    #: The checkpoint of `standings.checkpointed`.
    checkpoint: BestCheckpoint | None = None
    #: Pass the same dict to each view of a run, and its columns never narrow.
    widths: dict[str, int] = field(default_factory=dict)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Segment]:
        heading, body = self.sections(options.max_width, options.encoding)
        for line in [*heading, *body]:
            yield from line
            yield Segment.line()

    def sections(self, width: int, encoding: str) -> tuple[list[Line], list[Line]]:
        """The lines of the heading, which change with the clock, and of the body, which do not."""
        writer = LineWriter(width, Charset.of(encoding))
        total = self.progress.total if self.progress else None
        heading = status_lines(writer, self.standings, total, self.notes)
        if self.progress:
            heading += progress_lines(writer, self.progress, self.final)
        if self.height is None:
            return heading, self._body(writer, None)
        heading = heading[: self.height // 3]
        room = self.height - len(heading)
        return heading, self._body(writer, room)[:room]

    def _body(self, writer: LineWriter, height: int | None) -> list[Line]:
        below = verdict_lines(writer, self.standings)
        if height is not None:
            below = below[: max(height // 8, 1)]
        if self.checkpoint:
            below += checkpoint_lines(writer, self.standings, self.checkpoint)
        if waiting := dict.fromkeys([*self.waiting, *self.standings.unreported]):
            label = "Never reported" if self.final else "Not reported yet"
            below.append(writer.clipped(f"{label}: {', '.join(waiting)}"))
        errors = self.max_errors if self.final else min(self.max_errors, _ERRORS_WHILE_RUNNING)
        below += error_lines(writer, self.standings, errors, self.final)

        rows = len(self.standings.trials)
        rows = rows if self.max_rows is None else min(rows, self.max_rows)
        while rows:
            trials = self.standings.leading(rows)
            grid = Grid(
                self.standings, trials, writer.width, writer.charset, self.max_cell, self.widths
            )
            lines = [
                *grid.lines(),
                *map(writer.clipped, self._remarks(grid, trials, writer)),
                *below,
            ]
            excess = 0 if height is None else len(lines) - height
            if excess <= 0 or rows <= _FEWEST_ROWS:
                return lines
            rows = max(rows - excess, _FEWEST_ROWS)
        return below

    def _remarks(
        self, grid: Grid, shown: Sequence[TrialSnapshot], writer: LineWriter
    ) -> Iterator[str]:
        if rest := self.standings.statuses - Counter(trial.status for trial in shown):
            counts = ", ".join(text for text, _ in by_status(rest))
            yield f"+ {counted(rest.total(), 'more trial')}" + (f": {counts}" if counts else "")
        if grid.dropped:
            start = f"+ {counted(len(grid.dropped), 'column')} hidden: "
            yield writer.listed(start, [column.header for column in grid.dropped])
        if grid.has_older:
            yield f"{OLDER} older value: not measured in the latest iteration"
