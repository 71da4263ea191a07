"""Tells a searcher of measured values, and gives it a trial's last real value as its score."""

from collections.abc import Mapping
from typing import Any

from ..proxy import Proxy
from .requested_names import RequestedNames, is_strict
from .trial_metrics import Gap, TrialMetrics

# What a searcher raises for a metric that is missing, or None.
_NO_VALUE = (KeyError, TypeError)


class SearcherProxy(Proxy):
    def __init__(
        self, algorithm: Any, requests: RequestedNames, trials: Mapping[str, TrialMetrics]
    ) -> None:
        super().__init__(algorithm)
        self._trials = trials
        # A wrapper hands TuneConfig's metric inwards, and keeps none itself.
        innermost = algorithm
        while hasattr(innermost, "searcher"):
            innermost = innermost.searcher
        metrics = innermost.metric or algorithm.metric
        asker = type(innermost).__name__ + "(metric=NAME)"
        is_fatal = is_strict() and bool(algorithm.metric)
        self._names = [
            name
            for metric in (metrics if isinstance(metrics, list | tuple) else [metrics])
            for name in requests.add_for_run(metric, asker, is_fatal)
        ]
        # The gaps that stock Ray shows a searcher, without raising first or showing a stale value.
        self._shown_gaps = {Gap.NONE} if is_fatal else {Gap.NONE, Gap.ABSENT}

    def on_trial_result(self, trial_id: str, result: dict[str, Any]) -> None:
        # The scheduler may just have ended the trial.
        metrics = self._trials.get(trial_id)
        gaps = metrics.gaps_in(result, self._names) if metrics else {}
        if self._shown_gaps.issuperset(gaps.values()):
            try:
                self._wrapped.on_trial_result(trial_id, result)
            except _NO_VALUE:
                if not gaps:
                    raise

    def on_trial_complete(
        self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False
    ) -> None:
        metrics, unfilled = self._trials.get(trial_id), []
        if metrics is not None and result is not None:
            for name, gap in metrics.gaps_in(result, self._names).items():
                if (value := metrics.last_value(name)) is None:
                    unfilled.append(gap)
                else:
                    result = {**result, name: value}
        if self._shown_gaps.issuperset(unfilled):
            try:
                self._wrapped.on_trial_complete(trial_id, result=result, error=error)
                return
            except _NO_VALUE:
                if not unfilled:
                    raise
        self._wrapped.on_trial_complete(trial_id, result=None, error=error)
