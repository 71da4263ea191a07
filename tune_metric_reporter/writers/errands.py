"""Calls to storage, made in a thread so that a slow or broken storage never holds up training."""

import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")

FIRST_BACK_OFF_S = 1.0
LONGEST_BACK_OFF_S = 60.0
# Healthy storage answers at once, and a log then carries on without a detour. So `poll` waits
# for an answer, but only for this long over all its calls.
PATIENCE_S = 0.5
# `finish` gives up after this many failures in a row, or on a call that takes this long.
LAST_TRIES = 3
LAST_TIMEOUT_S = 300.0


class _Errand(NamedTuple):
    work: Callable[[], Any]
    then: Callable[[Any], None]


class Errands:
    """Runs errands one at a time, and repeats one that fails after a growing pause.

    Use it from one thread. `report` is told of each failure, in that thread.
    """

    def __init__(self, report: Callable[[Exception], None]) -> None:
        #: How many errands are not done yet.
        self.pending = 0
        self._report = report
        self._waiting: deque[_Errand] = deque()
        # Each errand that the worker is through with, and what it returned or raised.
        self._answers: deque[tuple[_Errand, Any]] = deque()
        self._worker = threading.Thread()
        self._failures_in_a_row = 0
        self._retry_at = 0.0
        self._patience_s = PATIENCE_S

    def add(self, work: Callable[[], T], then: Callable[[T], None] = lambda _: None) -> None:
        """`work` will run in the worker thread, and a later `poll` gives its result to `then`."""
        self._waiting.append(_Errand(work, then))
        self.pending += 1

    def poll(self) -> None:
        """Acts on the answers that have arrived, and starts the errands that are due."""
        is_working = self._worker.is_alive()
        self._take_answers()
        if self._waiting and not is_working and (now := time.monotonic()) >= self._retry_at:
            self._start_worker()
            if self._patience_s > 0 and not self._failures_in_a_row:
                self._worker.join(self._patience_s)
                self._patience_s -= time.monotonic() - now
                self._take_answers()

    def finish(self) -> bool:
        """Waits for every errand, without pauses. Returns False if it had to abandon some."""
        self._failures_in_a_row = 0
        while self.pending and self._failures_in_a_row < min(self.pending + 1, LAST_TRIES):
            if not self._worker.is_alive():
                self._start_worker()
            self._worker.join(LAST_TIMEOUT_S)
            if self._worker.is_alive() and not self._answers:
                self._report(TimeoutError(f"no answer in {LAST_TIMEOUT_S:.0f} s"))
                break
            self._take_answers()
        self._waiting.clear()
        return not self.pending

    def _start_worker(self) -> None:
        self._worker = threading.Thread(target=self._work, name="storage errands", daemon=True)
        self._worker.start()

    def _work(self) -> None:
        while self._waiting:
            errand = self._waiting.popleft()
            try:
                self._answers.append((errand, errand.work()))
            except Exception as error:  # fsspec passes on its back ends' own exceptions.
                self._answers.append((errand, error))
                return

    def _take_answers(self) -> None:
        while self._answers:
            errand, answer = self._answers.popleft()
            try:
                if isinstance(answer, Exception):
                    raise answer
                errand.then(answer)
            except Exception as error:
                # To the back, so that one file that is always refused cannot block the others.
                self._waiting.append(errand)
                pause = FIRST_BACK_OFF_S * 2 ** min(self._failures_in_a_row, 16)
                self._retry_at = time.monotonic() + min(pause, LONGEST_BACK_OFF_S)
                self._failures_in_a_row += 1
                self._report(error)
            else:
                self.pending -= 1
                self._failures_in_a_row = 0
