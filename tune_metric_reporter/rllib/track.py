"""What a user asks to have measured."""

import inspect
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args

Reduce = Literal["mean", "sum", "min", "max", "last"]


@dataclass(slots=True)
class Step:
    """One action of one agent and what came of it, all as the env itself saw them.

    A `Track`'s function is called with each one. Make your own to try the function out:

    >>> speed = Track(lambda step: abs(step.observation[1]))
    >>> speed.source(Step(observation=[0.0, -2.5], action=1, reward=1.0, info={}))
    2.5
    """

    observation: Any
    action: Any
    reward: float
    info: Mapping[Any, Any]
    agent_id: Hashable = None


@dataclass(frozen=True)
class Track:
    """A number to read at each step, and how to reduce an episode's numbers to one.

    >>> Track("car/collisions", reduce="sum")  # Adds up info["car"]["collisions"].
    Track(source='car/collisions', reduce='sum')
    >>> top_speed = Track(lambda step: abs(step.observation[1]), reduce="max")

    Args:
        source: A key of the info dict (`"a/b"` for a nested one), or a function of a `Step`.
            A step is skipped if it lacks the key or the function returns None.
        reduce: "mean", "sum", "min", "max" or "last".
    """

    source: str | Callable[[Step], Any]
    reduce: Reduce = "mean"

    def __post_init__(self) -> None:
        if callable(self.source):
            _check_takes_a_step(self.source)
        elif not isinstance(self.source, str):
            raise TypeError(
                f"A Track's source is an info key or a function of a step, not {self.source!r}."
            )
        elif not self.source:
            raise ValueError("A Track's info key cannot be empty.")
        if self.reduce not in get_args(Reduce):
            raise ValueError(
                f"Track(reduce={self.reduce!r}) is not one of {', '.join(get_args(Reduce))}."
            )


def _check_takes_a_step(function: Callable[..., Any]) -> None:
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):  # Some built-ins publish no signature.
        return
    try:
        signature.bind(None)
    except TypeError:
        raise TypeError(
            f"A Track's function is called with one argument, the step; this one takes {signature}."
        ) from None
