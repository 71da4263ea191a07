"""Replaces a file in one step, so that no crash or full disk leaves half of one."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def draft_in(folder: Path) -> Iterator[Path]:
    """An unused path, which is removed afterwards unless it was renamed."""
    folder.mkdir(parents=True, exist_ok=True)
    draft = folder / f".{uuid.uuid4().hex}.tmp"
    try:
        yield draft
    finally:
        with suppress(OSError):
            draft.unlink()


@contextmanager
def replacing(path: Path, drafts: Path) -> Iterator[Path]:
    """A path in `drafts` to write to. It takes the place of `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with draft_in(drafts) as draft:
        yield draft
        os.replace(draft, path)
