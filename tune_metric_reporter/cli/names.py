"""`tune-metrics names`."""

import sys
from collections.abc import Sequence

import click
from rich.cells import cell_len

from ..analysis.metric_list import Line, MetricList
from ..stored.discovery import Discovery, holds_trials
from ..table.text import Charset, format_value

_VALUE_WIDTH = 24
_KEY_WIDTH = 70


@click.command()
@click.argument("paths", metavar="PATH... [NAME]", nargs=-1, required=True)
@click.option("--name", metavar="NAME", help="For a NAME that is also the path of an experiment.")
def names(paths: tuple[str, ...], name: str | None) -> None:
    """List the metrics in each PATH, or say which one NAME means."""
    if name is None and len(paths) > 1 and not holds_trials(paths[-1]):
        paths, name = paths[:-1], paths[-1]
    metrics = MetricList(Discovery(*paths).trials())
    if name is None:
        _print([Line("Metric", "Last value"), *metrics.lines()])
    else:
        _print(list(metrics.meanings(name)))


def _print(lines: Sequence[Line]) -> None:
    """Keys are never cut or wrapped: they are there to be copied."""
    charset = Charset.of(sys.stdout.encoding or "utf-8")
    cells = (
        (key, "-" if value is None else format_value(value), remark) for key, value, remark in lines
    )
    rows = [list(map(charset.clean, row)) for row in cells]
    width = min(max((cell_len(row[0]) for row in rows), default=0), _KEY_WIDTH)
    for key, value, remark in rows:
        padding = " " * (width - cell_len(key))
        click.echo(f"{key}{padding}  {charset.clip(value, _VALUE_WIDTH):<12}  {remark}".rstrip())
