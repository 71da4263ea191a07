"""Reads result.json, from its start or near its end."""

import codecs
import io
import json
import re
from collections.abc import Iterator
from itertools import accumulate, takewhile
from typing import Any, BinaryIO

import jiter

from ..metrics import catalog
from ..metrics.limits import MAX_DEPTH
from .result_file import MAX_LINE_BYTES, NOT_UTF8, Result, ResultFile

_CONFIG_KEY = b'"config":'
_PLACEHOLDER = "<cut out>"
_CUT_CONFIG = _CONFIG_KEY + json.dumps(_PLACEHOLDER).encode()
# As a whole value: neither a key nor the end of a longer string.
_NULL_VALUE = re.compile(rb'"null"(?<!\\"null")(?=\s*[,\]}])')


def parse_object(content: bytes | str) -> dict[str, Any]:
    """Raises a ValueError that says why `content` is no JSON object."""
    try:
        data = content if isinstance(content, bytes) else content.encode()
        parsed = jiter.from_json(data, cache_mode="keys")
    except ValueError:
        # jiter refuses a byte-order mark, and the lone surrogates that Python writes.
        parsed = _parse_leniently(content)
    if type(parsed) is not dict:
        raise ValueError("it is not a JSON object")
    return parsed


def _parse_leniently(content: bytes | str) -> Any:
    try:
        return json.loads(content.decode("utf-8-sig") if isinstance(content, bytes) else content)
    except UnicodeDecodeError:
        raise ValueError(NOT_UTF8) from None
    except RecursionError:
        raise ValueError(f"a result may be nested {MAX_DEPTH} levels deep") from None
    except ValueError:
        raise ValueError("it is not one whole JSON object") from None


class _LineParser:
    """Parses the lines of one file.

    Tune repeats the trial's config in every line, and RLlib's is most of the line. So the config
    is cut out of the text, and parsed only when it differs from that of the line before.
    """

    def __init__(self, shares_config: bool) -> None:
        self._shares_config = shares_config
        self._config_text = b"{}"
        self._config: Result = {}

    def parse(self, line: bytes) -> Result:
        before, key, after = line.partition(_CONFIG_KEY)
        if key and (after.startswith(self._config_text) or self._learn_config(after)):
            rest = before + _CUT_CONFIG + after[len(self._config_text) :]
            result = parse_object(_with_nans(rest))
            # Otherwise that was a nested key of the same name.
            if result.get(catalog.CONFIG) == _PLACEHOLDER:
                is_shared = self._shares_config
                config = self._config if is_shared else parse_object(self._config_text)
                result[catalog.CONFIG] = config
                return result
        result = parse_object(with_nans := _with_nans(line))
        if with_nans is not line and catalog.CONFIG in result:
            result[catalog.CONFIG] = parse_object(line)[catalog.CONFIG]
        return result

    def _learn_config(self, text: bytes) -> bool:
        """Whether `text` begins with a JSON object, which is then the known config."""
        try:
            # In Latin-1, positions in the text are positions in the bytes.
            _, end = json.JSONDecoder().raw_decode(text.decode("latin-1"), text.find(b"{", 0, 2))
            self._config, self._config_text = parse_object(text[:end]), text[:end]
        except (ValueError, RecursionError):
            return False
        return True


def _with_nans(text: bytes) -> bytes:
    """Ray writes a NaN of numpy's narrower floats as the string "null"."""
    return _NULL_VALUE.sub(b"NaN", text)


class JsonResults(ResultFile):
    def _results(self, file: BinaryIO, last: int | None) -> Iterator[Result]:
        if last is not None:
            self.offset = _start_of_last_lines(file, last)
            self.is_complete = not self.offset
        start, lines_before = self.offset, None
        parse = _LineParser(self.shares_config).parse
        for number, line in enumerate(self._lines(file, start), 1):
            try:
                result = parse(line)
            except ValueError as error:
                text = line.removeprefix(codecs.BOM_UTF8).strip()
                if text.startswith(b"{") and not line.endswith((b"\n", b"\r")):
                    return  # It is still being written.
                self.offset += len(line)
                if text:
                    if lines_before is None:
                        lines_before = self._count_lines_before(start)
                    self._report(lines_before + number, f"skipped, because {error}")
                continue
            self.offset += len(line)
            yield result

    def _count_lines_before(self, offset: int) -> int:
        with self._store.open(self.path) as file:
            ends = accumulate(map(len, self._lines(file, 0)))
            return sum(1 for _ in takewhile(lambda end: end <= offset, ends))


def _start_of_last_lines(file: BinaryIO, count: int) -> int:
    size = file.seek(0, io.SEEK_END)
    window = 1024 * count
    while window < min(size, MAX_LINE_BYTES):
        file.seek(size - window)
        tail = file.read(window)
        at, found = len(tail), 0
        while (previous := tail.rfind(b"\n", 0, at)) >= 0:
            # Blank lines hold no result.
            found += at - previous > 2
            at = previous
            if found == count:
                return size - window + at + 1
        window = max(2 * window, window * (count + 1) // max(found, 1))
    return 0
