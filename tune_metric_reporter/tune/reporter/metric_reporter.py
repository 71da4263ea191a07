"""The progress reporter that users pass to Tune."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

from ray.tune import ProgressReporter
from ray.tune.experiment import Trial

from ...metrics.notices import quoted
from ...metrics.patterns import Patterns
from ...table import ColumnOptions, Goal
from .. import ray_private
from ..run import join_run
from .session import Session, Settings

Columns = Iterable[str] | Mapping[str, str]


class MetricReporter(ProgressReporter):
    """Shows a run as a ranked table: live on a terminal and in Jupyter, and calm in a log.

    Takes the keywords of `ray.tune.CLIReporter`. Any name that `resolve_metric` knows will do.

    Args:
        metric_columns: The metrics to show instead of those inferred; a dict gives their headers.
        parameter_columns: The parameters to show instead of those that vary; a dict as above.
        total_samples: How many trials there will be, if Tune does not say.
        max_progress_rows: The most rows during the run. The final table has all of up to 100.
        max_error_rows: The most distinct errors to list.
        max_column_length: The most characters of a value that is not a number.
        max_report_frequency: Seconds between reports. By default 1 when live, else 30.
        infer_limit: The most columns to infer from your own metrics. By default as many as fit.
        print_intermediate_tables: If False, only the summary shows until the run ends.
        metric: What to rank by, instead of the run's metric or else the reward.
        mode: "min" or "max", instead of the run's mode.
        sort_by_metric: If False, trials stay in Tune's order.
        hide: Glob patterns for the paths or headers of columns to leave out.
        live: If False, never redraws in place.
    """

    _session: Session | None = None

    def __new__(cls, *args: Any, **kwargs: Any) -> "MetricReporter":
        # Not in __init__, which Tuner.restore skips when it unpickles the reporter.
        ray_private.claim_console(MetricReporter)
        return super().__new__(cls)

    def __init__(
        self,
        *,
        metric_columns: Columns | None = None,
        parameter_columns: Columns | None = None,
        total_samples: int | None = None,
        max_progress_rows: int | None = 20,
        max_error_rows: int | None = 20,
        max_column_length: int = 20,
        max_report_frequency: float | None = None,
        infer_limit: int | None = None,
        print_intermediate_tables: bool | None = None,
        metric: str | None = None,
        mode: str | None = None,
        sort_by_metric: bool = True,
        hide: str | Iterable[str] | None = (),
        live: bool | None = True,
    ) -> None:
        Goal(metric, mode)  # Refuses a bad one now, rather than once the run has started.
        metrics = _headers_by_name(metric_columns, "metric_columns")
        parameters = _headers_by_name(parameter_columns, "parameter_columns")
        self._settings = Settings(
            columns=ColumnOptions(
                metrics,
                parameters,
                infer_metrics=not metrics,
                infer_parameters=not parameters,
                infer_limit=_count(infer_limit, "infer_limit"),
                hide=Patterns(hide or (), "hide"),
            ),
            metric=metric,
            mode=mode,
            total=_count(total_samples, "total_samples"),
            max_rows=_count(max_progress_rows, "max_progress_rows"),
            max_errors=_count(max_error_rows, "max_error_rows"),
            max_cell=_count(max_column_length, "max_column_length"),
            interval_s=_seconds(max_report_frequency, "max_report_frequency"),
            tables_while_running=print_intermediate_tables is None or print_intermediate_tables,
            sort=sort_by_metric,
            live=live is None or live,
        )

    def add_metric_column(self, metric: str, representation: str | None = None) -> None:
        """Shows one more metric, headed by `representation` or else by its name."""
        _add_column(self._settings.columns.metrics, metric, representation)

    def add_parameter_column(self, parameter: str, representation: str | None = None) -> None:
        """Shows one more parameter, headed by `representation` or else by its name."""
        _add_column(self._settings.columns.parameters, parameter, representation)

    def setup(
        self,
        start_time: float | None = None,
        total_samples: int | None = None,
        metric: str | None = None,
        mode: str | None = None,
        **kwargs: Any,
    ) -> None:
        """Starts afresh, for one run."""
        if self._session:
            self._session.close()
        own, run = self._settings, join_run()
        if run:
            ray_private.silence_result_dumps()
            metric, mode = metric or run.metric, mode or run.mode
        if own.metric and Goal(metric).metric not in (None, own.metric):
            mode = None  # It is the mode of another metric.
        settings = replace(
            own,
            metric=own.metric or metric,
            mode=own.mode or mode,
            total=total_samples or own.total,
        )
        self._session = Session(settings, run, start_time)

    def should_report(self, trials: list[Trial], done: bool = False) -> bool:
        return self._session_for(trials).is_due(trials) or done

    def report(self, trials: list[Trial], done: bool, *sys_info: str) -> None:
        self._session_for(trials).report(trials, done, sys_info)

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_session": None}

    def _session_for(self, trials: list[Trial]) -> Session:
        if self._session is None or self._session.is_over_for(trials):
            self._session = Session(self._settings)
        return self._session


def _headers_by_name(columns: Columns | None, argument: str) -> dict[str, str | None]:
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
            _add_column(headers, name, columns[name] if isinstance(columns, Mapping) else None)
    return headers


def _add_column(headers: dict[str, str | None], name: str, header: str | None) -> None:
    if not isinstance(name, str) or not isinstance(header, str | None):
        raise TypeError(f"A column's name and header are strings, not {name!r} and {header!r}")
    if name in headers:
        raise ValueError(f"Column {quoted(name)} already exists.")
    headers[name] = header


def _count(value: Any, argument: str) -> int | None:
    if value is None or value == math.inf:
        return None
    if not isinstance(value, Integral):
        raise TypeError(f"{argument}= takes a whole number, not {value!r}")
    if int(value) < 0:
        raise ValueError(f"{argument}= cannot be negative, but is {value}")
    return int(value)


def _seconds(value: Any, argument: str) -> float | None:
    if value is None:
        return None
    if not isinstance(value, Real):
        raise TypeError(f"{argument}= takes a number of seconds, not {value!r}")
    if not float(value) >= 0:
        raise ValueError(f"{argument}= must be zero or more, but is {value}")
    return float(value)
