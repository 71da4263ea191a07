"""Infers the tree from the results alone.

A restored trial takes over the iteration and the `time_total_s` of the result that its checkpoint
belongs to. That pair is as good as a fingerprint, whichever trial the result came from.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ...metrics import catalog
from ...metrics.numbers import as_number
from ...metrics.stream import TrialStream
from ...stored.stored_trial import StoredTrial
from ..checkpoints import CHECKPOINT_NAME
from .legs import Leg, Tree, whole_number


class _Row(NamedTuple):
    total_time: float
    #: False if the result says that it has no checkpoint, as a function trainable's do.
    may_have_checkpoint: bool


@dataclass(eq=False)
class _Session:
    leg: Leg
    #: The iteration and total time that the trial was restored with.
    base_iteration: int
    base_time: float
    rows: dict[int, _Row] = field(default_factory=dict)


def inferred_tree(trials: Sequence[StoredTrial]) -> Tree:
    sessions = {trial: list(_sessions(trial)) for trial in trials}
    at_iteration: dict[int, list[_Session]] = {}
    for session in (session for own in sessions.values() for session in own):
        for iteration in session.rows:
            at_iteration.setdefault(iteration, []).append(session)

    def source_of(session: _Session) -> _Session | None:
        base = session.base_iteration
        found = [
            other
            for other in at_iteration.get(base, ())
            if _is_close(other.rows[base].total_time, session.base_time)
        ]
        return found[0] if len(found) == 1 else None

    for session in (session for own in sessions.values() for session in own):
        source, iteration = source_of(session), session.base_iteration
        # PBT hands over its donor's latest counters, but the weights of its latest checkpoint.
        while source and iteration in source.rows:
            if source.rows[iteration].may_have_checkpoint:
                session.leg.parent, session.leg.parent_iteration = source.leg, iteration
                break
            iteration -= 1
            if iteration == source.base_iteration:
                source = source_of(source)
    return {trial: [session.leg for session in own] for trial, own in sessions.items()}


def _sessions(trial: StoredTrial) -> Iterator[_Session]:
    """Stock Tune loses results under PBT, so a session is known by any of them, not its first."""
    session, previous = None, 0
    for result, measurement in trial.replay(TrialStream(notices=trial.notices)):
        iteration, total = measurement.iteration, _seconds(result, catalog.TOTAL_TIME)
        base = iteration - (whole_number(result.get("iterations_since_restore")) or iteration)
        base_time = total - _seconds(result, "time_since_restore")
        if (
            session is None
            or iteration <= previous
            or base != session.base_iteration
            or abs(base_time - session.base_time) > 1e-7 * total
        ):
            config = result.get(catalog.CONFIG)
            leg = Leg(trial, base + 1, config if isinstance(config, dict) else None, base == 0)
            yield (session := _Session(leg, base, base_time))
        session.rows[iteration] = _Row(total, bool(result.get(CHECKPOINT_NAME, True)))
        previous = iteration


def _seconds(result: dict[str, Any], key: str) -> float:
    seconds = as_number(result.get(key))
    return math.nan if seconds is None else seconds


def _is_close(first: float, second: float) -> bool:
    return math.isclose(first, second, rel_tol=1e-10, abs_tol=1e-9)
