"""Resolves a run's metric names in each result, before any part of Tune reads it.

Tune handles a result in this order: it flattens it, checks the metric names, and asks the stopper,
the stop dict, the scheduler and the searcher. Only then does it call the callbacks.
"""

from collections.abc import Callable, Sequence
from typing import Any

from ray.tune import Callback
from ray.tune.experiment import Trial
from ray.tune.result import RESULT_DUPLICATE

from ...metrics import catalog
from ...metrics.flatten import Scan
from ...metrics.limits import within_limits
from ...metrics.names import Names, logged_aliases
from ...metrics.notices import Notices
from ...metrics.stream import Measurement, Reading, TrialStream
from ..doubled_steps import warn_of_doubled_steps
from ..ray_private import Controller, Part, is_available, stored_result
from ..ray_private import trials as private_trials
from ..ray_private.schedulers import SchedulerSettings, is_rays_own, single_stoppers
from . import edits, statistics
from .checkpoint_scores import CheckpointScores
from .requested_names import RequestedNames, is_strict
from .scheduler_proxy import SchedulerProxy
from .searcher_proxy import SearcherProxy
from .stopper_proxy import StopperProxy
from .trial_metrics import Gap, TrialMetrics, holds_none

Observer = Callable[[Trial, dict[str, Any], Scan], None]

_ABSENT = object()


class _Unmeasured:
    """Meets no stop criterion. A missing key would do, but older Rays raise for one."""

    def __ge__(self, limit: Any) -> bool:
        return False


