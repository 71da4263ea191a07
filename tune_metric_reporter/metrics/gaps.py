"""Finds a result's gaps: the keys that it holds without having measured them."""

import math
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import compress
from numbers import Real
from operator import eq
from typing import Any

from . import catalog
from .flatten import Scan, Shape, picker
from .kinds import any_of, split_evaluation
from .numbers import as_number, is_float, same_value

_EPISODE_STATISTIC = any_of(catalog.EPISODE_STATISTICS)
_TIMING = any_of(catalog.TIMINGS)
_CANNOT_DIVERGE = any_of(catalog.CANNOT_DIVERGE)
_EVALUATION_COUNTER = re.compile(catalog.EVALUATION_COUNTER)


@lru_cache(maxsize=4096)
def nan_is_gap(path: str) -> bool:
    """Whether NaN under this key means "nothing to measure" rather than "diverged"."""
    rest = split_evaluation(path)[1]
    return bool(_EPISODE_STATISTIC.fullmatch(rest) or _CANNOT_DIVERGE.fullmatch(rest))


class _Layout:
    """Where results of one shape can have gaps."""

    def __init__(self, shape: Shape) -> None:
        paths, types = shape.paths, shape.types
        nones = [at for at, kind in enumerate(types) if kind is type(None)]
        self.statistics = [
            at for at, k in enumerate(types) if is_float(k) and nan_is_gap(paths[at])
        ]
        self.pick_statistics = picker(self.statistics)
        found = [at for at, path in enumerate(paths) if split_evaluation(path)[0]]
        # A user's own function may report an `evaluation` group too, and repeats nothing.
        found = found if any(nan_is_gap(paths[at]) for at in found) else []
        counters = [at for at, path in enumerate(paths) if _EVALUATION_COUNTER.fullmatch(path)]
        # Without an evaluation beside it, its counter is left over from an earlier one.
        (found or nones).extend(counters)
        self.always = tuple(nones)
        # Numbers first, because they can be compared in one call.
        self.evaluation = sorted(found, key=lambda at: not issubclass(types[at], Real))
        self.number_count = sum(issubclass(types[at], Real) for at in found)
        self.pick_evaluation = picker(self.evaluation)
        self.evaluation_paths = self.pick_evaluation(paths)
        numbers = self.evaluation[: self.number_count]
        inner = {at: split_evaluation(paths[at])[1] for at in numbers}
        self.timings = [at for at in numbers if _TIMING.fullmatch(inner[at])]
        self.sums = [at for at in numbers if nan_is_gap(paths[at]) or "/num_" in inner[at]]


class GapFinder:
    """One per trial, since a repeated evaluation is known by the result before it."""

    def __init__(self) -> None:
        self._paths: Sequence[str] = ()
        self._values: Sequence[Any] = ()

    def find(self, result: Mapping[Any, Any], scan: Scan, is_restored: bool) -> tuple[int, ...]:
        """The positions in `scan.values` of None, of NaN statistics and of repeated evaluations.

        `is_restored` says that the result before this one, if any, was not of the same weights.
        """
        layout = scan.shape.derived(_Layout, _Layout)
        gaps = layout.always
        if layout.statistics:
            statistics = layout.pick_statistics(scan.values)
            # One call rules out NaN in all of them.
            if not math.isfinite(math.hypot(*statistics)):
                gaps += tuple(compress(layout.statistics, map(math.isnan, statistics)))
        if layout.evaluation:
            is_due = _evaluation_is_due(result)
            gaps += tuple(self._repeats(layout, scan.values, is_due, is_restored))
        return gaps

    def _repeats(
        self, layout: _Layout, values: Sequence[Any], is_due: bool | None, is_restored: bool
    ) -> list[int]:
        """The positions of the evaluation's values that this iteration did not measure.

        Between evaluations, RLlib repeats the last one. When none is due, what changed is kept all
        the same: some figures come an iteration late, and a callback may add its own.
        """
        old_paths, old = self._paths, self._values
        self._paths, self._values = layout.evaluation_paths, layout.pick_evaluation(values)
        if is_due:
            return []
        if is_due is False and is_restored:
            return layout.evaluation  # They came with the checkpoint.
        if old_paths != self._paths:
            old = list(map(dict(zip(old_paths, old, strict=True)).get, self._paths))
        # Value by value, because throughput arrives one iteration after its evaluation.
        new, count = self._values, layout.number_count
        try:
            is_equal = [*map(eq, old[:count], new), *map(same_value, old[count:], new[count:])]
            repeats = list(compress(layout.evaluation, is_equal))
        except (ValueError, OverflowError):  # A number was an array in the result before.
            repeats = list(compress(layout.evaluation, map(same_value, old, new)))
        if is_due is None:
            # An Algorithm run inside a function leaves no interval in the result's config. Two
            # real evaluations may agree on a reward, but never on how long they took.
            timed = {at for at in layout.timings if values[at] == values[at]}
            if not layout.timings or not timed.issubset(repeats):
                return []
        # Ray 2.35 to 2.46 report an evaluation's sums, a user's too, as 0 until the next one.
        return repeats + [at for at in layout.sums if not values[at]]


def _evaluation_is_due(result: Mapping[Any, Any]) -> bool | None:
    """Whether RLlib evaluates in this iteration. None if the result does not say."""
    config = result.get(catalog.CONFIG)
    interval = as_number(config.get("evaluation_interval")) if isinstance(config, dict) else None
    iteration = as_number(result.get(catalog.ITERATION))
    return iteration % interval == 0 if interval and iteration is not None else None
