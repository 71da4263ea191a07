"""The `tune-metrics` command. Only `demo` imports Ray."""

from typing import Any

import click

from ..metrics.errors import MetricError
from ..stored.store import ExperimentError
from .demo import demo
from .names import names
from .show import show
from .tensorboard import tensorboard


class _Group(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (ExperimentError, MetricError) as error:
            raise click.ClickException(" ".join(str(error).splitlines())) from None


@click.group(cls=_Group, commands=[demo, names, show, tensorboard])
def main() -> None:
    """Look at stored or running Ray Tune experiments.

    PATH is a trial's folder, an experiment, or a folder of experiments: local, or a URI such as
    s3://bucket/experiment. Nothing in it is changed, unpickled or run.
    """
