"""Tells an iteration that did not measure a metric from one that did."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from . import catalog
from .kinds import any_of, split_evaluation
from .shape import Scan, Shape, picker
from .values import as_number, same_value

_EPISODE_STATISTIC = any_of(catalog.EPISODE_STATISTICS)
_TIMING = any_of(catalog.TIMINGS)


@lru_cache(maxsize=4096)
def nan_is_gap(path: str) -> bool:
    """Whether NaN under this key means "not measured" rather than "diverged"."""
    scope, rest = split_evaluation(path)
    return bool(_EPISODE_STATISTIC.fullmatch(rest) or (scope and "loss" not in rest))


def measured(path: str, value: Any) -> int | float | None:
    """The number under a key, NaN if it diverged, or None for a gap or what is no number."""
    number = as_number(value)
    return None if number != number and nan_is_gap(path) else number


class _EvaluationKeys:
    def __init__(self, shape: Shape) -> None:
        self.positions = [
            at for at, path in enumerate(shape.paths) if path.startswith(catalog.EVALUATION)
        ]
        self.pick = picker(self.positions)
        self.paths = self.pick(shape.paths)
        self.timings = [path for path in self.paths if _TIMING.fullmatch(split_evaluation(path)[1])]


class EvaluationRepeats:
    """Spots the evaluation values that RLlib repeats between evaluations. One for each trial."""

    def __init__(self) -> None:
        self._previous: dict[str, Any] = {}

    def positions(self, result: Mapping[Any, Any], scanned: Scan) -> Sequence[int]:
        """Where in `scanned.values` the repeats are. Give it each result of the trial, in order."""
        keys = scanned.shape.derived(_EvaluationKeys, _EvaluationKeys)
        if not keys.positions:
            return ()
        values = keys.pick(scanned.values)
        previous, self._previous = self._previous, dict(zip(keys.paths, values, strict=True))
        if not previous or self._evaluated(result, keys.timings, previous):
            return ()
        # Value by value, because throughput arrives one iteration after its evaluation.
        pairs = zip(keys.positions, map(previous.get, keys.paths), values, strict=True)
        return [
            at
            for at, old, new in pairs
            if (old == new if type(old) is type(new) is float else same_value(old, new))
        ]

    def _evaluated(
        self, result: Mapping[Any, Any], timings: list[str], previous: dict[str, Any]
    ) -> bool:
        config = result.get(catalog.CONFIG)
        interval = config.get("evaluation_interval") if isinstance(config, Mapping) else None
        interval, iteration = as_number(interval), as_number(result.get(catalog.ITERATION))
        if interval and iteration is not None:
            return iteration % interval == 0
        # An Algorithm run inside a function leaves no interval in the result's config.
        now = self._previous
        return not timings or any(
            measured(path, now[path]) not in (None, previous.get(path)) for path in timings
        )
