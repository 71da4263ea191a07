"""The x axis of a trial's curves."""

from collections import deque
from typing import Any

from .flatten import Scan, Shape
from .names import Names, renamed
from .notices import Notices, quoted
from .numbers import as_number
from .rewinds import REMEMBERED_RESULTS
from .suggestions import misspelt_key
from .totals import group_sum

# Leaves room to go on counting within TensorBoard's signed 64-bit step.
_LARGEST_STEP = 2**62


class StepAxis:
    """Gives each result of one trial its true step: lifetime env steps, or else the iteration.

    Where that count stalls, as before APPO's first samples, the step rises by one all the same,
    since TensorBoard keeps one point per step. A step that the user names is never moved.
    """

    def __init__(self, name: str | None, names: Names, notices: Notices) -> None:
        if not isinstance(name, str | None) or name == "":
            raise TypeError(f'step= takes the name of a metric, such as "epoch", not {name!r}')
        self._name, self._names, self._notices = name, names, notices
        #: The latest result's step, or -1.
        self.step = -1
        self._env_steps = 0
        self._has_named_step = False
        self._steps_by_iteration: deque[tuple[int, int]] = deque(maxlen=REMEMBERED_RESULTS)

    def advance(self, scan: Scan, iteration: int, rewound: bool) -> tuple[int, int | None]:
        """The result's step, and the step from which earlier points are superseded, if any are."""
        previous, earlier = self.step, self._steps_by_iteration
        step = self.step = self._step(scan, iteration, rewound)
        superseded = step if step < previous or (rewound and step == previous) else None
        if rewound:
            # With uneven steps, an iteration that was undone may lie before its repetition.
            undone = None
            while earlier and earlier[-1][0] >= iteration:
                undone = earlier.pop()[1]
            if undone is not None and (not earlier or earlier[-1][1] < undone):
                superseded = min(undone, step)
        earlier.append((iteration, step))
        return step, superseded

    def _step(self, scan: Scan, iteration: int, rewound: bool) -> int:
        step = None if self._name is None else self._named_step(self._name, scan, rewound)
        if step is None:
            position = scan.shape.derived(_env_steps_position, _env_steps_position)
            env_steps = 0 if position is None else _count(scan.values[position]) or 0
            if rewound and not env_steps and iteration > 1 and self._env_steps:
                # Where it resumed is not known yet, and a step too low would hide good points.
                return self.step
            step = env_steps or iteration
            if not rewound and not 0 < env_steps < self._env_steps:
                # The results of one iteration share its step.
                earlier = self._steps_by_iteration
                step = max(step, self.step + (not earlier or earlier[-1][0] != iteration))
            self._env_steps = env_steps or self._env_steps
        return step

    def _named_step(self, name: str, scan: Scan, rewound: bool) -> int | None:
        """None if the name is wrong, so that the default axis keeps the charts readable."""
        key = self._names.key_in(name, scan.shape)
        position = scan.shape.position_of.get(key) if key else None
        step = _count(group_sum(key, scan) if position is None else scan.values[position])
        if step is not None:
            self._has_named_step = True
        elif not self._has_named_step and self._is_wrong(name, scan.shape):
            return None
        else:
            step = max(self.step, 0)
        if step == self.step and not rewound:
            self._notices.once(
                "step",
                f"Several results have the same step={quoted(name)}, or none. They share a step,"
                " where a chart may show only the last. Leave step= out to see every point.",
            )
        return step

    def _is_wrong(self, name: str, shape: Shape) -> bool:
        """Tells a name that is ambiguous or has a typo from one that has yet to come."""
        paths, keys = shape.position_of, self._names.keys(name)
        is_typo = shape.derived((misspelt_key, name), lambda _: bool(misspelt_key(name, paths)))
        is_wrong = len(keys) > 1 or (is_typo and not keys)
        if self.step < 0 and (error := self._names.error(name, paths)):
            outcome = "Using the default step." if is_wrong else "Until it comes, the step is 0."
            self._notices.once("step", f"step={error} {outcome}")
        return is_wrong


def _env_steps_position(shape: Shape) -> int | None:
    key = renamed("ts", shape.position_of)
    return None if key is None else shape.position_of[key]


def _count(value: Any) -> int | None:
    number = value if type(value) is int else as_number(value)
    # NaN, infinity and what TensorBoard cannot store are no counts.
    return int(number) if number is not None and 0 <= number < _LARGEST_STEP else None
