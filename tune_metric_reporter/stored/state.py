"""Reads what an experiment's state file says about its trials, without unpickling anything."""

import posixpath
import re
import struct
from dataclasses import dataclass, field
from typing import Any

from ..metrics import catalog
from ..metrics.flatten import flatten_tree, value_at
from .json_reader import parse_object

STATUSES = ("PENDING", "RUNNING", "PAUSED", "TERMINATED", "ERROR")
PICKLED = "<pickled>"

# A pickled numpy scalar holds its type code, such as "f4", and ends with its bytes.
_NUMPY_SCALAR = re.compile(
    rb"multiarray\x94\x8c\x06scalar.*?\x8c\x02(\w\d)\x94.*?bC[\x01-\x08](.{1,8})\x94\x86\x94R\x94\.\Z",
    re.S,
)
_STRUCT_CODES = {b"f2": "e", b"f4": "f", b"i4": "i", b"i8": "q", b"u1": "B", b"b1": "?"}
_LONGEST_SCALAR = 400


@dataclass(frozen=True)
class TrialState:
    #: The name that Tune gave the trial's folder.
    folder: str
    trial_id: str | None
    trainable: str | None
    status: str | None
    #: The name that the user's `trial_name_creator` gave.
    name: str | None
    #: The parameters that were searched, or that PBT has changed, by slash path.
    searched: dict[str, Any]
    failure_count: int
    #: What the run was given as `metric=`. Its mode is not stored.
    metric: str | None
    #: Whether PBT or PB2 has replaced the trial's config.
    is_perturbed: bool
    _config: Any = field(repr=False)
    _last_result: Any = field(repr=False)

    @property
    def config(self) -> dict[str, Any]:
        return _as_dict(_without_pickles(self._config))

    @property
    def last_result(self) -> dict[str, Any]:
        result = _as_dict(_without_pickles(self._last_result))
        # Before its first result, a trial may have one of nothing but bookkeeping.
        return result if result.keys() - catalog.BOOKKEEPING - {catalog.CONFIG} else {}


def parse_states(content: bytes) -> list[TrialState]:
    """Raises ValueError for a damaged file."""
    experiment = parse_object(content)
    entries = experiment.get("trial_data", experiment.get("checkpoints"))
    if not isinstance(entries, list):
        raise ValueError("it lists no trials")
    metric = _text(_as_dict(experiment.get("runner_data")).get("_metric"))
    states = []
    for entry in entries:
        # Over Ray's releases: an object, then its JSON text, then that text beside its metadata.
        trial: dict[str, Any] = {}
        for part in entry if isinstance(entry, list) else [entry]:
            trial |= parse_object(part) if isinstance(part, str) else _as_dict(part)
        if trial:
            states.append(_state(trial, metric))
    return states


def _state(trial: dict[str, Any], metric: str | None) -> TrialState:
    # A trial that has never started may have no folder yet.
    default_folder = f"{trial.get('trainable_name')}_{trial.get('trial_id')}"
    folder = str(trial.get("relative_logdir") or trial.get("logdir") or default_folder)
    is_perturbed = "@perturbed" in str(trial.get("experiment_tag"))
    searched = _as_dict(trial.get("evaluated_params"))
    failures = trial.get("num_failures")
    return TrialState(
        folder=posixpath.basename(folder.replace("\\", "/").rstrip("/")),
        trial_id=_text(trial.get("trial_id")),
        trainable=_text(trial.get("trainable_name")),
        status=trial["status"] if trial.get("status") in STATUSES else None,
        name=_text(trial.get("custom_trial_name")),
        searched=_without_pickles(searched | _perturbed(trial) if is_perturbed else searched),
        failure_count=failures if type(failures) is int else 0,
        metric=metric,
        is_perturbed=is_perturbed,
        _config=trial.get("config"),
        _last_result=trial.get("last_result", trial.get("_last_result")),
    )


def _perturbed(trial: dict[str, Any]) -> dict[str, Any]:
    """The numbers in the trial's config that are no longer those it was created with."""
    first = flatten_tree(_as_dict(trial.get("_Trial__unresolved_config")))
    now = {p: value_at(trial.get("config"), p) for p, v in first.items() if type(v) in (int, float)}
    return {path: value for path, value in now.items() if value not in (None, first[path])}


def _without_pickles(value: Any) -> Any:
    """Tune pickles whatever JSON cannot hold. Of that, only numpy's numbers are read."""
    if type(value) is list:
        return list(map(_without_pickles, value))
    if type(value) is not dict:
        return value
    if value.get("_type") != "CLOUDPICKLE_FALLBACK":
        return {key: _without_pickles(item) for key, item in value.items()}
    try:
        match = _NUMPY_SCALAR.search(bytes.fromhex(value["value"][:_LONGEST_SCALAR]))
        return struct.unpack("<" + _STRUCT_CODES[match[1]], match[2])[0] if match else PICKLED
    except (KeyError, TypeError, ValueError, struct.error):
        return PICKLED


def _as_dict(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _text(value: Any) -> str | None:
    return value if isinstance(value, str) and value else None
