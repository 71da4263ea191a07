"""Reaches a trial's last result and its checkpoints."""

import copy
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache, wraps
from typing import Any

from ray.tune import ExperimentAnalysis
from ray.tune.experiment import Trial
from ray.tune.utils import flatten_dict

from ...metrics.flatten import value_at
from .names import Part, is_available
from .overrides import overridden


def stored_result(trial: Trial) -> Mapping[str, Any]:
    """`trial.last_result`, which is slow, and waits for the actor of a trial yet to report."""
    result = getattr(getattr(trial, "run_metadata", None), "last_result", None)
    return result if isinstance(result, dict) else trial.last_result


def set_last_result(trial: Trial, result: dict[str, Any]) -> None:
    trial.run_metadata.last_result = result


def _checkpoints(trial: Trial) -> Any:
    return trial.run_metadata.checkpoint_manager


def checkpoint_score_attribute(trial: Trial) -> str | None:
    attribute: str | None = _checkpoints(trial)._checkpoint_config.checkpoint_score_attribute
    return attribute


def set_checkpoint_score_attribute(trial: Trial, key: str) -> None:
    manager = _checkpoints(trial)
    manager._checkpoint_config = copy.copy(manager._checkpoint_config)
    manager._checkpoint_config.checkpoint_score_attribute = key


def latest_checkpoint_metrics(trial: Trial) -> Mapping[str, Any]:
    """The metrics that the trial was, or would be, restored with."""
    latest = _checkpoints(trial).latest_checkpoint_result
    return (latest and latest.metrics) or {}


@contextmanager
def ranking_unscored_checkpoints_last(trial: Trial, metrics: dict[str, Any]) -> Iterator[None]:
    """A context for registering a checkpoint, in which one without a score is the first to go.

    Some Rays, such as 2.46, take it for the best if lower scores are better. Others, such as 2.60,
    do so whenever the score is not at the top of `metrics`, so it is put there for the moment.
    """
    manager, attribute = _checkpoints(trial), checkpoint_score_attribute(trial)
    if not attribute:
        yield
        return
    score = manager._get_checkpoint_score

    def reported(metrics: dict[str, Any]) -> Any:
        value = value_at(metrics, attribute)
        return flatten_dict(metrics).get(attribute) if value is None else value

    def score_or_worst(checkpoint: Any) -> Any:
        # Ray's scores are pairs, which begin with False for NaN.
        return (True, -math.inf) if reported(checkpoint.metrics) is None else score(checkpoint)

    is_lent = attribute not in metrics
    if is_lent:
        metrics[attribute] = reported(metrics)
    try:
        with overridden(manager, "_get_checkpoint_score", score_or_worst):
            yield
    finally:
        # Ray makes a copy of the score if it is told to store nothing else.
        if is_lent and metrics.pop(attribute) is None:
            for _, kept in kept_checkpoints(trial):
                if isinstance(kept, dict) and kept.get(attribute, 0) is None:
                    del kept[attribute]


def kept_checkpoints(trial: Trial) -> list[tuple[Any, Mapping[str, Any]]]:
    """The checkpoints that Tune has not deleted, each with its metrics."""
    if not isinstance(trial, Trial) or not _can_list_checkpoints():
        return []
    kept = _checkpoints(trial).best_checkpoint_results
    return [(item.checkpoint, item.metrics or {}) for item in kept]


@cache
def _can_list_checkpoints() -> bool:
    return is_available(Part.BEST_CHECKPOINT)


@cache
def skip_unscored_checkpoints() -> None:
    """Has `ExperimentAnalysis.get_best_checkpoint` skip a checkpoint without the metric.

    `Result.get_best_checkpoint` does so by itself, while this one raises a KeyError.
    """
    cls: Any = ExperimentAnalysis
    with_scores = cls._get_trial_checkpoints_with_metric

    @wraps(with_scores)
    def skipping(analysis: Any, trial: Trial, metric: str | None = None) -> Any:
        try:
            return with_scores(analysis, trial, metric)
        except KeyError:
            name = metric or analysis.default_metric
            if name not in trial.metric_analysis:
                raise
            kept = kept_checkpoints(trial)
            return [(saved, value_at(metrics, name, math.nan)) for saved, metrics in kept]

    cls._get_trial_checkpoints_with_metric = skipping
