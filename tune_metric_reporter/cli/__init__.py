"""The `tune-metrics` command. Only `demo` imports Ray."""

from typing import Any

import click

from ..analysis.plots import MissingExtraError
from ..metrics.errors import MetricError
from ..stored.store import ExperimentError
from .best import best
from .compare import compare
from .demo import demo
from .lineage import lineage
from .names import names
from .plot import curves, plot
from .show import show
from .tensorboard import tensorboard


class _Group(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (ExperimentError, MetricError, MissingExtraError) as error:
            raise click.ClickException(" ".join(str(error).splitlines())) from None


@click.group(
    cls=_Group, commands=[best, compare, curves, demo, lineage, names, plot, show, tensorboard]
)
def main() -> None:
    """Look at stored or running Ray Tune experiments.

    PATH is a trial's folder, an experiment, or a folder of experiments: local, or a URI such as
    s3://bucket/experiment. Nothing in it is changed, unpickled or run.
    """
