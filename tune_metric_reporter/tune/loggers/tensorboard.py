"""Ray's TensorBoard logger, replaced."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

from ray.tune.experiment import Trial
from ray.tune.logger import TBXLoggerCallback

from ...metrics import catalog
from ...metrics.flatten import flatten_tree
from ...metrics.numbers import same_value
from ...writers.file_names import EVENTS_PREFIX
from ...writers.tensorboard import Charting, Earlier, EventLog, announce_to_wandb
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

    >>> from ray import tune
    >>> logger = DedupTBLogger(noise=False, prefix="", step="epoch")
    >>> run_config = tune.RunConfig(callbacks=[logger])

    Args:
        include: Glob patterns. If given, only the keys that match one are charted.
        exclude: Glob patterns of keys to leave out.
        noise: If False, leaves out timers, worker health and Tune's bookkeeping.
        prefix: What each tag starts with. With `""`, TensorBoard groups charts by section.
        step: The metric for the x axis. By default lifetime env steps, or else the iteration.
    """

    _FILE_PATTERN = EVENTS_PREFIX + "*"

    def __init__(
        self,
        *,
        include: str | Iterable[str] = (),
        exclude: str | Iterable[str] = (),
        noise: bool = True,
        prefix: str = "ray/tune",
        step: str | None = None,
    ) -> None:
        super().__init__()
        self._charting = Charting(include, exclude, prefix, step, noise)
        self._mutable: list[str] = []
        selection = self._charting.tags.selection
        self._arguments = {"include": selection.include.globs, "exclude": selection.exclude.globs}
        self._arguments.update(noise=noise, prefix=prefix, step=step)

    def setup(self, *args: Any, **info: Any) -> None:
        super().setup(*args, **info)
        self._charting.notices = self._notices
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
        path = Path(trial.local_path or "")
        announce_to_wandb(path)
        log = _TrialEvents(path, self._charting)
        if hasattr(trial, "run_metadata"):
            log.continue_after(ray_private.stored_result(trial))
        if stored_folder(trial) and (folder := self._folder_of(trial)).stored and not folder.is_new:
            known = {log.path.name, *(file.name for file in path.glob(self._FILE_PATTERN))}
            self._errands.add(partial(Earlier.read, *folder.stored, known), log.add_earlier)
        return log

    def _start(self, log: _TrialEvents, trial: Trial) -> None:
        log.config = getattr(trial, "config", None)
        # Only `evaluated_params` has a path for a searched item of a list.
        searched = flatten_tree(getattr(trial, "evaluated_params", None) or {})
        log.set_parameters({**searched, **flatten_tree(log.config or {})}, searched, self._mutable)

    def _write(self, log: _TrialEvents, trial: Trial, result: dict[str, Any]) -> None:
        try:
            config = getattr(trial, "config", None)
            if config is not log.config and not _predates(result, log.config, config):
                self._start(log, trial)
        finally:
            log.write(result)

    def _end(self, log: _TrialEvents, failed: bool) -> None:
        log.end(failed)


def _predates(result: dict[str, Any], old_config: Any, new_config: Any) -> bool:
    """Whether a result ran with the old config. PBT replaces a trial's config before loggers see
    the result that made it do so."""
    old, new, own = (
        flatten_tree(c or {}) for c in (old_config, new_config, result.get(catalog.CONFIG))
    )
    changed = (path for path in old.keys() & own.keys() if not same_value(old[path], new.get(path)))
    return any(same_value(own[path], old[path]) for path in changed)
