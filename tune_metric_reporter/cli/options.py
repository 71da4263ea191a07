"""The arguments and options that several commands share. Each is a decorator."""

from collections.abc import Callable
from typing import Any

import click

from ..table import SCOPES


def split_names(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> object:
    """Takes `--option a,b` and `--option a --option b` alike."""
    return tuple(name.strip() for group in given for name in group.split(",") if name.strip())


paths = click.argument("paths", metavar="PATH...", nargs=-1, required=True)
metric = click.option(
    "--metric", metavar="NAME", help="What to rank by.  [default: the run's metric, or the reward]"
)
mode = click.option(
    "--mode", type=click.Choice(["min", "max"]), help="Whether less or more is better."
)
scope = click.option(
    "--scope",
    type=click.Choice(SCOPES),
    default="last",
    show_default=True,
    help="Which of a trial's values counts, as in Ray's get_best_result. 'all' takes its best.",
)
over = click.option(
    "--over",
    metavar="NAME,...",
    multiple=True,
    callback=split_names,
    help="The parameters that, like a seed, only repeat a setting.",
)
form = click.option(
    "--format",
    "form",
    type=click.Choice(["table", "json", "csv"]),
    default="table",
    show_default=True,
)


def ranking(command: Callable[..., Any]) -> Callable[..., Any]:
    """PATHs, --metric, --mode, --scope and --over."""
    return paths(metric(mode(scope(over(command)))))
