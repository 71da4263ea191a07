"""`tune-metrics best`."""

from typing import Any

import click

from ..analysis.experiment import load_experiment
from . import options
from .output import print_json


@click.command()
@options.ranking
@click.option(
    "--format", "form", type=click.Choice(["path", "json"]), default="path", show_default=True
)
def best(paths: tuple[str, ...], form: str, **choices: Any) -> None:
    """Print the path of the best trial's checkpoint.

    That is its latest checkpoint, or with --scope all the one with the best value.
    """
    found = load_experiment(*paths).best(**choices)
    if form == "json":
        print_json(found)
    else:
        click.echo(found.checkpoint)
