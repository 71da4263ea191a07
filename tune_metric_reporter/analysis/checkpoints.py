"""Finds the checkpoint that stands for a trial's score."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from ..metrics import catalog
from ..metrics.notices import quoted
from ..stored.store import ExperimentError
from ..stored.stored_trial import StoredTrial
from ..table import Goal, History
from .answers import Best

CHECKPOINT_NAME = "checkpoint_dir_name"

_CHECKPOINT_FOLDER = re.compile(r"checkpoint_\d+")


class _Saved(NamedTuple):
    iteration: int
    name: str


def best_checkpoint(trial: StoredTrial, goal: Goal) -> Best:
    """Under scope="all" the one with the best value, and otherwise the latest with a value.

    Only a checkpoint that still exists counts, and none from before a rewind or an exploit undid
    its result. Raises an ExperimentError that says why if there is none.
    """
    recorded = _recorded_names(trial)
    history = History(goal)
    by_iteration: dict[int, list[_Saved]] = {}
    # The result that each folder holds now: after a restore, a name may have been used again.
    owners: dict[str, _Saved] = {}
    for result in trial.shared_results():
        measurement = history.add(result)
        iteration = measurement.iteration
        if measurement.rewound:
            undone = 0 if measurement.cloned else iteration
            by_iteration = {at: saved for at, saved in by_iteration.items() if at < undone}
        names = recorded.get(_identity(result, catalog.ITERATION), [result.get(CHECKPOINT_NAME)])
        for name in names:
            if isinstance(name, str):
                owners[name] = _Saved(iteration, name)
                by_iteration.setdefault(iteration, []).append(owners[name])
    kept = {
        iteration: saved
        for iteration, candidates in by_iteration.items()
        for saved in candidates
        if owners[saved.name] is saved and trial.entry(saved.name).is_folder
    }
    while kept:
        chosen = history.best_iteration(kept)
        iteration = max(kept) if chosen is None else chosen
        name = kept.pop(iteration).name
        # Deleting a checkpoint can leave its folder, and a run may delete one at any moment.
        if _has_files(trial, name):
            path = f"{trial.location}/{name}"
            return Best(trial.name, _config(trial), path, iteration, history.value_at(iteration))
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


def _config(trial: StoredTrial) -> dict[str, Any]:
    """params.json may be of an exploit that no result followed."""
    config = trial.last_result.get(catalog.CONFIG) if trial.is_pbt else None
    return config if isinstance(config, dict) else trial.config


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
