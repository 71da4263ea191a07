"""Turns the steps of one episode into one record per track. Runs on the env runner."""

import math
import reprlib
from collections import defaultdict
from collections.abc import Callable, Mapping
from itertools import islice
from typing import Any, TypedDict

import numpy as np

from ...metrics.flatten import flatten_tree, value_at
from ...metrics.numbers import as_float, as_number
from ..track import Step, Track
from .tally import Tally

MAX_INFO_KEYS = 50

# These need no closer look, which saves time at every step.
_COMMON_NUMBERS = frozenset({bool, int, float, np.bool_, np.int64, np.float32, np.float64})


class Record(TypedDict):
    """One track over one finished episode. Plain data, as it travels in RLlib's metrics."""

    value: float | None
    by_policy: dict[str, float]
    problem: str | None
    info_keys: list[str]


class EpisodeRecorder:
    """Reads every track through one episode. `policy` is None where no policy owns the data."""

    def __init__(self, tracks: Mapping[str, Track]) -> None:
        self._states = {name: _TrackState(track) for name, track in tracks.items()}
        self._keys: list[tuple[str, _TrackState]] = []
        self._functions: list[tuple[Callable[[Step], Any], _TrackState]] = []
        for state in self._states.values():
            source = state.track.source
            if isinstance(source, str):
                self._keys.append((source, state))
            else:
                self._functions.append((source, state))
        self._info_keys: set[str] = set()

    def read_info(self, info: Mapping[Any, Any], policy: str | None = None) -> None:
        for path, state in self._keys:
            value = value_at(info, path) if "/" in path else info.get(path)
            if not state.add(value, policy):
                self._note_keys(info, state)

    def read_step(self, step: Step, policy: str | None = None) -> None:
        for function, state in self._functions:
            try:
                value = function(step)
            except Exception as error:  # A fault in a metric must not end the training run.
                state.give_up(error)
                value = None
            if not state.add(value, policy):
                self._note_keys(step.info, state)

    def records(self) -> dict[str, Record]:
        return {name: state.record(self._info_keys) for name, state in self._states.items()}

    def _note_keys(self, info: Mapping[Any, Any], state: "_TrackState") -> None:
        if info and state.may_need_a_warning and len(self._info_keys) < MAX_INFO_KEYS:
            self._info_keys.update(islice(flatten_tree(info), MAX_INFO_KEYS))


class _TrackState:
    """One track's running figures within one episode."""

    def __init__(self, track: Track) -> None:
        self.track = track
        self._overall = Tally()
        self._by_policy: defaultdict[str, Tally] = defaultdict(Tally)
        self._problem: str | None = None
        self._has_raised = False

    @property
    def may_need_a_warning(self) -> bool:
        return self._problem is not None or not self._overall.count

    def add(self, value: Any, policy: str | None) -> bool:
        """Counts `value` if it is a number, and says whether it was."""
        if value is None:
            return False
        plain = value if type(value) in _COMMON_NUMBERS else as_number(value)
        if plain is None or math.isnan(number := as_float(plain)):
            self._problem = self._problem or (
                f"gave {reprlib.repr(value)}, which is not a number. Such steps are skipped."
            )
            return False
        self._overall.add(number)
        if policy is not None:
            self._by_policy[policy].add(number)
        return True

    def give_up(self, error: Exception) -> None:
        """Gives up on this episode: a figure from some of its steps would look right and not be."""
        if not self._has_raised:
            self._has_raised = True
            self._problem = f"raised {error!r}. Episodes in which it raises are left out."

    def record(self, info_keys: set[str]) -> Record:
        record = Record(value=None, by_policy={}, problem=self._problem, info_keys=[])
        if self._overall.count and not self._has_raised:
            reduce = self.track.reduce
            record["value"] = self._overall.reduced(reduce)
            record["by_policy"] = {p: t.reduced(reduce) for p, t in self._by_policy.items()}
        if self.may_need_a_warning:
            record["info_keys"] = list(info_keys)
        return record
