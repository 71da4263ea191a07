"""Ranks one experiment's trials, again and again as they change."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from itertools import takewhile
from operator import attrgetter

from ..metrics.errors import MetricError
from ..metrics.notices import quoted
from .column import Column, Role, Use
from .columns import ColumnChooser, ColumnOptions
from .goal import Goal
from .parameters import Parameters
from .ranking import by_score, costs_of, pareto_front
from .settings import Repeats, Setting, rank_settings
from .standings import Standings
from .trial import ABSENT, FINISHED, TrialSnapshot

# How many of the leading trials decide whether a column tells trials apart.
_SAMPLE = 20
_PLAIN_TYPES = frozenset({int, float, str})
# The players' rewards in a zero-sum game cancel only up to rounding.
_ZERO_SUM_ROUNDING = 1e-9


class TrialTable:
    """Keep one per run: it holds the columns in place, and looks only at trials that changed.

    Args:
        goal: The goal that the trials' histories were given.
        options: Which columns to show.
        sort: If False, trials stay in the order given.
        over: The parameters, besides seeds, that only repeat a setting.
    """

    def __init__(
        self,
        goal: Goal | None = None,
        options: ColumnOptions | None = None,
        sort: bool = True,
        over: str | Iterable[str] | None = None,
    ) -> None:
        self.goal = goal or Goal()
        self._options = options or ColumnOptions()
        self._sort, self._repeats = sort, Repeats(over)
        self._parameters = Parameters()
        self._chooser = ColumnChooser(self.goal, self._options, self._parameters)
        # Per trial, as of the last ranking.
        self._versions: dict[TrialSnapshot, int] = {}
        self._scores: dict[TrialSnapshot, float | None] = {}
        self._costs: dict[TrialSnapshot, tuple[float, ...] | None] = {}
        self._setting_keys: dict[TrialSnapshot, Hashable] = {}
        # What those were worked out from. They are worked out anew when it changes.
        self._meanings: object = None
        self._setting_paths: list[str] = []
        self._has_trend = self._has_peak = self._has_retry = self._is_pbt = False

    def rank(self, trials: Sequence[TrialSnapshot]) -> Standings:
        self._learn(trials)
        statuses = Counter(map(attrgetter("status"), trials))
        ranked, unranked = by_score(trials, self._scores, self.goal.mode)
        order, front = ranked + unranked, frozenset[TrialSnapshot]()
        if self.goal.objectives:
            front = pareto_front({trial: self._costs[trial] for trial in trials})
        is_trade_off = bool(self.goal.objectives) and not self.goal.metric
        if is_trade_off:
            order.sort(key=lambda trial: trial not in front)
        settings = [] if is_trade_off or not ranked else self._settings(order)
        winners = [] if is_trade_off else self._winners(ranked, settings)
        has_winner = len(winners) == 1 and not self._is_zero_sum(winners[0])
        before, after_goal = self._status_columns(statuses, front), self._goal_columns(statuses)
        return Standings(
            goal=self.goal,
            columns=self._chooser.choose(order[:_SAMPLE], before, after_goal),
            trials=order if self._sort else list(trials),
            best=winners[0] if has_winner else None,
            statuses=statuses,
            unreported=[name for name in self._unresolved() if not self.goal.keys.is_wrong(name)],
            tied=() if has_winner else winners,
            settings=settings,
            setting_parameters=self._setting_paths,
            front=[trial for trial in order if trial in front] if front else (),
        )

    def problems(self, final: bool) -> dict[str, MetricError]:
        """The error of each name that means no single key.

        Until `final`, leaves out the names that a later result may still bring.
        """
        problems: dict[str, MetricError] = {}
        keys = self.goal.keys
        for name in self._unresolved():
            if (final or keys.is_wrong(name)) and (error := keys.error(name)):
                asker = "The metric" if name == self.goal.metric else "The column"
                problems[name] = error.asked_by(f"{asker} {quoted(name)}", "the trials report")
        also = filter(self._chooser.is_parameter, self._options.metrics if keys.paths else ())
        for name in [*self._options.parameters, *also]:
            if error := self._parameters.error(name):
                problems[name] = error
        paths = self._parameters.paths() if self._repeats.over else ()
        if (paths or final) and (error := self._repeats.error(paths)):
            problems[error.name] = error
        return problems

    def _unresolved(self) -> list[str]:
        goal, chooser = self.goal, self._chooser
        ranking = [n for n in [goal.metric, *goal.objectives] if n and not goal.keys.key_of(n)]
        asked = [
            n
            for n in self._options.metrics
            if not chooser.keys_for(n) and not chooser.is_parameter(n)
        ]
        return list(dict.fromkeys([*ranking, *asked])) if goal.keys.paths else []

    def _learn(self, trials: Sequence[TrialSnapshot]) -> None:
        goal, versions = self.goal, self._versions
        meanings = (goal.name, goal.mode, [goal.keys.key_of(name) for name in goal.followed])
        if meanings != self._meanings:
            self._meanings = meanings
            versions.update(dict.fromkeys(versions, -1))
        mode = goal.mode
        for trial in [t for t in trials if versions.get(t) != t.history.version]:
            if trial not in versions:
                self._parameters.learn(trial)
                self._is_pbt |= trial.is_pbt
                self._has_retry |= trial.failures > trial.has_failed
            versions[trial] = trial.history.version
            series = trial.history.series()
            self._scores[trial] = series.score(mode, goal.scope)
            if goal.objectives:
                self._costs[trial] = costs_of(trial, goal)
            if not self._has_peak and len(series.values) > 1:
                # Under the scope "all", the score is the peak unless a retry or a NaN parts them.
                repeated = self._scores[trial] if goal.scope == "all" else None
                self._has_trend, self._has_peak = True, series.peak(mode) not in (None, repeated)
        if len(versions) > 1.25 * len(trials):
            for gone in versions.keys() - set(trials):
                for known in (versions, self._scores, self._costs, self._setting_keys):
                    known.pop(gone, None)

    def _settings(self, trials: Sequence[TrialSnapshot]) -> list[Setting[TrialSnapshot]]:
        """The ranked settings, or none if no trial repeats another."""
        if self._is_pbt and all(trial.is_pbt for trial in trials):
            return []
        repeats, keys = self._repeats, self._setting_keys
        paths = [
            path
            for path in self._parameters.differing()
            if not repeats.repeats(path, trials[0].parameter(path))
        ]
        if paths != self._setting_paths:
            self._setting_paths = paths
            keys.clear()
        for trial in [trial for trial in trials if trial not in keys]:
            keys[trial] = self._setting_key(trial)
        if len(set(map(keys.__getitem__, trials))) == len(trials):
            return []
        entries = ((t, keys[t], self._scores[t], t.has_failed) for t in trials)
        return rank_settings(entries, self.goal.mode)

    def _setting_key(self, trial: TrialSnapshot) -> Hashable:
        # Stored results without their config may be of any setting.
        if trial.is_pbt or not (trial.config or trial.parameters or trial.trainable):
            return trial
        values = list(map(trial.parameter, self._setting_paths))
        if _PLAIN_TYPES.issuperset(map(type, values)):  # The usual case, and ten times as quick.
            return (trial.experiment, trial.trainable, *values)
        pairs = zip(self._setting_paths, values, strict=True)
        setting = self._repeats.key({p: v for p, v in pairs if v is not ABSENT})
        return trial.experiment, trial.trainable, setting

    def _winners(
        self, ranked: list[TrialSnapshot], settings: list[Setting[TrialSnapshot]]
    ) -> list[TrialSnapshot]:
        """The trials with the top score, or the best repeat of each setting with the top mean."""
        if settings:
            peers = (s for s in settings if s.has_only_failures == settings[0].has_only_failures)
            entries = ((s.counted[0], s.estimate.mean) for s in peers if s.counted)
        else:
            entries = ((trial, self._scores[trial] or 0) for trial in ranked)
        first = next(entries, None)
        if first is None:
            return []
        slack = _ZERO_SUM_ROUNDING if self.goal.keys.policies and not self.goal.metric else 0
        equal = takewhile(
            lambda e: math.isclose(e[1], first[1], rel_tol=1e-12, abs_tol=slack), entries
        )
        return [first[0], *(trial for trial, _ in equal)]

    def _is_zero_sum(self, trial: TrialSnapshot) -> bool:
        """In self-play even a lone trial's reward says nothing."""
        trend = trial.history.series().trend() if len(self.goal.keys.policies) > 1 else []
        return len(trend) > 1 and max(map(abs, trend)) < _ZERO_SUM_ROUNDING

    def _status_columns(
        self, statuses: Counter[str | None], front: frozenset[TrialSnapshot]
    ) -> list[Column]:
        columns = []
        if statuses.keys() - {None}:
            columns.append(Column(Role.STATUS, Use.STATUS, header="status"))
        if self._has_retry:
            columns.append(Column(Role.FAILURES, Use.ASKED, header="failures"))
        if self.goal.objectives:
            columns.append(Column(Role.PARETO, Use.GOAL, header="Pareto", marked=front))
        return columns

    def _goal_columns(self, statuses: Counter[str | None]) -> list[Column]:
        goal, columns = self.goal, []
        # Their places are kept from the start, or the second result would shift the columns.
        is_live = bool(statuses.keys() - {None, *FINISHED})
        if goal.scope != "last" and (header := goal.scope_header):
            columns.append(Column(Role.SCORE, Use.GOAL, goal.name, header))
            for name, mode in goal.objectives.items():
                if name != goal.name:
                    word = mode if goal.scope == "all" else goal.scope
                    columns.append(Column(Role.SCORE, Use.GOAL, name, f"{word} {name}"))
        if self._has_peak or (is_live and goal.mode and goal.scope != "all"):
            columns.append(
                Column(Role.PEAK, Use.PEAK if self._has_peak else Use.DETAIL, "", "peak")
            )
        if self._has_trend or is_live:
            use = Use.TREND if self._has_trend else Use.DETAIL
            columns.append(Column(Role.TREND, use, header="trend"))
        return columns
