"""Ctrl-C, and the other ways in which a loop is stopped from outside."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

# Ray's handler of SIGTERM exits with the signal's number, and shells add 128.
_SIGNAL_EXITS = (signal.SIGTERM, 128 + signal.SIGTERM, 128 + signal.SIGINT)


def is_interruption(error: BaseException) -> bool:
    if isinstance(error, SystemExit):
        return error.code in _SIGNAL_EXITS
    return not isinstance(error, Exception)


@contextmanager
def ctrl_c_deferred() -> Iterator[None]:
    """Lets the block finish first, so that all logs agree. A second Ctrl-C does not wait."""
    is_main = threading.current_thread() is threading.main_thread()
    handler = signal.getsignal(signal.SIGINT) if is_main else None
    if not callable(handler):
        yield
        return
    was_pressed = False

    def defer(*_: object) -> None:
        nonlocal was_pressed
        was_pressed = True
        signal.signal(signal.SIGINT, handler)

    signal.signal(signal.SIGINT, defer)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
    if was_pressed:
        handler(signal.SIGINT, None)
