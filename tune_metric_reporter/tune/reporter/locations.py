"""Says where a run's files are, in a form that the user can paste."""

import os
import shlex
import subprocess
from collections.abc import Iterator
from typing import Any

from ray.tune.logger import TBXLoggerCallback

from ..run import Run

_SCHEMES = {"local": "", "file": "", "s3": "s3://", "s3a": "s3://", "gcs": "gs://", "gs": "gs://"}


def uri_of(filesystem: Any, path: str) -> str:
    """A path on a pyarrow filesystem, with its scheme unless it is on the local disk."""
    if filesystem.type_name == "subtree":
        return uri_of(filesystem.base_fs, filesystem.base_path + path.lstrip("/"))
    fsspec = getattr(getattr(filesystem, "handler", None), "fs", None)
    protocol = getattr(fsspec, "protocol", filesystem.type_name)
    protocol = protocol if isinstance(protocol, str) else protocol[0]
    return path if "://" in path else _SCHEMES.get(protocol, f"{protocol}://") + path


def path_lines(run: Run) -> Iterator[str]:
    folder = uri_of(run.filesystem, run.experiment_path)
    yield f"Results: {folder}"
    is_readable = "://" not in folder or folder.startswith(("s3://", "gs://"))
    if is_readable and any(isinstance(callback, TBXLoggerCallback) for callback in run.callbacks):
        yield f"TensorBoard: {command_line(['tensorboard', '--logdir', folder], os.name)}"


def command_line(words: list[str], system: str) -> str:
    """`system` is an `os.name`. Windows' shells do not take single quotes."""
    return subprocess.list2cmdline(words) if system == "nt" else shlex.join(words)
