"""`tune-metrics lineage`."""

from collections.abc import Sequence
from typing import Any

import click

from ..analysis.answers import Exploit, Stretch
from ..analysis.experiment import load_experiment
from ..analysis.grouping import cells
from ..metrics.flatten import flatten_tree, numbered, value_at
from ..table import Goal, History, TrialSnapshot
from ..table.parameters import varying_parameters
from ..table.text import MISSING
from . import options
from .answer_tables import print_line, print_table
from .output import print_records

_UNKNOWN = "?"


@click.command()
@options.ranking
@options.form
def lineage(paths: tuple[str, ...], form: str, **choices: Any) -> None:
    """Print the schedule that the best trial's weights followed under PBT.

    PBT replaces a trial's weights with another's, so the schedule runs through several trials. The
    table also lists every exploit: who cloned whom, and at which iteration.
    """
    experiment = load_experiment(*paths)
    stretches = experiment.lineage(**choices)
    winner = next(trial for trial in experiment.trials if trial.name == stretches[-1].trial)
    exploits = winner.family.exploits() if form == "table" else []
    if form == "json":
        print_records(stretches, form)
    elif form == "csv":
        flat = [{**s, "config": s.config or {}} for s in stretches]
        print_records(list(map(flatten_tree, flat)), form)
    else:
        _print_tables(stretches, exploits, list(winner.searched or ()))


def _print_tables(
    stretches: Sequence[Stretch], exploits: Sequence[Exploit], searched: list[str]
) -> None:
    configs = [entry["config"] for entry in (*stretches, *exploits) if entry["config"]]
    history = History(Goal())
    paths = varying_parameters(TrialSnapshot("", history, config=c) for c in configs) or searched
    spans = [f"{_text(s.first_iteration)}-{_text(s.last_iteration)}" for s in stretches]
    print_line(f"The weights of {stretches[-1].trial}, oldest first", "bold")
    columns = {"iterations": spans, "trial": [stretch.trial for stretch in stretches]}
    print_table(_with_parameters(columns, stretches, paths), left=["trial"])
    print_line("")
    if not exploits:
        print_line("The run tells of no exploit.")
        return
    print_line("Every exploit", "bold")
    columns = {
        "iteration": [_text(exploit.iteration) for exploit in exploits],
        "trial": [exploit.trial for exploit in exploits],
        "cloned": [exploit.donor for exploit in exploits],
    }
    print_table(_with_parameters(columns, exploits, paths), left=["trial", "cloned"])


def _with_parameters(
    columns: dict[str, list[str]], rows: Sequence[Stretch | Exploit], paths: Sequence[str]
) -> dict[str, list[str]]:
    for path in paths:
        known = {
            at: value_at(row.config, path, MISSING) for at, row in enumerate(rows) if row.config
        }
        texts = cells(known)
        columns[numbered(path, columns)] = [texts.get(at, _UNKNOWN) for at in range(len(rows))]
    return columns


def _text(iteration: int | None) -> str:
    return _UNKNOWN if iteration is None else str(iteration)
