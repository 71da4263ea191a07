"""Streams stored results into new event files."""

import math
import shutil
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path, PurePosixPath

from rich.console import Console
from rich.filesize import decimal
from rich.progress import Progress

from ..metrics import catalog
from ..metrics.flatten import flatten_tree, scan
from ..metrics.names import matches, resolve_among, resolve_metric
from ..metrics.numbers import as_float, as_number
from ..stored.discovery import Discovery
from ..stored.result_file import Result
from ..stored.store import ExperimentError
from ..stored.stored_trial import StoredTrial
from ..table.text import counted
from ..table.trial import ERROR, FINISHED
from ..writers.file_names import EVENTS_PREFIX
from ..writers.jsonable import without_addresses
from ..writers.tensorboard import Charting, EventLog
from .following import aliases_among


def rebuild(source: Discovery, trials: Sequence[StoredTrial], out: Path, charting: Charting) -> str:
    """Fills the empty or missing folder `out`, or leaves it as it was. Returns a summary."""
    if charting.step is not None:
        _require_metric(charting.step, trials)
    was_there = out.exists()
    out.mkdir(parents=True, exist_ok=True)
    try:
        counts = _write_all(source, trials, out, charting)
        if not any(counts):
            raise ExperimentError("No result could be read, so there is nothing to chart.")
    except BaseException:
        for made in list(out.iterdir()) if was_there else [out]:
            shutil.rmtree(made, ignore_errors=True)
        raise
    written = sum(file.stat().st_size for file in out.rglob(EVENTS_PREFIX + "*") if file.is_file())
    return (
        f"Wrote {counted(sum(counts), 'result')} of {counted(sum(map(bool, counts)), 'trial')}: "
        f"{counted(charting.tag_count, 'tag')}, "
        f"with {counted(charting.mirror_count, 'duplicate tag')} left out.\n"
        + _saving(written, trials)
    )


def _require_metric(name: str, trials: Sequence[StoredTrial]) -> None:
    keys: dict[str, None] = {}
    for trial in trials:
        for result in trial.results():
            shape = scan(result).shape
            is_new = not shape.position_of.keys() <= keys.keys()
            if name in aliases_among([result]) or (is_new and matches(name, shape.position_of)):
                resolve_metric(name, result)
                return
            keys |= dict.fromkeys(shape.paths)
    resolve_among(name, keys)


def _write_all(
    source: Discovery, trials: Sequence[StoredTrial], out: Path, charting: Charting
) -> list[int]:
    console = Console(stderr=True)
    sizes = [trial.entry(trial.result_name).size for trial in trials]
    counts = []
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("Writing events", total=sum(sizes))
        for trial in trials:
            # An object store allows ".." as a name.
            parts = PurePosixPath(trial.relative_path).parts
            folder = out.joinpath(*("__" if part in ("..", "/") else part for part in parts))
            counts.append(_write(trial, folder, charting, partial(progress.advance, task)))
    return counts


def _write(
    trial: StoredTrial, folder: Path, charting: Charting, advance: Callable[[int], None]
) -> int:
    file = trial.result_file()
    if file is None:
        return 0
    log = EventLog(folder, charting)
    searched = flatten_tree(trial.state.searched if trial.state else {})
    count = offset = 0
    config, wall_time = None, trial.entry(trial.result_name).modified
    try:
        for count, result in enumerate(file.read(), 1):
            own = result.get(catalog.CONFIG)
            if count == 1 or (isinstance(own, dict) and own != config):
                config = own if isinstance(own, dict) else trial.config
                log.set_parameters({**searched, **_parameters(config)}, searched)
            wall_time = _wall_time(result) or wall_time
            log.write(result, wall_time)
            advance(file.offset - offset)
            offset = file.offset
        if count and trial.status in FINISHED:
            log.end(failed=trial.status == ERROR)
    finally:
        log.close()
    return count


def _parameters(config: Result) -> Result:
    return {
        path: without_addresses(value) if type(value) is str else value
        for path, value in flatten_tree(config).items()
    }


def _wall_time(result: Result) -> float | None:
    seconds = as_float(as_number(result.get("timestamp")) or math.nan)
    return seconds if math.isfinite(seconds) else None


def _saving(written: int, trials: Sequence[StoredTrial]) -> str:
    files = (item for trial in trials for item in trial.files.items())
    before = sum(entry.size for name, entry in files if name.startswith(EVENTS_PREFIX))
    if not before:
        return f"{decimal(written)} written; no bytes saved, as the source has no event files."
    change = "saved" if written <= before else "more"
    return (
        f"{decimal(written)} in place of {decimal(before)}: "
        f"{decimal(abs(before - written))} {change}."
    )
