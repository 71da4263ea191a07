"""The progress reporter that users pass to Tune."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from ray.tune import ProgressReporter
from ray.tune.experiment import Trial

from ...metrics.patterns import Patterns
from ...table import Goal
from ...table.settings import Repeats
from .. import ray_private
from ..pickling import Public, public
from ..run import join_run
from .options import Columns, Options, add_column, headers_by_name
from .session import Session

_ADDED_METRICS, _ADDED_PARAMETERS = "added_metric_columns", "added_parameter_columns"


@public
class MetricReporter(Public, ProgressReporter):
    """Shows a run as a ranked table: live on a terminal and in Jupyter, and calm in a log.

    Takes the keywords of `ray.tune.CLIReporter`. Any name that `resolve_metric` knows will do.

    >>> from ray import tune
    >>> reporter = MetricReporter(metric="val/loss", mode="min", scope="all", hide="debug/*")
    >>> run_config = tune.RunConfig(progress_reporter=reporter)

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
        scope: Which of a trial's values rank it, as in `ResultGrid.get_best_result`: "last",
            "all", "avg", "last-5-avg" or "last-10-avg".
        over: The parameters, besides seeds, that only repeat a setting, such as "fold".
        sort_by_metric: If False, trials stay in Tune's order.
        hide: Glob patterns for the paths or headers of columns to leave out.
        live: If False, never redraws in place.
    """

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
        scope: str = "last",
        over: str | Iterable[str] | None = None,
        sort_by_metric: bool = True,
        hide: str | Iterable[str] | None = (),
        live: bool | None = True,
    ) -> None:
        self._arguments = {
            "metric_columns": headers_by_name(metric_columns, "metric_columns"),
            "parameter_columns": headers_by_name(parameter_columns, "parameter_columns"),
            "total_samples": total_samples,
            "max_progress_rows": max_progress_rows,
            "max_error_rows": max_error_rows,
            "max_column_length": max_column_length,
            "max_report_frequency": max_report_frequency,
            "infer_limit": infer_limit,
            "print_intermediate_tables": print_intermediate_tables,
            "metric": metric,
            "mode": mode,
            "scope": scope,
            "over": Repeats(over).over,
            "sort_by_metric": sort_by_metric,
            "hide": Patterns(hide or (), "hide").globs,
            "live": live,
            _ADDED_METRICS: {},
            _ADDED_PARAMETERS: {},
        }
        self._options = Options.of(self._arguments)
        self._session: Session | None = None

    def _initialise(self, arguments: dict[str, Any]) -> None:
        keywords = dict(arguments)
        metrics, parameters = keywords.pop(_ADDED_METRICS), keywords.pop(_ADDED_PARAMETERS)
        super()._initialise(keywords)
        # Not through `self`: a subclass's override has already had its say.
        for name, header in metrics.items():
            MetricReporter.add_metric_column(self, name, header)
        for name, header in parameters.items():
            MetricReporter.add_parameter_column(self, name, header)

    def add_metric_column(self, metric: str, representation: str | None = None) -> None:
        """Shows one more metric, headed by `representation` or else by its name."""
        add_column(self._options.columns.metrics, metric, representation)
        self._arguments[_ADDED_METRICS][metric] = representation

    def add_parameter_column(self, parameter: str, representation: str | None = None) -> None:
        """Shows one more parameter, headed by `representation` or else by its name."""
        add_column(self._options.columns.parameters, parameter, representation)
        self._arguments[_ADDED_PARAMETERS][parameter] = representation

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
        own, run = self._options, join_run()
        if run:
            ray_private.silence_result_dumps()
            metric, mode = metric or run.metric, mode or run.mode
        if own.metric and Goal(metric).metric not in (None, own.metric):
            mode = None  # It is the mode of another metric.
        options = replace(
            own,
            metric=own.metric or metric,
            mode=own.mode or mode,
            total=total_samples or own.total,
        )
        self._session = Session(options, run, start_time)

    def should_report(self, trials: list[Trial], done: bool = False) -> bool:
        return self._session_for(trials).is_due(trials) or done

    def report(self, trials: list[Trial], done: bool, *sys_info: str) -> None:
        self._session_for(trials).report(trials, done, sys_info)

    def observe(self, trial: Trial, result: Mapping[str, Any]) -> None:
        """Takes each result of a loop that Tune does not run. `RunLogger` calls this."""
        self._session_for([trial]).observe(trial, result)

    def _session_for(self, trials: list[Trial]) -> Session:
        if self._session is None or self._session.is_over_for(trials):
            self._session = Session(self._options)
        return self._session
