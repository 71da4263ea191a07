"""Turns Tune's trials into the table's snapshots, working only on those that changed."""

import posixpath
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pyarrow.fs import FileType
from ray.air.constants import EXPR_ERROR_FILE
from ray.tune.experiment import Trial

from ...metrics import catalog
from ...metrics.flatten import Scan, value_at
from ...metrics.numbers import same_value
from ...table import (
    BestCheckpoint,
    Failure,
    Goal,
    History,
    TrialSnapshot,
    best_checkpoint_iteration,
)
from ...table.trial import ABSENT
from .. import ray_private
from ..run import Run
from .locations import uri_of
from .recall import Recaller

_OWN_PACKAGES = ("ray", __name__.partition(".")[0])


@dataclass(slots=True)
class _Entry:
    #: Held so that no other object can take its `id`.
    trial: Trial
    history: History
    #: Whether its results come through `observe`, one by one.
    is_observed: bool = False
    #: An observed result that a user's callback may still add to.
    pending: Mapping[str, Any] | None = None
    #: The last result that Tune had stored when it was looked at.
    result: Mapping[str, Any] | None = None
    snapshot: TrialSnapshot | None = None


class Snapshots:
    def __init__(self, goal: Goal, run: Run | None) -> None:
        self._goal = goal
        self._mutated = run.mutated_parameters if run else ()
        self._is_pbt = bool(self._mutated)
        self._folder = uri_of(run.filesystem, run.experiment_path) if run else None
        packages = (type(c).__module__.partition(".")[0] for c in (run.callbacks if run else ()))
        self._results_may_change = any(package not in _OWN_PACKAGES for package in packages)
        self._recaller = Recaller()
        self._entries: dict[int, _Entry] = {}

    def knows(self, trial: Trial) -> bool:
        return id(trial) in self._entries

    def observe(self, trial: Trial, result: Mapping[str, Any], scanned: Scan | None) -> None:
        """Takes a result before Tune's callbacks see it, and before Tune stores it in the trial."""
        entry = self._entries.get(id(trial))
        if entry is None or entry.pending is not None or not entry.is_observed:
            entry = self._refreshed(trial, entry)
            entry.is_observed = True
        if self._results_may_change:
            entry.pending = result
        else:
            entry.history.add(result, scanned)

    def of(self, trials: Sequence[Trial]) -> list[TrialSnapshot]:
        snapshots = []
        entry_of, stored_result = self._entries.get, ray_private.stored_result
        for trial in trials:
            entry = entry_of(id(trial))
            if entry is None or entry.result is not stored_result(trial):
                entry = self._refreshed(trial, entry)
            old = entry.snapshot
            if (
                old is None
                or old.status != trial.status
                or old.config is not trial.config
                # A retry can start and end between two reports.
                or (old.status != Trial.TERMINATED and old.failures < trial.num_failures)
            ):
                old = entry.snapshot = self._snapshot(trial, entry.history, old)
            snapshots.append(old)
        return snapshots

    def checkpoint(self, snapshot: TrialSnapshot) -> BestCheckpoint | None:
        """Of a trial's checkpoints that still exist, the one that stands for its score."""
        trial = next(e.trial for e in self._entries.values() if e.snapshot is snapshot)
        kept, latest = {}, snapshot.history.stream.latest
        for checkpoint, metrics in ray_private.kept_checkpoints(trial):
            iteration = metrics.get(catalog.ITERATION)
            # One from a later iteration than the trial's is of an abandoned attempt.
            if isinstance(iteration, int) and latest and iteration <= latest.iteration:
                kept[iteration] = checkpoint, snapshot.history.value_of_checkpoint(metrics)
        goal = self._goal
        while kept:
            measured = [(at, value) for at, (_, value) in kept.items() if value is not None]
            best = best_checkpoint_iteration(measured, goal.mode, goal.scope)
            # If none measured the goal, the latest weights are still worth naming, with no value.
            best = max(kept) if best is None else best
            checkpoint, value = kept.pop(best)
            if checkpoint.filesystem.get_file_info(checkpoint.path).type != FileType.NotFound:
                return BestCheckpoint(uri_of(checkpoint.filesystem, checkpoint.path), best, value)
        return None

    def _refreshed(self, trial: Trial, entry: _Entry | None) -> _Entry:
        if entry is None:
            entry = self._entries[id(trial)] = _Entry(trial, History(self._goal))
        result = ray_private.stored_result(trial)
        if entry.pending is not None:
            entry.history.add(entry.pending)
        elif result and not entry.is_observed and result is not entry.result:
            self._recaller.recall(entry.history, trial, result)
        entry.result, entry.pending = result, None
        return entry

    def _snapshot(self, trial: Trial, history: History, old: TrialSnapshot | None) -> TrialSnapshot:
        parameters = trial.evaluated_params or {}
        if self._mutated:
            mutated = {path: value_at(trial.config, path, ABSENT) for path in self._mutated}
            parameters = {p: v for p, v in mutated.items() if v is not ABSENT} | parameters
        # PBT may declare no parameters, and change them all in its `custom_explore_fn`.
        has_new_config = old is not None and not same_value(old.config, trial.config)
        self._is_pbt |= has_new_config
        failures, failure = trial.num_failures, old.failure if old else None
        has_failed_anew = failures > (old.failures if old else 0)
        if has_failed_anew or (trial.status == Trial.ERROR and not failure):
            text = _error_text(trial)
            failure = Failure.of(text, self._error_file(trial) if text else None)
        return TrialSnapshot(
            str(trial),
            history,
            trial.status,
            trial.config,
            parameters,
            failure,
            failures,
            is_pbt=self._is_pbt,
            trainable=trial.trainable_name if self._folder else "",
            only_parameters_vary=bool(parameters) and not has_new_config,
        )

    def _error_file(self, trial: Trial) -> str:
        folder = trial.path or ""
        if self._folder:
            folder = posixpath.join(self._folder, posixpath.basename(folder))
        return posixpath.join(folder, EXPR_ERROR_FILE)


def _error_text(trial: Trial) -> str:
    # Ray raises all kinds of error for a path that it cannot name, and none is worth the table.
    with suppress(Exception):
        return Path(trial.error_file or "").read_text(errors="replace")
    # A failure from before a restore is only in storage.
    with suppress(Exception):
        return str(trial.get_error() or "")
    return ""
