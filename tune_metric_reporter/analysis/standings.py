"""Feeds stored trials to the table that live runs use."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from ..metrics.names import is_same_metric
from ..metrics.notices import quoted
from ..metrics.stream import TrialStream
from ..stored.discovery import Discovery
from ..stored.follower import Follower
from ..stored.progress import with_progress
from ..stored.store import ExperimentError
from ..stored.stored_trial import RECORDS_JSONL, StoredTrial
from ..table import ColumnOptions, Failure, Goal, History, Standings, TrialSnapshot, TrialTable
from ..table.trial import ERROR, ERROR_TAIL
from ..writers.file_names import ERROR_TEXT
from .grouping import EXPERIMENT, Grouping

# In error.txt, Tune dates a failure just as it dates a result. Such dates sort as text.
_FAILURE_DATE = re.compile(r"^Failure # \d+ \(occurred at ([\d_-]+)\)", re.MULTILINE)


def goal_of(
    trials: Sequence[StoredTrial],
    metric: str | None = None,
    mode: str | None = None,
    scope: str = "last",
) -> Goal:
    """What to rank by: what the user asks for, else what the runs were given, else the reward."""
    if scope != "last" and (stock := next(filter(_may_lack_results, trials), None)):
        stock.notices.once(
            "lost results",
            f"Stock Tune can lose results under PBT. The scope {quoted(scope)} counts those that "
            "are stored, so it may rank otherwise than get_best_result.",
        )
    own = [objectives for trial in trials if (objectives := trial.objectives)]
    if metric:
        pairs = (pair for objectives in own for pair in objectives)
        modes = {way for name, way in pairs if way and is_same_metric(name, metric)}
        return Goal(metric, mode or (modes.pop() if len(modes) == 1 else None), scope)
    # A run of stock Tune may know the metric but not the mode.
    first = next((pairs for pairs in own if pairs[0][1]), own[0] if own else [])
    if other := next((pairs for pairs in own if not _agree(first, pairs)), None):
        goals = [" ".join(filter(None, [way, quoted(name)])) for name, way in (first[0], other[0])]
        message = f"The runs had different goals, {' and '.join(goals)}. Name a metric to rank by."
        trials[0].notices.once("goals", message)
    elif len(first) > 1 and mode in (None, first[0][1]):
        return Goal(None, mode, scope, objectives=first)
    elif first:
        return Goal(first[0][0], mode or first[0][1], scope)
    return Goal(None, mode, scope)


def _may_lack_results(trial: StoredTrial) -> bool:
    return trial.is_in_population and RECORDS_JSONL not in trial.files


def _agree(
    first: Sequence[tuple[str, str | None]], other: Sequence[tuple[str, str | None]]
) -> bool:
    return len(first) == len(other) and all(
        is_same_metric(name, other_name) and other_way in (way, None)
        for (name, way), (other_name, other_way) in zip(first, other, strict=True)
    )


def read_history(trial: StoredTrial, goal: Goal) -> History:
    followed = _Followed(History(goal))
    followed.update(trial)
    return followed.history


def require_results(trials: Iterable[StoredTrial], histories: Iterable[History]) -> None:
    """Raises ExperimentError if damaged files have left no result at all."""
    has_results = any(history.stream.latest for history in histories)
    if not has_results and any(trial.is_damaged for trial in trials):
        raise ExperimentError("No result could be read.")


def snapshot_of(trial: StoredTrial, history: History) -> TrialSnapshot:
    error = trial.error_text(ERROR_TAIL)
    has_failed = error or trial.status == ERROR
    return TrialSnapshot(
        trial.name,
        history,
        trial.status,
        trial.config,
        trial.state.searched if trial.state else {},
        Failure.of(error, f"{trial.location}/{ERROR_TEXT}") if has_failed else None,
        failures=trial.failure_count,
        is_pbt=trial.is_pbt,
        # Trials whose parameters were lost cannot be known to repeat a setting.
        trainable=(trial.trainable or "") if trial.has_config else trial.name,
        ends_in_failure=bool(error) and trial.status is None and not _outlived(error, history),
    )


def _outlived(error_text: str, history: History) -> bool:
    """Whether a trial was retried after its last failure, going by its last result."""
    latest = history.stream.latest
    done, date = (latest and latest.read_key(key) for key in ("done", "date"))
    failed_at = _FAILURE_DATE.findall(error_text)
    return bool((done and done.value) or (date and failed_at and str(date.value) > failed_at[-1]))


@dataclass
class _Followed:
    history: History
    follower: Follower = field(default_factory=Follower)
    trial: StoredTrial | None = None
    snapshot: TrialSnapshot | None = None

    def update(self, trial: StoredTrial) -> None:
        is_restart, results = self.follower.news(trial)
        if is_restart:
            goal = self.history.goal
            self.history = History(goal)
            # With shared notices, a problem that all trials have is told once.
            self.history.stream = TrialStream(goal.names, notices=trial.notices)
        for result in results:
            self.history.add(result)

    def snapshot_of(self, trial: StoredTrial) -> TrialSnapshot:
        """The same object for as long as nothing changes, which lets the table skip the trial."""
        seen, self.trial = self.trial, trial
        is_same = seen and (seen.name, seen.files, seen.state) == (
            trial.name,
            trial.files,
            trial.state,
        )
        if not (self.snapshot and is_same):
            self.snapshot = snapshot_of(trial, self.history)
        return self.snapshot


class Board:
    """The standings of the trials under some paths, as often as they are asked for."""

    def __init__(
        self,
        discovery: Discovery,
        metric: str | None = None,
        mode: str | None = None,
        scope: str = "last",
        columns: Sequence[str] = (),
        over: Sequence[str] = (),
    ) -> None:
        self._discovery = discovery
        self._unread: list[StoredTrial] | None = discovery.trials()
        self._options = ColumnOptions(metrics=dict.fromkeys(columns), infer_metrics=not columns)
        goal = goal_of(self._unread, metric, mode, scope)
        self.table = TrialTable(goal, self._options, over=over)
        self._metric, self._over = metric, over
        self._has_columns = bool(columns)
        self._asked = {metric, *columns, *over}
        #: The trial behind each row of the latest standings.
        self.trials: dict[TrialSnapshot, StoredTrial] = {}
        self._followed: dict[tuple[str, str | None], _Followed] = {}

    def standings(self) -> Standings:
        # Only the first reading can be long, and a bar would disturb a table that is on screen.
        trials = with_progress(self._unread) if self._unread else self._discovery.trials()
        earlier, self._unread, self._followed, self.trials = self._followed, None, {}, {}
        for trial in trials:
            key = (trial.location, trial.chosen_file)
            followed = self._followed[key] = earlier.get(key) or self._follow()
            followed.update(trial)
            self.trials[followed.snapshot_of(trial)] = trial
        require_results(self.trials.values(), (snapshot.history for snapshot in self.trials))
        if self._metric and self._heads_its_column(self._metric):
            self._options.metrics.setdefault(self._metric)
        self._part_experiments()
        return self.table.rank(list(self.trials))

    def _heads_its_column(self, metric: str) -> bool:
        """Whether the name as typed is the header, and so the key that programs read in JSON."""
        keys = self.table.goal.keys
        key = keys.key_of(metric)
        is_last_segment = key in keys.own and str(key).rpartition("/")[2] == metric
        return bool(key) and (self._has_columns or metric in keys.names.aliases or is_last_segment)

    def _part_experiments(self) -> None:
        """Keeps each experiment's repeats to itself wherever `compare` does."""
        snapshots = {trial: snapshot for snapshot, trial in self.trials.items()}
        has_several = len({trial.experiment_path for trial in snapshots}) > 1
        if has_several and Grouping(snapshots, self._over).is_by_experiment:
            self.trials = {
                replace(snapshot, experiment=trial.experiment or trial.experiment_path): trial
                for trial, snapshot in snapshots.items()
            }

    def _follow(self) -> _Followed:
        # A list is shown only if it is asked for.
        return _Followed(History(self.table.goal), Follower(whole_lists=self._has_columns))

    def check_names(self, final: bool) -> None:
        """Raises for a wrong name of the user's. One that only the run was given gets a warning."""
        for name, error in self.table.problems(final).items():
            if name == EXPERIMENT and name in self._over:
                continue  # It is no parameter, but `Grouping` knows it.
            if name in self._asked:
                raise error
            self._discovery.notices.once(name, error)
