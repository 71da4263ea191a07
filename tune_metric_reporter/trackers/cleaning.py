"""The options that say what is logged, which the trackers and `Dedup` share."""

from collections.abc import Iterable
from typing import Any

from ray.tune.experiment import Trial

from ..metrics import catalog
from ..metrics.names import Names
from ..metrics.notices import Notices
from ..metrics.selection import Selection
from ..metrics.stream import TrialStream
from ..tune import ray_private

Globs = str | Iterable[str]


class Cleaning:
    def __init__(self, include: Globs, exclude: Globs, noise: bool, step: str | None) -> None:
        self.selection = Selection(include, exclude, noise)
        self._step = step
        TrialStream(step=step)  # Refuses a bad step= now, rather than at the first result.
        self.reset()
        #: The options as built-in values, for pickles.
        self.arguments: dict[str, Any] = {
            "include": self.selection.include.globs,
            "exclude": self.selection.exclude.globs,
            "noise": noise,
            "step": step,
        }

    def reset(self) -> None:
        """Call before each experiment."""
        self.notices = Notices()
        self._names = Names()

    def stream_for(self, trial: Trial) -> TrialStream:
        """A new stream, which goes on from the last result that an earlier process saw."""
        stream = TrialStream(
            self._names,
            step=self._step,
            selection=self.selection,
            notices=self.notices,
            keeps_last=False,
        )
        if has_reported(trial):
            stream.push(ray_private.stored_result(trial))
        return stream


def has_reported(trial: Trial) -> bool:
    has_results = hasattr(trial, "run_metadata") or hasattr(trial, "last_result")
    return has_results and catalog.ITERATION in (ray_private.stored_result(trial) or ())
