"""Charts the values that are not plain numbers, each by what it turns out to hold."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...metrics.notices import quoted
from ...metrics.numbers import as_float, as_number
from . import media, wire
from .arrays import UnchartableError, read_array
from .charting import HISTOGRAM, IMAGE, MAX_REMEMBERED_TAGS, SCALAR, TEXT, Charting
from .histograms import encode_histogram
from .plan import Other, as_float32

Content = float | str | NDArray[Any]


def _read(value: Any) -> Content:
    if isinstance(value, str):
        return value
    number = as_number(value)
    return read_array(value) if number is None else number


def _comparable(content: Content) -> object:
    return (content.dtype, content.tobytes()) if isinstance(content, np.ndarray) else content


class OtherValues:
    """One for each trial, since text is written only when it changes."""

    def __init__(self, charting: Charting) -> None:
        self._charting = charting
        self._text_hashes: dict[str, int] = {}

    def encode(self, others: list[Other], values: Sequence[Any], repeats: Sequence[int]) -> bytes:
        encoded = []
        compared: dict[int, object] = {}
        for other in others:
            if other.position in repeats:
                continue
            value, originals = values[other.position], other.originals
            # RLlib's mirror is often the very same list, which need not be read to be dropped.
            if originals and value is values[originals[0]]:
                self._charting.dropped_mirrors.add(other.path)
                continue
            is_list = type(value) is list or type(value) is tuple
            try:
                content = read_array(value) if is_list else _read(value)
                if originals or other.is_mirrored:
                    held = compared[other.position] = _comparable(content)
                    if held in map(compared.get, originals):
                        self._charting.dropped_mirrors.add(other.path)
                        continue
                encoded.append(self.encode_one(other, content, is_list))
            except Exception as error:
                reason = error if isinstance(error, UnchartableError) else repr(error)
                message = f"{quoted(other.path)} is not charted in TensorBoard: {reason}."
                self._charting.notices.once(other.path, message)
        return b"".join(encoded)

    def encode_one(self, other: Other, content: Content, is_list: bool = False) -> bytes:
        if not isinstance(content, np.ndarray):
            if isinstance(content, str):
                return self._text(other, content)
            if not self._charting.is_histogram(other.path):
                return self._scalar(other, content)
            # RLlib reports a series of one item as that item.
            content = np.array([as_float(content)])
        if not content.size:
            return b""
        if content.ndim > 2 and (frames := media.as_frames(content, is_list)) is not None:
            try:
                return media.image_value(self._tag(other, IMAGE), frames)
            except ImportError:
                raise UnchartableError("images and video need `pip install pillow`") from None
        # An array that was read from a flat list is ours to sort. Any other may be the user's.
        if not is_list or content.ndim > 1:
            content = content.astype(np.float64, order="C").ravel()
        if histogram := encode_histogram(content):
            return wire.histogram_header(self._tag(other, HISTOGRAM), len(histogram)) + histogram
        return b""

    def _scalar(self, other: Other, number: float) -> bytes:
        if number != number:
            return b""
        return wire.scalar_value(self._tag(other, SCALAR), as_float32([number]))

    def _text(self, other: Other, text: str) -> bytes:
        if self._text_hashes.get(other.path) == hash(text):
            return b""
        if len(self._text_hashes) > MAX_REMEMBERED_TAGS:
            self._text_hashes.clear()
        self._text_hashes[other.path] = hash(text)
        return media.text_value(self._tag(other, TEXT), text)

    def _tag(self, other: Other, kind: str) -> str:
        if kind not in other.tags:
            other.tags[kind] = self._charting.tag(other.path, kind)
            self._charting.written_tags.add(other.tags[kind])
        return other.tags[kind]
