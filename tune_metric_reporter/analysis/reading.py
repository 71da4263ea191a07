"""Reads the trials' results once, for a ranking and for curves."""

import math
from collections.abc import Sequence

from ..metrics import catalog
from ..metrics.notices import quoted
from ..metrics.numbers import as_float
from ..metrics.stream import Reading
from ..stored.progress import with_progress
from ..stored.store import ExperimentError
from ..stored.stored_trial import StoredTrial
from ..table import Goal, History
from .standings import require_results

_SOURCE = "the trials report"

#: A metric's values by step.
Points = dict[float, float]


class TrialCourse:
    """One trial's score, and the points that are left of its curves after every rewind."""

    def __init__(self, trial: StoredTrial, goal: Goal, names: Sequence[str]) -> None:
        self.trial = trial
        self.history = History(goal)
        self._steps: list[int] = []
        # Each list runs beside `_steps`.
        self._readings: dict[str, list[Reading | None]] = {n: [] for n in (*goal.followed, *names)}
        steps, columns, add = self._steps, self._readings.items(), self.history.add
        for result in trial.shared_results():
            measurement = add(result)
            if (undone := measurement.superseded_from) is not None:
                while steps and steps[-1] >= undone:
                    steps.pop()
                for _, readings in columns:
                    del readings[len(steps) :]
            steps.append(measurement.step)
            for name, readings in columns:
                readings.append(measurement.read(name))

    def curve(self, name: str, x: str | None = None) -> Points:
        """The measured values by step, or by `x`. Of several at one `x`, the last counts."""
        pairs = zip(
            self._steps if x is None else self._numbers(x), self._numbers(name), strict=True
        )
        return {
            at: value
            for at, value in pairs
            if value is not None and at is not None and math.isfinite(at)
        }

    def _numbers(self, name: str) -> list[float | None]:
        readings = self._readings[name]
        # A later result or trial may have had a key with a better claim to the name.
        means = self.history.goal.names.means
        keys = {key for key in {reading.key for reading in readings if reading} if means(name, key)}
        numbers = (r.number if r and r.key in keys else None for r in readings)
        return [None if number is None else as_float(number) for number in numbers]


class Courses:
    """What each trial measured of a goal, and of some more names."""

    def __init__(
        self, trials: Sequence[StoredTrial], goal: Goal, names: Sequence[str] = ()
    ) -> None:
        self.goal = goal
        self._names = names
        self.of = {trial: TrialCourse(trial, goal, names) for trial in with_progress(trials)}
        require_results(trials, (course.history for course in self.of.values()))

    def answers(self, goal: Goal, names: Sequence[str]) -> bool:
        """Whether reading again, for this goal and these names, would give nothing new."""
        if (goal.mode, goal.scope) != (self.goal.mode, self.goal.scope):
            return False
        is_same = goal.metric == self.goal.metric or (
            goal.metric is not None and self._as_read(goal.metric) == self.goal.name
        )
        return is_same and all(map(self._as_read, names))

    def curves(self, trials: Sequence[StoredTrial], name: str, x: str | None) -> list[Points]:
        name, x = self._as_read(name) or name, x and self._as_read(x)
        return [self.of[trial].curve(name, x) for trial in trials]

    def _as_read(self, name: str) -> str | None:
        """The name under which this metric was read, if it was."""
        key = self.goal.keys.key_of(name)
        read = (self.goal.name, *self._names)
        return next(
            (r for r in read if r == name or (key and self.goal.keys.key_of(r) == key)), None
        )

    def require(self, name: str) -> None:
        """Raises unless `name` means one key."""
        if error := self.goal.keys.error(name):
            if not self.goal.keys.paths:
                raise ExperimentError("No trial has reported a result yet.")
            raise error.asked_by(f"The metric {quoted(name)}", _SOURCE)

    def require_goal(self) -> None:
        goal = self.goal
        if goal.metric is None and goal.keys.paths and goal.keys.key_of(goal.name) is None:
            examples = ", ".join(map(quoted, list(goal.keys.own)[:5]))
            raise ExperimentError(
                "The run names no metric and reports no reward. Name one with --metric or metric="
                + (f", such as {examples}." if examples else ".")
            )
        self.require(goal.name)
        if all(course.history.score is None for course in self.of.values()):
            raise ExperimentError(f"No trial has a number for {quoted(title_of(goal.name))}.")

    @property
    def step_title(self) -> str:
        return "env steps" if self.goal.keys.key_of("ts") else "iteration"


def missing_mode(goal: Goal) -> str:
    return (
        f"The run does not tell whether less or more of {quoted(goal.name)} is better. "
        "Add --mode min or --mode max, or mode= in Python."
    )


def title_of(name: str) -> str:
    """What the table heads a metric with, such as `reward`."""
    return next((header for header, key in catalog.HEADERS.items() if key == name), name)
