"""What one trial still has to send."""

from collections import Counter, deque
from typing import Any

from .service import Outcome, Row, TrackedRun, TrialInfo

RESULTS, CONFIGS, UPLOADS, STATUSES = "results", "configs", "uploads", "statuses"

_BYTES_PER_ROW = 600
_BYTES_PER_VALUE = 70


def size_of(row: Row) -> int:
    """Roughly the bytes of memory that a row holds."""
    return _BYTES_PER_ROW + _BYTES_PER_VALUE * len(row.values) + _media_size([*row.media.values()])


def _media_size(media: Any) -> int:
    if isinstance(media, list):
        return sum(map(_media_size, media))
    return int(getattr(media, "nbytes", _BYTES_PER_ROW))


class Backlog:
    """Sent in the order of its fields. The outbox's lock guards them."""

    def __init__(self, trial: TrialInfo) -> None:
        self.trial = trial
        self.run: TrackedRun | None = None
        self.configs: deque[dict[str, Any]] = deque()
        #: Rows that a thread is sending, or will send again. They are never dropped for room.
        self.batch: list[Row] = []
        self.rows: deque[Row] = deque()
        self.uploads: deque[str] = deque()
        #: How and when the trial ended.
        self.ending: tuple[Outcome, float] | None = None
        #: When its turn comes, on the monotonic clock. None while it holds nothing.
        self.due: float | None = None
        self.is_taken = False
        self.failed_uploads = 0

    def contents(self) -> Counter[str]:
        return +Counter(
            {
                RESULTS: len(self.batch) + len(self.rows),
                CONFIGS: len(self.configs),
                UPLOADS: len(self.uploads),
                STATUSES: int(self.ending is not None),
            }
        )

    def fill_batch(self, most_values: int) -> None:
        """Moves rows to `batch`, unless it still holds those of a failed attempt."""
        if self.batch:
            return
        values = 0
        while self.rows:
            values += max(len(self.rows[0].values), 1)
            if self.batch and values > most_values:
                return
            self.batch.append(self.rows.popleft())


def in_words(contents: Counter[str]) -> str:
    """For example "12 results, 1 final status"."""
    nouns = {
        RESULTS: ("result", "results"),
        CONFIGS: ("config", "configs"),
        UPLOADS: ("upload", "uploads"),
        STATUSES: ("final status", "final statuses"),
    }
    counts = ((contents[kind], forms) for kind, forms in nouns.items())
    return ", ".join(f"{count:,} {forms[count != 1]}" for count, forms in counts if count)
