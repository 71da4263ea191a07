"""What a plain loop keeps in its folder beside the logs, so that it can be opened again."""

import json
import pickle
from collections.abc import Iterator
from contextlib import suppress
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
CALLBACK_STATES = "run_state.pkl"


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
        """The run's ID, status, goal and last result. Empty if it is new."""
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

    def read_callback_states(self) -> dict[str, Any]:
        """What each callback's `get_state` returned, by its class's name."""
        path = self.path / CALLBACK_STATES
        try:
            return dict(pickle.loads(path.read_bytes())) if path.exists() else {}
        except Exception as error:  # A user's callback may have saved anything.
            message = f"Cannot load {quoted(path)} ({error!r}), so the callbacks start afresh."
            self._notices.once(CALLBACK_STATES, message)
            return {}

    def write_callback_states(self, states: dict[str, Any]) -> None:
        self._replace(CALLBACK_STATES, cloudpickle.dumps(states))

    def _replace(self, name: str, content: bytes) -> None:
        with replacing(self.path / name, self.path) as draft:
            draft.write_bytes(content)
