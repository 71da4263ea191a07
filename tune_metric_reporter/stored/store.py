"""Lists and opens files, on the local disk or wherever a URI points."""

import io
import os
import re
from typing import Any, BinaryIO, NamedTuple, cast

from ..metrics.notices import quoted

_URI = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]+://")
_SECRETS = re.compile(r"(?<=://)[^?]*@|\?.*")


class ExperimentError(ValueError):
    """A path holds no experiment that can be read."""


class Entry(NamedTuple):
    is_folder: bool
    size: int = 0
    modified: float = 0


class Store:
    """The local disk, without pyarrow: importing that takes longer than all of `show`."""

    is_local = True
    #: What turns a path here into a URI, such as `s3://`.
    scheme = ""

    def entry(self, path: str) -> Entry | None:
        try:
            status = os.stat(path)
        except (FileNotFoundError, NotADirectoryError):
            return None
        return Entry(os.path.isdir(path), status.st_size, status.st_mtime)

    def entries(self, folder: str) -> dict[str, Entry]:
        found = {}
        with os.scandir(folder) as listing:
            for item in listing:
                if item.is_dir():
                    found[item.name] = Entry(True)
                # Pipes and devices, which could be read for ever, are left out.
                elif item.is_file() and (entry := self.entry(item.path)):
                    found[item.name] = entry
        return found

    def identity(self, folder: str) -> str:
        """The same for all links to one folder."""
        return os.path.realpath(folder)

    def open(self, path: str) -> BinaryIO:
        return open(path, "rb")


class _ArrowStore(Store):
    def __init__(self, filesystem: Any, scheme: str) -> None:
        self._filesystem = filesystem
        self.is_local = filesystem.type_name == "local"
        self.scheme = "" if self.is_local else scheme + "://"

    def entry(self, path: str) -> Entry | None:
        info = self._filesystem.get_file_info(path)
        return None if info.type.name == "NotFound" else _as_entry(info)

    def entries(self, folder: str) -> dict[str, Entry]:
        from pyarrow.fs import FileSelector

        listing = self._filesystem.get_file_info(FileSelector(folder))
        return {info.base_name: _as_entry(info) for info in listing}

    def identity(self, folder: str) -> str:
        return super().identity(folder) if self.is_local else folder

    def open(self, path: str) -> BinaryIO:
        # Each read is a request.
        return cast(BinaryIO, io.BufferedReader(self._filesystem.open_input_file(path), 2**20))


def _as_entry(info: Any) -> Entry:
    return Entry(not info.is_file, info.size or 0, (info.mtime_ns or 0) / 1e9)


def is_uri(location: str) -> bool:
    return bool(_URI.match(location))


def shown(location: str) -> str:
    """A location for a message, without the credentials that a URI may hold."""
    return quoted(_SECRETS.sub("", location) if is_uri(location) else location)


def locate(location: str) -> tuple[Store, str]:
    """The store that a local path or a URI is in, and its path there."""
    if not is_uri(location):
        return Store(), os.path.abspath(os.path.expanduser(location)).replace(os.sep, "/")
    from pyarrow import ArrowException
    from pyarrow.fs import FileSystem

    try:
        filesystem, path = FileSystem.from_uri(location.replace(" ", "%20"))
    except (ArrowException, OSError, ImportError) as error:
        reason = str(error).replace(location.replace(" ", "%20"), "...")
        raise ExperimentError(f"Cannot open {shown(location)}: {reason}") from None
    return _ArrowStore(filesystem, location.partition(":")[0]), path.rstrip("/") or "/"
