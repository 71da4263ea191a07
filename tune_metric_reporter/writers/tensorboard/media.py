"""Images, video and text."""

import io
import math
import re
import struct
import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import wire

FRAMES_PER_SECOND = 20

# By the number of channels: grey, RGB and RGBA.
_PNG_COLOUR_TYPES = {1: 0, 3: 2, 4: 6}
_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_PNG_FILTER_UP = 2
_CHANNEL_COUNTS = tuple(_PNG_COLOUR_TYPES)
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
    """One PNG, or an animated GIF, with the pictures side by side."""
    pixels = _grid(_as_bytes(frames))
    content = _png(pixels[0]) if len(pixels) == 1 else _gif(pixels)
    return encoded_image_value(tag, content, *pixels.shape[1:])


def _png(pixels: Frames) -> bytes:
    """Stores each row as its difference from the row above, run-length encoded. That is about as
    small as what Pillow writes after trying every filter, and several times quicker."""
    height, width, channels = pixels.shape
    rows = pixels.reshape(height, -1)
    filtered = np.empty((height, 1 + rows.shape[1]), np.uint8)
    filtered[:, 0] = _PNG_FILTER_UP
    filtered[0, 1:] = rows[0]
    np.subtract(rows[1:], rows[:-1], out=filtered[1:, 1:])
    deflater = zlib.compressobj(level=1, strategy=zlib.Z_RLE)
    chunks = (
        b"IHDR" + struct.pack(">IIBB3x", width, height, 8, _PNG_COLOUR_TYPES[channels]),
        b"IDAT" + deflater.compress(filtered.data) + deflater.flush(),
        b"IEND",
    )
    framed = (struct.pack(f">I{len(c)}sI", len(c) - 4, c, zlib.crc32(c)) for c in chunks)
    return _PNG_SIGNATURE + b"".join(framed)


def _gif(pixels: Frames) -> bytes:
    """Needs Pillow."""
    from PIL import Image

    if pixels.shape[-1] == 1:
        first, *rest = map(Image.fromarray, pixels[..., 0])
    else:
        # Left to itself, Pillow picks each frame's colours by a much slower method.
        first, *rest = (
            Image.fromarray(f).quantize(method=Image.Quantize.FASTOCTREE) for f in pixels
        )
    encoded, duration = io.BytesIO(), 1000 // FRAMES_PER_SECOND
    first.save(encoded, "GIF", save_all=True, append_images=rest, duration=duration, loop=0)
    return encoded.getvalue()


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
    """Takes 0 to 1 and 0 to 255 as they are meant, and stretches any other range."""
    if frames.dtype == np.uint8:
        return frames
    levels = frames.astype(np.result_type(frames, np.float32))
    if not np.isfinite(levels).all():
        np.nan_to_num(levels, copy=False, posinf=0, neginf=0)
    low, high = min(float(levels.min()), 0), float(levels.max())
    white = 255 if low == 0 and 2 <= high <= 255 else max(high, 1)
    levels -= low
    levels *= 255 / (white - low)
    return np.asarray(np.rint(levels, out=levels), np.uint8)


def _grid(frames: Frames) -> Frames:
    pictures, time, height, width, channels = frames.shape
    if pictures == 1:
        return frames.reshape(frames.shape[1:])
    columns = math.ceil(math.sqrt(pictures))
    rows = math.ceil(pictures / columns)
    cells = np.zeros((rows * columns, time, height, width, channels), np.uint8)
    cells[:pictures] = frames
    grid = cells.reshape(rows, columns, time, height, width, channels).transpose(2, 0, 3, 1, 4, 5)
    return grid.reshape(time, rows * height, columns * width, channels)
