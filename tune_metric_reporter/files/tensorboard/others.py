"""Charts the values that are not plain numbers, each by what it turns out to hold."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...metrics.notices import quoted
from ...metrics.values import as_number, same_value
from . import media, wire
from .arrays import UnchartableError, read_array
from .charting import HISTOGRAM, IMAGE, MAX_REMEMBERED_TAGS, SCALAR, TEXT, Charting
from .histograms import encode_histogram
from .plan import Other, as_float32


class OtherValues:
    """One for each trial, since text is written only when it changes."""

    def __init__(self, charting: Charting) -> None:
        self._charting = charting
        self._text_hashes: dict[str, int] = {}

    def encode(self, others: list[Other], values: Sequence[Any], repeats: Sequence[int]) -> bytes:
        encoded = []
        for other in others:
            value = values[other.position]
            if other.position in repeats:
                continue
            if other.originals and any(same_value(value, values[at]) for at in other.originals):
                self._charting.dropped_mirrors.add(other.path)
                continue
            try:
                encoded.append(self.encode_one(other, value))
            except Exception as error:
                reason = error if isinstance(error, UnchartableError) else repr(error)
                message = f"{quoted(other.path)} is not charted in TensorBoard: {reason}."
                self._charting.notices.once(other.path, message)
        return b"".join(encoded)

    def encode_one(self, other: Other, value: Any) -> bytes:
        is_list = isinstance(value, list | tuple)
        if not is_list and (number := as_number(value)) is not None:
            if not self._charting.is_histogram(other.path):
                return self._scalar(other, number)
            # RLlib reports a series of one item as that item.
            value = [number]
        content = value if isinstance(value, str) else read_array(value)
        if isinstance(content, str):
            return self._text(other, content)
        if not content.size:
            return b""
        if content.ndim > 2 and (frames := media.as_frames(content, is_list)) is not None:
            try:
                return media.image_value(self._tag(other, IMAGE), frames)
            except ImportError:
                raise UnchartableError("images and video need `pip install pillow`") from None
        histogram = encode_histogram(np.asarray(content, np.float64))
        return wire.histogram_value(self._tag(other, HISTOGRAM), histogram) if histogram else b""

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
