"""`tune-metrics demo`."""

import shlex
import tempfile
from pathlib import Path

import click

from ...analysis import plots
from ...analysis.experiment import load_experiment
from ..answer_tables import print_line
from ..compare import print_comparison
from ..plot import print_chart


@click.command()
@click.option(
    "--out",
    type=click.Path(file_okay=False, writable=True, path_type=Path),
    help="The folder to store the run in. By default a new temporary one.",
)
@click.option("--stock", is_flag=True, help="Show the same learner under stock Ray instead.")
def demo(out: Path | None, stock: bool) -> None:
    """Run a small sweep with Tune on this machine alone, then compare and plot it."""
    from ...local_ray import confine_ray, local_ray

    storage = (out or Path(tempfile.mkdtemp(prefix="tune-metrics-"))).absolute()
    try:
        storage.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise click.ClickException(f"Cannot make {storage}: {error.strerror}") from None
    confine_ray()
    from .experiment import CONCURRENT_TRIALS, run_demo

    with local_ray(num_cpus=CONCURRENT_TRIALS, logging_level="error", log_to_driver=False):
        folder = run_demo(storage, stock)
    if not stock:
        _print_answers(folder)


def _print_answers(folder: Path) -> None:
    experiment, path = load_experiment(folder), shlex.quote(str(folder))
    print_line("")
    print_line(f"$ tune-metrics compare {path}", "dim")
    print_comparison(experiment.comparison())
    print_line("")
    try:
        plots.require("plotext")
    except plots.MissingExtraError:
        print_line(f"For the learning curves: {plots.INSTALL} && tune-metrics plot {path}")
        return
    print_line(f"$ tune-metrics plot {path}", "dim")
    print_chart(experiment.chart())
