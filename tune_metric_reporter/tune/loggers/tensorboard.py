"""Ray's TensorBoard logger, replaced."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ray.tune.experiment import Trial
from ray.tune.logger import TBXLoggerCallback

from ...metrics.flatten import flatten_tree
from ...writers.file_names import EVENTS_PREFIX
from ...writers.tensorboard import Charting, EventLog
from .. import ray_private
from ..pickling import public
from ..run import join_run
from .trial_logger import TrialLogger, stored_folder


class _TrialEvents(EventLog):
    #: The config object last given to `set_parameters`. PBT replaces it, and never edits it.
    config: Any = None


@public
class DedupTBLogger(TrialLogger[_TrialEvents], TBXLoggerCallback):
    """Writes each metric to TensorBoard once, under Ray's tags. Also turns name resolution on.

    Args:
        include: Glob patterns. If given, only the keys that match one are charted.
        exclude: Glob patterns of keys to leave out.
        prefix: What each tag starts with. With `""`, TensorBoard groups charts by section.
        step: The metric for the x axis. By default lifetime env steps, or else the iteration.
    """

    _FILE_PATTERN = EVENTS_PREFIX + "*"

    def __init__(
        self,
        *,
        include: str | Iterable[str] = (),
        exclude: str | Iterable[str] = (),
        prefix: str = "ray/tune",
        step: str | None = None,
    ) -> None:
        super().__init__()
        self._charting = Charting(include, exclude, prefix, step)
        self._mutable: list[str] = []
        selection = self._charting.tags.selection
        self._arguments = {"include": selection.include.globs, "exclude": selection.exclude.globs}
        self._arguments.update(prefix=prefix, step=step)

    def setup(self, *args: Any, **info: Any) -> None:
        super().setup(*args, **info)
        run = join_run()
        self._mutable = run.mutated_parameters if run else []

    def get_state(self) -> dict[str, Any]:
        return {**super().get_state(), "tag_owners": self._charting.tags.owners}

    def set_state(self, state: dict[str, Any]) -> None:
        super().set_state(state)
        self._charting.tags.owners.update(state.get("tag_owners", {}))

    def on_experiment_end(self, trials: list[Trial], **info: Any) -> None:
        super().on_experiment_end(trials, **info)
        self._charting = Charting(**self._arguments)

    def _open(self, trial: Trial) -> _TrialEvents:
        log = _TrialEvents(Path(trial.local_path or ""), self._charting, stored_folder(trial))
        if hasattr(trial, "run_metadata"):
            log.continue_after(ray_private.stored_result(trial))
        return log

    def _start(self, log: _TrialEvents, trial: Trial) -> None:
        log.config = getattr(trial, "config", None)
        # Only `evaluated_params` has a path for a searched item of a list.
        searched = flatten_tree(getattr(trial, "evaluated_params", None) or {})
        log.set_parameters({**searched, **flatten_tree(log.config or {})}, searched, self._mutable)

    def _write(self, log: _TrialEvents, trial: Trial, result: dict[str, Any]) -> None:
        try:
            if getattr(trial, "config", None) is not log.config:
                self._start(log, trial)
        finally:
            log.write(result)

    def _end(self, log: _TrialEvents, failed: bool) -> None:
        log.end(failed)
