"""`tune-metrics tensorboard`."""

from collections.abc import Sequence
from pathlib import Path

import click
from rich.filesize import decimal

from ..stored.discovery import Discovery
from ..stored.store import is_uri, shown
from ..stored.stored_trial import StoredTrial
from ..table.text import counted
from ..writers.file_names import EVENTS_PREFIX
from . import options


@click.command()
@options.paths
@click.option("--out", metavar="DIR", required=True, help="A new or empty local folder.")
@click.option("--include", metavar="GLOB", multiple=True, help="Chart only these keys.")
@click.option("--exclude", metavar="GLOB", multiple=True, help="Leave these keys out.")
@click.option(
    "--noise/--no-noise", default=True, help="Whether to chart timers, worker health and the like."
)
@click.option("--prefix", default="ray/tune", show_default=True, help="What each tag begins with.")
@click.option("--step", metavar="NAME", help="The x axis.  [default: env steps, else iterations]")
def tensorboard(
    paths: tuple[str, ...],
    out: str,
    include: tuple[str, ...],
    exclude: tuple[str, ...],
    noise: bool,
    prefix: str,
    step: str | None,
) -> None:
    """Write TensorBoard logs without duplicates from the results in each PATH."""
    source = Discovery(*paths)
    trials = source.trials()
    try:
        folder = _unused_folder(out, source)
        # These need numpy, which the other commands should not wait for.
        from ..stored.rebuild import rebuild
        from ..writers.tensorboard import Charting

        charting = Charting(include, exclude, prefix, step or None, noise)
        counts = rebuild(trials, folder, charting)
    except OSError as error:
        reason = error.strerror or error
        raise click.ClickException(f"Cannot write {shown(out)}: {reason}.") from None
    click.echo(
        f"Wrote {counted(sum(counts), 'result')} of {counted(sum(map(bool, counts)), 'trial')}: "
        f"{counted(charting.tag_count, 'tag')}, "
        f"with {counted(charting.mirror_count, 'duplicate tag')} left out."
    )
    if empty := counts.count(0):
        click.echo(f"{counted(empty, 'trial')} had no result.")
    click.echo(_saving(folder, trials))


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


def _saving(out: Path, trials: Sequence[StoredTrial]) -> str:
    written = sum(file.stat().st_size for file in out.rglob(EVENTS_PREFIX + "*") if file.is_file())
    before = sum(entry.size for trial in trials for entry in trial.event_files.values())
    if not before:
        return f"{decimal(written)} written; no bytes saved, as the source has no event files."
    if any(trial.result_bytes and not trial.event_files for trial in trials):
        return f"{decimal(written)} written. Only some trials had event files: {decimal(before)}."
    change = f"{decimal(abs(before - written))} {'saved' if written <= before else 'more'}"
    return f"{decimal(written)} in place of {decimal(before)}: {change}."
