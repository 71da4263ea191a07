"""`tune-metrics tensorboard`."""

from pathlib import Path

import click

from ..stored.discovery import Discovery
from ..stored.store import is_uri, shown


@click.command()
@click.argument("path")
@click.option("--out", metavar="DIR", required=True, help="A new or empty local folder.")
@click.option("--include", metavar="GLOB", multiple=True, help="Chart only these keys.")
@click.option("--exclude", metavar="GLOB", multiple=True, help="Leave these keys out.")
@click.option("--prefix", default="ray/tune", show_default=True, help="What each tag begins with.")
@click.option("--step", metavar="NAME", help="The x axis.  [default: env steps, else iterations]")
def tensorboard(
    path: str,
    out: str,
    include: tuple[str, ...],
    exclude: tuple[str, ...],
    prefix: str,
    step: str | None,
) -> None:
    """Write TensorBoard logs without duplicates from the results in PATH."""
    source = Discovery(path)
    trials = source.trials()
    try:
        folder = _unused_folder(out, source)
        # These need numpy and tensorboardX, which the other commands should not wait for.
        from ..writers.tensorboard import Charting
        from .rebuilding import rebuild

        summary = rebuild(source, trials, folder, Charting(include, exclude, prefix, step or None))
    except OSError as error:
        raise click.ClickException(
            f"Cannot write {shown(out)}: {error.strerror or error}."
        ) from None
    click.echo(summary)


def _unused_folder(out: str, source: Discovery) -> Path:
    if is_uri(out) or not out:
        raise click.ClickException(f"--out takes a local folder, not {shown(out)}.")
    folder = Path(out).expanduser().resolve()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise click.ClickException(
            f"{shown(out)} exists already. Give --out a new or empty folder."
        )
    roots = [Path(search.root).resolve() for search in source.searches if search.store.is_local]
    if any(map(folder.is_relative_to, roots)):
        raise click.ClickException(
            f"{shown(out)} is inside the experiment, which stays as it is. Choose another --out."
        )
    return folder
