"""The whole display: a summary, the table, the best trial and the errors."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from rich.console import Console, ConsoleOptions
from rich.segment import Segment

from .grid import OLDER, Grid, Line
from .progress import Progress
from .prose import Prose, by_status
from .standings import Standings
from .text import Charset, counted
from .trial import TrialSnapshot

_ERRORS_WHILE_RUNNING = 3
_FEWEST_ROWS = 3


@dataclass
class TableView:
    """A rich renderable that fits the console's width, but for the paths of error files."""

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
    #: Pass the same dict to each view of a run, and its columns never narrow.
    widths: dict[str, int] = field(default_factory=dict)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Segment]:
        for line in self.lines(options.max_width, options.encoding):
            yield from line
            yield Segment.line()

    def lines(self, width: int, encoding: str = "utf-8") -> list[Line]:
        charset = Charset.of(encoding)
        prose = Prose(width, charset)
        above = prose.status(self.standings, self.progress and self.progress.total, self.notes)
        if self.progress:
            above += prose.progress(self.progress, self.final)
        below = prose.best(self.standings)
        if self.height is not None:
            below = below[: max(self.height // 8, 1)]
        if waiting := dict.fromkeys([*self.waiting, *self.standings.unreported]):
            label = "Never reported" if self.final else "Not reported yet"
            below.append(prose.clipped(f"{label}: {', '.join(waiting)}"))
        errors = self.max_errors if self.final else min(self.max_errors, _ERRORS_WHILE_RUNNING)
        below += prose.errors(self.standings, errors, self.final)

        rows = len(self.standings.trials)
        rows = rows if self.max_rows is None else min(rows, self.max_rows)
        while rows:
            trials = self.standings.leading(rows)
            grid = Grid(self.standings, trials, width, charset, self.max_cell, self.widths)
            lines = [
                *above,
                *grid.lines(),
                *map(prose.clipped, self._remarks(grid, trials)),
                *below,
            ]
            excess = 0 if self.height is None else len(lines) - self.height
            if excess <= 0 or rows <= _FEWEST_ROWS:
                return lines[: self.height]
            rows = max(rows - excess, _FEWEST_ROWS)
        return [*above, *below][: self.height]

    def _remarks(self, grid: Grid, shown: Sequence[TrialSnapshot]) -> Iterator[str]:
        if rest := self.standings.statuses - Counter(trial.status for trial in shown):
            counts = ", ".join(text for text, _ in by_status(rest))
            yield f"+ {counted(rest.total(), 'more trial')}" + (f": {counts}" if counts else "")
        if grid.dropped:
            headers = ", ".join(column.header for column in grid.dropped[:50])
            yield f"+ {counted(len(grid.dropped), 'column')} hidden: {headers}"
        if grid.has_older:
            yield f"{OLDER} older value: not measured in the latest iteration"
