"""Reads what an experiment's state file says of its trials. What is pickled there stays so."""

import posixpath
from typing import Any, NamedTuple

from .json_reader import parse_object

_STATUSES = ("PENDING", "RUNNING", "PAUSED", "TERMINATED", "ERROR")


class TrialState(NamedTuple):
    status: str | None
    #: The name that the user's `trial_name_creator` gave.
    name: str | None
    #: The searched parameters as the trial began, by slash path.
    searched: dict[str, Any]


def parse_states(content: bytes) -> dict[str, TrialState]:
    """By the name of each trial's folder. Raises ValueError for a damaged file."""
    experiment = parse_object(content)
    trials = experiment.get("trial_data", experiment.get("checkpoints"))
    if not isinstance(trials, list):
        raise ValueError("it lists no trials")
    states = {}
    for entry in trials:
        # Over the releases: an object, its JSON text, then that text beside the run's metadata.
        entry = entry[0] if isinstance(entry, list) and entry else entry
        trial = parse_object(entry) if isinstance(entry, str) else entry
        if isinstance(trial, dict) and (folder := _folder_name(trial)):
            states[folder] = _state(trial)
    return states


def _folder_name(trial: dict[str, Any]) -> str:
    path = trial.get("relative_logdir") or trial.get("logdir")
    # A trial that has never started may have no folder yet.
    path = path or f"{trial.get('trainable_name')}_{trial.get('trial_id')}"
    return posixpath.basename(str(path).replace("\\", "/").rstrip("/"))


def _state(trial: dict[str, Any]) -> TrialState:
    status, name = trial.get("status"), trial.get("custom_trial_name")
    searched = trial.get("evaluated_params")
    searched = searched if isinstance(searched, dict) else {}
    return TrialState(
        status if status in _STATUSES else None,
        name if isinstance(name, str) else None,
        {path: "<pickled>" if _is_pickle(value) else value for path, value in searched.items()},
    )


def _is_pickle(value: Any) -> bool:
    return isinstance(value, dict) and value.get("_type") == "CLOUDPICKLE_FALLBACK"
