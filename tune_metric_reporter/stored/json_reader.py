"""Reads result.json, from its start or near its end."""

import codecs
import io
import json
import re
from collections.abc import Iterator
from functools import cache, partial
from itertools import accumulate, takewhile
from typing import Any, BinaryIO

import jiter

from ..metrics import catalog
from ..metrics.limits import MAX_DEPTH
from .result_file import MAX_LINE_BYTES, NOT_UTF8, Result, ResultFile

_CUT_LIST_BYTES = 60
_CONFIG_KEY = b'"config":'
_NO_TEXT = b"\n\n"  # No line holds this.
_SHORT_LINE_BYTES = 1500
_SLACK_BYTES = 200
_PLACEHOLDER = "<cut out>"
_CUT_CONFIG = _CONFIG_KEY + json.dumps(_PLACEHOLDER).encode()
# As a whole value: neither a key nor the end of a longer string.
_NULL_VALUE = re.compile(rb'"null"(?<!\\"null")(?=\s*[,\]}])')

_from_json = partial(jiter.from_json, cache_mode="keys")


def parse_object(content: bytes | str) -> dict[str, Any]:
    """Raises a ValueError that says why `content` is no JSON object."""
    try:
        data = content if isinstance(content, bytes) else content.encode()
        parsed = _from_json(data)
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
    """Parses the lines of one file, sparing the two parts that make up most of a long line.

    Tune repeats the trial's config in every line, so it is cut out of the text, and parsed only
    when it differs from that of the line before. Long lists of numbers are cut short on request.
    """

    def __init__(self, shares_config: bool, cuts_lists: bool) -> None:
        self._shares_config, self._cuts_lists = shares_config, cuts_lists
        self._config_text = _NO_TEXT
        self._config: Any = None
        # How far from the line's end the config began last time.
        self._config_from_end = 0

    def parse(self, line: bytes) -> Result:
        """Raises a ValueError that says why the line is no result."""
        if result := self._parse_around_config(line):
            return result
        result = parse_object(with_nans := _with_nans(line))
        if with_nans != line and catalog.CONFIG in result:
            result[catalog.CONFIG] = parse_object(line)[catalog.CONFIG]
        return result

    def parse_short(self, lines: list[bytes]) -> list[Result] | None:
        """Many short lines at once. None if any of them needs `parse`."""
        if len(lines[0]) > _SHORT_LINE_BYTES or b'"null"' in b"".join(lines):
            return None
        try:
            results: list[Result] = list(map(_from_json, lines))
        except ValueError:
            return None
        if set(map(type, results)) != {dict}:
            return None
        for result in results if self._shares_config else ():
            if (config := result.get(catalog.CONFIG)) != self._config:
                self._config, self._config_text = config, _NO_TEXT
            elif config is not None:
                result[catalog.CONFIG] = self._config
        return results

    def _parse_around_config(self, line: bytes) -> Result | None:
        """None if the line's first "config" key is not the trial's config."""
        # Searching is slow, so it begins near where the config was in the line before.
        start = line.find(_CONFIG_KEY, max(len(line) - self._config_from_end - _SLACK_BYTES, 0))
        if start < 0 or not line.startswith(self._config_text, start + len(_CONFIG_KEY)):
            start = line.find(_CONFIG_KEY)
            if start < 0 or not self._learn_config(line[start + len(_CONFIG_KEY) :]):
                return None
        self._config_from_end = len(line) - start
        end = start + len(_CONFIG_KEY) + len(self._config_text)
        before = _with_short_lists(line, start) if self._cuts_lists else line[:start]
        result = parse_object(_with_nans(before + _CUT_CONFIG + line[end:]))
        if result.get(catalog.CONFIG) != _PLACEHOLDER:
            return None
        is_shared = self._shares_config
        result[catalog.CONFIG] = self._config if is_shared else parse_object(self._config_text)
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


def _with_short_lists(line: bytes, stop: int) -> bytes:
    """`line[:stop]`, with each list of numbers ending at its first comma past _CUT_LIST_BYTES."""
    parts, kept_from, end = [], 0, 0
    while 0 <= (start := line.find(b"[", end, stop)) < (end := line.find(b"]", start, stop)):
        comma = line.find(b",", start + _CUT_LIST_BYTES, end)
        if comma > 0 and line.find(b'"', start, end) == line.find(b"[", start + 1, end) == -1:
            parts.append(line[kept_from:comma])
            kept_from = end
    return b"".join([*parts, line[kept_from:stop]])


def _with_nans(text: bytes) -> bytes:
    """Ray writes a NaN of numpy's narrower floats as the string "null"."""
    return _NULL_VALUE.sub(b"NaN", text)


class JsonResults(ResultFile):
    def _results(self, file: BinaryIO, last: int | None) -> Iterator[Result]:
        if last is not None:
            self.offset = _start_of_last_lines(file, last)
            self.is_complete = not self.offset
        start, count = self.offset, 0
        lines_before = cache(partial(self._count_lines_before, start))
        parser = _LineParser(self.shares_config, self.cuts_lists)
        for lines in self._blocks(file, start):
            if results := parser.parse_short(lines):
                self.offset += sum(map(len, lines))
                yield from results
            for number, line in enumerate(() if results else lines, count + 1):
                try:
                    result = parser.parse(line)
                except ValueError as error:
                    text = line.removeprefix(codecs.BOM_UTF8).strip()
                    if text.startswith(b"{") and not line.endswith((b"\n", b"\r")):
                        return  # It is still being written.
                    if text:
                        self._report(lines_before() + number, f"skipped, because {error}")
                else:
                    yield result
                self.offset += len(line)
            count += len(lines)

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
