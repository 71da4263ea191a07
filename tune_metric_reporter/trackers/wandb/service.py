"""Talks to W&B. All runs share one W&B process, which batches, retries and uploads by itself."""

import json
import os
import pkgutil
import re
import threading
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import wandb

from ...metrics import catalog
from ...metrics.notices import Notices, quoted
from ..credentials import described
from ..rows import plain_config
from ..service import Outcome, Row, TrialInfo
from .media import encoded

#: The x axis of every chart. W&B's own step cannot go back, as a trial does under PBT.
STEP_KEY = "tune/step"

# W&B shows 255 as "killed" and any other code but 0 as "failed".
_EXIT_CODES = {Outcome.FINISHED: 0, Outcome.FAILED: 1, Outcome.INTERRUPTED: 255}
_RESERVED_KEYS = frozenset({STEP_KEY, "_step", "_runtime", "_timestamp", "_wandb"})
_RUN_INFO_HOOK = "WANDB_PROCESS_RUN_INFO_HOOK"

# W&B's documented limits.
_MAX_NAME_LENGTH = 128
_MAX_ID_LENGTH = 64
_MAX_VALUE_LENGTH = 1_000_000
_MAX_CONFIG_LENGTH = 10_000_000
_NOT_IN_IDS = re.compile(r"[/\\#?%:;,'\s]")
_NOT_IN_ARTIFACT_NAMES = re.compile(r"[^a-zA-Z0-9_.-]")


class Options(NamedTuple):
    #: For `wandb.init`.
    arguments: Mapping[str, Any]
    #: Keys, or groups of keys, to leave out of rows and of the config.
    excludes: Sequence[str]
    #: Result keys that belong in the config rather than in rows.
    config_keys: Sequence[str]
    image_kwargs: Mapping[str, Any]
    video_kwargs: Mapping[str, Any]


class WandbService:
    name = "W&B"
    # Online, ending a run takes seconds, which must not hold up the other trials.
    threads = 4
    # One row per call, so that a row that W&B refuses costs no other.
    batch_size = 0

    def __init__(self, notices: Notices) -> None:
        self.notices = notices
        self._starting = threading.Lock()
        self._has_said_where = False

    def check(self) -> None:
        """W&B's process rides out an outage by itself, once a run has started."""

    def is_temporary(self, error: Exception) -> bool:
        is_refusal = isinstance(error, wandb.errors.AuthenticationError)
        return isinstance(error, wandb.errors.CommError) and not is_refusal

    def open(self, trial: TrialInfo) -> "WandbRun":
        with self._starting:
            run = wandb.init(**self._arguments(trial))
            self._say_where(run)
        run.define_metric(STEP_KEY, hidden=True)
        run.define_metric("*", step_metric=STEP_KEY)
        run.config.update({"trial_log_path": trial.local_path}, allow_val_change=True)
        if hook := os.environ.get(_RUN_INFO_HOOK):
            try:
                pkgutil.resolve_name(hook)(run)
            except Exception as error:
                self.notices.once(_RUN_INFO_HOOK, f"{_RUN_INFO_HOOK} raised {described(error)}")
        return WandbRun(run, trial, self.notices)

    def _arguments(self, trial: TrialInfo) -> dict[str, Any]:
        given = {k: value for k, value in trial.options.arguments.items() if value is not None}
        defaults = {
            "id": _NOT_IN_IDS.sub("_", trial.trial_id)[-_MAX_ID_LENGTH:],
            "name": trial.name[-_MAX_NAME_LENGTH:],
            "group": trial.experiment[:_MAX_NAME_LENGTH],
            "resume": "allow",
            # Not Tune's temporary folder, which it last copies to storage before runs have ended.
            "dir": None if os.environ.get("WANDB_DIR") else trial.lasting_path,
        }
        # Each run would otherwise record all the driver's output, and print over Tune's table.
        settings = {"console": "off", "silent": True, **given.get("settings", {})}
        # Any other `reinit` would end, or log to, another trial's run.
        return {**defaults, **given, "settings": settings, "reinit": "create_new"}

    def _say_where(self, run: Any) -> None:
        if not self._has_said_where and not run.disabled:
            self._has_said_where = True
            if run.offline:
                folder = os.path.dirname(run.dir)
                wandb.termlog(f"Runs are offline. Upload each like this: wandb sync {folder}")
            else:
                wandb.termlog(f"View the runs at {run.project_url}")


class WandbRun:
    def __init__(self, run: Any, trial: TrialInfo, notices: Notices) -> None:
        self._run, self._trial, self._notices = run, trial, notices
        self._options: Options = trial.options
        self._next_number = int(run.step) if run.resumed else 0
        self._config: dict[str, Any] = {}
        self._excluded = frozenset(self._options.excludes)
        curves = [f"{catalog.CONFIG}/{key}" for key in self._excluded]
        self._left_out = self._excluded.union(self._options.config_keys, curves)
        self._left_out_groups = tuple(f"{key}/" for key in self._left_out)

    def configure(self, config: dict[str, Any]) -> None:
        self._config = config
        self._update_config(config)

    def log(self, rows: Sequence[Row]) -> None:
        for row in rows:
            if row.details:
                details = plain_config(row.details, self._notices)
                # RLlib reports its whole config, defaults included.
                reported = details.pop(catalog.CONFIG, None) or {}
                self._update_config({**reported, **self._config, **details})
            values = self._wanted(row.values)
            if row.media:
                values.update(self._encoded(self._wanted(row.media)))
            values[STEP_KEY], values["_timestamp"] = row.step, row.time
            number = max(row.number, self._next_number)
            self._run.log(values, step=number, commit=True)
            self._next_number = number + 1

    def upload(self, folder: str) -> None:
        name = _NOT_IN_ARTIFACT_NAMES.sub("_", f"checkpoint_{self._trial.name}")
        artifact = wandb.Artifact(name[-_MAX_NAME_LENGTH:], type="model")
        artifact.add_dir(folder)
        self._run.log_artifact(artifact)

    def end(self, outcome: Outcome, end_time: float) -> None:
        self._run.finish(exit_code=_EXIT_CODES[outcome])

    def _wanted(self, values: dict[str, Any]) -> dict[str, Any]:
        left_out, groups = self._left_out, self._left_out_groups
        kept = {k: v for k, v in values.items() if k not in left_out and not k.startswith(groups)}
        for key in _RESERVED_KEYS.intersection(kept):
            kept[f"reported/{key}"] = kept.pop(key)
        return kept

    def _encoded(self, media: dict[str, Any]) -> dict[str, Any]:
        options, shown = self._options, {}
        for key, value in media.items():
            try:
                shown[key] = encoded(value, options.image_kwargs, options.video_kwargs)
            except Exception as error:
                message = f"W&B cannot show {quoted(key)}, so it is left out: {described(error)}"
                self._notices.once(("media", key), message)
        return shown

    def _update_config(self, config: dict[str, Any]) -> None:
        kept, room = {}, _MAX_CONFIG_LENGTH
        for key, value in config.items():
            if key == "callbacks" or key in self._excluded:
                continue
            length = len(json.dumps(value))
            if length > min(room, _MAX_VALUE_LENGTH):
                message = f"The parameter {quoted(key)} is too large for W&B, so it is left out."
                self._notices.once(("parameter", key), message)
            else:
                kept[key], room = value, room - length
        self._run.config.update(kept, allow_val_change=True)
