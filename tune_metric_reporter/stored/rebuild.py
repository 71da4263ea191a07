"""Streams stored results into new event files."""

import math
import shutil
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from ..metrics import catalog
from ..metrics.flatten import flatten_tree
from ..metrics.names import Names
from ..metrics.notices import quoted
from ..metrics.numbers import as_float, as_number
from ..writers.jsonable import without_addresses
from ..writers.tensorboard import Charting, EventLog
from .progress import with_progress
from .result_file import Result
from .store import ExperimentError
from .stored_trial import StoredTrial


def rebuild(trials: Sequence[StoredTrial], out: Path, charting: Charting) -> list[int]:
    """Fills the empty or missing folder `out`, or leaves it as it was.

    Returns how many results each trial had.
    """
    if charting.step is not None:
        _require_metric(charting.step, trials)
    was_there = out.exists()
    out.mkdir(parents=True, exist_ok=True)
    try:
        counts = [_write(trial, out, charting) for trial in with_progress(trials, "Writing events")]
        if not any(counts):
            raise ExperimentError("No result could be read, so there is nothing to chart.")
    except BaseException:
        for made in list(out.iterdir()) if was_there else [out]:
            shutil.rmtree(made, ignore_errors=True)
        raise
    return counts


def _require_metric(name: str, trials: Sequence[StoredTrial]) -> None:
    names, paths = Names(), set()
    for trial in trials:
        for measurement in trial.measurements(names):
            if measurement.key_of(name):
                return
            paths.update(measurement.scan.shape.paths)
    if error := names.error(name, sorted(paths)):
        raise error.asked_by(f"The step {quoted(name)}", "the trials report")


def _write(trial: StoredTrial, out: Path, charting: Charting) -> int:
    # An object store allows ".." as a name.
    parts = PurePosixPath(trial.relative_path).parts
    log = EventLog(out.joinpath(*("__" if p in ("..", "/") else p for p in parts)), charting)
    searched = flatten_tree(trial.state.searched if trial.state else {})
    count, config, wall_time = 0, None, trial.modified
    try:
        for count, result in enumerate(trial.shared_results(whole_lists=True), 1):
            own = result.get(catalog.CONFIG)
            if count == 1 or (type(own) is dict and own is not config and own != config):
                config = own if type(own) is dict else trial.config
                log.set_parameters({**searched, **_parameters(config)}, searched)
            wall_time = _wall_time(result) or wall_time
            log.write(result, wall_time)
        if count and trial.status in ("TERMINATED", "ERROR"):
            log.end(failed=trial.status == "ERROR")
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
