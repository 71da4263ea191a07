"""Images, video and text."""

import io
import math
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import wire

FRAMES_PER_SECOND = 20

_CHANNEL_COUNTS = (1, 3, 4)
_UNTOUCHED_BY_MARKDOWN = re.compile(r"(?!\d+\. )[^\W_](?:[^\W_]|(?<=[^\W_])_|[ .,:;=%/+()'?!-])*")

# The start of a TensorProto: the type DT_STRING, and one axis of length 1.
_ONE_STRING = wire.integer_field(1, 7) + wire.field(2, wire.field(2, wire.integer_field(1, 1)))
_TEXT_METADATA = wire.metadata("text")

Frames = NDArray[Any]


def as_frames(array: NDArray[Any], is_list: bool) -> Frames | None:
    """The pictures in an array, as (picture, time, height, width, channel), or None.

    Four axes are a video if channels come last, unless they were a list of images.
    """
    while array.ndim > 5 and len(array) == 1:
        array = array[0]
    if not 3 <= array.ndim <= 5:
        return None
    first, last = array.shape[-3], array.shape[-1]
    if first not in _CHANNEL_COUNTS and last not in _CHANNEL_COUNTS:
        return None
    # Where both layouts fit, 3 is the likeliest number of channels, and Ray's layout the likelier.
    channels_last = first not in _CHANNEL_COUNTS or (last == 3 and first != 3)
    is_video = array.ndim == 4 and channels_last and not is_list
    array = array if channels_last else np.moveaxis(array, -3, -1)
    if array.ndim == 4 and not is_video:
        return array[:, np.newaxis]
    return array.reshape((1,) * (5 - array.ndim) + array.shape)


def image_value(tag: str, frames: Frames) -> bytes:
    """One PNG, or an animated GIF, with the pictures side by side. Needs Pillow."""
    from PIL import Image

    pixels = _grid(_as_bytes(frames))
    _, height, width, channels = pixels.shape
    first, *rest = (Image.fromarray(frame[..., 0] if channels == 1 else frame) for frame in pixels)
    encoded = io.BytesIO()
    if rest:
        duration = 1000 // FRAMES_PER_SECOND
        first.save(encoded, "GIF", save_all=True, append_images=rest, duration=duration, loop=0)
    else:
        first.save(encoded, "PNG")
    return encoded_image_value(tag, encoded.getvalue(), height, width, channels)


def encoded_image_value(tag: str, content: bytes, height: int, width: int, channels: int) -> bytes:
    size = b"".join(wire.integer_field(*field) for field in enumerate((height, width, channels), 1))
    return wire.value(tag, wire.field(4, size + wire.field(4, content)))


def text_value(tag: str, text: str) -> bytes:
    """TensorBoard reads Markdown and HTML, so text that they would change goes in a code block."""
    if not _UNTOUCHED_BY_MARKDOWN.fullmatch(text):
        text = "    " + "    ".join(text.splitlines(keepends=True))
    tensor = _ONE_STRING + wire.text_field(8, text)
    return wire.value(tag, wire.field(8, tensor) + _TEXT_METADATA)


def _as_bytes(frames: Frames) -> Frames:
    if frames.dtype == np.uint8:
        return frames
    levels = np.nan_to_num(frames.astype(np.float64), posinf=0, neginf=0)
    low, high = min(levels.min(), 0), levels.max()
    white = 255 if low == 0 and 2 <= high <= 255 else max(high, 1)
    return np.asarray(np.rint((levels - low) / (white - low) * 255), np.uint8)


def _grid(frames: Frames) -> Frames:
    pictures, time, height, width, channels = frames.shape
    columns = math.ceil(math.sqrt(pictures))
    rows = math.ceil(pictures / columns)
    cells = np.zeros((rows * columns, time, height, width, channels), np.uint8)
    cells[:pictures] = frames
    grid = cells.reshape(rows, columns, time, height, width, channels).transpose(2, 0, 3, 1, 4, 5)
    return grid.reshape(time, rows * height, columns * width, channels)
