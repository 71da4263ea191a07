"""Checks `MetricReporter`'s arguments."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from ...metrics.notices import quoted
from ...metrics.patterns import Patterns
from ...table import ColumnOptions, Goal
from ...table.settings import Repeats

Columns = Iterable[str] | Mapping[str, str]


@dataclass(frozen=True)
class Options:
    """None stands for no limit, or for the default rate."""

    columns: ColumnOptions
    metric: str | None
    mode: str | None
    scope: str
    over: list[str]
    total: int | None
    max_rows: int | None
    max_errors: int | None
    max_cell: int | None
    interval_s: float | None
    tables_while_running: bool
    sort: bool
    live: bool

    @classmethod
    def of(cls, arguments: Mapping[str, Any]) -> "Options":
        # Refuses a bad goal now, rather than once the run has started.
        Goal(arguments["metric"], arguments["mode"], arguments["scope"])
        metrics, parameters = arguments["metric_columns"], arguments["parameter_columns"]
        return cls(
            columns=ColumnOptions(
                dict(metrics or {}),
                dict(parameters or {}),
                infer_metrics=not metrics,
                infer_parameters=not parameters,
                infer_limit=_count(arguments, "infer_limit"),
                hide=Patterns(arguments["hide"], "hide"),
            ),
            metric=arguments["metric"],
            mode=arguments["mode"],
            scope=arguments["scope"],
            over=Repeats(arguments["over"]).over,
            total=_count(arguments, "total_samples"),
            max_rows=_count(arguments, "max_progress_rows"),
            max_errors=_count(arguments, "max_error_rows"),
            max_cell=_count(arguments, "max_column_length"),
            interval_s=_seconds(arguments, "max_report_frequency"),
            tables_while_running=_is_on(arguments["print_intermediate_tables"]),
            sort=arguments["sort_by_metric"],
            live=_is_on(arguments["live"]),
        )


def headers_by_name(columns: Columns | None, argument: str) -> dict[str, str | None]:
    if columns is None:
        return {}
    if isinstance(columns, str):
        columns = [columns]
    if not isinstance(columns, Iterable):
        raise TypeError(f"{argument}= takes a list of names or a dict of headers, not {columns!r}")
    headers: dict[str, str | None] = {}
    for name in columns:
        if not isinstance(name, str):
            raise TypeError(f"{argument}= takes names as strings, not {name!r}")
        if name not in headers:
            add_column(headers, name, columns[name] if isinstance(columns, Mapping) else None)
    return headers


def add_column(headers: dict[str, str | None], name: str, header: str | None) -> None:
    if not isinstance(name, str) or not isinstance(header, str | None):
        raise TypeError(f"A column's name and header are strings, not {name!r} and {header!r}")
    if name in headers:
        raise ValueError(f"Column {quoted(name)} already exists.")
    headers[name] = header


def _is_on(value: Any) -> bool:
    return value is None or bool(value)


def _count(arguments: Mapping[str, Any], argument: str) -> int | None:
    value = arguments[argument]
    if value is None or value == math.inf:
        return None
    if not isinstance(value, Integral):
        raise TypeError(f"{argument}= takes a whole number, not {value!r}")
    if int(value) < 0:
        raise ValueError(f"{argument}= cannot be negative, but is {value}")
    return int(value)


def _seconds(arguments: Mapping[str, Any], argument: str) -> float | None:
    value = arguments[argument]
    if value is None:
        return None
    if not isinstance(value, Real):
        raise TypeError(f"{argument}= takes a number of seconds, not {value!r}")
    if not float(value) >= 0:
        raise ValueError(f"{argument}= must be zero or more, but is {value}")
    return float(value)
