"""A bounded queue in front of a tracker, and the threads that empty it."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ..metrics.notices import Notices, logger
from .backlog import CONFIGS, RESULTS, STATUSES, UPLOADS, Backlog, in_words, size_of
from .credentials import described
from .service import Outcome, Row, Service, TrackedRun, TrialInfo

MAX_BYTES = 256 * 2**20
#: How long a row waits for others to share its request.
LINGER_S = 2.0
FIRST_RETRY_S, LONGEST_RETRY_S = 0.25, 5.0
#: The flush at the end gives up on a tracker that has been failing for this long.
OUTAGE_PATIENCE_S = 60.0
FIRST_PROGRESS_S, PROGRESS_EVERY_S = 3.0, 10.0

# An upload that the tracker keeps failing must not hold back the run's final status.
_UPLOAD_ATTEMPTS = 3
# A trial with a long backlog lets the others have a turn after this long.
_TURN_S = 2.0


class Outbox:
    """Only `close` ever waits for the tracker.

    Each trial has a `Backlog`. A thread takes one that is due, sends its contents in order, and
    removes each piece only once the tracker has accepted it or refused it for good.
    """

    def __init__(self, service: Service, notices: Notices, on_open: Callable[[], None]) -> None:
        #: What was dropped, refused, or still queued at the end.
        self.unsent: Counter[str] = Counter()
        self._service, self._notices, self._on_open = service, notices, on_open
        # Never held during a call to the service.
        self._changed = threading.Condition()
        self._backlogs: dict[str, Backlog] = {}
        self._bytes = 0
        self._is_flushing = self._is_closed = False
        self._failing_since: float | None = None
        self._retry_at, self._retry_s = 0.0, FIRST_RETRY_S
        self._last_error = ""
        for _ in range(service.threads):
            threading.Thread(target=self._work, name=f"{service.name} sender", daemon=True).start()

    def configure(self, trial: TrialInfo, config: dict[str, Any]) -> None:
        with self._adding_to(trial) as backlog:
            # Of the configs that pile up in an outage, only the first and the latest matter.
            if len(backlog.configs) > 1:
                backlog.configs.pop()
            backlog.configs.append(config)
            backlog.ending = None

    def log(self, trial: TrialInfo, row: Row) -> None:
        with self._adding_to(trial) as backlog:
            backlog.rows.append(row)
            self._bytes += size_of(row)
            if self._bytes > MAX_BYTES:
                self._make_room()

    def upload(self, trial: TrialInfo, folder: str, at_once: bool) -> None:
        with self._adding_to(trial, 0 if at_once else LINGER_S) as backlog:
            if folder not in backlog.uploads:
                backlog.uploads.append(folder)

    def end(self, trial: TrialInfo, outcome: Outcome) -> None:
        with self._adding_to(trial) as backlog:
            backlog.ending = outcome, time.time()

    def close(self, timeout_s: float) -> None:
        """Sends what is left, for at most this long, and reports whatever was not sent."""
        try:
            with self._changed:
                self._flush(timeout_s)
        finally:  # Ctrl-C skips the wait, but not the report.
            with self._changed:
                self.unsent += self._queued()
                self._is_closed, self._backlogs = True, {}
                self._changed.notify_all()
            if self.unsent:
                cause = f" The last error was {self._last_error}" if self._last_error else ""
                logger.warning(
                    f"Could not send {in_words(self.unsent)} to {self._service.name}. "
                    f"The trials' own logs are not affected.{cause}"
                )

    @contextmanager
    def _adding_to(self, trial: TrialInfo, wait_s: float | None = None) -> Iterator[Backlog]:
        with self._changed:
            backlog = self._backlogs.get(trial.trial_id)
            if backlog is None:
                backlog = self._backlogs[trial.trial_id] = Backlog(trial)
            yield backlog
            due = time.monotonic() + (LINGER_S if wait_s is None else wait_s)
            if backlog.due is None or due < backlog.due:
                backlog.due = due
                self._changed.notify()

    def _make_room(self) -> None:
        """Drops the oldest rows of the longest backlog, so that every trial keeps its latest."""
        self._notices.once(
            "full",
            f"{self._service.name} is {MAX_BYTES // 2**20} MB of results behind. "
            "The oldest are being dropped. Training goes on.",
        )
        while self._bytes > MAX_BYTES:
            longest = max((backlog.rows for backlog in self._backlogs.values()), key=len)
            if not longest:
                return
            self._bytes -= size_of(longest.popleft())
            self.unsent[RESULTS] += 1

    def _queued(self) -> Counter[str]:
        queued: Counter[str] = Counter()
        for backlog in self._backlogs.values():
            queued.update(backlog.contents())
        return queued

    def _flush(self, timeout_s: float) -> None:
        self._is_flushing, self._retry_at = True, 0.0
        self._changed.notify_all()
        start = time.monotonic()
        progress_at = start + FIRST_PROGRESS_S
        while any(backlog.due is not None for backlog in self._backlogs.values()):
            now, deadline = time.monotonic(), start + timeout_s
            if self._failing_since is not None:
                deadline = min(deadline, max(start, self._failing_since) + OUTAGE_PATIENCE_S)
            if now >= deadline:
                return
            if now >= progress_at:
                progress_at = now + PROGRESS_EVERY_S
                logger.warning(
                    f"Still sending to {self._service.name}: {in_words(self._queued())}. "
                    f"Waiting up to {deadline - now:.0f} s more; Ctrl-C skips this."
                )
            self._changed.wait(min(deadline, progress_at) - now)

    def _work(self) -> None:
        while backlog := self._take():
            try:
                self._service.check()
                self._send(backlog)
            except Exception as error:
                self._back_off(error)
            self._put_back(backlog)

    def _take(self) -> Backlog | None:
        """Waits for the backlog whose turn is next. None once the outbox is closed."""
        with self._changed:
            while not self._is_closed:
                waiting = [b for b in self._backlogs.values() if b.due and not b.is_taken]
                backlog = min(waiting, key=lambda b: b.due or 0, default=None)
                if backlog is None:
                    self._changed.wait()
                    continue
                due = 0 if self._is_flushing else backlog.due or 0
                wait_s = max(due, self._retry_at) - time.monotonic()
                if wait_s <= 0:
                    backlog.is_taken = True
                    self._changed.notify_all()  # Another thread may take the next one.
                    return backlog
                self._changed.wait(wait_s)
        return None

    def _put_back(self, backlog: Backlog) -> None:
        with self._changed:
            backlog.is_taken, backlog.due = False, None
            if backlog.contents():
                is_behind = bool(backlog.batch) or len(backlog.rows) > 100
                backlog.due = time.monotonic() + (0 if is_behind else LINGER_S / 4)
            elif backlog.run is None:
                self._backlogs.pop(backlog.trial.trial_id, None)
            self._changed.notify_all()

    def _send(self, backlog: Backlog) -> None:
        """One turn. Raises only temporary errors, and leaves the piece that failed in place."""
        run = backlog.run or self._open(backlog)
        if run is None:
            return
        while backlog.configs:
            self._attempt(CONFIGS, 1, run.configure, backlog.configs[0])
            with self._changed:
                backlog.configs.popleft()
        if not self._send_rows(backlog, run):
            return
        ending = backlog.ending
        # Other loggers are still closing the files of a trial that has only just ended.
        if ending and not self._is_flushing and 0 <= time.time() - ending[1] < LINGER_S / 4:
            return
        self._send_uploads(backlog, run)
        with self._changed:
            if ending is None or backlog.contents() != Counter({STATUSES: 1}):
                return
        self._attempt(STATUSES, 1, run.end, *ending)
        with self._changed:
            backlog.run = None
            if backlog.ending is ending:
                backlog.ending = None

    def _open(self, backlog: Backlog) -> TrackedRun | None:
        try:
            backlog.run = self._service.open(backlog.trial)
        except Exception as error:
            if self._service.is_temporary(error):
                raise
            with self._changed:
                self._refused(backlog.contents(), error)
                self._bytes -= sum(map(size_of, backlog.rows))
                for queue in (backlog.configs, backlog.rows, backlog.uploads):
                    queue.clear()
                backlog.ending = None
        else:
            self._on_open()
        return backlog.run

    def _send_rows(self, backlog: Backlog, run: TrackedRun) -> bool:
        """Whether it sent all the rows that were there when it began."""
        turn_ends = time.monotonic() + _TURN_S
        # Rows that arrive meanwhile wait for the next turn, where they make a fuller batch.
        left = len(backlog.batch) + len(backlog.rows)
        while left > 0 and not self._is_closed:
            with self._changed:
                backlog.fill_batch(self._service.batch_size)
            if not backlog.batch:
                break
            if time.monotonic() > turn_ends:
                return False
            self._attempt(RESULTS, len(backlog.batch), run.log, backlog.batch)
            with self._changed:
                left -= len(backlog.batch)
                self._bytes -= sum(map(size_of, backlog.batch))
                backlog.batch = []
        return not self._is_closed

    def _send_uploads(self, backlog: Backlog, run: TrackedRun) -> None:
        for _ in range(len(backlog.uploads)):
            try:
                self._attempt(UPLOADS, 1, run.upload, backlog.uploads[0])
            except Exception as error:
                backlog.failed_uploads += 1
                if backlog.failed_uploads < _UPLOAD_ATTEMPTS:
                    raise
                self._refused(Counter({UPLOADS: 1}), error)
            with self._changed:
                backlog.uploads.popleft()
                backlog.failed_uploads = 0

    def _attempt(self, kind: str, count: int, send: Callable[..., None], *arguments: Any) -> None:
        try:
            send(*arguments)
        except Exception as error:
            if self._service.is_temporary(error):
                raise
            self._refused(Counter({kind: count}), error)
        with self._changed:
            self._failing_since, self._retry_s = None, FIRST_RETRY_S

    def _refused(self, contents: Counter[str], error: Exception) -> None:
        with self._changed:
            if self._is_closed:
                return  # Already counted and reported.
            self.unsent += contents
            self._last_error = described(error)
        self._notices.once(
            (*contents, type(error)),
            f"{self._service.name} did not take {in_words(contents)}. Training goes on. "
            f"The error was {described(error)}",
        )

    def _back_off(self, error: Exception) -> None:
        with self._changed:
            if self._is_closed:
                return
            now = time.monotonic()
            self._last_error = described(error)
            self._failing_since = self._failing_since or now
            self._retry_at = now + self._retry_s
            self._retry_s = min(2 * self._retry_s, LONGEST_RETRY_S)
        self._notices.once(
            "outage",
            f"{self._service.name} is not taking results. Training goes on, and they will be sent "
            f"once it does. The error was {described(error)}",
        )
