"""`tune-metrics show`."""

import time
from contextlib import suppress

import click
from rich.console import Console

from ..analysis.checkpoints import best_checkpoint
from ..analysis.standings import Board
from ..display import choose_display
from ..metrics.notices import Notices, quoted
from ..stored.discovery import Discovery
from ..stored.store import ExperimentError
from ..table import BestCheckpoint, Standings, TableView
from . import options
from .output import print_records

WATCH_SECONDS = 2


@click.command()
@options.ranking
@click.option(
    "--columns",
    metavar="NAME,...",
    multiple=True,
    callback=options.split_names,
    help="Names or globs: the metrics to show in place of the usual ones, and parameters to add.",
)
@click.option("--watch", is_flag=True, help="Keep the table up to date until Ctrl-C.")
@options.form
def show(
    paths: tuple[str, ...],
    metric: str | None,
    mode: str | None,
    scope: str,
    over: tuple[str, ...],
    columns: tuple[str, ...],
    watch: bool,
    form: str,
) -> None:
    """Print the trials in each PATH, best first."""
    if watch and form != "table":
        raise click.ClickException(f"--watch draws the table; leave out --format {form}.")
    discovery = Discovery(*paths)
    board = Board(discovery, metric, mode, scope, columns, over)
    if watch:
        with suppress(KeyboardInterrupt):
            _watch(board, discovery.notices)
        return
    standings = board.standings()
    board.check_names(final=True)
    _note_missing_mode(standings)
    if form == "table":
        Console().print(TableView(standings, checkpoint=_checkpoint(board, standings)), crop=False)
    else:
        print_records(standings.records(), form)


def _checkpoint(board: Board, standings: Standings) -> BestCheckpoint | None:
    trial = standings.checkpointed and board.trials[standings.checkpointed]
    if trial and any(name.startswith("checkpoint_") for name in trial.files):
        # `tune-metrics best` says why there is none.
        with suppress(ExperimentError):
            best = best_checkpoint(trial, standings.goal)
            return BestCheckpoint(best.checkpoint, best.iteration, best.value)
    return None


def _note_missing_mode(standings: Standings) -> None:
    if standings.goal.metric and not standings.goal.mode:
        metric = quoted(standings.goal.metric)
        click.echo(f"Not ranked: add --mode min or --mode max for {metric}.", err=True)


def _watch(board: Board, notices: Notices) -> None:
    widths: dict[str, int] = {}
    is_first = True
    with choose_display(live=True) as display:
        while True:
            try:
                standings = board.standings()
            except ExperimentError as error:
                notices.once(str(error), f"{error} Still watching.")
            else:
                if is_first:
                    is_first = False
                    board.check_names(final=False)
                    _note_missing_mode(standings)
                display.show(TableView(standings, final=False, widths=widths))
            time.sleep(WATCH_SECONDS)
