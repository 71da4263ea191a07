"""The x axis of a trial's curves."""

from collections.abc import Mapping
from typing import Any

from . import catalog
from .errors import MetricError
from .flatten import Scan, Shape
from .names import renamed, resolve_among
from .notices import Notices
from .numbers import as_number

# Leaves room to go on counting within TensorBoard's signed 64-bit step.
_LARGEST_STEP = 2**62


def _env_steps_position(shape: Shape) -> int | None:
    key = renamed("ts", shape.position_of)
    return None if key is None else shape.position_of[key]


def _whole(value: Any, default: int) -> int:
    number = as_number(value)
    # NaN, infinity and what TensorBoard cannot store are no counts.
    return int(number) if number is not None and 0 <= number < _LARGEST_STEP else default


class StepAxis:
    """Gives each result of one trial a higher step than the last: TensorBoard keeps one point a
    step, and its two loaders disagree about steps that go back."""

    def __init__(self, name: str | None, notices: Notices, previous: int = -1) -> None:
        self._name = name
        self._notices = notices
        self.previous = previous

    def advance(self, result: Mapping[Any, Any], scanned: Scan) -> int:
        shape = scanned.shape
        if self._name is None:
            position = shape.derived(_env_steps_position, _env_steps_position)
            floor = _whole(result.get(catalog.ITERATION), default=1)
        else:
            aliases = result.get(catalog.ALIASES)
            name = aliases.get(self._name, self._name) if isinstance(aliases, dict) else self._name
            position, floor = self._named_position(name, shape), 0
        count = 0 if position is None else _whole(scanned.values[position], default=0)
        self.previous = max(count, floor, self.previous + 1)
        return self.previous

    def _named_position(self, name: str, shape: Shape) -> int | None:
        def locate(shape: Shape) -> int | str:
            try:
                return shape.position_of[resolve_among(name, shape.position_of)]
            except MetricError as error:
                return str(error)

        found = shape.derived(("step", name), locate)
        if isinstance(found, int):
            return found
        self._notices.once("step", f"step={found} Results without it advance the step by one.")
        return None
