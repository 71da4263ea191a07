"""What is sent to a tracker, and what a tracker's client must do with it."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import Any, NamedTuple, Protocol


class Outcome(Enum):
    FINISHED = auto()
    FAILED = auto()
    #: The experiment ended first, as on Ctrl-C.
    INTERRUPTED = auto()


class TrialInfo(NamedTuple):
    """A copy of what a tracker needs of a trial, so that no other thread reads the trial."""

    trial_id: str
    name: str
    experiment: str
    #: Where loggers write. Under Tune this is a temporary folder that is copied to storage.
    local_path: str
    #: The trial's folder in storage, if that is on a local or mounted disk.
    lasting_path: str | None
    start_time: float
    #: The logger's options for this trial, in the form that its service takes.
    options: Any = None


class Row(NamedTuple):
    """What one result measured. Nothing in it changes once it is queued."""

    #: Rises with every row of a trial, even where `step` goes back.
    number: int
    step: int
    time: float
    #: Numbers, and text for a parameter that is no number.
    values: dict[str, Any]
    media: dict[str, Any]
    #: Facts about the trial that came with the result, such as its host name.
    details: dict[str, Any]


class TrackedRun(Protocol):
    """One trial's run. Only one thread at a time uses it.

    A call that failed is made again with the same arguments, if the error was temporary. That
    must not double a point.
    """

    def configure(self, config: dict[str, Any]) -> None:
        """Takes the trial's config as built-in values, at the start and after each change."""

    def log(self, rows: Sequence[Row]) -> None: ...

    def upload(self, folder: str) -> None: ...

    def end(self, outcome: Outcome, end_time: float) -> None: ...


class Service(Protocol):
    """A tracker's client. Its methods may wait for the network: the outbox's threads call them."""

    name: str
    #: How many trials are served at a time.
    threads: int
    #: `TrackedRun.log` gets rows of at most this many values in all, or else a single row.
    batch_size: int

    def check(self) -> None:
        """Raises quickly if the tracker cannot be reached."""

    def open(self, trial: TrialInfo) -> TrackedRun:
        """Continues the trial's run, or starts it if there is none."""

    def is_temporary(self, error: Exception) -> bool:
        """Whether the call that raised this may succeed later."""
