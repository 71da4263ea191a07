"""`tune-metrics show`."""

import json
import math
import time
from contextlib import suppress
from typing import Any

import click
from rich.console import Console

from ..metrics.notices import quoted
from ..stored.store import ExperimentError
from ..table import Standings, TableView
from ..writers.csv_cells import as_cell, in_quotes
from .board import Board

WATCH_SECONDS = 2


@click.command()
@click.argument("path")
@click.option("--metric", metavar="NAME", help="What to rank by.  [default: the reward]")
@click.option("--mode", type=click.Choice(["min", "max"]), help="Whether less or more is better.")
@click.option(
    "--columns",
    metavar="NAME,...",
    multiple=True,
    help="The metrics to show in place of the usual ones, and parameters to add.",
)
@click.option("--watch", is_flag=True, help="Keep the table up to date until Ctrl-C.")
@click.option(
    "--format",
    "form",
    type=click.Choice(["table", "json", "csv"]),
    default="table",
    show_default=True,
)
def show(
    path: str,
    metric: str | None,
    mode: str | None,
    columns: tuple[str, ...],
    watch: bool,
    form: str,
) -> None:
    """Print the trials in PATH, best first."""
    if watch and form != "table":
        raise click.ClickException(f"--watch draws the table; leave out --format {form}.")
    names = [name.strip() for group in columns for name in group.split(",") if name.strip()]
    board = Board(path, metric, mode, names)
    standings = board.standings()
    for error in board.table.problems(final=not watch).values():
        raise error
    if metric and not standings.goal.mode:
        click.echo(f"Not ranked: add --mode min or --mode max for {quoted(metric)}.", err=True)
    if watch:
        with suppress(KeyboardInterrupt):
            _watch(board, standings)
    elif form == "json":
        click.echo(json.dumps(_finite(standings.records()), indent=2, allow_nan=False))
    elif form == "csv":
        click.echo(_csv(standings.records()).encode(errors="backslashreplace"), nl=False)
    else:
        Console().print(TableView(standings), crop=False)


def _finite(value: Any) -> Any:
    """Strict JSON has neither NaN nor infinity."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _csv(records: list[dict[str, Any]]) -> str:
    rows = [list(records[0]), *(list(record.values()) for record in records)]
    return "".join(",".join(in_quotes(as_cell(value)) for value in row) + "\n" for row in rows)


def _watch(board: Board, standings: Standings) -> None:
    from rich.live import Live

    console = Console()
    widths: dict[str, int] = {}
    printed = None
    with Live(console=console, auto_refresh=False) as live:
        while True:
            if console.is_interactive:
                view = TableView(standings, height=console.height - 1, final=False, widths=widths)
                live.update(view, refresh=True)
            else:
                view = TableView(standings, final=False, widths=widths)
                if (lines := view.sections(console.width, console.encoding)) != printed:
                    printed = lines
                    console.print(view, "", crop=False)
            time.sleep(WATCH_SECONDS)
            try:
                standings = board.standings()
            except ExperimentError as error:
                board.notices.once(str(error), f"{error} Still watching.")
