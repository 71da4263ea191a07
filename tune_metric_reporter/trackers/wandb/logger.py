"""Ray's W&B callback, replaced."""

import os
import warnings
from collections.abc import Mapping
from copy import copy
from typing import Any

from pyarrow.fs import LocalFileSystem
from ray.air.integrations.wandb import WandbLoggerCallback
from ray.tune.experiment import Trial

from ...metrics import catalog
from ...tune.pickling import public
from ..cleaning import Cleaning, Globs
from ..rows import Content
from ..service import Service
from ..tracker_logger import DEFAULT_UPLOAD_TIMEOUT_S, TrackerLogger

_KEY, _MODE = "WANDB_API_KEY", "WANDB_MODE"
_LOCAL_MODES = ("offline", "dryrun", "disabled")


@public
class DedupWandbLogger(TrackerLogger, WandbLoggerCallback):
    """Sends each metric to W&B once, in the background. Also turns name resolution on.

    >>> from ray import tune
    >>> logger = DedupWandbLogger("ppo", group="sweep", tags=["baseline"], noise=False)
    >>> run_config = tune.RunConfig(callbacks=[logger])

    Takes the arguments of Ray's `WandbLoggerCallback`, passes unknown ones to `wandb.init` as it
    does, and adds these:

    Args:
        include: Glob patterns. If given, only the keys that match one are sent.
        exclude: Glob patterns of keys to leave out.
        noise: False leaves out timers, worker health and Tune's bookkeeping.
        step: The metric for the x axis. By default lifetime env steps, or else the iteration.
    """

    def __init__(
        self,
        project: str | None = None,
        group: str | None = None,
        api_key_file: str | None = None,
        api_key: str | None = None,
        excludes: list[str] | None = None,
        log_config: bool = False,
        upload_checkpoints: bool = False,
        save_checkpoints: bool = False,
        upload_timeout: float = DEFAULT_UPLOAD_TIMEOUT_S,
        video_kwargs: dict[str, Any] | None = None,
        image_kwargs: dict[str, Any] | None = None,
        *,
        include: Globs = (),
        exclude: Globs = (),
        noise: bool = True,
        step: str | None = None,
        **kwargs: Any,
    ) -> None:
        # Ray's constructor is skipped: in older releases it takes today's wandb for missing.
        super().__init__("wandb", Cleaning(include, exclude, noise, step), upload_timeout)
        if save_checkpoints:
            message = "`save_checkpoints` is deprecated. Use `upload_checkpoints` instead."
            warnings.warn(message, DeprecationWarning, stacklevel=2)
        if kwargs.get("settings") is not None:
            kwargs["settings"] = _as_dict(kwargs["settings"])
            api_key = kwargs["settings"].pop("api_key", None) or api_key
        self.project, self.group, self.kwargs = project, group, kwargs
        self.api_key_path = self.api_key_file = api_key_file
        self.api_key = api_key
        # Set when a restored experiment has no key.
        self._is_forced_offline = False
        self.excludes = [excludes] if isinstance(excludes, str) else list(excludes or ())
        self.log_config = log_config
        self.upload_checkpoints = upload_checkpoints or save_checkpoints
        self.video_kwargs, self.image_kwargs = video_kwargs or {}, image_kwargs or {}
        kept = ("project", "group", "api_key_file", "excludes", "log_config", "upload_checkpoints")
        for name in (*kept, "video_kwargs", "image_kwargs"):
            self._arguments[name] = getattr(self, name)
        self._arguments.update(kwargs)
        self._withhold("api_key", api_key, f"W&B project {project}")

    def log_trial_save(self, trial: Trial) -> None:
        checkpoint = trial.checkpoint if self.upload_checkpoints else None
        if checkpoint is None:
            return
        with self._guarded(trial) as outbox:
            if isinstance(checkpoint.filesystem, LocalFileSystem):
                info, _ = self._open_trials.get(trial) or self._start(outbox, trial)
                # At once, since `num_to_keep` may soon delete it.
                outbox.upload(info, checkpoint.path, at_once=True)
            else:
                message = "upload_checkpoints= uploads only checkpoints on a local or mounted disk."
                self._cleaning.notices.once("checkpoints", message)

    def __del__(self) -> None:
        """Ray's callback stops its actors here. This one has none."""

    def _connect(self) -> Service:
        from .service import WandbService

        self._is_forced_offline = False
        try:
            self._find_key_and_project(self._mode())
        except ValueError:
            if not self._missing_secrets:
                raise
            self._is_forced_offline = True
            self._find_key_and_project("offline")
            self._cleaning.notices.once(
                "credentials",
                "The W&B key is not saved with an experiment, so this part of it is logged "
                f"offline. Set {_KEY} before you restore one.",
            )
        return WandbService(self._cleaning.notices)

    def _options(self) -> Any:
        from .service import Options

        given = {k: copy(v) if isinstance(v, list | dict) else v for k, v in self.kwargs.items()}
        given["settings"] = _as_dict(given.get("settings") or {})
        return Options(
            {"project": self.project, "group": self.group, **given, "mode": self._mode()},
            excludes=[*self._exclude_results, *self.excludes],
            config_keys=self.AUTO_CONFIG_KEYS,
            image_kwargs=self.image_kwargs,
            video_kwargs=self.video_kwargs,
        )

    def _mode(self) -> str | None:
        if self._is_forced_offline:
            return "offline"
        settings = _as_dict(self.kwargs.get("settings") or {})
        return self.kwargs.get("mode") or settings.get("mode") or os.environ.get(_MODE)

    def _find_key_and_project(self, mode: str | None) -> None:
        """Ray's own set-up, with its hooks. Only the variable tells it that no key is needed."""
        before = os.environ.get(_MODE)
        if mode in _LOCAL_MODES:
            os.environ[_MODE] = "offline"
        try:
            WandbLoggerCallback.setup(self)
        finally:
            if before is None:
                os.environ.pop(_MODE, None)
            else:
                os.environ[_MODE] = before

    def _content(self) -> Content:
        from .media import as_media

        return Content(self._cleaning.selection.selects, as_media, self._details, self.log_config)

    def _details(self, result: Mapping[str, Any]) -> dict[str, Any]:
        return {k: result[k] for k in (*self.AUTO_CONFIG_KEYS, catalog.CONFIG) if k in result}


def _as_dict(settings: Any) -> dict[str, Any]:
    """What the user set in a `wandb.Settings`."""
    if isinstance(settings, Mapping):
        return dict(settings)
    return {name: getattr(settings, name) for name in settings.model_fields_set}
