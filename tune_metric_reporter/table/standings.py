"""The outcome of ranking a run's trials."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from ..metrics.numbers import as_scalar
from .column import Column, Role
from .goal import Goal
from .settings import Setting
from .trial import RUNNING, TrialSnapshot


@dataclass(frozen=True)
class Standings:
    goal: Goal
    columns: Sequence[Column]
    #: Best first; then the diverged, and last those without a score.
    trials: Sequence[TrialSnapshot]
    #: None in a tie, and between several objectives. With repeats, the best of the best setting.
    best: TrialSnapshot | None
    statuses: Counter[str | None]
    #: The names asked for that no trial has reported.
    unreported: Sequence[str]
    #: The trials that share the top score, if that leaves no winner.
    tied: Sequence[TrialSnapshot] = ()
    #: Best first. Empty unless some trials repeat a setting.
    settings: Sequence[Setting[TrialSnapshot]] = ()
    #: The paths of the parameters that tell settings apart, which seeds do not.
    setting_parameters: Sequence[str] = ()
    #: The trials that no other beats in every objective, if there are several objectives.
    front: Sequence[TrialSnapshot] = ()

    @property
    def checkpointed(self) -> TrialSnapshot | None:
        """The trial whose checkpoint to name: the best, or else the only one."""
        return self.best or (self.trials[0] if len(self.trials) == 1 else None)

    def records(self) -> list[dict[str, Any]]:
        """A dict per trial, keyed by the headers. Gaps hold the last real value, or else None."""
        columns = [column for column in self.columns if column.role is not Role.TREND]
        return [
            {
                c.header: as_scalar(entry.value) if (entry := c.read(trial)) else None
                for c in columns
            }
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
