"""Keeps a stored trial's history up to date, reading as little of its file as will do."""

from collections.abc import Iterable, Sequence

from ..metrics import catalog
from ..metrics.names import matches
from ..stored.result_file import Result, ResultFile
from ..stored.store import Entry, ExperimentError
from ..stored.stored_trial import StoredTrial
from ..table import Goal, History

#: An experiment with no more than this in its result files is read in full.
SMALL_EXPERIMENT_BYTES = 2 * 2**20
LATEST_RESULTS = 10

# One step further back, the whole file is read.
_LONGEST_TAIL = 1000


def is_small(trials: Iterable[StoredTrial]) -> bool:
    return sum(trial.entry(trial.result_name).size for trial in trials) <= SMALL_EXPERIMENT_BYTES


def aliases_among(results: Iterable[Result]) -> dict[str, str]:
    """The names that runs were given, where all runs agree on the key."""
    targets: dict[str, set[str]] = {}
    for result in results:
        if isinstance(aliases := result.get(catalog.ALIASES), dict):
            for name, key in aliases.items():
                targets.setdefault(name, set()).add(str(key))
    return {name: keys.pop() for name, keys in targets.items() if len(keys) == 1}


class FollowedTrial:
    def __init__(self, goal: Goal, needed: Sequence[str], last: int | None) -> None:
        """Reads the `last` results or all, and earlier ones until each needed name has a value."""
        self._goal, self._needed, self._last = goal, needed, last
        self.history = History(goal)
        self.latest: Result = {}
        self._file: ResultFile | None = None
        self._seen: tuple[str, Entry] | None = None

    @property
    def is_unreadable(self) -> bool:
        return self._file is not None and self._file.is_damaged and not self.latest

    def update(self, trial: StoredTrial) -> None:
        before, self._seen = self._seen, (trial.result_name, trial.entry(trial.result_name))
        if before == self._seen:
            return
        same_file = before is not None and before[0] == trial.result_name
        appended = self._file.read_appended() if self._file and same_file else None
        if appended is not None:
            self._add(appended, trial)
        elif file := trial.result_file():
            self._file = file
            self._read_afresh(file, trial)

    def _read_afresh(self, file: ResultFile, trial: StoredTrial) -> None:
        last = self._last
        while True:
            self.history, self.latest = History(self._goal), {}
            self._add(file.read(last), trial)
            self.history.complete = file.is_complete
            if last is None or file.is_complete or self._has_all_that_is_needed():
                return
            last = last * 10 if last < _LONGEST_TAIL else None

    def _add(self, results: Iterable[Result], trial: StoredTrial) -> None:
        for result in results:
            self.latest = result
            self.history.add(result, trial.scan(result))

    def _has_all_that_is_needed(self) -> bool:
        history, config = self.history, self.latest.get(catalog.CONFIG)
        paths = history.latest.shape.position_of
        needed = list(self._needed)
        # RLlib leaves a reward out, or NaN, in the iterations that did not measure it.
        if "num_env_steps_sampled_lifetime" in paths or matches("reward", paths):
            needed.append("reward")
        if isinstance(config, dict) and config.get("evaluation_interval"):
            needed.append("eval reward")
        return bool(self.latest) and all(
            history.read(name) or len(matches(name, paths)) > 1 for name in needed
        )


def require_readable(trials: Sequence[FollowedTrial]) -> None:
    if not any(trial.latest for trial in trials) and any(trial.is_unreadable for trial in trials):
        raise ExperimentError("No result could be read.")
