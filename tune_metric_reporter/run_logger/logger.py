"""The class that users put around their loop."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

from ray.tune import Callback, ProgressReporter

from ..stored.store import is_uri, shown
from ..tune.loggers.defaults import default_callbacks
from ..tune.reporter.metric_reporter import MetricReporter
from .configs import as_config
from .interrupts import ctrl_c_deferred
from .session import Session


class RunLogger:
    """Gives a training loop Tune's table and logs, with no Tuner and no Ray cluster.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     with RunLogger(folder, {"lr": 0.1}, progress_reporter=False) as run:
    ...         for epoch in range(3):
    ...             run.log({"loss": 1 / (epoch + 1)})
    >>> run.iteration
    3

    Opening the folder again continues the run. An exception marks it failed, and Ctrl-C paused.

    Args:
        path: A local folder for this one run.
        config: Its settings: a dict, an RLlib `AlgorithmConfig`, a dataclass or argparse's result.
        callbacks: Tune callbacks to use instead of `default_callbacks()`.
        progress_reporter: A reporter to use instead of `MetricReporter()`, or False for no table.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        config: Any = None,
        *,
        callbacks: Iterable[Callback] | None = None,
        progress_reporter: ProgressReporter | Literal[False] | None = None,
    ) -> None:
        self.path = _local_folder(path)
        settings = as_config(config)
        if settings is None and config is not None:
            raise TypeError(
                "config takes a dict, an AlgorithmConfig, a dataclass or an argparse.Namespace, "
                f"not {type(config).__name__}"
            )
        self._config = None if settings is None else dict(settings)
        self._callbacks = default_callbacks() if callbacks is None else _checked(callbacks)
        if (
            not isinstance(progress_reporter, ProgressReporter | None)
            and progress_reporter is not False
        ):
            raise TypeError(
                "progress_reporter= takes a reporter such as MetricReporter(), or False, "
                f"not {progress_reporter!r}"
            )
        self._reporter = MetricReporter() if progress_reporter is None else progress_reporter
        self._session: Session | None = None
        self._is_open = False

    @property
    def iteration(self) -> int:
        """The `training_iteration` of the latest result, from an earlier opening too. Else 0."""
        return int(self._session.trial.iteration) if self._session else 0

    def __enter__(self) -> "RunLogger":
        if self._is_open:
            raise RuntimeError(f"This RunLogger for {shown(str(self.path))} is open already.")
        session = Session(self.path, self._config, self._callbacks, self._reporter)
        session.open()
        self._session, self._is_open = session, True
        try:
            session.start()
        except BaseException as error:
            self.__exit__(type(error), error, None)
            raise
        return self

    def log(self, result: Mapping[str, Any]) -> None:
        """Takes one result: what `algo.train()` returns, or any dict of metrics, nested or flat."""
        if not (self._session and self._is_open):
            raise RuntimeError("Call log() inside the block: `with RunLogger(path) as run:`")
        if not isinstance(result, Mapping):
            raise TypeError(
                f'log() takes a dict of metrics, such as {{"loss": 0.1}}, not {result!r:.80}'
            )
        with ctrl_c_deferred():
            self._session.log(result)

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._is_open = False
        if self._session:
            self._session.close(error)


def _local_folder(path: str | os.PathLike[str]) -> Path:
    text = os.fspath(path)
    if not text or is_uri(text):
        raise ValueError(f"RunLogger takes a local folder, not {shown(text)}.")
    # Absolute, because training code may change the working directory.
    folder = Path(text).expanduser().resolve()
    if folder.is_file():
        raise NotADirectoryError(f"RunLogger takes a folder, but {shown(text)} is a file.")
    return folder


def _checked(callbacks: Iterable[Callback]) -> list[Callback]:
    is_list = isinstance(callbacks, Iterable)
    listed = list(callbacks) if is_list else [callbacks]
    for callback in listed:
        if not is_list or not isinstance(callback, Callback):
            raise TypeError(
                "callbacks= takes a list of Tune callbacks, such as default_callbacks(), "
                f"not {callback!r}"
            )
    return listed  # type: ignore[return-value]
