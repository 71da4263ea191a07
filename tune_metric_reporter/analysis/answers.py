"""The plain values that an experiment's questions are answered with."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from typing import Any


class _Fields(Mapping[str, Any]):
    """Lets `dict(answer)` give what the command prints as JSON."""

    def __iter__(self) -> Iterator[str]:
        return (field.name for field in fields(self))  # type: ignore[arg-type]

    def __len__(self) -> int:
        return len(vars(self))

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]


@dataclass(frozen=True)
class Best(_Fields):
    """The best trial's checkpoint.

    >>> best = Best("PPO_00003", {"lr": 0.001}, "/runs/ppo/PPO_00003/checkpoint_000004", 50, 487.5)
    >>> best.checkpoint
    '/runs/ppo/PPO_00003/checkpoint_000004'
    """

    trial: str
    #: The config that the checkpoint was trained with.
    config: dict[str, Any]
    #: A local path or a URI, for `Algorithm.from_checkpoint` or `tune.Checkpoint`.
    checkpoint: str
    iteration: int
    #: The metric in the checkpoint's own result. None if that result did not measure it.
    value: int | float | None

    def __fspath__(self) -> str:
        return self.checkpoint


@dataclass(frozen=True)
class Stretch(_Fields):
    """Iterations that a set of weights spent in one trial, under one config.

    >>> dict(Stretch("PPO_00001", 1, 4, {"lr": 0.01}))
    {'trial': 'PPO_00001', 'first_iteration': 1, 'last_iteration': 4, 'config': {'lr': 0.01}}
    """

    trial: str
    #: Each of these three is None where a stock run's files do not tell.
    first_iteration: int | None
    last_iteration: int | None
    config: dict[str, Any] | None


@dataclass(frozen=True)
class Exploit(_Fields):
    """PBT replaced the weights of `trial` with those that `donor` had at `iteration`.

    >>> Exploit("PPO_00000", "PPO_00001", 4, {"lr": 0.012}).donor
    'PPO_00001'
    """

    trial: str
    donor: str
    iteration: int | None
    #: What `trial` went on with.
    config: dict[str, Any] | None
