"""`tune-metrics names`."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import click
from rich.cells import cell_len

from ..metrics import catalog
from ..metrics.errors import MetricError
from ..metrics.kinds import Kind, kind_of
from ..metrics.mirrors import find_mirrors
from ..metrics.names import matches, resolve_among
from ..metrics.notices import quoted
from ..metrics.renames import spellings
from ..stored.across_versions import are_one_metric
from ..stored.discovery import Discovery
from ..stored.store import ExperimentError, shown
from ..table import Goal, History
from ..table.history import exact, resolved
from ..table.text import Charset, format_value
from .following import FollowedTrial, aliases_among, is_small, require_readable

LATEST_RESULTS = 100

_VALUE_WIDTH = 24


class _Line(NamedTuple):
    key: str
    value: str
    remark: str


@click.command()
@click.argument("path")
@click.argument("name", required=False)
def names(path: str, name: str | None) -> None:
    """List the metrics in PATH, or say which one NAME means."""
    trials = Discovery(path).trials()
    # Where trials differ, a key's last value is that of the trial written to last.
    trials.sort(key=lambda trial: -trial.entry(trial.result_name).modified)
    aliases = aliases_among(trial.last_result for trial in trials)
    needed = [] if name is None else [aliases.get(name, name)]
    last = None if is_small(trials) else LATEST_RESULTS
    followed = [FollowedTrial(Goal(), needed, last) for _ in trials]
    for follower, trial in zip(followed, trials, strict=True):
        follower.update(trial)
    require_readable(followed)
    reports = [_last_values(trial.history) for trial in followed if trial.latest]
    if not reports:
        raise ExperimentError(f"No trial in {shown(path)} has reported a result yet.")
    if name is None:
        _print([_Line("Metric", "Last value", ""), *_listing(reports, aliases)])
    else:
        _print(list(_meanings(name, needed[0], reports)))


def _last_values(history: History) -> dict[str, Any]:
    shape, values, _ = history.latest
    latest = {**history.older, **dict(zip(shape.paths, values, strict=True))}
    return {
        key: reading.value if (reading := history.read(key, exact)) else value
        for key, value in latest.items()
    }


def _listing(reports: Sequence[dict[str, Any]], aliases: Mapping[str, str]) -> list[_Line]:
    lines: dict[str, tuple[bool, _Line]] = {}
    for values in reports:
        if values.keys() <= lines.keys():
            continue
        mirrors = find_mirrors(values)
        meant = {
            name: resolved(aliases.get(name, name), values) for name in [*catalog.HEADERS, *aliases]
        }
        for key in values.keys() - lines.keys():
            short = [quoted(name) for name, target in meant.items() if target == key != name]
            remarks = [f"or {', '.join(short)}"] if short else []
            if key in mirrors:
                remarks.append(f"mirror of {mirrors[key]}")
            if kind_of(key) in (Kind.NOISE, Kind.BOOKKEEPING):
                remarks.append(kind_of(key).value)
            is_minor = bool(remarks) and not short
            lines[key] = is_minor, _Line(key, format_value(values[key]), "; ".join(remarks))
    return [line for _, line in sorted(lines.values())]


def _meanings(name: str, target: str, reports: Sequence[dict[str, Any]]) -> Iterator[_Line]:
    """One line for each key, as trials of different Ray versions have different ones."""
    every_key = {key: None for values in reports for key in values}
    keys = matches(target, every_key) or list(filter(None, [resolved(target, every_key)]))
    if not keys or not are_one_metric(keys):
        try:
            resolve_among(target, every_key)
        except MetricError as error:
            raise error.asked_by(quoted(name), "the trials report") from None
    holders: dict[str, list[Any]] = {}
    for values in reports:
        own = resolved(target, values)
        if own is not None and (own in keys or own in spellings(target)):
            holders.setdefault(own, []).append(values[own])
    for own, found in holders.items():
        share = f"in {len(found)} of {len(reports)} trials" if len(found) < len(reports) else ""
        yield _Line(f"{name} -> {own}", format_value(found[0]), share)


def _print(lines: Sequence[_Line]) -> None:
    """Keys are never cut or wrapped: they are there to be copied."""
    charset = Charset.of(sys.stdout.encoding or "utf-8")
    rows = [[charset.clean(cell) for cell in line] for line in lines]
    width = min(max((cell_len(row[0]) for row in rows), default=0), 70)
    for key, value, remark in rows:
        padding = " " * (width - cell_len(key))
        click.echo(f"{key}{padding}  {charset.clip(value, _VALUE_WIDTH):<12}  {remark}".rstrip())
