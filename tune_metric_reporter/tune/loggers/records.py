"""Records what results alone do not tell about a trial: the run's goal, which result each
checkpoint belongs to, and whose checkpoint the trial started from. docs/analysis.md has the format.
"""

import posixpath
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import chain
from typing import Any
from weakref import WeakSet

from ray.tune.experiment import Trial

from ...analysis.checkpoints import CHECKPOINT_NAME
from ...metrics import catalog
from ...stored.stored_trial import RECORDS_JSONL
from ...writers.json_log import JsonLinesLog
from ..run import Run, join_run
from .text import TextLogger

# An iteration may come again after a rewind, but not with the same total time.
_IDENTITY = (catalog.ITERATION, catalog.TOTAL_TIME)

_recorded_runs: "WeakSet[Run]" = WeakSet()


def record_this_run(state: dict[str, Any] | None = None) -> None:
    """Call from a `setup` method. A run gets one recorder, however many of our objects it holds.

    `state` is the calling logger's, because Tune has restored its callbacks before ours joins them.
    """
    run = join_run(resolves_names=False)
    if run is not None and run not in _recorded_runs:
        _recorded_runs.add(run)
        recorder = Recorder(run)
        recorder.set_state(state or {})
        run.add_callback(recorder)


@dataclass(slots=True)
class _Progress:
    #: The "start" record, which waits for its iteration: that of the next result.
    start: dict[str, Any] | None = None
    #: The config in the latest "start" record. PBT replaces a config, and never edits it.
    config: Any = None
    #: What identifies the latest result.
    result: Mapping[str, Any] = field(default_factory=dict)


class Recorder(TextLogger[JsonLinesLog]):
    _FILE_PATTERN = RECORDS_JSONL

    def __init__(self, run: Run) -> None:
        super().__init__()
        self._goal = {"objectives": run.objectives, "population": bool(run.mutated_parameters)}
        self._notices = run.notices
        self._progress: dict[Trial, _Progress] = {}
        self._new_checkpoint: Any = None

    def on_trial_start(self, iteration: int, trials: list[Trial], trial: Trial, **_: Any) -> None:
        is_first = trial not in self._progress
        progress = self._progress.setdefault(trial, _Progress())
        progress.result = {}
        if is_first:
            self._record(trial, "goal", self._goal)
        source = _source(trial, trials)
        is_restored = source["source_checkpoint"] is not None
        is_clone = is_restored and source["source_trial_id"] != trial.trial_id
        is_population = self._goal["population"] or is_clone
        if is_restored or is_population or not is_first:
            progress.start = source
            if is_population:
                progress.start[catalog.CONFIG] = trial.config

    def on_trial_result(
        self, iteration: int, trials: list[Trial], trial: Trial, result: dict[str, Any], **_: Any
    ) -> None:
        progress = self._progress.get(trial)
        if progress is None:
            return
        progress.result = {key: result.get(key) for key in _IDENTITY}
        if (start := progress.start) is not None:
            progress.start = None
            config = start.pop(catalog.CONFIG, progress.config)
            if config is not progress.config:
                progress.config = config
                start[catalog.CONFIG] = config
            self._record(trial, "start", {"iteration": result.get(catalog.ITERATION), **start})

    def on_checkpoint(
        self, iteration: int, trials: list[Trial], trial: Trial, checkpoint: Any, **_: Any
    ) -> None:
        self._new_checkpoint = checkpoint  # Tune registers it next, and then calls `on_trial_save`.

    def on_trial_save(self, iteration: int, trials: list[Trial], trial: Trial, **_: Any) -> None:
        checkpoint, self._new_checkpoint = self._new_checkpoint, None
        if checkpoint is None:
            return
        # When PBT and `checkpoint_frequency` both ask for a save, one may arrive after the next
        # result. So the checkpoint's own metrics come first, unless Tune was told to drop them.
        result = _metrics_of(checkpoint, trial)
        if catalog.ITERATION not in result:
            result = self._progress.get(trial, _Progress()).result
        fields = {
            "name": _split(checkpoint.path)[1],
            "iteration": result.get(catalog.ITERATION),
            catalog.TOTAL_TIME: result.get(catalog.TOTAL_TIME),
        }
        self._record(trial, "checkpoint", fields)

    def log_trial_end(self, trial: Trial, failed: bool = False) -> None:
        self._progress.pop(trial, None)
        super().log_trial_end(trial, failed)

    def _record(self, trial: Trial, kind: str, fields: dict[str, Any]) -> None:
        record = {"kind": kind, "trial_id": trial.trial_id, "time": time.time(), **fields}
        self.log_trial_result(0, trial, record)

    def _open(self, trial: Trial) -> JsonLinesLog:
        return JsonLinesLog(self._FILE_PATTERN, self._folder_of(trial), self._notices)


def _source(trial: Trial, trials: list[Trial]) -> dict[str, Any]:
    """The checkpoint that a trial is about to load. One from another experiment has no owner."""
    owner_id = name = iteration = None
    if (checkpoint := trial.checkpoint) is not None:
        folder, name = _split(checkpoint.path)
        # A trial's own checkpoint is the usual one, and there may be thousands of trials.
        owners = (t for t in chain([trial], trials) if _folder_name(t) == _split(folder)[1])
        owner_id = next((owner.trial_id for owner in owners), None)
        metrics = _metrics_of(checkpoint, trial)
        # PBT hands over a function's latest result, even where its latest checkpoint is older.
        if metrics.get(CHECKPOINT_NAME, name) == name:
            iteration = metrics.get(catalog.ITERATION)
    return {"source_trial_id": owner_id, "source_checkpoint": name, "source_iteration": iteration}


def _metrics_of(checkpoint: Any, trial: Trial) -> Mapping[str, Any]:
    """Empty unless it is the trial's latest checkpoint."""
    latest = getattr(trial, "latest_checkpoint_result", None)
    return (latest.metrics if latest and latest.checkpoint is checkpoint else None) or {}


def _folder_name(trial: Trial) -> str | None:
    return getattr(trial.storage, "trial_dir_name", None)


def _split(path: str) -> tuple[str, str]:
    return posixpath.split(str(path).replace("\\", "/").rstrip("/"))
