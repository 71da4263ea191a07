"""Prints rows of plain values for other programs to read."""

import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

import click

from ..writers.csv_cells import as_cell, in_quotes


def print_records(records: Sequence[Mapping[str, Any]], form: str) -> None:
    """`form` is "json" or "csv"."""
    if form == "json":
        print_json(list(records))
        return
    headers = list({header: None for record in records for header in record})
    rows: list[list[Any]] = [
        headers,
        *([record.get(header) for header in headers] for record in records),
    ]
    lines = (",".join(in_quotes(as_cell(value)) for value in row) + "\n" for row in rows)
    click.echo("".join(lines).encode(errors="backslashreplace"), nl=False)


def print_json(value: Any) -> None:
    """Strict JSON, in which NaN and infinity are `null`."""
    click.echo(json.dumps(_finite(value), indent=2, allow_nan=False))


def _finite(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value
