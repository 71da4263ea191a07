"""The places where a trial's logs can be: in staging, in storage, or left by an earlier driver.

Tune has loggers write to a local *staging* folder, which it copies over the one in *storage*
about every ten seconds. Each driver process has a staging folder of its own.
"""

import shutil
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any, NamedTuple

from .errands import Errands
from .replace import replacing

_UPLOADED_FOLDER = "driver_artifacts"
_CHUNK_BYTES = 2**20
# Each question to an object store takes tens of milliseconds, and there may be thousands of trials.
_FOLDERS_AT_ONCE = 16


class StoredFolder(NamedTuple):
    """A folder on a pyarrow filesystem. Each method may be slow, and may raise anything."""

    filesystem: Any
    path: str

    def size(self, name: str) -> int | None:
        """In bytes. None if there is no such file."""
        size: int | None = self.filesystem.get_file_info(f"{self.path}/{name}").size
        return size

    def download(self, name: str, target: Path) -> None:
        """Afterwards `target` exists only if the stored file holds something."""
        target.unlink(missing_ok=True)
        if self.size(name):
            target.parent.mkdir(parents=True, exist_ok=True)
            # pyarrow would otherwise pick a compression by the name's ending.
            stream = self.filesystem.open_input_stream(f"{self.path}/{name}", compression=None)
            with stream, target.open("wb") as copy:
                shutil.copyfileobj(stream, copy, _CHUNK_BYTES)

    def upload(self, file: Path) -> None:
        # An object store needs no folder, and may forbid making one.
        with suppress(Exception):
            self.filesystem.create_dir(self.path)
        with file.open("rb") as source:
            stream = self.filesystem.open_output_stream(f"{self.path}/{file.name}")
            with stream:
                shutil.copyfileobj(source, stream, _CHUNK_BYTES)


def unmerged_path(file: Path) -> Path:
    """Where a log's new rows go while Tune's upload of `file` could overwrite stored ones."""
    folder = file.parent
    if folder.parent.name == _UPLOADED_FOLDER:
        folder = folder.parent.parent / "unmerged" / folder.name
    return folder / f"{file.name}.unmerged"


@dataclass(frozen=True)
class TrialFolder:
    """One trial's staging folder, and the other places that may hold its logs."""

    path: Path
    trial_id: str
    errands: Errands
    stored: StoredFolder | None = None
    #: The trial's staging folders under earlier drivers, oldest first. They may be gone.
    earlier: Sequence[Path] = ()
    #: Whether storage is known to hold no logs in this folder yet.
    is_new: bool = False

    @property
    def drafts(self) -> Path:
        """For files in the making. Tune's upload fails if a file that it listed is renamed."""
        return self.path.parent.parent if self.path.parent.name == _UPLOADED_FOLDER else self.path

    def left_behind(self, patterns: Iterable[str]) -> list[Path]:
        """The latest copy of each matching file that earlier drivers wrote on this machine."""
        files = (file for glob in patterns for folder in self.earlier for file in folder.glob(glob))
        return list({file.name: file for file in files}.values())

    def storage_lacks(self, patterns: Sequence[str]) -> bool:
        """Whether earlier drivers may have written something that storage does not hold."""
        folders = [*self.earlier, self.path]
        held = (unmerged_path(folder / glob) for folder in folders for glob in patterns)
        return self.stored is not None and (
            any(path.exists() for path in held)
            or any(self.stored.size(f.name) != f.stat().st_size for f in self.left_behind(patterns))
        )

    def copy_left_behind(self, patterns: Iterable[str]) -> None:
        for file in self.left_behind(patterns):
            if not (self.path / file.name).exists():
                with replacing(self.path / file.name, self.drafts) as draft:
                    shutil.copyfile(file, draft)

    def store(self, patterns: Iterable[str], may_shrink: bool) -> None:
        """Uploads each matching file whose stored copy is missing or of another size."""
        assert self.stored is not None
        for file in (file for glob in patterns for file in self.path.glob(glob)):
            size, stored_size = file.stat().st_size, self.stored.size(file.name)
            if stored_size is None or size > stored_size or (may_shrink and size < stored_size):
                self.stored.upload(file)


def store_all(
    folders: Sequence[TrialFolder],
    patterns: Sequence[str],
    may_shrink: bool,
    report: Callable[[Exception], None],
) -> bool:
    """Brings storage up to date, and returns whether it could.

    `may_shrink` says that the local files hold every stored row. One may be the smaller all the
    same, because closing progress.csv drops its spare columns.
    """
    if not folders:
        return True
    errands = Errands(report)
    store = partial(TrialFolder.store, patterns=patterns, may_shrink=may_shrink)
    # Unlike an executor's, these threads do not keep the process alive if storage hangs.
    with ThreadPool(min(len(folders), _FOLDERS_AT_ONCE)) as pool:
        for start in range(0, len(folders), _FOLDERS_AT_ONCE):
            errands.add(partial(pool.map, store, folders[start : start + _FOLDERS_AT_ONCE], 1))
        return errands.finish()
