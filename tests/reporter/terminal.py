"""Runs a driver in a real pseudo-terminal, and reads the screen as a user would see it."""

import os
import select
import subprocess
import sys
import time
from array import array
from contextlib import contextmanager

import pytest

pyte = pytest.importorskip("pyte")
termios = pytest.importorskip("termios")
fcntl = pytest.importorskip("fcntl")

_PATIENCE_S = 120


class Terminal:
    def __init__(self, process, descriptor, columns, lines):
        self.process, self._descriptor = process, descriptor
        self.screen = pyte.HistoryScreen(columns, lines, history=10_000)
        self._stream = pyte.ByteStream(self.screen)
        self.raw = b""
        self._deadline = time.monotonic() + _PATIENCE_S

    @property
    def visible(self):
        return "\n".join(line.rstrip() for line in self.screen.display)

    @property
    def text(self):
        """What has scrolled away, and then the screen."""
        columns = range(self.screen.columns)
        gone = ("".join(line[x].data for x in columns).rstrip() for line in self.screen.history.top)
        return "\n".join([*gone, self.visible]).rstrip()

    def wait_for(self, *texts):
        while not all(text in self.visible for text in texts):
            assert self._read(), f"The driver ended without showing {texts}:\n{self.text}"

    def wait_until_gone(self, text):
        while text in self.visible:
            assert self._read(), f"The driver ended with {text} still showing"

    def finish(self):
        while self._read():
            pass
        return self.process.wait()

    def _read(self):
        left = self._deadline - time.monotonic()
        assert left > 0 and select.select([self._descriptor], [], [], left)[0], self.text
        try:
            data = os.read(self._descriptor, 65536)
        except OSError:  # Linux's way to say that the other end has closed.
            return False
        self.raw += data
        self._stream.feed(data)
        return bool(data)


@contextmanager
def terminal(code, *arguments, columns=80, lines=24, **streams):
    ours, theirs = os.openpty()
    size = array("H", [lines, columns, 0, 0])
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, size)
    process = subprocess.Popen(
        [sys.executable, "-c", code, *map(str, arguments)],
        env={**os.environ, "PYTHONIOENCODING": "utf-8"},
        **{"stdin": subprocess.DEVNULL, "stdout": theirs, "stderr": theirs, **streams},
    )
    os.close(theirs)
    try:
        yield Terminal(process, ours, columns, lines)
    finally:
        process.terminate()
        os.close(ours)
        process.wait()
