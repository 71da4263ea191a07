"""Groups trials into settings, and ranks the settings by the mean of their repeats.

A *setting* is one choice of parameters. Its *repeats* are the trials that differ only in a seed,
in the index that Tune's `Repeater` adds, in a parameter named by `over`, or in nothing.
"""

import math
import re
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from types import FunctionType
from typing import Any, Generic, TypeVar

from ..metrics import catalog
from ..metrics.errors import MetricNotFoundError
from ..metrics.flatten import flatten_tree, key_text
from ..metrics.notices import quoted
from ..metrics.numbers import as_float, as_number, unwrap
from ..metrics.suggestions import nearest
from .intervals import Estimate, estimate
from .text import format_value

T = TypeVar("T")

# `env_seed` and `seeds/torch` are seeds. `num_seeds` and `seed_steps` are real parameters.
_SEED = re.compile(
    r"(^|[/_.\- ])(seed([_\-]?(id|idx|index|value|offset|\d+))?|random_state|rng|rng_key)$"
    r"|(^|/)seeds?(/|$)|(^|/)__trial_index__$"
)
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_COMPARED_DEPTH = 6


class Repeats:
    """Says which setting a trial belongs to.

    >>> repeats = Repeats(over="fold")
    >>> repeats.setting({"lr": 0.1, "env": {"seed": 3}, "fold": 2})
    {'lr': 0.1}

    Args:
        over: More parameters that only repeat a setting. Each is a slash path, the end of one, or
            a group of parameters.
    """

    def __init__(self, over: str | Iterable[str] | None = None) -> None:
        names = [over] if isinstance(over, str) or not isinstance(over, Iterable) else list(over)
        self.over = [] if over is None else [_checked(name) for name in names]
        self._verdicts: dict[str, bool] = {}

    def setting(self, parameters: Mapping[Any, Any]) -> dict[str, Any]:
        """A trial's parameters by slash path, without those that only make it a repeat."""
        flat = flatten_tree(parameters)
        return {path: value for path, value in flat.items() if not self.repeats(path, value)}

    def key(self, parameters: Mapping[Any, Any]) -> Hashable:
        """Equal for the repeats of one setting. Work it out once per trial, and keep it."""
        setting = self.setting(parameters)
        return frozenset(zip(setting, map(comparable, setting.values()), strict=True))

    def repeats(self, path: str, value: Any = None) -> bool:
        """Whether trials that differ only in this parameter are repeats."""
        verdict = self._verdicts.get(path)
        if verdict is None:
            is_seed = bool(_SEED.search(_CAMEL_HUMP.sub("_", path).lower()))
            verdict = self._verdicts[path] = is_seed or self._is_named(path)
        # `fixed_seed=True` is a choice to compare.
        return verdict and (type(value) is not bool or self._is_named(path))

    def error(self, paths: Collection[str]) -> MetricNotFoundError | None:
        """For the first name in `over` that matches none of these parameters."""
        for name in self.over:
            if not any(_covers(name, path) for path in paths):
                asker, source = f"over={quoted(name)}", "the trials' configs hold"
                return MetricNotFoundError(name, nearest(name, paths), asker, source)
        return None

    def _is_named(self, path: str) -> bool:
        return any(_covers(name, path) for name in self.over)


def _checked(name: Any) -> str:
    if not isinstance(name, str) or not name:
        raise TypeError(f'over= takes names of parameters, such as "fold", not {name!r}')
    return name


def _covers(name: str, path: str) -> bool:
    return f"/{name}/" in f"/{catalog.CONFIG}/{path}/"


def comparable(value: Any, depth: int = _COMPARED_DEPTH) -> Hashable:
    """Equal for equal parameters, although each trial has its own copy of an object."""
    kind = type(value)
    if kind is str or kind is int or value is None:
        return value  # type: ignore[no-any-return]
    if kind is bool:
        return (bool, value)
    if (number := as_number(value)) is not None:
        return number if number == number else (float, "nan")
    if not depth or isinstance(value, type):
        return repr(value) if isinstance(value, type) else format_value(value)
    inner = partial(comparable, depth=depth - 1)
    if isinstance(value, Mapping):
        return frozenset((key_text(key), inner(item)) for key, item in value.items())
    if isinstance(value, list | tuple):
        return tuple(map(inner, value))
    if hasattr(value, "dtype") and hasattr(array := unwrap(value), "tobytes"):
        return (array.shape, array.tobytes())
    if isinstance(value, FunctionType):
        # All lambdas have one name, and those from one line differ only in what they captured.
        return (value.__code__, inner(value.__defaults__), inner(_captured(value)))
    if not any("__repr__" in vars(base) for base in kind.__mro__[:-1]):
        return (kind.__qualname__, inner(getattr(value, "__dict__", None)))
    return format_value(value)


def _captured(function: FunctionType) -> list[Any]:
    try:
        return [cell.cell_contents for cell in function.__closure__ or ()]
    except ValueError:  # A variable that has no value yet.
        return []


@dataclass(slots=True, eq=False)
class Setting(Generic[T]):
    #: All its repeats, in the order given.
    trials: list[T]
    #: The repeats whose scores are in the estimate.
    counted: list[T]
    estimate: Estimate
    #: Whether the estimate rests on repeats that failed, for want of any other.
    has_only_failures: bool


def rank_settings(
    trials: Iterable[tuple[T, Hashable, int | float | None, bool]], mode: str | None
) -> list[Setting[T]]:
    """Takes (trial, key of its setting, score, whether it failed), and puts the best first.

    A mean leaves out the repeats that have no finite score, and those that failed, since they
    stopped by accident. A setting with nothing but failures is scored by them, behind the others.
    Without a mode, settings stay in the order given.
    """
    groups: dict[Hashable, list[tuple[T, Hashable, int | float | None, bool]]] = {}
    for entry in trials:
        groups.setdefault(entry[1], []).append(entry)
    settings = []
    for group in groups.values():
        scored = [
            (trial, value, failed)
            for trial, _, score, failed in group
            if score is not None and math.isfinite(value := as_float(score))
        ]
        counted = [entry for entry in scored if not entry[2]] or scored
        settings.append(
            Setting(
                [entry[0] for entry in group],
                [entry[0] for entry in counted],
                estimate([entry[1] for entry in counted]),
                bool(counted) and counted[0][2],
            )
        )
    if mode:
        sign = -1 if mode == "max" else 1
        settings.sort(
            key=lambda s: (s.has_only_failures, sign * s.estimate.mean) if s.counted else (2, 0)
        )
    return settings


def closest_rival(ranked: Sequence[Setting[T]]) -> Setting[T] | None:
    """The best setting that the first is not clearly ahead of, by Welch's t-test at 95%."""
    rivals = (s for s in ranked[1:] if s.counted and not s.has_only_failures)
    return next((s for s in rivals if not ranked[0].estimate.differs_from(s.estimate)), None)
