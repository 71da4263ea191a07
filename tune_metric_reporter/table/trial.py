"""One trial, as the table sees it, whether it runs under Tune or is read from storage."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..metrics.flatten import value_at
from .history import History

RUNNING = "RUNNING"
ERROR = "ERROR"
FINISHED = ("TERMINATED", ERROR)

#: Stands for a parameter that a trial does not have. None is a value.
ABSENT: Any = object()
#: How much of the end of an error file `Failure.of` reads.
ERROR_TAIL = 20_000

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_FAILURE_HEADING = re.compile(r"^Failure # (\d+).*\n?", re.MULTILINE)
# A traceback's indented lines, and then the exception, whose message may run over several lines.
_EXCEPTION = re.compile(r'^ +File ".*\n(?: .*\n)*(?P<first>\S.*)', re.MULTILINE)


class Failure(NamedTuple):
    #: Trials with equal messages are listed together.
    message: str
    #: Where the whole traceback is kept.
    file: str | None = None
    #: How often the trial has failed, as far as its error file tells.
    times: int = 1

    @classmethod
    def of(cls, error_text: str, file: str | None = None) -> "Failure":
        """Sums up the latest failure in Tune's error.txt: its exception's first and last lines."""
        *earlier, latest = _FAILURE_HEADING.split(error_text[-ERROR_TAIL:])
        traceback = _COLOUR.sub("", latest).strip()
        if not traceback:
            return cls("no error file was found")
        first = [match["first"].strip() for match in _EXCEPTION.finditer(traceback)][-1:]
        lines = dict.fromkeys([*first, traceback.rpartition("\n")[2].strip()])
        return cls(" ... ".join(lines), file, max(int(earlier[-1]), 1) if earlier else 1)


@dataclass(eq=False, slots=True)
class TrialSnapshot:
    """Make a new one when a field changes. Only `history` may change in place."""

    name: str
    history: History
    #: One of Tune's, such as "RUNNING", or None if unknown.
    status: str | None = None
    #: As it is now, which under PBT is not as it began.
    config: Mapping[Any, Any] = field(default_factory=dict)
    #: The searched parameters by slash path, as first drawn.
    parameters: Mapping[str, Any] = field(default_factory=dict)
    #: The latest failure, also of a trial that was then retried.
    failure: Failure | None = None
    #: Tune's count of failures. By default the error file's.
    failures: int = 0
    #: Members of a population copy one another, so they are never repeats of a setting.
    is_pbt: bool = False
    #: Trials of different trainables are never repeats either.
    trainable: str = ""
    #: Set only where the trials of different experiments are not repeats.
    experiment: str = ""
    #: For want of a status: whether no result is known to have come after `failure`.
    ends_in_failure: bool = False
    #: Whether only `parameters` can differ from other trials', which spares comparing configs.
    only_parameters_vary: bool = False

    def __post_init__(self) -> None:
        self.failures = self.failures or (self.failure.times if self.failure else 0)

    @property
    def has_failed(self) -> bool:
        """Whether it ended in an error. A trial that was retried has not."""
        return self.status == ERROR or self.ends_in_failure

    def parameter(self, path: str) -> Any:
        """The current value of a parameter, or ABSENT."""
        if path in self.config:
            return self.config[path]
        value = value_at(self.config, path, ABSENT)
        return self.parameters.get(path, ABSENT) if value is ABSENT else value
