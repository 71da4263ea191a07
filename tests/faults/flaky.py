"""An fsspec filesystem over the local disk, with faults that a test turns on and off."""

import threading

from fsspec.implementations.local import LocalFileSystem
from pyarrow.fs import FSSpecHandler, PyFileSystem


class ServiceUnavailable(Exception):
    """Like the errors of gcsfs and botocore, it is no OSError."""


class Flaky(LocalFileSystem):
    """Tune pickles its filesystem, so the switches belong to the class."""

    cachable = False

    @classmethod
    def fresh(cls):
        #: Which of "info", "rb", "wb" and "mkdir" are refused.
        cls.refused = set()
        #: Calls hang while this is cleared.
        cls.answering = threading.Event()
        cls.answering.set()
        #: The thread of each call.
        cls.calls = []
        return PyFileSystem(FSSpecHandler(cls(auto_mkdir=True)))

    @classmethod
    def go_down(cls):
        cls.refused = {"info", "rb", "wb", "mkdir"}

    def _note(self, call):
        self.calls.append(threading.current_thread())
        self.answering.wait()
        if call in self.refused:
            raise ServiceUnavailable(call)

    def info(self, path, **options):
        self._note("info")
        return super().info(path, **options)

    def mkdir(self, path, **options):
        self._note("mkdir")
        return super().mkdir(path, **options)

    def _open(self, path, mode="rb", **options):
        self._note(mode)
        return super()._open(path, mode, **options)
