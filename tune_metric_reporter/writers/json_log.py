"""Writes a trial's result.json, params.json and params.pkl."""

import json
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from ..metrics.notices import Notices
from .file_names import PARAMS_JSON, PARAMS_PICKLE, RESULT_JSON
from .json_lines import LineEncoder
from .jsonable import jsonable
from .replace import replacing
from .text_log import TextLog, TrialFolder


class JsonLog(TextLog[bytes]):
    def __init__(
        self, folder: TrialFolder, notices: Notices, pickle: Callable[[Any], bytes]
    ) -> None:
        super().__init__(RESULT_JSON, folder, notices)
        self._encoder = LineEncoder(notices)
        self._pickle = pickle
        self._unwritten_params: dict[str, bytes] = {}
        self.has_params = False

    def set_params(self, config: Any) -> None:
        """Writes params.json and params.pkl, now or as soon as the folder takes them."""
        self.has_params = True
        text = json.dumps(jsonable(config, "config", self._notices), indent=2, sort_keys=True)
        self._unwritten_params = {PARAMS_JSON: text.encode()}
        try:
            self._unwritten_params[PARAMS_PICKLE] = self._pickle(config)
        finally:
            self.flush()

    def _row_of(self, result: Mapping[Any, Any]) -> bytes:
        return self._encoder.encode(result)

    def flush(self) -> None:
        try:
            super().flush()
        finally:
            for name, content in list(self._unwritten_params.items()):
                with replacing(self._folder.path / name, self._folder.drafts) as draft:
                    draft.write_bytes(content)
                del self._unwritten_params[name]

    def _rows_in(self, path: Path) -> Iterator[bytes]:
        with path.open("rb") as file:
            for line in file:
                if line.endswith(b"\n") or _parsed(line) is not None:
                    yield line.rstrip(b"\r\n") + b"\n"

    def _trial_id_in(self, row: bytes) -> object:
        return (_parsed(row) or {}).get("trial_id")

    def _repair(self) -> None:
        # One broken line makes Ray's readers drop the whole trial.
        with self.path.open("a+b") as file:
            file.seek(0)
            line = b"\n"
            for line in file:  # noqa: B007
                pass
            if line.endswith(b"\n"):
                return
            if _parsed(line) is None:
                file.truncate(file.seek(-len(line), os.SEEK_END))
            else:
                file.write(b"\n")

    def _bytes_of(self, record: bytes) -> bytes:
        return record


def _parsed(line: bytes) -> dict[str, Any] | None:
    try:
        result = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return result if isinstance(result, dict) else None
