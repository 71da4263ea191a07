"""Trial snapshots -> columns -> ranked rows -> a rich renderable. Prints nothing, imports no Ray.

    table = TrialTable(Goal("loss", "min"), ColumnOptions(hide=Patterns("debug/*", "hide")))

    history = History(table.goal)   # One a trial. Pass complete=False if early results are unread.
    for result in results:          # Nested or flat, oldest first. More may be added later.
        history.add(result)
    trial = TrialSnapshot("PPO_00000", history, status=None, config=params)

    standings = table.rank([trial])
    standings.records()             # Every trial, best first: {header: value at full precision}.
    table.problems(final=True)      # A MetricError for each name that means no single key.
    console.print(TableView(standings, max_rows=20), crop=False)   # Uncropped keeps paths whole.

`Goal()` ranks by reward. `ColumnOptions(metrics={name: None, ...}, infer_metrics=False)` shows just
the named metrics. Keep one `TrialTable` while results arrive: it holds the columns in their places,
and looks again only at trials that changed.
"""

from .columns import Column, ColumnOptions
from .history import Goal, History
from .progress import Pace, Progress
from .render.view import TableView
from .standings import Standings, TrialTable
from .trial import Failure, TrialSnapshot

__all__ = [
    "Column",
    "ColumnOptions",
    "Failure",
    "Goal",
    "History",
    "Pace",
    "Progress",
    "Standings",
    "TableView",
    "TrialSnapshot",
    "TrialTable",
]
