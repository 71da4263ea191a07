"""Gives each checkpoint the score that its own iteration measured, or none."""

from collections import Counter
from collections.abc import Collection
from typing import Any

from ray.tune.experiment import Trial

from ...metrics import catalog
from ...metrics.flatten import scan
from ...metrics.names import Names
from ...metrics.notices import Notices, quoted
from ...metrics.stream import TrialStream
from ..ray_private.trials import set_checkpoint_score_attribute
from . import edits
from .trial_metrics import Gap, TrialMetrics

# Two intervals such as 5 and 7 do meet in the end, so the warning waits for this many of each.
_PATIENCE = 5


class CheckpointScores:
    def __init__(self, names: Names, notices: Notices) -> None:
        self._names, self._notices = names, notices
        self._has_scored = False
        self._checkpoints: Counter[str] = Counter()
        self._measurements: Counter[str] = Counter()
        self._score_name = ""

    def count_result(self, trial: Trial, metrics: TrialMetrics) -> None:
        if not self._has_scored and not metrics.measured.keys().isdisjoint(metrics.score_names):
            self._measurements[trial.trial_id] += 1

    def prepare(
        self, trial: Trial, latest: TrialMetrics, names: Collection[str], stored: dict[str, Any]
    ) -> dict[str, Any]:
        """The metrics to keep with a checkpoint, given those that its trainable `stored`."""
        stored, scanned, own = dict(stored), scan(stored), latest
        measurement = latest.stream.latest
        if measurement is None or measurement.iteration != stored.get(catalog.ITERATION):
            own = TrialMetrics(self._names, TrialStream(self._names))
            own.read(own.stream.push(stored, scanned), names, {})
        for name in names:
            key, reading = own.keys.get(name), own.measured.get(name)
            if key is None or (key == name and key not in scanned.shape.position_of):
                continue
            if name in catalog.RESTORED_COUNTERS:
                # Stored under its old name, a counter would come back frozen.
                if name in latest.score_names and key != name:
                    set_checkpoint_score_attribute(trial, key)
            elif reading is not None:
                # `Result.get_best_checkpoint` would let a NaN win.
                if key == name or reading.number == reading.number:
                    edits.offer(stored, scanned, name, reading)
            elif own.gaps[name] is Gap.STALE or (key == name and name in latest.score_names):
                edits.remove(stored, scanned, key)
        for name in latest.score_names:
            self._count_checkpoint(trial.trial_id, name, is_scored=name in own.measured)
        return stored

    def warn_if_none_was_scored(self) -> None:
        if not self._has_scored and self._checkpoints.keys() & self._measurements.keys():
            self._notices.once(
                CheckpointScores,
                f"No checkpoint has a score: none was saved in an iteration that measured "
                f"{quoted(self._score_name)}, so the newest are kept. Report the metric together "
                "with the checkpoint, or make checkpoint_frequency a multiple of "
                "evaluation_interval.",
            )

    def _count_checkpoint(self, trial_id: str, name: str, is_scored: bool) -> None:
        self._has_scored |= is_scored
        self._score_name = name
        self._checkpoints[trial_id] += 1
        if min(self._checkpoints[trial_id], self._measurements[trial_id]) >= _PATIENCE:
            self.warn_if_none_was_scored()
