"""The `exclude=` option of result.json and progress.csv."""

from collections.abc import Iterable

from ..metrics import catalog
from ..metrics.selection import Selection

#: Readers need these to tell trials apart, to order results, to find retries and exploits, to
#: link a checkpoint to its result, and to tell an alias from a measurement.
ALWAYS_KEPT = (
    catalog.CONFIG,
    "trial_id",
    catalog.ITERATION,
    "iterations_since_restore",
    "time_this_iter_s",
    catalog.TOTAL_TIME,
    "timestamp",
    "done",
    "checkpoint_dir_name",
    catalog.ALIASES,
)


class KeptKeys:
    """Says which keys of a result are written."""

    def __init__(self, exclude: str | Iterable[str] = ()) -> None:
        self._selection = Selection(exclude=exclude)
        self.excluded: tuple[str, ...] = tuple(self._selection.exclude.globs)

    def __contains__(self, path: str) -> bool:
        return path.partition("/")[0] in ALWAYS_KEPT or self._selection.selects(path)


EVERY_KEY = KeptKeys()
