"""Turns Tune's trials into the table's snapshots, working only on those that changed."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ray.air.constants import EXPR_ERROR_FILE
from ray.tune.experiment import Trial

from ...metrics import catalog
from ...metrics.flatten import Scan
from ...table import Failure, Goal, History, TrialSnapshot
from ...table.parameters import ABSENT, value_at
from .. import ray_private
from ..run import Run

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
# A traceback's indented lines, and then the exception, whose message may run over several lines.
_EXCEPTION = re.compile(r'^ +File ".*\n(?: .*\n)*(?P<first>\S.*)', re.MULTILINE)
_ERROR_TAIL = 20_000


@dataclass(slots=True)
class _Entry:
    #: Held so that no other object can take its `id`.
    trial: Trial
    history: History
    #: The last result handed to `observe`, if its results are.
    observed: Mapping[str, Any] | None = None
    #: The last result that Tune had stored when it was looked at.
    result: Mapping[str, Any] | None = None
    snapshot: TrialSnapshot | None = None


class Snapshots:
    def __init__(self, goal: Goal, run: Run | None) -> None:
        self._goal = goal
        self._mutated = run.mutated_parameters if run else ()
        self._storage_uri = run.storage_uri if run else None
        self._entries: dict[int, _Entry] = {}

    def knows(self, trial: Trial) -> bool:
        return id(trial) in self._entries

    def observe(self, trial: Trial, result: Mapping[str, Any], scanned: Scan) -> None:
        """Takes a result before Tune stores it in the trial."""
        entry = self._entries.get(id(trial))
        if entry is None or entry.observed is None:
            entry = self._refreshed(trial, entry)
        entry.observed = result
        entry.history.add(result, scanned)

    def of(self, trials: Sequence[Trial]) -> list[TrialSnapshot]:
        snapshots = []
        entry_of, stored_result = self._entries.get, ray_private.stored_result
        for trial in trials:
            entry = entry_of(id(trial))
            if entry is None or entry.result is not stored_result(trial):
                entry = self._refreshed(trial, entry)
            old = entry.snapshot
            if old is None or old.status != trial.status or old.config is not trial.config:
                old = entry.snapshot = self._snapshot(trial, entry.history)
            snapshots.append(old)
        return snapshots

    def _refreshed(self, trial: Trial, entry: _Entry | None) -> _Entry:
        if entry is None:
            entry = self._entries[id(trial)] = _Entry(trial, History(self._goal))
        result = ray_private.stored_result(trial)
        if entry.observed is not None:
            # A callback may have added to it. Tune's own copy may be a restored checkpoint's.
            entry.history.amend(entry.observed)
        elif result and result is not entry.result:
            entry.history.add(result)
            _recall(entry.history, trial, result)
        entry.result = result
        return entry

    def _snapshot(self, trial: Trial, history: History) -> TrialSnapshot:
        # PBT changes the config, and leaves `evaluated_params` as they were first drawn.
        parameters = dict(trial.evaluated_params or {})
        for path in [*parameters, *self._mutated]:
            if (value := value_at(trial.config, path)) is not ABSENT:
                parameters[path] = value
        failure = self._failure(trial) if trial.status == Trial.ERROR else None
        return TrialSnapshot(str(trial), history, trial.status, trial.config, parameters, failure)

    def _failure(self, trial: Trial) -> Failure:
        text = _error_text(trial)
        if not text.strip():
            return Failure("no error file was found")
        folder = trial.path or ""
        if self._storage_uri:
            folder = posixpath.join(self._storage_uri, posixpath.basename(folder))
        return Failure(_last_line(text), posixpath.join(folder, EXPR_ERROR_FILE))


def _recall(history: History, trial: Trial, result: Mapping[str, Any]) -> None:
    """Fills in results that we never saw from Tune's last ten values and extremes of each key."""
    records = getattr(trial, "metric_n_steps", None)
    if not records:
        return
    aliases = result.get(catalog.ALIASES) or ()
    prefix = catalog.CONFIG + "/"
    keys = {key for key in records if not str(key).startswith(prefix)}.difference(aliases)

    def recent(key: str) -> Sequence[Any]:
        return max(records[key].values(), key=len, default=())

    history.recall({key for key in keys if isinstance(key, str)}, recent)
    if (key := history.goal_key) and (figures := trial.metric_analysis.get(key)):
        history.recall_extremes([figures["min"], figures["max"]])
        # A NaN makes Tune forget its extremes, and stays in its average.
        has_all = len(recent(key)) < max(map(int, records[key]))
        history.complete = has_all or figures["avg"] == figures["avg"]


def _error_text(trial: Trial) -> str:
    # Ray raises all kinds of error for a path that it cannot name, and none is worth the table.
    with suppress(Exception):
        return Path(trial.error_file or "").read_text(errors="replace")
    # A failure from before a restore is only in storage.
    with suppress(Exception):
        return str(trial.get_error() or "")
    return ""


def _last_line(traceback: str) -> str:
    """The last line of the latest failure, after the exception's first if it has several."""
    text = _COLOUR.sub("", traceback.rpartition("Failure # ")[2][-_ERROR_TAIL:]).strip()
    last = text.rpartition("\n")[2].strip()
    first = [match["first"].strip() for match in _EXCEPTION.finditer(text)][-1:]
    return " ... ".join(dict.fromkeys([*first, last]))
