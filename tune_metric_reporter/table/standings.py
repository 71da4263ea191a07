"""Ranks trials, and holds the outcome as plain values."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from operator import attrgetter
from typing import Any

from ..metrics.errors import MetricError
from ..metrics.notices import quoted
from .columns import Column, ColumnChooser, ColumnOptions, Role, Use
from .history import Goal, resolved
from .text import plain
from .trial import FINISHED, RUNNING, TrialSnapshot


@dataclass(frozen=True)
class Standings:
    goal: Goal
    columns: Sequence[Column]
    #: Best first; then the diverged, and last those without a score.
    trials: Sequence[TrialSnapshot]
    best: TrialSnapshot | None
    statuses: Counter[str | None]
    #: The names asked for that no trial has reported.
    unreported: Sequence[str]

    def records(self) -> list[dict[str, Any]]:
        """A dict a trial, keyed by the headers. Gaps hold the last real value, or else None."""
        columns = [column for column in self.columns if column.role is not Role.TREND]
        return [
            {c.header: plain(r.value) if (r := c.read(trial)) else None for c in columns}
            for trial in self.trials
        ]

    def leading(self, limit: int | None) -> Sequence[TrialSnapshot]:
        """The best `limit` trials, of which up to half give way to trials that are running."""
        if limit is None or limit >= len(self.trials):
            return self.trials
        running = (trial for trial in self.trials if trial.status == RUNNING)
        chosen = set(islice(running, min(limit // 2, self.statuses[RUNNING])))
        chosen.update(
            list(islice((t for t in self.trials if t not in chosen), limit - len(chosen)))
        )
        return list(islice((trial for trial in self.trials if trial in chosen), limit))


class TrialTable:
    """Ranks one experiment's trials, again and again as they change."""

    def __init__(
        self, goal: Goal | None = None, options: ColumnOptions | None = None, sort: bool = True
    ) -> None:
        self.goal = goal or Goal()
        self._options = options or ColumnOptions()
        self._sort = sort
        self._chooser = ColumnChooser(self.goal, self._options)
        self._versions: dict[TrialSnapshot, int] = {}
        self._optional: dict[Role, Use] = {}

    def rank(self, trials: Sequence[TrialSnapshot]) -> Standings:
        self._learn(trials)
        statuses = Counter(map(attrgetter("status"), trials))
        ranked, unranked = self._by_score(trials)
        optional = dict(self._optional)
        if statuses.keys() - {None}:
            optional[Role.STATUS] = Use.STATUS
        # Keep their places free from the start, or the second result would shift the columns.
        if statuses.keys() - {None, *FINISHED}:
            for role in (Role.PEAK, Role.TREND) if self.goal.mode else (Role.TREND,):
                optional.setdefault(role, Use.DETAIL)
        # A lone trial varies in nothing, yet its searched parameters say what it is.
        searched = (trials[0].parameters or ()) if len(trials) == 1 else ()
        return Standings(
            goal=self.goal,
            columns=self._chooser.choose(searched, optional),
            trials=ranked + unranked if self._sort else list(trials),
            best=ranked[0] if ranked else None,
            statuses=statuses,
            unreported=[n for n in self._unresolved() if n not in self.problems(final=False)],
        )

    def problems(self, final: bool) -> dict[str, MetricError]:
        """The error of each name that means no single key.

        Until `final`, leaves out the names that a later result may still bring.
        """
        problems = {}
        for name in self._unresolved():
            found = self._chooser.keys.error(self._options.aliases.get(name, name))
            if found and (final or found[1]):
                asker = "The metric" if name == self.goal.metric else "The column"
                problems[name] = found[0].asked_by(f"{asker} {quoted(name)}", "the trials report")
        for name in self._options.parameters:
            if error := self._chooser.parameters.error(name):
                problems[name] = error
        return problems

    def _unresolved(self) -> list[str]:
        paths, aliases = self._chooser.keys.paths, self._options.aliases
        names = dict.fromkeys(filter(None, [self.goal.metric, *self._options.metrics]))
        return [name for name in names if paths and not resolved(aliases.get(name, name), paths)]

    def _learn(self, trials: Sequence[TrialSnapshot]) -> None:
        versions = self._versions
        for trial in [t for t in trials if versions.get(t) != t.history.version]:
            history = trial.history
            if trial not in versions:
                self._chooser.parameters.learn(trial)
            self._chooser.keys.learn(history)
            versions[trial] = history.version
            if history.count > 1:
                self._optional[Role.TREND] = Use.TREND
                if history.peak is not None:
                    self._optional[Role.PEAK] = Use.PEAK
        if len(versions) > 1.25 * len(trials):
            self._versions = {trial: versions[trial] for trial in trials}

    def _by_score(
        self, trials: Sequence[TrialSnapshot]
    ) -> tuple[list[TrialSnapshot], list[TrialSnapshot]]:
        if not self.goal.mode:
            return [], list(trials)
        ranked, diverged, unscored = [], [], []
        for trial in trials:
            score = trial.history.score
            if score is None:
                unscored.append(trial)
            elif score != score:
                diverged.append(trial)
            else:
                ranked.append(trial)
        ranked.sort(key=attrgetter("history.score"), reverse=self.goal.mode == "max")
        return ranked, diverged + unscored
