"""Describes stored trials to the table: their status, parameters and failure."""

import posixpath
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ..metrics.flatten import flatten_tree
from ..stored.stored_trial import StoredTrial
from ..table import Failure, TrialSnapshot
from ..table.parameters import ABSENT, value_at
from ..table.trial import ERROR
from ..writers.file_names import ERROR_TEXT, PARAMS_JSON
from ..writers.jsonable import without_addresses
from .following import FollowedTrial

#: Configs that differ in more than this are of unlike runs, and no few columns tell them apart.
MAX_DIFFERING_PARAMETERS = 20


class Snapshots:
    def __init__(self) -> None:
        self._configs: dict[str, tuple[object, Mapping[str, Any]]] = {}
        self._versions: list[object] = []
        self._snapshots: list[TrialSnapshot] = []

    def of(self, trials: Mapping[StoredTrial, FollowedTrial]) -> list[TrialSnapshot]:
        """The same objects as before, unless more has changed than the trials' histories."""
        self._configs = {t.path: self._config(t, followed) for t, followed in trials.items()}
        configs = [config for _, config in self._configs.values()]
        versions: list[object] = [
            (trial.name, trial.state, followed.history, config)
            for (trial, followed), config in zip(trials.items(), configs, strict=True)
        ]
        if versions != self._versions:
            paths = _telling_parameters(list(trials), configs)
            self._versions = versions
            self._snapshots = [
                TrialSnapshot(
                    trial.name,
                    followed.history,
                    trial.status,
                    config,
                    _values(paths, trial, config),
                    _failure(trial),
                )
                for (trial, followed), config in zip(trials.items(), configs, strict=True)
            ]
        return self._snapshots

    def _config(
        self, trial: StoredTrial, followed: FollowedTrial
    ) -> tuple[object, Mapping[str, Any]]:
        # Without params.json, the config is that of the latest result.
        version = trial.files.get(PARAMS_JSON) or (followed.history, followed.history.version)
        known = self._configs.get(trial.path)
        if known and known[0] == version:
            return known
        trial.last_result = followed.latest
        return version, trial.config


def _telling_parameters(
    trials: Sequence[StoredTrial], configs: Iterable[Mapping[str, Any]]
) -> list[str]:
    searched = {path: None for trial in trials if trial.state for path in trial.state.searched}
    experiments = {posixpath.dirname(trial.path) for trial in trials}
    if len(experiments) == 1 and all(trial.state for trial in trials):
        return list(searched)
    first: dict[str, Any] = {}
    differing: dict[str, None] = {}
    for config in configs:
        for path, value in flatten_tree(config).items():
            seen = first.setdefault(path, value)
            if seen != value and without_addresses(repr(seen)) != without_addresses(repr(value)):
                differing[path] = None
    return list(searched | differing if len(differing) <= MAX_DIFFERING_PARAMETERS else searched)


def _values(paths: Iterable[str], trial: StoredTrial, config: Mapping[str, Any]) -> dict[str, Any]:
    # PBT changes the config, and leaves the state file's values as they began.
    current = {path: value for path in paths if (value := value_at(config, path)) is not ABSENT}
    return {**(trial.state.searched if trial.state else {}), **current}


def _failure(trial: StoredTrial) -> Failure | None:
    message = trial.error_message() if trial.status == ERROR else None
    return Failure(message, f"{trial.path}/{ERROR_TEXT}") if message else None
