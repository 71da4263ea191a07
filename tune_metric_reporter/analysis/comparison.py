"""Which setting is better, and what to keep in mind about that."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

from ..metrics.notices import quoted
from ..metrics.numbers import as_float
from ..stored.store import ExperimentError
from ..stored.stored_trial import StoredTrial
from ..table.ranking import by_score
from ..table.settings import Setting, closest_rival, rank_settings
from ..table.text import counted
from ..table.trial import FINISHED
from .grouping import Grouping
from .reading import Courses, missing_mode
from .standings import snapshot_of

# A budget of time or of env steps ends its trials near one another, not at the very same step.
_NEARLY_AS_FAR = 0.95
_LISTED_SETTINGS = 3


class Comparison:
    def __init__(
        self, courses: Courses, over: str | Iterable[str] | None, by_experiment: bool = False
    ) -> None:
        self.courses = courses
        snapshots = {t: snapshot_of(t, course.history) for t, course in courses.of.items()}
        self._snapshots = snapshots
        self.grouping = Grouping(snapshots, over, by_experiment)
        self._has_population = any(snapshot.is_pbt for snapshot in snapshots.values())
        entries = [
            (trial, key, snapshots[trial].history.score, snapshots[trial].has_failed)
            for trial, key in self.grouping.keys.items()
        ]
        #: Best first, if the goal has a mode.
        self.settings = rank_settings(entries, courses.goal.mode)

    def label(self, setting: Setting[StoredTrial]) -> str:
        return self.grouping.label(setting.trials[0])

    def parameters(self, setting: Setting[StoredTrial]) -> dict[str, Any]:
        return self.grouping.parameters(setting.trials[0])

    def rows(self) -> list[dict[str, Any]]:
        return [
            self.parameters(setting)
            | {name: getattr(setting.estimate, name) for name in ("n", "mean", "low", "high")}
            for setting in self.settings
        ]

    def winner(self) -> StoredTrial:
        """The trial that `show` calls best: with repeats, the best one of the best setting."""
        goal = self.courses.goal
        if not goal.mode:
            raise ExperimentError(missing_mode(goal))
        among = self.settings[0].counted if self.grouping.has_repeats else self.courses.of
        if (winner := self.best_among(among)) is None:
            raise ExperimentError(f"{quoted(goal.name)} has diverged in every trial.")
        return winner

    def best_among(self, trials: Iterable[StoredTrial]) -> StoredTrial | None:
        stored = {self._snapshots[trial]: trial for trial in trials}
        scores = {snapshot: snapshot.history.score for snapshot in stored}
        ranked, _ = by_score(list(stored), scores, self.courses.goal.mode)
        return stored[ranked[0]] if ranked else None

    def tied_rival(self) -> Setting[StoredTrial] | None:
        """The second setting, if its mean is the very same as the leader's."""
        leader, *others = self.settings
        return next((s for s in others[:1] if s.estimate.mean == leader.estimate.mean), None)

    def verdict(self) -> str | None:
        """That the leader is clearly ahead, if it is."""
        contenders = [s for s in self.settings if s.counted and not s.has_only_failures]
        if len(contenders) < 2 or not self.courses.goal.mode or closest_rival(self.settings):
            return None
        return f"{self.label(self.settings[0])} is clearly ahead."

    def cautions(self) -> list[str]:
        """Sentences on why the rows may mislead."""
        return [*self._doubts(), *self._troubles()]

    def _doubts(self) -> Iterator[str]:
        leader = self.settings[0]
        if not self.courses.goal.mode:
            yield f"Not ranked. {missing_mode(self.courses.goal)}"
        elif rival := closest_rival(self.settings):
            reason = "the difference could be chance"
            if self._has_population:
                reason = "PBT's members copy one another, so they are not repeats"
            elif min(leader.estimate.n, rival.estimate.n) < 2:
                reason = "it takes two or more repeats of each to tell"
            yield f"{self.label(leader)} is not clearly ahead of {self.label(rival)}: {reason}."
        if any(len({trial.experiment_path for trial in s.trials}) > 1 for s in self.settings):
            yield "Repeats come from several experiments. --by-experiment keeps them apart."

    def _troubles(self) -> Iterator[str]:
        ends = {
            trial: (latest.iteration, latest.step)
            for trial, course in self.courses.of.items()
            if (latest := course.history.stream.latest)
        }
        most_iterations = max((iteration for iteration, _ in ends.values()), default=0)
        most_steps = max((step for _, step in ends.values()), default=0)
        in_a_mean = {trial for setting in self.settings for trial in setting.counted}

        def trouble_of(trial: StoredTrial) -> str | None:
            score = self.courses.of[trial].history.score
            if self._snapshots[trial].has_failed:
                return "failed (ranked last)" if trial in in_a_mean else "failed (left out)"
            if score is None:
                return "have no value (left out)"
            if not math.isfinite(as_float(score)):
                return "diverged (left out)"
            if trial.status not in (None, *FINISHED):
                return "have not finished (counted as they stand)"
            iteration, step = ends[trial]
            # Trials that stop at one number of steps overshoot it by up to an iteration's worth.
            had_room = step + step / max(iteration, 1) <= most_steps
            is_behind = iteration < most_iterations and step < _NEARLY_AS_FAR * most_steps
            is_early = is_behind and had_room
            return "stopped early (counted as they ended)" if is_early else None

        troubles = {trial: trouble_of(trial) for trial in self.courses.of}
        for trouble in dict.fromkeys(filter(None, troubles.values())):
            yield self._sentence(trouble, {t for t, its in troubles.items() if its == trouble})

    def _sentence(self, trouble: str, trials: set[StoredTrial]) -> str:
        hits = [(s, count) for s in self.settings if (count := len(trials.intersection(s.trials)))]
        parts = [
            f"{count} of {len(s.trials)} repeats of {self.label(s)}"
            if len(s.trials) > 1
            else self.label(s)
            for s, count in hits[:_LISTED_SETTINGS]
        ]
        if more := sum(count for _, count in hits[_LISTED_SETTINGS:]):
            parts.append(counted(more, "more trial"))
        return f"Trials that {trouble}: {'; '.join(parts)}."
