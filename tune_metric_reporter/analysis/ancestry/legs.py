"""The family tree of a population's weights."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ...stored.stored_trial import StoredTrial


@dataclass(eq=False)
class Leg:
    """A trial's training from one start to its next pause, exploit, failure or end."""

    trial: StoredTrial
    first_iteration: int | None
    config: dict[str, Any] | None
    #: Whether it began without a checkpoint. If not, and without a parent, its past is unknown.
    is_from_scratch: bool = False
    #: The leg that saved the checkpoint which this one loaded, and that checkpoint's iteration.
    parent: "Leg | None" = None
    parent_iteration: int | None = None

    def ancestors(self) -> Iterator["Leg"]:
        """This leg, its parent, and so on."""
        seen: set[Leg] = set()
        leg: Leg | None = self
        while leg is not None and leg not in seen:
            seen.add(leg)
            yield leg
            leg = leg.parent

    @property
    def is_fully_known(self) -> bool:
        legs = list(self.ancestors())
        return legs[-1].is_from_scratch and all(leg.config is not None for leg in legs)


#: Each trial's legs, oldest first.
Tree = dict[StoredTrial, list[Leg]]


def whole_number(value: Any) -> int | None:
    return value if type(value) is int else None
