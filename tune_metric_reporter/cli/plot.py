"""`tune-metrics plot` and `tune-metrics curves`."""

from typing import TYPE_CHECKING, Any

import click
from rich.console import Console

from ..analysis import plots
from ..analysis.experiment import load_experiment
from . import options
from .compare import by_experiment, print_rows
from .output import print_records

if TYPE_CHECKING:
    from ..analysis.plots.chart import Chart


def _checked_smooth(context: click.Context, option: click.Parameter, smooth: float) -> float:
    from ..analysis.curves import check_smooth

    try:
        check_smooth(smooth)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None
    return smooth


_x = click.option(
    "--x", metavar="NAME", help="The x axis.  [default: env steps, or else the iteration]"
)
_smooth = click.option(
    "--smooth",
    type=float,
    default=0,
    callback=_checked_smooth,
    metavar="NUMBER",
    help="TensorBoard's weight, such as 0.9, or a number of points to average, such as 10.",
)


@click.command()
@options.paths
@click.option(
    "--metric",
    "names",
    metavar="NAME,...",
    multiple=True,
    callback=options.split_names,
    help="What to draw, in a panel each.  [default: the run's metric, or the reward]",
)
@click.option("--out", metavar="FILE", help="Save a .png, .svg or .pdf file instead.")
@_x
@_smooth
@click.option("--log", is_flag=True, help="Put the values on a log scale.")
@options.mode
@options.scope
@options.over
@by_experiment
def plot(paths: tuple[str, ...], names: tuple[str, ...], out: str | None, **choices: Any) -> None:
    """Draw a learning curve per setting, in the terminal or to a file.

    The line is the mean of the setting's repeats, and the band its 95% interval. The seven best
    settings get a colour each.
    """
    if out is None:
        plots.require("plotext")
        print_chart(load_experiment(*paths).chart(names, **choices))
        return
    plots.require("matplotlib")
    from ..analysis.plots.figure import check_file, figure_of, save

    try:
        path = check_file(out)
    except ValueError as error:
        raise click.ClickException(str(error)) from None
    figure = figure_of(load_experiment(*paths).chart(names, **choices))
    try:
        save(figure, path)
    except OSError as error:
        raise click.ClickException(f"Cannot write {out!r}: {error.strerror or error}.") from None


def print_chart(chart: "Chart") -> None:
    from ..analysis.plots.terminal import TerminalPlot

    Console().print(TerminalPlot(chart))


@click.command()
@options.paths
@click.option(
    "--metric",
    "name",
    metavar="NAME",
    help="What to list.  [default: the run's metric, or the reward]",
)
@_x
@_smooth
@options.over
@by_experiment
@options.form
def curves(paths: tuple[str, ...], form: str, **choices: Any) -> None:
    """Print the numbers that `plot` draws: a row per setting and step."""
    frame = load_experiment(*paths).curves(**choices)
    rows = [{str(key): value for key, value in row.items()} for row in frame.to_dict("records")]
    if form == "table":
        print_rows(rows)
    else:
        print_records(rows, form)
