"""Writes a trial's result.json, params.json and params.pkl, and other files of JSON lines."""

import json
import os
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from ..metrics import catalog
from ..metrics.notices import Notices
from .file_names import PARAMS_JSON, PARAMS_PICKLE, RESULT_JSON
from .folders import TrialFolder
from .json_lines import LineEncoder
from .jsonable import jsonable
from .kept_keys import EVERY_KEY, KeptKeys
from .replace import replacing
from .text_log import TextLog


class JsonLinesLog(TextLog[bytes]):
    """A file with one JSON object per line."""

    def __init__(
        self, name: str, folder: TrialFolder, notices: Notices, kept: KeptKeys = EVERY_KEY
    ) -> None:
        super().__init__(name, folder, notices)
        self._encoder = LineEncoder(notices, kept)

    def _row_of(self, result: Mapping[Any, Any]) -> bytes:
        return self._encoder.encode(result)

    def _bytes_of(self, record: bytes) -> bytes:
        return record

    def _rows_in(self, path: Path) -> Iterator[bytes]:
        with path.open("rb") as file:
            for line in file:
                if line.endswith(b"\n") or _parsed(line) is not None:
                    yield line.rstrip(b"\r\n") + b"\n"

    def _trial_id_in(self, row: bytes) -> object:
        return (_parsed(row) or {}).get("trial_id")

    def _repair(self, path: Path) -> None:
        # One broken line makes Ray's readers drop the whole trial.
        with path.open("r+b") as file:
            last = b"".join(deque(file, maxlen=1))
            if not last or last.endswith(b"\n"):
                return
            if _parsed(last) is None:
                file.truncate(file.seek(-len(last), os.SEEK_END))
            else:
                file.write(b"\n")


class JsonLog(JsonLinesLog):
    """result.json, and the two files that hold the trial's config."""

    def __init__(
        self, folder: TrialFolder, notices: Notices, kept: KeptKeys, pickle: Callable[[Any], bytes]
    ) -> None:
        super().__init__(RESULT_JSON, folder, notices, kept)
        self._pickle = pickle
        self._unwritten_params: dict[str, bytes] = {}
        self.has_params = False

    def set_params(self, config: Any) -> None:
        """Writes params.json and params.pkl, now or as soon as the folder takes them."""
        self.has_params = True
        shown = jsonable(config, catalog.CONFIG, self._notices)
        self._unwritten_params = {PARAMS_JSON: json.dumps(shown, indent=2, sort_keys=True).encode()}
        try:
            self._unwritten_params[PARAMS_PICKLE] = self._pickle(config)
        finally:
            self.flush()

    def flush(self) -> None:
        try:
            super().flush()
        finally:
            for name, content in list(self._unwritten_params.items()):
                with replacing(self._folder.path / name, self._folder.drafts) as draft:
                    draft.write_bytes(content)
                del self._unwritten_params[name]


def _parsed(line: bytes) -> dict[str, Any] | None:
    try:
        result = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return result if isinstance(result, dict) else None
