"""Feeds stored trials to the table that live runs use."""

from collections.abc import Sequence
from dataclasses import replace

from ..metrics.flatten import scan
from ..metrics.names import matches
from ..stored.discovery import Discovery
from ..stored.stored_trial import StoredTrial
from ..table import ColumnOptions, Goal, History, Standings, TrialSnapshot, TrialTable
from ..table.columns import Role
from ..table.parameters import Parameters
from .following import LATEST_RESULTS, FollowedTrial, aliases_among, is_small, require_readable
from .snapshots import Snapshots


class Board:
    """The standings of the trials under a path, as often as they are asked for."""

    def __init__(
        self, location: str, metric: str | None, mode: str | None, columns: Sequence[str] = ()
    ) -> None:
        self._discovery = Discovery(location)
        self.notices = self._discovery.notices
        self._found: list[StoredTrial] | None = self._discovery.trials()
        named = [*filter(None, [metric]), *columns]
        aliases = aliases_among(trial.last_result for trial in self._found) if named else {}
        parameters = [name for name in _parameters(columns, self._found) if name not in aliases]
        metrics = [name for name in columns if name not in parameters]
        goal = Goal(aliases.get(metric or "", metric), mode)
        if metric in aliases or (metric and columns):
            metrics.append(metric)
        self._options = ColumnOptions(
            metrics=dict.fromkeys(metrics),
            parameters=dict.fromkeys(parameters),
            infer_metrics=not columns,
            aliases=aliases,
        )
        self._needed = [aliases.get(name, name) for name in named if name not in parameters]
        self._last = None if is_small(self._found) else LATEST_RESULTS
        self.table = TrialTable(goal, self._options)
        self._followed: dict[str, FollowedTrial] = {}
        self._snapshots = Snapshots()

    def standings(self) -> Standings:
        trials, self._found = self._found or self._discovery.trials(), None
        self._followed = {trial.path: self._follow(trial) for trial in trials}
        require_readable(list(self._followed.values()))
        snapshots = self._snapshots.of({trial: self._followed[trial.path] for trial in trials})
        standings = self.table.rank(snapshots)
        if standings.best and not self._options.infer_metrics and not self.table.goal.metric:
            # The order of the rows needs its reason in view.
            self._options.metrics.setdefault("reward")
            standings = self.table.rank(snapshots)
        if all(snapshot.history.complete for snapshot in snapshots):
            return standings
        # The last few results give neither the peak nor the course of the whole run.
        columns = [c for c in standings.columns if c.role not in (Role.PEAK, Role.TREND)]
        return replace(standings, columns=columns)

    def _follow(self, trial: StoredTrial) -> FollowedTrial:
        followed = self._followed.get(trial.path)
        followed = followed or FollowedTrial(self.table.goal, self._needed, self._last)
        followed.update(trial)
        return followed


def _parameters(names: Sequence[str], trials: Sequence[StoredTrial]) -> list[str]:
    """The names that mean a parameter, and no metric."""
    if not names:
        return []
    parameters, paths = Parameters(), set()
    for trial in trials:
        paths.update(scan(trial.last_result).shape.paths)
        parameters.learn(TrialSnapshot(trial.name, History(Goal()), config=trial.config))
    return [name for name in names if parameters.candidates(name) and not matches(name, paths)]
