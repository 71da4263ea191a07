"""Reads result.json, from its start or near its end."""

import codecs
import io
import json
import math
from collections.abc import Iterator
from itertools import accumulate, takewhile
from typing import Any, BinaryIO

import jiter

from ..metrics import catalog
from ..metrics.limits import MAX_DEPTH
from .result_file import MAX_LINE_BYTES, NOT_UTF8, Result, ResultFile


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


class JsonResults(ResultFile):
    def _results(self, file: BinaryIO, last: int | None) -> Iterator[Result]:
        if last is not None:
            self.offset = _start_of_last_lines(file, last)
            self.is_complete = not self.offset
        start, lines_before = self.offset, None
        for number, line in enumerate(self._lines(file, start), 1):
            try:
                result = parse_object(line)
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
            if b'"null"' in line:
                _restore_nans(result)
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


def _restore_nans(result: Result) -> None:
    """Ray writes a NaN of numpy's narrower floats as the string "null"."""
    nodes: list[Any] = [result]
    for node in nodes:
        for key, value in node.items() if type(node) is dict else enumerate(node):
            if node is result and key == catalog.CONFIG:
                continue
            if value == "null":
                node[key] = math.nan
            elif type(value) is dict or type(value) is list:
                nodes.append(value)
