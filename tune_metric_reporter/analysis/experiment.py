"""Stored experiments, for Python."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ..stored.discovery import Discovery
from ..stored.stored_trial import StoredTrial

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Experiment:
    #: In the order of their folders' names.
    trials: Sequence[StoredTrial]

    def dataframe(self, *names: str) -> "pd.DataFrame":
        """One row for each result of each trial, in the order written.

        The columns are `trial_name`, `training_iteration`, and each name as it was given, whatever
        a trial's Ray version called that metric. `config/lr` gives a parameter. Without names,
        every metric has a column under its own key.

        Raises `MetricNotFoundError` if no trial reports a name, or `AmbiguousMetricError`.
        """
        from ..stored.frames import results_frame

        for name in names:
            if not isinstance(name, str):
                raise TypeError(f"dataframe() takes each name as a string of its own, not {name!r}")
        return results_frame(self.trials, names)


def load_experiment(path: str | os.PathLike[str]) -> Experiment:
    """Finds the trials in a trial folder, an experiment, or a folder of experiments.

    `path` is local, or a URI that pyarrow opens. Nothing is unpickled, and Ray is not imported.
    Raises a `ValueError` that names the cause if there is no trial to read.
    """
    return Experiment(Discovery(os.fspath(path)).trials())
