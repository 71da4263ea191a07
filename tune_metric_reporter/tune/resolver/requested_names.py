"""The metric names that a run was given: who asked for each, and what to do about a wrong one."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ray.tune.experiment import Trial
from ray.tune.trainable import FunctionTrainable

from ...metrics import catalog
from ...metrics.errors import (
    AmbiguousMetricError,
    MetricError,
    MetricNotFoundError,
    PartialNameError,
)
from ...metrics.flatten import Shape, key_text
from ...metrics.kinds import Kind, kind_of
from ...metrics.names import Names, is_from_rllib, matches
from ...metrics.notices import Notices, logger, quoted
from ...metrics.suggestions import misspelt_key, nearest

# Looking for typos is slow, and a trial's keys may change with every result.
_SHAPES_SEARCHED = 200
_MINIBATCH_STEPS = re.compile(catalog.MINIBATCH_STEPS)


def is_strict() -> bool:
    """Whether stock Ray raises for a result that lacks the run's metric."""
    return os.environ.get("TUNE_DISABLE_STRICT_METRIC_CHECKING", "0").strip() != "1"


@dataclass(eq=False)
class Request:
    name: str
    #: Who uses the name, as the user wrote it: `PB2(metric="score")`.
    asker: str
    #: Set only where stock Ray raises for a result without the name.
    fatal_if_wrong: bool
    was_found: bool = False
    was_measured: bool = False
    #: Why the name looked wrong, for as long as it has not been found.
    error: MetricError | None = None
    searched_shapes: set[int] = field(default_factory=set)


class RequestedNames:
    def __init__(self, names: Names, notices: Notices) -> None:
        self.names = names
        #: Those that hold for every trial. Stop keys and checkpoint scores are a trial's own.
        self.of_run: list[str] = []
        #: Set once the run has to end for a wrong name.
        self.error: MetricError | None = None
        self._requests: dict[str, Request] = {}
        self._notices = notices
        self._latest_shape: Shape | None = None

    def __getitem__(self, name: str) -> Request:
        return self._requests[name]

    def add(self, name: Any, asker: str, fatal_if_wrong: bool = False) -> list[str]:
        """Returns the name in a list, or an empty list if it is no metric's."""
        # Ray fills these in itself, and they are no measurements.
        if not isinstance(name, str) or name.split("/")[0] in ("", catalog.UNNAMED, catalog.CONFIG):
            return []
        name = key_text(name)
        asker = asker.replace("NAME", quoted(name), 1)
        known = self._requests.setdefault(name, Request(name, asker, fatal_if_wrong))
        if fatal_if_wrong and not known.fatal_if_wrong:
            known.asker, known.fatal_if_wrong = asker, True
        return [name]

    def add_for_run(self, name: Any, asker: str, fatal_if_wrong: bool = False) -> list[str]:
        added = self.add(name, asker, fatal_if_wrong)
        self.of_run += [name for name in added if name not in self.of_run]
        return added

    def add_aliases(self, aliases: Mapping[str, str]) -> None:
        self.names.aliases.update(aliases)
        for name, target in aliases.items():
            self.add_for_run(name, f"MetricResolver(aliases={{NAME: {quoted(target)}}})")

    def waiting(self) -> list[Request]:
        """The names that no result has had a value for, once there has been a result."""
        return [r for r in self._requests.values() if self._latest_shape and not r.was_measured]

    def note_key(self, name: str, key: str | None, is_measured: bool) -> None:
        """Takes note of a value, or of a gap under a key."""
        request = self._requests[name]
        request.was_found, request.error = True, None
        request.was_measured |= is_measured
        if key is not None and key != name and (name, key) not in self._notices:
            self._notices.once((name, key), f"Metric {quoted(name)} resolved to {quoted(key)}.")
        if not request.was_measured:
            self._tell_waiting(request)

    def note_result(self, shape: Shape) -> None:
        self._latest_shape = shape

    def note_missing(self, name: str, trial: Trial, shape: Shape) -> None:
        """Tells a name that is wrong from one that has yet to come, as far as a result can."""
        request = self._requests[name]
        if request.was_found and len(self.names.keys(name)) < 2:
            return
        fingerprint = shape.derived(hash, lambda _: hash(frozenset(shape.paths)))
        searched = request.searched_shapes
        if fingerprint in searched or len(searched) >= _SHAPES_SEARCHED:
            return
        searched.add(fingerprint)
        error = self._fault(name, shape)
        if error is None:
            if request.error is None:
                self._tell_waiting(request)
            return
        request.error = error = error.asked_by(request.asker, f"trial {trial} reports")
        if request.fatal_if_wrong:
            self.error = self.error or error
        else:
            outcome = "The run goes on, and the name has NO EFFECT until a result holds it."
            self._notices.once(("wrong", name), f"WARNING: {error} {outcome}")

    def end_if_endless(self, trial: Trial, shape: Shape, ways_to_end: Iterable[str]) -> None:
        """Ends the run if only wrong names could stop this trial of an RLlib algorithm."""
        errors = [self._requests[name].error for name in ways_to_end]
        if self.error or not errors or not all(map(_is_lasting, errors)):
            return
        # A function ends by itself, and a class of the user's may say that it is done.
        if shape.derived(is_from_rllib, lambda _: is_from_rllib(shape.paths)):
            is_function = issubclass(trial.get_trainable_cls(), FunctionTrainable)
            self.error = None if is_function else errors[0]

    def log_never_measured(self) -> None:
        if self.error is None and self._latest_shape is not None:
            for request in self.waiting():
                hint = self.names.error(request.name, self._latest_shape.position_of)
                near = f" Nearest: {', '.join(map(quoted, hint.candidates))}." if hint else ""
                logger.error("%s had no effect: no trial reported a value.%s", request.asker, near)

    def _tell_waiting(self, request: Request) -> None:
        self._notices.once(("wait", request.name), f"Waiting for a first value of {request.asker}.")

    def _fault(self, name: str, shape: Shape) -> MetricError | None:
        paths, target = shape.position_of, self.names.aliases.get(name, name)
        group = [path for path in paths if path.startswith(target + "/")]
        found = self.names.keys(name) or group or matches(target, paths)
        if len(found) > 1 or group:
            return AmbiguousMetricError(target, found)
        if found:
            return PartialNameError(target, found)
        if any(path.endswith("/" + target) for path in filter(_MINIBATCH_STEPS.fullmatch, paths)):
            return MetricNotFoundError(target, nearest(target, paths))
        meant = misspelt_key(target, paths)
        return MetricNotFoundError(target, [meant]) if meant else None


def _is_lasting(error: MetricError | None) -> bool:
    """A name that only looks like a key of the user's may be another of theirs, yet to come."""
    if type(error) is MetricNotFoundError:
        return all(kind_of(key) is not Kind.USER for key in error.candidates)
    return error is not None
