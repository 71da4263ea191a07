"""Resolves a run's metric names in each result, before any part of Tune reads it."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from ray.tune import Callback
from ray.tune.experiment import Trial
from ray.tune.logger import TBXLoggerCallback
from ray.tune.result import RESULT_DUPLICATE

from ...metrics import catalog
from ...metrics.flatten import Scan, scan
from ...metrics.limits import within_limits
from ...metrics.notices import Notices
from ...metrics.numbers import as_number
from .. import ray_private
from ..pickling import Public
from .proxies import AliasGate, SchedulerGate, SearcherGate, StopperGate
from .requested_names import Askers
from .watch import Reading, TrialHistory, Watch, read_value

Observer = Callable[[Trial, dict[str, Any], Scan], None]


class Resolution(Callback):
    """Joins a running experiment as its interceptor and its last callback."""

    def __init__(
        self, controller: ray_private.Controller, scheduler: ray_private.SchedulerSettings
    ) -> None:
        self.watch = Watch()
        self.observers: list[Observer] = []
        self.on_end: list[Callable[[], None]] = []
        self._controller = controller
        self._askers = askers = Askers(self.watch, controller, scheduler)
        self._histories: dict[str, TrialHistory] = {}
        self._notices = Notices()
        self._stop_values: dict[str, Any] = {}
        self._stopper = StopperGate(controller.stopper, self.watch.requests)
        self._scheduler = SchedulerGate(
            controller.scheduler, scheduler, askers.scheduler_names, self._last_values
        )
        searcher = SearcherGate(
            controller.search_algorithm, askers.searcher_names, self._last_values
        )
        callbacks = [AliasGate(c) if _charts_aliases(c) else c for c in controller.callbacks]
        controller.intercept(self, self._scheduler, searcher, [*callbacks, self])

    def process_result(
        self, trial: Trial, result: dict[str, Any], process: Callable[[dict[str, Any]], Any]
    ) -> Any:
        # A function that returns makes Tune go over its last result again.
        if RESULT_DUPLICATE in result:
            self._history(trial)
            return self._process(process, result, trial, readings={})
        scanned = scan(result)
        if scanned.problem:
            self._notices.once(scanned.problem, scanned.problem)
            result, _ = within_limits(result)  # Tune's own flattening would never end.
        readings = self._read(trial, result, scanned)
        for observe in self.observers:
            observe(trial, result, scanned)
        _add_aliases(result, {n: r for n, r in readings.items() if r.value is not None})
        gaps = {name: reading for name, reading in readings.items() if reading.value is None}
        if not gaps:
            return self._process(process, result, trial, readings)
        with ray_private.statistics_kept(trial, [r.key for r in gaps.values() if r.key]):
            decision = self._process(process, result, trial, readings)
        self._carry_into_last_result(trial, gaps)
        return decision

    def prepare_flat_result(self, flat: dict[str, Any]) -> None:
        flat.update(self._stop_values)

    def prepare_checkpoint(self, trial: Trial, metrics: dict[str, Any]) -> dict[str, Any]:
        history = self._history(trial)
        score = ray_private.checkpoint_score_attribute(trial)
        shape, values, _ = scan(metrics)
        metrics = dict(metrics)
        for name in self.watch.requests:
            key = history.key_of(name)
            if name in catalog.RESTORED_COUNTERS:
                # Stored under its old name, a counter would come back frozen.
                if name == score and key not in (None, name):
                    ray_private.set_checkpoint_score_attribute(trial, key)
                continue
            position = shape.position_of.get(key or name)
            value = None if position is None else read_value(key or name, name, values[position])
            if value is None and name == score:
                # A hair worse, or it would oust the checkpoint that earned the score.
                last = as_number(history.last_values.get(name))
                worst = ray_private.worst_checkpoint_score(trial)
                value = math.nan if last is None else math.nextafter(last, worst)
                if name in shape.position_of:
                    metrics = _replaced(metrics, shape.chains[shape.position_of[name]], value)
            if value is not None and name not in shape.position_of:
                _add_aliases(metrics, {name: Reading(None if key == name else key, value)})
        return metrics

    def on_step_end(self, iteration: int, trials: list[Trial], **info: Any) -> None:
        # Raised while a result is handled, it would reach the user inside Tune's traceback text.
        if self.watch.error:
            raise self.watch.error

    def on_trial_complete(
        self, iteration: int, trials: list[Trial], trial: Trial, **info: Any
    ) -> None:
        self._histories.pop(trial.trial_id, None)

    on_trial_error = on_trial_complete

    def on_experiment_end(self, trials: list[Trial], **info: Any) -> None:
        for end in self.on_end:
            end()
        self.watch.log_never_measured()

    def _read(self, trial: Trial, result: dict[str, Any], scanned: Scan) -> dict[str, Reading]:
        history = self._history(trial)
        since_restore = result.get("iterations_since_restore")
        restored = since_restore != result.get(catalog.ITERATION)
        restored_with = ray_private.latest_checkpoint_metrics(trial) if restored else {}
        donor = restored_with.get("trial_id", trial.trial_id)
        if since_restore == 1 and donor != trial.trial_id:
            self._inherit(history, donor)
        elif since_restore == 1 and not restored:
            history.last_values.clear()  # A retry from scratch has earned nothing yet.
        return self.watch.read(history, result, scanned, restored_with)

    def _process(
        self,
        process: Callable[[dict[str, Any]], Any],
        result: dict[str, Any],
        trial: Trial,
        readings: Mapping[str, Reading],
    ) -> Any:
        # NaN meets no criterion, while a missing key ends the run on older Rays.
        self._stop_values = {
            name: math.nan if readings[name].value is None else readings[name].value
            for name in trial.stopping_criterion
            if name in readings
        }
        self._scheduler.lent_counters = [
            n for n in catalog.RESTORED_COUNTERS if n in readings and readings[n].key != n
        ]
        self._stopper.readings = readings
        self._controller.set_stopper(self._stopper)
        try:
            return process(result)
        finally:
            self._controller.set_stopper(self._controller.stopper)

    def _carry_into_last_result(self, trial: Trial, gaps: Mapping[str, Reading]) -> None:
        """Gives `Result.metrics` each name. The loggers have had their turn, and never see it."""
        last_values = self._last_values(trial.trial_id)
        carried = {
            name: Reading(reading.key, last_values[name])
            for name, reading in gaps.items()
            if name in last_values and reading.key != name
        }
        if carried:
            last_result = dict(trial.last_result)
            _add_aliases(last_result, carried)
            ray_private.set_last_result(trial, last_result)

    def _history(self, trial: Trial) -> TrialHistory:
        history = self._histories.get(trial.trial_id)
        if history is None:
            self._askers.add_trial(trial)
            history = self._histories[trial.trial_id] = self._recalled(trial)
        return history

    def _recalled(self, trial: Trial) -> TrialHistory:
        history = TrialHistory(str(trial))
        for name in self.watch.requests:
            self.watch.recall(history, name, trial.metric_analysis.get(name, {}).get("last"))
        return history

    def _inherit(self, history: TrialHistory, donor_id: str) -> None:
        """A PBT clone is its donor now, and must not be judged by the weights that it lost."""
        for donor in self._controller.trials():
            if donor.trial_id == donor_id:
                source = self._histories.get(donor_id) or self._recalled(donor)
                history.last_values = dict(source.last_values)

    def _last_values(self, trial_id: str) -> Mapping[str, Any]:
        history = self._histories.get(trial_id)
        return history.last_values if history else {}


def _charts_aliases(callback: Callback) -> bool:
    return isinstance(callback, TBXLoggerCallback) and not isinstance(callback, Public)


def _add_aliases(result: dict[str, Any], readings: Mapping[str, Reading]) -> None:
    for name, (key, value) in readings.items():
        if key != name:
            result[name] = value
            result[catalog.ALIASES] = {**result.get(catalog.ALIASES, {}), name: key or name}


def _replaced(tree: Mapping[Any, Any], keys: tuple[Any, ...], value: Any) -> dict[Any, Any]:
    first, rest = keys[0], keys[1:]
    return {**tree, first: _replaced(tree[first], rest, value) if rest else value}
