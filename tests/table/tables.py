"""Builds tables from plain results, and reads them back."""

import io
import re

from rich.console import Console

from tune_metric_reporter.metrics.names import Names
from tune_metric_reporter.table import (
    ColumnOptions,
    Goal,
    History,
    TableView,
    TrialSnapshot,
    TrialTable,
)

NAN = float("nan")
NEW = {"num_env_steps_sampled_lifetime": 6000, "env_runners": {"episode_return_mean": 41.5}}


def trial(table, results, name="t", status="TERMINATED", **fields):
    history = History(table.goal)
    for result in [results] if isinstance(results, dict) else results:
        history.add(result)
    return TrialSnapshot(name, history, status, **fields)


def rank(
    *trials,
    metric=None,
    mode=None,
    status="TERMINATED",
    configs=None,
    scope="last",
    over=None,
    aliases=None,
    **options,
):
    """Each trial is a result or a list of results."""
    table = TrialTable(
        Goal(metric, mode, scope, names=Names(aliases)), ColumnOptions(**options), over=over
    )
    configs = configs or [{}] * len(trials)
    return table.rank(
        [
            trial(table, results, f"t{at}", status, config=configs[at])
            for at, results in enumerate(trials)
        ]
    )


def headers(standings):
    return [column.header for column in standings.columns]


def column(standings, header):
    return [record[header] for record in standings.records()]


def render(standings, width=200, encoding="utf-8", **view):
    stream = io.TextIOWrapper(io.BytesIO(), encoding=encoding)
    Console(file=stream, width=width, color_system=None).print(
        TableView(standings, **view), crop=False
    )
    return stream.buffer.getvalue().decode(encoding)


def row(text, name):
    """The cells of a trial's row."""
    return next(line.split() for line in text.splitlines() if line.startswith(name + " "))


def hidden(text):
    """The headers of the columns that did not fit."""
    match = re.search(r"columns? hidden: (.*)", text)
    assert not (match and match[1].endswith("…")), "The list is cut short."
    return set(match[1].split(", ")) if match else set()
