"""One trial, as the table sees it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .history import History

RUNNING = "RUNNING"
ERROR = "ERROR"
FINISHED = ("TERMINATED", ERROR)


class Failure(NamedTuple):
    #: The exception's last line. Trials with equal messages are listed together.
    message: str
    #: Where the whole traceback is kept.
    file: str | None = None


@dataclass(eq=False, slots=True)
class TrialSnapshot:
    """Make a new one when a field changes. Only `history` may change in place."""

    name: str
    history: History
    #: One of Tune's, such as "RUNNING", or None if unknown.
    status: str | None = None
    config: Mapping[Any, Any] = field(default_factory=dict)
    #: The current values of the searched parameters, by slash path. If None, it is not known which
    #: were searched, and all of `config` is compared between trials.
    parameters: Mapping[str, Any] | None = None
    failure: Failure | None = None
