"""Charts the values that are not plain numbers, each by what it turns out to hold."""

from collections.abc import Iterable, Sequence
from typing import Any

from ...metrics.notices import quoted
from ...metrics.numbers import as_float, as_number
from . import media, wire
from .arrays import UnchartableError, read_array
from .charting import Charting
from .histograms import encode_histogram
from .plan import NonScalar
from .purge import WrittenTags
from .tags import HISTOGRAM, IMAGE, MAX_REMEMBERED_TAGS, SCALAR, TEXT


class NonScalarEncoder:
    """One per trial, since text is written only when it changes."""

    def __init__(self, charting: Charting, written: WrittenTags) -> None:
        self._written = written
        self._tags, self._notices = charting.tags, charting.notices
        self._text_hashes: dict[str, int] = {}

    def forget_texts(self) -> None:
        """Has each text written again, since a purge may have hidden it."""
        self._text_hashes.clear()

    def encode_all(self, keys: Iterable[tuple[int, NonScalar]], values: Sequence[Any]) -> bytes:
        """A value that cannot be charted gets one notice, and costs the others nothing."""
        encoded = []
        for position, key in keys:
            try:
                encoded.append(self.encode(key, values[position]))
            except Exception as error:
                reason = error if isinstance(error, UnchartableError) else repr(error)
                message = f"{quoted(key.path)} is not charted in TensorBoard: {reason}."
                self._notices.once(key.path, message)
        return b"".join(encoded)

    def encode(self, key: NonScalar, value: Any) -> bytes:
        if type(value) is wire.StoredValue:
            return wire.value(self._tag(key, value.kind), value.content)
        is_list = type(value) is list or type(value) is tuple
        if not is_list and (number := as_number(value)) is not None:
            if not self._tags.is_histogram(key.path):
                return self._scalar(key, number)
            # RLlib reports a series of one item as that item.
            value = [as_float(number)]
        content = value if isinstance(value, str) else read_array(value)
        if isinstance(content, str):
            return self._text(key, content)
        if not content.size:
            return b""
        if content.ndim > 2 and (frames := media.as_frames(content, is_list)) is not None:
            try:
                return media.image_value(self._tag(key, IMAGE), frames)
            except ImportError:
                raise UnchartableError("video needs `pip install pillow`") from None
        # An array that was read from a list is ours to sort. Any other may be the user's.
        if histogram := encode_histogram(content, may_sort=is_list and content.ndim == 1):
            return wire.histogram_header(self._tag(key, HISTOGRAM), len(histogram)) + histogram
        return b""

    def _scalar(self, key: NonScalar, number: float) -> bytes:
        if number != number:
            return b""
        return wire.scalar_value(self._tag(key, SCALAR), wire.float32s([number]))

    def _text(self, key: NonScalar, text: str) -> bytes:
        if self._text_hashes.get(key.path) == hash(text):
            return b""
        if len(self._text_hashes) > MAX_REMEMBERED_TAGS:
            self._text_hashes.clear()
        self._text_hashes[key.path] = hash(text)
        return media.text_value(self._tag(key, TEXT), text)

    def _tag(self, key: NonScalar, kind: str) -> str:
        if kind not in key.tags:
            key.tags[kind] = self._tags.tag(key.path, kind)
            self._tags.written.add(key.tags[kind])
        self._written.note(key.tags[kind])
        return key.tags[kind]
