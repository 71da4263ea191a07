"""Tells an iteration that did not measure a metric from one that did."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache, partial
from itertools import compress
from numbers import Real
from typing import Any

from . import catalog
from .flatten import Scan, Shape, picker
from .kinds import any_of, split_evaluation
from .numbers import as_number, equal_numbers, same_value

_EPISODE_STATISTIC = any_of(catalog.EPISODE_STATISTICS)
_TIMING = any_of(catalog.TIMINGS)


@lru_cache(maxsize=4096)
def nan_is_gap(path: str) -> bool:
    """Whether NaN under this key means "not measured" rather than "diverged"."""
    return bool(_EPISODE_STATISTIC.fullmatch(split_evaluation(path)[1]))


def measured(path: str, value: Any) -> int | float | None:
    """The number under a key, NaN if it diverged, or None for a gap or what is no number."""
    number = as_number(value)
    return None if number != number and nan_is_gap(path) else number


class _Keys:
    """Some of a shape's values."""

    def __init__(
        self, shape: Shape, positions: list[int], equal_pairs: Callable[[Any, Any], Iterable[Any]]
    ) -> None:
        self._positions = positions
        self._equal_pairs = equal_pairs
        self.pick = picker(positions)
        self._paths = self.pick(shape.paths)

    def repeats(self, new: Sequence[Any], old_keys: "_Keys", old: Sequence[Any]) -> list[int]:
        """Takes what `pick` gave for this result, and what `old_keys.pick` gave for the last."""
        if old_keys._paths != self._paths:
            old = list(map(dict(zip(old_keys._paths, old, strict=True)).get, self._paths))
        return list(compress(self._positions, self._equal_pairs(old, new)))


class _EvaluationKeys:
    def __init__(self, shape: Shape) -> None:
        found = [at for at, path in enumerate(shape.paths) if path.startswith(catalog.EVALUATION)]
        numbers = [at for at in found if issubclass(shape.types[at], Real)]
        # A user's own function may use the same words, and repeats nothing.
        self.are_rllibs = any(nan_is_gap(shape.paths[at]) for at in found)
        self.numbers = _Keys(shape, numbers, equal_numbers)
        self.others = _Keys(shape, sorted(set(found).difference(numbers)), partial(map, same_value))
        self.timings = [
            at for at in numbers if _TIMING.fullmatch(split_evaluation(shape.paths[at])[1])
        ]


class EvaluationRepeats:
    """Spots the evaluation values that RLlib repeats between evaluations. One for each trial."""

    def __init__(self) -> None:
        self._previous: tuple[_EvaluationKeys, Sequence[Any], Sequence[Any]] | None = None

    def positions(self, result: Mapping[Any, Any], scanned: Scan) -> Sequence[int]:
        """Where in `scanned.values` the repeats are. Give it each result of the trial, in order."""
        keys = scanned.shape.derived(_EvaluationKeys, _EvaluationKeys)
        if not keys.are_rllibs:
            return ()
        numbers, others = keys.numbers.pick(scanned.values), keys.others.pick(scanned.values)
        earlier, self._previous = self._previous, (keys, numbers, others)
        is_due = _evaluation_is_due(result)
        if is_due or earlier is None:
            return ()
        # Value by value, because throughput arrives one iteration after its evaluation.
        old_keys, old_numbers, old_others = earlier
        repeats = keys.numbers.repeats(numbers, old_keys.numbers, old_numbers)
        repeats += keys.others.repeats(others, old_keys.others, old_others)
        # An Algorithm run inside a function leaves no interval in the result's config.
        if is_due is None:
            timed = {at for at in keys.timings if scanned.values[at] == scanned.values[at]}
            if not keys.timings or not timed.issubset(repeats):
                return ()
        return repeats


def _evaluation_is_due(result: Mapping[Any, Any]) -> bool | None:
    config = result.get(catalog.CONFIG)
    interval = as_number(config.get("evaluation_interval")) if isinstance(config, dict) else None
    iteration = as_number(result.get(catalog.ITERATION))
    return iteration % interval == 0 if interval and iteration is not None else None
