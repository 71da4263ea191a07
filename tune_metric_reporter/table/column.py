"""One column: what it reads from a trial, and how much it is worth on a narrow screen."""

from dataclasses import dataclass
from enum import Enum, IntEnum, auto
from typing import Any, NamedTuple

from .trial import ABSENT, TrialSnapshot


class Role(Enum):
    NAME = auto()
    STATUS = auto()
    FAILURES = auto()
    PARETO = auto()
    PARAMETER = auto()
    METRIC = auto()
    #: The ranking metric's last value.
    GOAL = auto()
    #: What a scope other than "last" makes of a metric's values.
    SCORE = auto()
    PEAK = auto()
    TREND = auto()


class Use(IntEnum):
    """Columns give way in this order."""

    #: Shown only in room that is left over, such as a minimum beside its mean.
    DETAIL = auto()
    #: The same for every trial.
    ALIKE = auto()
    #: Differs, but was not searched and is no number: a callbacks class, say.
    SIDE_PARAMETER = auto()
    LATER_METRIC = auto()
    PEAK = auto()
    TIME = auto()
    LATER_PARAMETER = auto()
    TREND = auto()
    FIRST_METRIC = auto()
    EARLY_PARAMETER = auto()
    #: Measured on validation or test data.
    HELD_OUT = auto()
    STANDARD = auto()
    FIRST_PARAMETER = auto()
    ASKED = auto()
    STATUS = auto()
    GOAL = auto()
    NAME = auto()


class Entry(NamedTuple):
    """What a column holds for one trial."""

    value: Any
    #: Whether the latest result did not measure it.
    is_older: bool = False


@dataclass(frozen=True)
class Column:
    role: Role
    use: Use
    #: The name of a metric, or the path of a parameter.
    name: str = ""
    header: str = ""
    #: Whether `name` is an exact key, for which no other may stand in.
    is_key: bool = False
    #: For the Pareto column, the trials that it marks.
    marked: frozenset[TrialSnapshot] = frozenset()

    def read(self, trial: TrialSnapshot) -> Entry | None:
        history, goal = trial.history, trial.history.goal
        value: Any
        match self.role:
            case Role.METRIC | Role.GOAL:
                last = history.stream.last_of_key if self.is_key else history.last
                reading = last(self.name)
                if reading is None:
                    return None
                is_array = type(reading.value) is list and reading.number is not None
                return Entry(
                    reading.number if is_array else reading.value, history.is_older(reading)
                )
            case Role.PARAMETER:
                value = trial.parameter(self.name)
                return None if value is ABSENT else Entry(value)
            case Role.SCORE:
                mode = goal.mode if self.name == goal.name else goal.objectives.get(self.name)
                value = history.series(self.name).score(mode, goal.scope)
            case Role.PEAK:
                value = history.peak
            case Role.TREND:
                value = history.series().trend() or None
            case Role.PARETO:
                value = trial in self.marked
            case Role.FAILURES:
                value = trial.failures
            case _:
                value = trial.name if self.role is Role.NAME else trial.status
        return None if value is None else Entry(value)
