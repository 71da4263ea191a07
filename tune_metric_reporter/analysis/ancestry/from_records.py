"""Reads the tree from tune_metrics.jsonl."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ...metrics import catalog
from ...metrics.numbers import as_number
from ...stored.stored_trial import StoredTrial
from .legs import Leg, Tree, whole_number


class _Event(NamedTuple):
    """A leg's first result, or a checkpoint that it saved."""

    time: float
    leg: Leg
    iteration: int | None


def recorded_tree(trials: Sequence[StoredTrial]) -> Tree:
    tree: Tree = {}
    starts: dict[str, list[_Event]] = {}
    saves: dict[tuple[str, str], list[_Event]] = {}
    start_records: dict[Leg, dict[str, Any]] = {}
    for trial in trials:
        legs = tree[trial] = []
        for record in trial.records():
            kind, owner = record.get("kind"), str(record.get("trial_id"))
            iteration = whole_number(record.get("iteration"))
            if kind == "start":
                config = record.get(catalog.CONFIG, legs[-1].config if legs else None)
                config = config if isinstance(config, dict) else None
                legs.append(Leg(trial, iteration, config, not record.get("source_checkpoint")))
                start_records[legs[-1]] = record
                starts.setdefault(owner, []).append(_Event(_time(record), legs[-1], iteration))
            elif kind == "checkpoint" and legs:
                event = _Event(_time(record), legs[-1], iteration)
                saves.setdefault((owner, str(record.get("name"))), []).append(event)
    for leg, record in start_records.items():
        owner, name = str(record.get("source_trial_id")), str(record.get("source_checkpoint"))
        if source := _source(record, saves.get((owner, name), []), starts.get(owner, [])):
            _, leg.parent, leg.parent_iteration = source
    return tree


def _source(start: dict[str, Any], saves: list[_Event], starts: list[_Event]) -> _Event | None:
    """The save that a leg began from. `saves` are those that went into a folder of that name."""
    time, iteration = _time(start), whole_number(start.get("source_iteration"))
    # A folder's name may be used again: take what it held at the time.
    found = [save for save in saves if save.time <= time and iteration in (None, save.iteration)]
    if not found and iteration is not None:
        # Synchronous PBT has a donor save and pauses it at once, and no callback hears of that.
        found = [
            began._replace(iteration=iteration)
            for began in starts
            if began.time < time and (began.iteration or 0) <= iteration
        ]
    return found[-1] if found else None


def _time(record: dict[str, Any]) -> float:
    return as_number(record.get("time")) or 0
