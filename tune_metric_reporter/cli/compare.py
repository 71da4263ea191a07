"""`tune-metrics compare`."""

from collections.abc import Sequence
from typing import Any

import click

from ..analysis.comparison import Comparison
from ..analysis.experiment import load_experiment
from ..analysis.grouping import cells
from ..analysis.reading import title_of
from ..metrics.notices import logger
from ..table.text import MISSING, format_number
from . import options
from .answer_tables import print_line, print_table
from .output import print_records

by_experiment = click.option(
    "--by-experiment", is_flag=True, help="Never take trials of two experiments for repeats."
)

_SCORES = {
    "last": "last",
    "all": "best",
    "avg": "average",
    "last-5-avg": "average of the last 5 values of",
    "last-10-avg": "average of the last 10 values of",
}


@click.command()
@options.ranking
@by_experiment
@options.form
def compare(paths: tuple[str, ...], form: str, **choices: Any) -> None:
    """Rank the settings by the mean of their repeats.

    Trials that differ only in a seed, or in nothing, are repeats of one setting. LOW and HIGH bound
    the 95% Student-t interval of the mean.
    """
    comparison = load_experiment(*paths).comparison(**choices)
    if form == "table":
        print_comparison(comparison)
        return
    print_records(comparison.rows(), form)
    for caution in comparison.cautions():
        logger.warning(caution)


def print_comparison(comparison: Comparison) -> None:
    goal = comparison.courses.goal
    heading = f"{_SCORES[goal.scope]} {title_of(goal.name)}"
    means = (
        ": the mean per setting, and its 95% interval" if comparison.grouping.has_repeats else ""
    )
    print_line(f"Each trial's {heading}{means}", "bold")
    print_rows(comparison.rows())
    if verdict := comparison.verdict():
        print_line(verdict)
    for caution in comparison.cautions():
        print_line(caution, "yellow")


def print_rows(rows: Sequence[dict[str, Any]]) -> None:
    """Parameters, and then the columns of `compare` or `curves`."""
    columns, left = {}, []
    for header in rows[0]:
        values = [row[header] for row in rows]
        if header in ("mean", "low", "high"):
            columns[header] = [format_number(v) if v == v else MISSING for v in values]
        else:
            columns[header] = list(cells(dict(enumerate(values))).values())
            left += [header] if any(isinstance(value, str | list) for value in values) else []
    print_table(columns, left)
