"""Images, videos and W&B's own data types, recognised as Ray's callback recognises them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import wandb
from wandb.sdk.data_types.base_types.wb_value import WBValue

_IMAGE, _IMAGES, _VIDEOS = 3, 4, 5


def as_media(value: Any) -> Any:
    """None for anything else. Arrays are copied, since a training loop may reuse its buffer."""
    if isinstance(value, np.ndarray):
        return value.copy() if value.ndim in (_IMAGE, _IMAGES, _VIDEOS) and value.size else None
    if isinstance(value, list | tuple):
        if not value or not isinstance(value[0], np.ndarray | WBValue):
            return None
        return [shown for shown in map(as_media, value) if shown is not None] or None
    return value if isinstance(value, WBValue) else None


def encoded(media: Any, image_kwargs: Mapping[str, Any], video_kwargs: Mapping[str, Any]) -> Any:
    """What `as_media` returned, as W&B objects. This is slow, and writes files."""
    if isinstance(media, list):
        return [encoded(item, image_kwargs, video_kwargs) for item in media]
    if not isinstance(media, np.ndarray):
        return media
    if media.ndim == _VIDEOS:
        batch = [wandb.Video(video, **video_kwargs) for video in media]
    else:
        batch = [wandb.Image(a, **image_kwargs) for a in media.reshape(-1, *media.shape[-_IMAGE:])]
    return batch if len(batch) > 1 else batch[0]