class ResultInterceptor(Callback):
    """Joins a running experiment ahead of Tune's own handling of results, and as a callback."""

    def __init__(
        self,
        controller: Controller,
        scheduler: SchedulerSettings,
        names: Names,
        notices: Notices,
        observers: Sequence[Observer],
    ) -> None:
        self._controller, self._names, self._observers = controller, names, observers
        self._notices = notices
        self._trials: dict[str, TrialMetrics] = {}
        self.requests = requests = RequestedNames(names, self._notices)
        requests.add_for_run(controller.metric, "TuneConfig(metric=NAME)", is_strict())
        controller.intercept(
            self,
            SchedulerProxy(controller.scheduler, scheduler, requests, self._trials, self._unmask),
            SearcherProxy(controller.search_algorithm, requests, self._trials),
        )
        stoppers = single_stoppers(controller.stopper)
        self._stopper = None if stoppers is None else StopperProxy(stoppers, requests, self._trials)
        is_rays = scheduler.ranker is not None and is_rays_own(scheduler.ranker, "on_trial_result")
        self._scheduler_may_end_all = scheduler.max_t is not None or not is_rays
        self._checkpoints = None
        if is_available(Part.CHECKPOINTS):
            self._checkpoints = CheckpointScores(names, self._notices)
            controller.intercept_checkpoints()
            if is_available(Part.BEST_CHECKPOINT):
                private_trials.skip_unscored_checkpoints()
        # A restored experiment keeps the meanings that it had stored, and the names it had found.
        self._measured_earlier: set[str] = set()
        for trial in controller.trials():
            names.learn_aliases(stored_result(trial))
            self._measured_earlier.update(trial.metric_analysis)
        # Of the result that Tune is handling: its trial, Tune's flat copy, and what we hid there.
        self._current: TrialMetrics | None = None
        self._flat: dict[str, Any] = {}
        self._masked: dict[str, Any] = {}

    def process_result(
        self, trial: Trial, result: dict[str, Any], process: Callable[[dict[str, Any]], Any]
    ) -> Any:
        metrics = self._current = self._metrics_of(trial)
        # When a function returns, Tune goes over its last result again.
        if RESULT_DUPLICATE in result:
            if metrics.stream.latest is None:
                metrics.gaps = dict.fromkeys(self._names_of(metrics), Gap.ABSENT)
            return self._process(process, result)
        measurement = metrics.stream.push(result)
        if measurement.scan.problem:
            result, _ = within_limits(result)  # Tune's own flattening would never end.
        self._read(trial, metrics, measurement, result)
        for observe in self._observers:
            observe(trial, result, measurement.scan)
        for name, reading in metrics.measured.items():
            edits.offer(result, measurement.scan, name, reading)
        if not metrics.gaps:
            return self._process(process, result)

        if measurement.rewound:
            for name in metrics.gaps:
                keys = {name, *self._names.keys(name)}
                statistics.rewind(trial, keys, metrics.last_value(name))
        # Tune keeps no statistics of None, and a callback may put a value in its place.
        held = [metrics.keys[name] for name in metrics.gaps if name in metrics.keys]
        with statistics.left_unchanged(trial, [k for k in held if not holds_none(measurement, k)]):
            decision = self._process(process, result)
        self._after_gaps(trial, metrics, result)
        return decision

    def prepare_flat_result(self, flat: dict[str, Any]) -> None:
        metrics = self._current
        assert metrics is not None
        for name, reading in metrics.measured.items():
            flat.setdefault(name, reading.value)  # The name of a whole group cannot be an alias.
        unmeasured = metrics.gaps_in(flat, metrics.stop_names)
        self._flat, self._masked = flat, {name: flat.get(name, _ABSENT) for name in unmeasured}
        flat.update(dict.fromkeys(unmeasured, _Unmeasured()))

    def prepare_checkpoint(self, trial: Trial, metrics: dict[str, Any]) -> dict[str, Any]:
        assert self._checkpoints is not None
        # A trial that has been stopped may still have a checkpoint on its way.
        latest = self._trials.get(trial.trial_id) or self._new_metrics(trial)
        return self._checkpoints.prepare(trial, latest, self._names_of(latest), metrics)

    def on_step_end(self, iteration: int, trials: list[Trial], **info: Any) -> None:
        # Raised while a result is handled, it would reach the user inside Tune's traceback text.
        if self.requests.error:
            raise self.requests.error

    def on_trial_complete(
        self, iteration: int, trials: list[Trial], trial: Trial, **info: Any
    ) -> None:
        self._trials.pop(trial.trial_id, None)

    on_trial_error = on_trial_complete

    def on_experiment_end(self, trials: list[Trial], **info: Any) -> None:
        self.requests.log_never_measured()
        if self._checkpoints:
            self._checkpoints.warn_if_none_was_scored()

    def _read(
        self, trial: Trial, metrics: TrialMetrics, measurement: Measurement, result: dict[str, Any]
    ) -> None:
        is_restored = result.get("iterations_since_restore") != measurement.iteration
        if is_restored and result.get("iterations_since_restore") == 1:
            warn_of_doubled_steps(result, self._notices)
        can_tell = is_restored and self._checkpoints is not None
        restored_with = private_trials.latest_checkpoint_metrics(trial) if can_tell else {}
        metrics.read(measurement, self._names_of(metrics), restored_with)
        shape, requests = measurement.scan.shape, self.requests
        requests.note_result(shape)
        for name, key in metrics.keys.items():
            requests.note_key(name, key, is_measured=name in metrics.measured)
        missing = [name for name in metrics.gaps if name not in metrics.keys]
        for name in missing:
            requests.note_missing(name, trial, shape)
        plateau_names = self._stopper.sole_names if self._stopper else None
        has_other_key = len(metrics.stop_names) < len(trial.stopping_criterion)
        may_end_otherwise = self._scheduler_may_end_all or has_other_key
        if missing and plateau_names is not None and not may_end_otherwise:
            requests.end_if_endless(trial, shape, [*metrics.stop_names, *plateau_names])
        if self._checkpoints:
            self._checkpoints.count_result(trial, metrics)

    def _process(self, process: Callable[[dict[str, Any]], Any], result: dict[str, Any]) -> Any:
        self._controller.set_stopper(self._stopper or self._controller.stopper)
        try:
            return process(result)
        finally:
            self._controller.set_stopper(self._controller.stopper)
            self._unmask(self._flat)

    def _unmask(self, flat: dict[str, Any]) -> None:
        """Takes back what `prepare_flat_result` put there for the stop dict alone."""
        while self._masked:
            name, value = self._masked.popitem()
            flat[name] = value
            if value is _ABSENT:
                del flat[name]

    def _after_gaps(self, trial: Trial, metrics: TrialMetrics, result: dict[str, Any]) -> None:
        """Gives `Result.metrics` each name. The loggers have had their turn, and never see it."""
        last_result = None
        for name, gap in metrics.gaps.items():
            if gap is Gap.ABSENT and (name in result or name in self._flat):
                # A callback or the scheduler supplies it.
                self.requests.note_key(name, None, is_measured=True)
            elif metrics.keys.get(name) != name and (reading := metrics.stream.last(name)):
                last_result = last_result or dict(stored_result(trial))
                edits.add_alias(last_result, name, reading.key, reading.value)
        if last_result:
            private_trials.set_last_result(trial, last_result)

    def _names_of(self, metrics: TrialMetrics) -> dict[str, None]:
        return dict.fromkeys([*self.requests.of_run, *metrics.stop_names, *metrics.score_names])

    def _metrics_of(self, trial: Trial) -> TrialMetrics:
        metrics = self._trials.get(trial.trial_id)
        if metrics is None:
            metrics = self._trials[trial.trial_id] = self._new_metrics(trial)
        # A callback may change a trial's criteria as it goes.
        if list(trial.stopping_criterion) != metrics.stop_names:
            asker, criteria = "stop={NAME: ...}", trial.stopping_criterion
            metrics.stop_names = [name for key in criteria for name in self._request(key, asker)]
        return metrics

    def _request(self, key: Any, asker: str) -> list[str]:
        names = self.requests.add(key, asker)
        for name in self._measured_earlier.intersection(names):
            self.requests.note_key(name, None, is_measured=True)
        return names

    def _new_metrics(self, trial: Trial) -> TrialMetrics:
        """For a trial that an earlier driver process began, it carries on from Tune's records."""
        metrics = TrialMetrics(self._names, TrialStream(self._names, notices=self._notices))
        if self._checkpoints:
            score = private_trials.checkpoint_score_attribute(trial)
            asker = "CheckpointConfig(checkpoint_score_attribute=NAME)"
            metrics.score_names = self._request(score, asker)
        for name in self._measured_earlier.intersection(self.requests.of_run):
            self.requests.note_key(name, None, is_measured=True)
        last_result = stored_result(trial)
        if catalog.ITERATION in last_result:
            for name in self._names_of(metrics).keys() & trial.metric_analysis.keys():
                key = logged_aliases(last_result).get(name) or self._names.aliases.get(name, name)
                metrics.stream.recall(Reading(key, trial.metric_analysis[name]["last"], 1))
            metrics.read(metrics.stream.push(last_result), self._names_of(metrics), {})
        return metrics
