"""The trial that a plain loop shows to callbacks and reporters."""

import time
import traceback
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from ray.tune.experiment import Trial

from ..metrics import catalog
from ..writers.file_names import ERROR_TEXT


class LoopTrial:
    """Has the attributes of Tune's `Trial` that Ray's loggers and reporters read.

    A real `Trial` would need a registered trainable, and would log to a temporary folder.
    """

    checkpoint = storage = None
    experiment_tag = "0"

    def __init__(self, folder: Path, trial_id: str, num_failures: int) -> None:
        self.trial_id = trial_id
        self.num_failures = num_failures
        self.status: str = Trial.RUNNING
        self.config: dict[str, Any] = {}
        self.evaluated_params: dict[str, Any] = {}
        self.last_result: dict[str, Any] = {}
        self.trainable_name = self.relative_logdir = folder.name
        self.experiment_dir_name = folder.parent.name
        self.path = self.local_path = self.logdir = self.local_experiment_path = str(folder)
        self.temporary_state = SimpleNamespace(location="")
        self._error_path = folder / ERROR_TEXT

    def __repr__(self) -> str:
        return self.trainable_name

    @property
    def run_metadata(self) -> "LoopTrial":
        """Where Tune keeps `last_result` and `num_failures`."""
        return self

    @property
    def iteration(self) -> int:
        return int(self.last_result.get(catalog.ITERATION, 0))

    @property
    def error_file(self) -> str | None:
        return str(self._error_path) if self.num_failures else None

    def init_local_path(self) -> None:
        Path(self.local_path).mkdir(parents=True, exist_ok=True)

    def is_finished(self) -> bool:
        return self.status in (Trial.TERMINATED, Trial.ERROR)

    def record_failure(self, error: BaseException) -> None:
        """Appends to error.txt, in Tune's format."""
        self.num_failures += 1
        heading = (
            f"Failure # {self.num_failures} (occurred at {time.strftime('%Y-%m-%d_%H-%M-%S')})"
        )
        with self._error_path.open("a", encoding="utf-8", errors="backslashreplace") as file:
            file.write(f"{heading}\n{''.join(traceback.format_exception(error))}\n")
