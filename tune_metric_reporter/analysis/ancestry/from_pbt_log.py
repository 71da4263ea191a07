"""Reads the tree from pbt_global.txt, in which PBT and PB2 write a line per exploit.

The log is sure of who cloned whom, but not of when. It gives the donor's latest iteration, which
under synchronous PBT may be one too low, and otherwise may be past the donor's checkpoint.
"""

import json
import math
import posixpath
from collections.abc import Sequence
from typing import Any, NamedTuple

from ...metrics.notices import quoted
from ...stored.stored_trial import StoredTrial
from ...writers.jsonable import without_addresses
from .legs import Leg, Tree

PBT_LOG = "pbt_global.txt"


class _Line(NamedTuple):
    tag: str
    donor_tag: str
    iteration: int
    donor_iteration: int
    donor_config: dict[str, Any]
    config: dict[str, Any]


def logged_tree(inferred: Tree) -> Tree:
    """Empty if there is no log, or it does not fit the results. `inferred` tells the iterations."""
    trials = list(inferred)
    lines = _lines(trials[0])
    if not lines:
        return {}
    tree = {trial: [Leg(trial, 1, _first_config(inferred[trial]), True)] for trial in trials}
    tagged = {tag: _tagged(tag, trials) for line in lines for tag in (line.tag, line.donor_tag)}
    trial_of = {tag: trial for tag, trial in tagged.items() if trial}
    if len(trial_of) < len(tagged):
        return {}
    iterations = [
        _checkpoint_iteration(line, trial_of[line.donor_tag], inferred[trial_of[line.tag]])
        for line in lines
    ]
    if _is_in_lockstep(lines, iterations):
        iterations = [max(line.iteration, line.donor_iteration) for line in lines]
    for line, iteration in zip(lines, iterations, strict=True):
        trial, donor = trial_of[line.tag], trial_of[line.donor_tag]
        parent = tree[donor][-1]
        if parent.config is None:
            parent.config = line.donor_config
        elif not is_same_config(parent.config, line.donor_config):
            return {}  # `Tuner.restore` begins the log anew.
        first = None if iteration is None else iteration + 1
        tree[trial].append(Leg(trial, first, line.config, False, parent, iteration))
    for trial, legs in tree.items():
        # A trial may have ended between an exploit and its next result.
        latest = inferred[trial][-1].config if inferred[trial] else None
        while latest is not None and legs and not is_same_config(legs[-1].config or latest, latest):
            legs.pop()
    return tree


def is_same_config(first: Any, second: Any) -> bool:
    return bool(first == second) or _text(first) == _text(second)


def _text(config: Any) -> str:
    return without_addresses(json.dumps(config, sort_keys=True))


def _first_config(legs: Sequence[Leg]) -> dict[str, Any] | None:
    return legs[0].config if legs and legs[0].is_from_scratch else None


def _checkpoint_iteration(line: _Line, donor: StoredTrial, legs: Sequence[Leg]) -> int | None:
    """What the clone's results say that it went on from. None if those results were lost."""
    # The result that set off the exploit is not counted yet, and it belongs to only one trial.
    latest = line.donor_iteration + (line.iteration > line.donor_iteration)
    found = {
        leg.first_iteration - 1
        for leg in legs
        if leg.first_iteration
        and not leg.is_from_scratch
        and is_same_config(leg.config, line.config)
        and (leg.parent.trial is donor if leg.parent else True)
        and leg.first_iteration - 1 <= (line.donor_iteration + 1 if leg.parent else latest)
    }
    return found.pop() if len(found) == 1 else None


def _is_in_lockstep(lines: Sequence[_Line], iterations: Sequence[int | None]) -> bool:
    """Whether all trials met at one iteration for each exploit, as the known ones must bear out.

    Then the higher of a line's two iterations is right. Asynchronous PBT exploits a trial on a
    result that it has not counted yet, so it never logs the iteration of a meeting as the clone's.
    """
    known = [(line, at) for line, at in zip(lines, iterations, strict=True) if at is not None]
    return (
        all(abs(line.iteration - line.donor_iteration) <= 1 for line in lines)
        and all(at == max(line.iteration, line.donor_iteration) for line, at in known)
        and any(at == line.iteration for line, at in known)
        and math.gcd(*(at for _, at in known)) > 1
    )


def _tagged(tag: str, trials: Sequence[StoredTrial]) -> StoredTrial | None:
    """A tag begins with the trial's number, which is also in its folder's name or in its id."""
    number = tag.partition("_")[0]
    in_folder = (t for t in trials if f"_{t.trial_id}_{number}_" in posixpath.basename(t.path))
    in_id = (t for t in trials if (t.trial_id or "").endswith("_" + number.zfill(5)))
    return next(in_folder, None) or next(in_id, None)


def _lines(trial: StoredTrial) -> list[_Line]:
    path = f"{trial.experiment_path}/{PBT_LOG}"
    try:
        if trial.store.entry(path) is None:
            return []
        with trial.store.open(path) as file:
            lines = [_Line(*json.loads(line)) for line in file if line.strip()]
        if any(list(map(type, line)) != [str, str, int, int, dict, dict] for line in lines):
            raise ValueError("a line is not in PBT's format")
    except (OSError, ValueError, TypeError) as error:
        trial.notices.once(path, f"Cannot read {quoted(path)}: {error}.")
        return []
    return lines
