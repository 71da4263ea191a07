"""Talks to MLflow."""

import hashlib
import os
import threading
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from mlflow.entities import Metric, Param, Run, RunTag
from mlflow.exceptions import MlflowException
from mlflow.tracking import MlflowClient
from mlflow.utils.credentials import get_default_host_creds
from mlflow.utils.rest_utils import http_request

from ...metrics import catalog
from ...metrics.flatten import flatten_tree
from ...metrics.numbers import as_float
from ..service import Outcome, Row, TrialInfo
from . import limits

#: The tag by which a trial finds its run again, in any process.
TRIAL_TAG = "tune_trial_key"

_STATUSES = {Outcome.FINISHED: "FINISHED", Outcome.FAILED: "FAILED", Outcome.INTERRUPTED: "KILLED"}
_CHECK_TIMEOUT_S = 10
_SERVER_IS_DOWN = (502, 503, 504)
# Credentials can be renewed, and a limit on requests passes.
_PASSING_CLIENT_ERRORS = (401, 403, 408, 429)


class Destination(NamedTuple):
    tracking_uri: str
    registry_uri: str | None
    experiment_name: str | None
    logs_parameters_last: bool


class MLflowService:
    name = "MLflow"
    threads = 1
    batch_size = limits.MAX_METRICS_PER_BATCH

    def __init__(self, destination: Destination) -> None:
        self.destination = destination
        self.metric_names = limits.KeyNames()
        self._experiment_id: str | None = None
        self._preferred_id = os.environ.get("MLFLOW_EXPERIMENT_ID")
        self._finding = threading.Lock()

    @cached_property
    def client(self) -> MlflowClient:
        """Made on first use, since that opens or even creates a database."""
        return MlflowClient(self.destination.tracking_uri, self.destination.registry_uri)

    def check(self) -> None:
        # MLflow's client would retry in silence for minutes, and sleep through the server's return.
        uri = self.destination.tracking_uri
        if uri.startswith(("http://", "https://")):
            http_request(
                get_default_host_creds(uri),
                "/health",
                "GET",
                max_retries=0,
                retry_codes=_SERVER_IS_DOWN,
                timeout=_CHECK_TIMEOUT_S,
            )

    def is_temporary(self, error: Exception) -> bool:
        if not isinstance(error, MlflowException):
            return isinstance(error, ConnectionError | TimeoutError)
        status = error.get_http_status_code()
        return status >= 500 or status in _PASSING_CLIENT_ERRORS

    def open(self, trial: TrialInfo) -> "MLflowRun":
        run = self.run_of(trial)
        if run.info.status != "RUNNING":
            self.client.update_run(run.info.run_id, status="RUNNING")
        return MLflowRun(self, run.info.run_id, run.data.params, run.data.tags)

    def run_of(self, trial: TrialInfo) -> Run:
        """Any thread may call this."""
        with self._finding:
            return self._find_or_create(trial)

    def _find_or_create(self, trial: TrialInfo) -> Run:
        """Looks before it creates, which also covers a `create_run` whose answer was lost."""
        experiment_id = self._experiment_id = self._experiment_id or self._experiment(trial)
        # Trial ids repeat between experiments now and then. Folder names also hold the time.
        identity = f"{trial.trial_id}/{Path(trial.local_path).name}"
        key = hashlib.sha256(identity.encode(errors="replace")).hexdigest()[:24]
        query = f"tags.{TRIAL_TAG} = '{key}'"
        for run in self.client.search_runs([experiment_id], query, max_results=1):
            return run
        name = limits.clipped(trial.name, limits.MAX_KEY_BYTES)
        tags = _texts({**trial.options, "trial_name": trial.name}, limits.MAX_TAG_LENGTH)
        name = tags.pop("mlflow.runName", name)
        return self.client.create_run(
            experiment_id, _milliseconds(trial.start_time), {**tags, TRIAL_TAG: key}, name
        )

    def _experiment(self, trial: TrialInfo) -> str:
        """The same choice as Ray's callback, which has none if no experiment is named."""
        if self._preferred_id:
            try:
                return str(self.client.get_experiment(self._preferred_id).experiment_id)
            except MlflowException as error:
                if self.is_temporary(error):
                    raise
        name = self.destination.experiment_name or trial.experiment
        if self.client.get_experiment_by_name(name) is None:
            try:
                return str(self.client.create_experiment(name))
            except MlflowException as error:
                if error.error_code != "RESOURCE_ALREADY_EXISTS":  # Another driver was quicker.
                    raise
        return str(self.client.get_experiment_by_name(name).experiment_id)


class MLflowRun:
    def __init__(
        self, service: MLflowService, run_id: str, parameters: dict[str, str], tags: dict[str, str]
    ) -> None:
        self._service, self._client, self._run_id = service, service.client, run_id
        # What the server holds.
        self._parameters, self._tags = dict(parameters), dict(tags)
        self._config: dict[str, Any] = {}

    def configure(self, config: dict[str, Any]) -> None:
        self._config = config
        if not self._service.destination.logs_parameters_last:
            self._log_config()

    def log(self, rows: Sequence[Row]) -> None:
        """Safe to repeat: MLflow stores a point of the same key, value, time and step once."""
        metrics = []
        for row in rows:
            names, time = self._service.metric_names.of(row.values), _milliseconds(row.time)
            metrics += [
                Metric(name, as_float(value), time, row.step)
                for name, value in zip(names, row.values.values(), strict=True)
                if type(value) is not str
            ]
        size = limits.MAX_METRICS_PER_BATCH
        for start in range(0, len(metrics), size):
            self._client.log_batch(self._run_id, metrics[start : start + size], synchronous=True)

    def upload(self, folder: str) -> None:
        self._client.log_artifacts(self._run_id, folder)

    def end(self, outcome: Outcome, end_time: float) -> None:
        if self._service.destination.logs_parameters_last:
            self._log_config()
        self._client.set_terminated(self._run_id, _STATUSES[outcome], _milliseconds(end_time))

    def _log_config(self) -> None:
        """MLflow's parameters cannot change, so a later value goes in a `config/...` tag."""
        texts = _texts(flatten_tree(self._config), limits.MAX_PARAMETER_LENGTH)
        for batch in limits.text_batches({k: texts[k] for k in texts if k not in self._parameters}):
            parameters = [Param(*pair) for pair in batch.items()]
            self._client.log_batch(self._run_id, params=parameters, synchronous=True)
            self._parameters.update(batch)
        changed = {
            tag: text
            for key, text in texts.items()
            if (tag := f"{catalog.CONFIG}/{key}") in self._tags or text != self._parameters[key]
        }
        for batch in limits.text_batches(_texts(changed, limits.MAX_TAG_LENGTH)):
            tags = [RunTag(*pair) for pair in batch.items()]
            self._client.log_batch(self._run_id, tags=tags, synchronous=True)
            self._tags.update(batch)


def _texts(values: Mapping[Any, Any], length: int) -> dict[str, str]:
    names = limits.KeyNames().of(list(map(str, values)))
    return {n: limits.clipped(v, length) for n, v in zip(names, values.values(), strict=True)}


def _milliseconds(seconds: float) -> int:
    return int(seconds * 1000)
