"""A progress bar for reading many results."""

import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import Any

from .stored_trial import StoredTrial

#: Work that ends sooner draws no bar.
QUIET_SECONDS = 0.5


def with_progress(trials: Sequence[StoredTrial], label: str = "Reading") -> Iterator[StoredTrial]:
    """Yields the trials, and shows on a terminal's stderr how much of their results is read."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield from trials
        return
    with ExitStack() as stack:
        bar = _Bar(label, sum(trial.result_bytes for trial in trials), stack)
        for trial in trials:
            trial.on_read = bar.move_to
            try:
                yield trial
            finally:
                trial.on_read = None
            bar.earlier_bytes += trial.result_bytes


class _Bar:
    def __init__(self, label: str, total: int, stack: ExitStack) -> None:
        #: The size of the trials before the current one.
        self.earlier_bytes = 0
        self._label, self._total, self._stack = label, total, stack
        self._start = time.monotonic()
        self._progress: Any = None

    def move_to(self, position: int) -> None:
        if self._progress is None and time.monotonic() - self._start >= QUIET_SECONDS:
            from rich.console import Console
            from rich.progress import Progress

            progress = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
            self._progress = self._stack.enter_context(progress)
            self._task = progress.add_task(self._label, total=self._total)
        if self._progress is not None:
            self._progress.update(self._task, completed=self.earlier_bytes + position)
