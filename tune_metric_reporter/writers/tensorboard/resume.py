"""Finds where the event files of earlier driver processes left off."""

import io
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from pyarrow.fs import FileSelector

from ..file_names import EVENTS_PREFIX
from . import wire

_TIMESTAMP = re.compile(re.escape(EVENTS_PREFIX) + r"(\d+)")


class Earlier(NamedTuple):
    #: The latest timestamp in a file's name. TensorBoard reads files in the order of their names.
    timestamp: int = 0
    step: int = -1


def survey(folders: Iterable[tuple[Any, str]]) -> Earlier:
    """Reads the event files in each (pyarrow filesystem, folder)."""
    timestamp, step = Earlier()
    for filesystem, folder in folders:
        # A folder out of reach must not stop new results from being written.
        with suppress(OSError):
            for file in filesystem.get_file_info(FileSelector(folder, allow_not_found=True)):
                if match := _TIMESTAMP.match(file.base_name):
                    timestamp = max(timestamp, int(match[1]))
                    with io.BufferedReader(filesystem.open_input_stream(file.path)) as stream:
                        step = max(step, max(wire.stored_steps(stream), default=step))
    return Earlier(timestamp, step)
