"""Ray's MLflow callback, replaced."""

import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from ray.air.integrations.mlflow import MLflowLoggerCallback
from ray.tune.experiment import Trial

from ...tune.pickling import public
from ..cleaning import Cleaning, Globs
from ..credentials import keep_secret, without_login
from ..outbox import Outbox
from ..service import Service, TrialInfo
from ..tracker_logger import DEFAULT_UPLOAD_TIMEOUT_S, OpenTrial, TrackerLogger

_TOKEN, _URI = "MLFLOW_TRACKING_TOKEN", "MLFLOW_TRACKING_URI"


class _RunIds(Mapping[Trial, str]):
    """Each started trial's run id. The first look at one waits for the server."""

    def __init__(self, find: Callable[[TrialInfo], str]) -> None:
        self.trials: dict[Trial, TrialInfo] = {}
        self._find = find
        self._found: dict[Trial, str] = {}

    def __getitem__(self, trial: Trial) -> str:
        if trial not in self._found:
            self._found[trial] = self._find(self.trials[trial])
        return self._found[trial]

    def __iter__(self) -> Iterator[Trial]:
        return iter(self.trials)

    def __len__(self) -> int:
        return len(self.trials)


@public
class DedupMLflowLogger(TrackerLogger, MLflowLoggerCallback):
    """Sends each metric to MLflow once, in the background. Also turns name resolution on.

    >>> from ray import tune
    >>> logger = DedupMLflowLogger("http://127.0.0.1:5000", experiment_name="ppo", noise=False)
    >>> run_config = tune.RunConfig(callbacks=[logger])

    Takes the arguments of Ray's `MLflowLoggerCallback`, and these:

    Args:
        include: Glob patterns. If given, only the keys that match one are sent.
        exclude: Glob patterns of keys to leave out.
        noise: False leaves out timers, worker health and Tune's bookkeeping.
        step: The metric for the x axis. By default lifetime env steps, or else the iteration.
        upload_timeout: The most seconds to wait, at the end, for what has not been sent yet.
    """

    # Subclasses written for Ray's callback read this, to log more to a trial's run.
    _trial_runs: Any

    def __init__(
        self,
        tracking_uri: str | Path | None = None,
        *,
        registry_uri: str | None = None,
        experiment_name: str | None = None,
        tags: dict[Any, Any] | None = None,
        tracking_token: str | None = None,
        save_artifact: bool = False,
        log_params_on_trial_end: bool = False,
        include: Globs = (),
        exclude: Globs = (),
        noise: bool = True,
        step: str | None = None,
        upload_timeout: float = DEFAULT_UPLOAD_TIMEOUT_S,
    ) -> None:
        super().__init__("mlflow", Cleaning(include, exclude, noise, step), upload_timeout)
        if not isinstance(tags, dict | None):
            raise TypeError(f'tags= takes a dict, such as {{"team": "rl"}}, not {tags!r}')
        uri = tracking_uri.absolute().as_uri() if isinstance(tracking_uri, Path) else tracking_uri
        options: dict[str, Any] = {
            "experiment_name": experiment_name,
            "tags": tags,
            "save_artifact": save_artifact,
        }
        MLflowLoggerCallback.__init__(
            self, uri, registry_uri=registry_uri, tracking_token=tracking_token, **options
        )
        self.log_params_on_trial_end = log_params_on_trial_end  # Ray 2.9 has no such argument.
        self._run_ids = self._trial_runs = _RunIds(str)  # Empty until `setup`.
        self._arguments.update(options, log_params_on_trial_end=log_params_on_trial_end)
        for name, given in (("tracking_uri", uri), ("registry_uri", registry_uri)):
            shown = self._arguments[name] = given and without_login(given)
            if shown != given:
                self._withhold(name, given, str(shown))
        self._withhold("tracking_token", tracking_token, str(self._arguments["tracking_uri"]))

    def _connect(self) -> Service:
        import mlflow

        from .service import Destination, MLflowService

        self._find_missing_secrets()
        # Ray's callback sets these for the whole process, and scripts rely on it after `fit`.
        if self.tracking_token:
            os.environ[_TOKEN] = self.tracking_token
        if self.tracking_uri:
            mlflow.set_tracking_uri(self.tracking_uri)
        if self.registry_uri:
            mlflow.set_registry_uri(self.registry_uri)
        uri = mlflow.get_tracking_uri()
        if without_login(uri) != uri:
            keep_secret(uri)
            # MLflow would print a link to each run, password and all.
            os.environ["MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT"] = "true"
        name = self.experiment_name or os.environ.get("MLFLOW_EXPERIMENT_NAME")
        self.tags = self.tags or {}
        destination = Destination(uri, self.registry_uri, name, self.log_params_on_trial_end)
        service = MLflowService(destination)
        self._run_ids = self._trial_runs = _RunIds(lambda trial: service.run_of(trial).info.run_id)
        return service

    def _options(self) -> dict[Any, Any]:
        return dict(self.tags or {})

    def _start(self, outbox: Outbox, trial: Trial) -> OpenTrial:
        opened = super()._start(outbox, trial)
        self._run_ids.trials[trial] = opened.info
        return opened

    def _find_missing_secrets(self) -> None:
        """After `Tuner.restore` in a new process, they have to come from the environment."""
        needed = []
        if "tracking_token" in self._missing_secrets and not os.environ.get(_TOKEN):
            needed.append(_TOKEN)
        if "tracking_uri" in self._missing_secrets:
            if without_login(os.environ.get(_URI, "")) == self.tracking_uri:
                self.tracking_uri = os.environ[_URI]
            elif not os.environ.get("MLFLOW_TRACKING_PASSWORD"):
                needed.append(_URI)
        if needed:
            self._cleaning.notices.once(
                "credentials",
                "MLflow's credentials are not saved with an experiment. "
                f"Set {' and '.join(needed)} before you restore it.",
            )

    def _before_end(self, outbox: Outbox, trial: TrialInfo) -> None:
        if self.should_save_artifact:
            outbox.upload(trial, trial.local_path, at_once=False)
