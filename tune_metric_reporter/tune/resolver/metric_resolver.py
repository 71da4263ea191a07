"""Name resolution as a callback of its own."""

from collections.abc import Mapping
from typing import Any

from ray.tune import Callback

from ..pickling import Public, public
from ..run import join_run


@public
class MetricResolver(Public, Callback):
    """Lets schedulers, searchers, stop criteria and checkpoints use old and short names.

    `MetricReporter` and `DedupTBLogger` each do that too. Add this callback to have it without
    them, or to give names of your own:

    >>> from ray import tune
    >>> resolver = MetricResolver(aliases={"score": "custom_metrics/score_mean"})
    >>> run_config = tune.RunConfig(callbacks=[resolver], stop={"score": 0.9})
    """

    def __init__(self, aliases: Mapping[str, str] | None = None) -> None:
        aliases = {} if aliases is None else aliases
        if not isinstance(aliases, Mapping) or not all(
            isinstance(text, str) and text for pair in aliases.items() for text in pair
        ):
            raise TypeError(
                f'aliases= maps names to metrics, as in {{"a": "b/c"}}, not {aliases!r}'
            )
        self._arguments = {"aliases": dict(aliases)}

    def setup(self, *args: Any, **info: Any) -> None:
        if run := join_run():
            run.resolve_names(self._arguments["aliases"])
