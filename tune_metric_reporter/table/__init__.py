"""Trials in, lines out. Prints nothing, and imports no Ray.

>>> table = TrialTable(Goal("loss", "min"))
>>> history = History(table.goal)  # One per trial.
>>> _ = history.add({"loss": 0.25})  # Nested or flat, oldest first.
>>> standings = table.rank([TrialSnapshot("first", history)])
>>> standings.records()
[{'Trial name': 'first', 'loss': 0.25}]

`TableView(standings)` is a rich renderable. Print it with `crop=False`, which keeps paths whole.
"""

from .column import Column, Role
from .columns import ColumnOptions
from .goal import Goal
from .headers import keys_named
from .history import History
from .parameters import varying_parameters
from .progress import Pace, Progress
from .render.verdict import BestCheckpoint
from .render.view import TableView
from .series import SCOPES, best_checkpoint_iteration
from .standings import Standings
from .trial import Failure, TrialSnapshot
from .trial_table import TrialTable

__all__ = [
    "SCOPES",
    "BestCheckpoint",
    "Column",
    "ColumnOptions",
    "Failure",
    "Goal",
    "History",
    "Pace",
    "Progress",
    "Role",
    "Standings",
    "TableView",
    "TrialSnapshot",
    "TrialTable",
    "best_checkpoint_iteration",
    "keys_named",
    "varying_parameters",
]
