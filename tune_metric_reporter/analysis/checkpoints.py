"""Finds the checkpoint that stands for a trial's score."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from ..metrics import catalog
from ..metrics.notices import quoted
from ..metrics.stream import TrialStream
from ..stored.store import ExperimentError
from ..stored.stored_trial import StoredTrial
from ..table import Goal, best_checkpoint_iteration
from .answers import Best

CHECKPOINT_NAME = "checkpoint_dir_name"

_CHECKPOINT_FOLDER = re.compile(r"checkpoint_\d+")


class _Saved(NamedTuple):
    name: str
    iteration: int
    value: int | float | None
    config: Any


def best_checkpoint(trial: StoredTrial, goal: Goal) -> Best:
    """Under scope="all" the one with the best value, and otherwise the latest with a value.

    Only a checkpoint that still exists counts. One whose result a retry or an exploit has undone
    is never the latest. Raises an ExperimentError that says why if there is none.
    """
    if trial.file_prefix:
        raise ExperimentError(
            f"The best trial is {quoted(trial.name)}, but its results were renamed, so any "
            "checkpoint beside them may be another trial's."
        )
    recorded = _recorded_names(trial)
    stream = TrialStream(goal.names, keeps_last=False)
    saves: list[_Saved] = []
    # What each folder holds now: after a rewind, a name may have been used again.
    owners: dict[str, _Saved] = {}
    for result, measurement in trial.replay(stream):
        iteration = measurement.iteration
        if measurement.rewound and goal.scope != "all":
            saves = [] if measurement.cloned else [s for s in saves if s.iteration < iteration]
        names = recorded.get(_identity(result, catalog.ITERATION), [result.get(CHECKPOINT_NAME)])
        for name in names:
            if isinstance(name, str):
                reading, config = measurement.read(goal.name), result.get(catalog.CONFIG)
                owners[name] = _Saved(name, iteration, reading.number if reading else None, config)
                saves.append(owners[name])
    kept = [s for s in saves if owners[s.name] is s and trial.entry(s.name).is_folder]
    while kept:
        measured = [(at, s.value) for at, s in enumerate(kept) if s.value is not None]
        chosen = best_checkpoint_iteration(measured, goal.mode, goal.scope)
        name, iteration, value, config = kept.pop(-1 if chosen is None else chosen)
        # Deleting a checkpoint can leave its folder, and a run may delete one at any moment.
        if _has_files(trial, name):
            config = config if trial.is_pbt and isinstance(config, dict) else trial.config
            return Best(trial.name, config, f"{trial.location}/{name}", iteration, value)
    raise ExperimentError(f"The best trial is {quoted(trial.name)}, but {_why_none(trial, owners)}")


def _recorded_names(trial: StoredTrial) -> dict[tuple[str, str], list[str]]:
    records = (record for record in trial.records() if record.get("kind") == "checkpoint")
    names: dict[tuple[str, str], list[str]] = {}
    for name, record in {str(record.get("name")): record for record in records}.items():
        names.setdefault(_identity(record, "iteration"), []).append(name)
    return names


def _identity(fields: Mapping[str, Any], iteration_key: str) -> tuple[str, str]:
    """An iteration may come twice, but not with the same total time."""
    return str(fields.get(iteration_key)), str(fields.get(catalog.TOTAL_TIME))


def _has_files(trial: StoredTrial, name: str) -> bool:
    try:
        return bool(trial.store.entries(f"{trial.path}/{name}"))
    except OSError:
        return False


def _why_none(trial: StoredTrial, known: Mapping[str, _Saved]) -> str:
    folders = {name for name in trial.files if _CHECKPOINT_FOLDER.fullmatch(name)}
    if folders - known.keys():
        return (
            f"the run does not tell which result each checkpoint in {quoted(trial.location)} "
            "belongs to. A run with default_callbacks() records that."
        )
    if any(_has_files(trial, name) for name in folders):
        return "its checkpoints are all of weights that it lost in an exploit or a restore."
    return "its checkpoints have been deleted." if known else "its folder holds no checkpoint."
