"""Orders trials by their scores, and finds those that no other beats in every objective."""

import math
from collections.abc import Mapping, Sequence
from operator import le

from .goal import Goal
from .trial import TrialSnapshot

#: Each trial's score as a float. None if it has none.
Scores = Mapping[TrialSnapshot, float | None]


def by_score(
    trials: Sequence[TrialSnapshot], scores: Scores, mode: str | None
) -> tuple[list[TrialSnapshot], list[TrialSnapshot]]:
    """The ranked, best first, and the rest: first NaN and infinity, which Tune never calls best."""
    if not mode:
        return [], list(trials)
    ranked, diverged, unscored = [], [], []
    for trial in trials:
        score = scores[trial]
        if score is None:
            unscored.append(trial)
        elif math.isfinite(score):
            ranked.append(trial)
        else:
            diverged.append(trial)
    ranked.sort(key=scores.__getitem__, reverse=mode == "max")  # type: ignore[arg-type]
    return ranked, diverged + unscored


def costs_of(trial: TrialSnapshot, goal: Goal) -> tuple[float, ...] | None:
    """Each objective's score, signed so that less is better. None unless all are finite."""
    costs = []
    for name, mode in goal.objectives.items():
        score = trial.history.series(name).score(mode, goal.scope)
        if score is None or not math.isfinite(score):
            return None
        costs.append(score if mode == "min" else -score)
    return tuple(costs)


def pareto_front(
    costs: Mapping[TrialSnapshot, tuple[float, ...] | None],
) -> frozenset[TrialSnapshot]:
    front: list[tuple[float, ...]] = []
    # In this order a point can only be beaten by an earlier one. With two objectives, the last
    # point of the front beats whatever the others do.
    for point in sorted(set(filter(None, costs.values()))):
        rivals = front[-1:] if len(point) == 2 else front
        if not any(all(map(le, rival, point)) for rival in rivals):
            front.append(point)
    unbeaten = set(front)
    return frozenset(trial for trial, point in costs.items() if point in unbeaten)
