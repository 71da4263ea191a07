"""What a plain loop keeps in its folder beside the logs, so that it can be opened again."""

import json
import pickle
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ray import cloudpickle

from ..metrics.notices import Notices, quoted
from ..stored.json_reader import JsonResults, parse_object
from ..stored.store import locate
from ..stored.stored_trial import RUN_STATE_JSON
from ..writers.file_names import RESULT_JSON
from ..writers.replace import replacing

FORMAT = 1
PROGRESS_PICKLE = "run_state.pkl"


@dataclass
class Progress:
    #: What each callback's `get_state` returned, by its class's name.
    callback_states: dict[str, Any] = field(default_factory=dict)
    #: The last result's numbers by slash path, for runs whose callbacks write no result.json.
    last_numbers: dict[str, Any] = field(default_factory=dict)


class RunFolder:
    def __init__(self, path: Path, notices: Notices) -> None:
        self.path = path
        self._notices = notices

    def results(self) -> Iterator[dict[str, Any]]:
        if (self.path / RESULT_JSON).exists():
            reader = JsonResults(*locate(str(self.path / RESULT_JSON)), self._notices)
            reader.shares_config = True
            yield from reader.read()

    def read_state(self) -> dict[str, Any]:
        """The run's ID, status and goal. Empty if it is new."""
        state: dict[str, Any] = {}
        # The ID is in each result too, so a damaged file loses nothing that matters.
        with suppress(FileNotFoundError, ValueError):
            state = parse_object((self.path / RUN_STATE_JSON).read_bytes())
        if state.get("format", FORMAT) != FORMAT:
            raise ValueError(
                f"{quoted(self.path)} was written by a later tune_metric_reporter. Upgrade it."
            )
        return state

    def write_state(self, state: dict[str, Any]) -> None:
        self._replace(RUN_STATE_JSON, json.dumps({**state, "format": FORMAT}, indent=2).encode())

    def read_progress(self) -> Progress:
        path = self.path / PROGRESS_PICKLE
        try:
            return Progress(**pickle.loads(path.read_bytes())) if path.exists() else Progress()
        except Exception as error:  # A user's callback may have saved anything.
            message = f"Cannot load {quoted(path)} ({error!r}), so the callbacks start afresh."
            self._notices.once(PROGRESS_PICKLE, message)
            return Progress()

    def write_progress(self, progress: Progress) -> None:
        self._replace(PROGRESS_PICKLE, cloudpickle.dumps(vars(progress)))

    def _replace(self, name: str, content: bytes) -> None:
        with replacing(self.path / name, self.path) as draft:
            draft.write_bytes(content)
