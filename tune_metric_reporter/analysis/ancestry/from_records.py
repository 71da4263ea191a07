"""Reads the tree from tune_metrics.jsonl."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ...metrics import catalog
from ...metrics.numbers import as_number
from ...stored.stored_trial import StoredTrial
from .legs import Leg, Tree, whole_number


class _Saved(NamedTuple):
    time: float
    leg: Leg
    iteration: int | None


def recorded_tree(trials: Sequence[StoredTrial]) -> Tree:
    tree: Tree = {}
    saves: dict[tuple[str, str], list[_Saved]] = {}
    starts: list[tuple[Leg, dict[str, Any]]] = []
    for trial in trials:
        legs: list[Leg] = []
        for record in trial.records():
            kind, iteration = record.get("kind"), whole_number(record.get("iteration"))
            if kind == "start":
                config = record.get(catalog.CONFIG, legs[-1].config if legs else None)
                config = config if isinstance(config, dict) else None
                legs.append(Leg(trial, iteration, config, not record.get("source_checkpoint")))
                starts.append((legs[-1], record))
            elif kind == "checkpoint" and legs:
                key = (str(record.get("trial_id")), str(record.get("name")))
                saves.setdefault(key, []).append(_Saved(_time(record), legs[-1], iteration))
        tree[trial] = legs
    for leg, record in starts:
        key = (str(record.get("source_trial_id")), str(record.get("source_checkpoint")))
        if found := saves.get(key):
            # After `Tuner.restore` a folder's name may be used again: take what it held then.
            earlier = [saved for saved in found if saved.time <= _time(record)]
            _, leg.parent, leg.parent_iteration = earlier[-1] if earlier else found[0]
    return tree


def _time(record: dict[str, Any]) -> float:
    return as_number(record.get("time")) or 0
