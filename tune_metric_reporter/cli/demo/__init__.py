"""`tune-metrics demo`."""

import tempfile
from pathlib import Path

import click


@click.command()
@click.option(
    "--out",
    type=click.Path(file_okay=False, writable=True, path_type=Path),
    help="The folder to store the run in. By default a new temporary one.",
)
@click.option("--stock", is_flag=True, help="Show the same learner under stock Ray instead.")
def demo(out: Path | None, stock: bool) -> None:
    """Run a small population of learners in a real Tune run, on this machine alone."""
    from ...local_ray import confine_ray, local_ray

    storage = (out or Path(tempfile.mkdtemp(prefix="tune-metrics-"))).absolute()
    try:
        storage.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise click.ClickException(f"Cannot make {storage}: {error.strerror}") from None
    confine_ray()
    from .experiment import POPULATION, run_demo

    with local_ray(num_cpus=POPULATION, logging_level="error", log_to_driver=False):
        run_demo(storage, stock)
