"""Reads the objects that training scripts keep their settings in."""

import dataclasses
from argparse import Namespace
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any


def as_config(config: Any) -> dict[str, Any] | None:
    """A plain dict, or None for an object that is no config."""
    if config is None or type(config) is dict:
        return config
    # RLlib's AlgorithmConfig, and pydantic's models.
    for method in ("to_dict", "model_dump"):
        if hasattr(type(config), method):
            return dict(getattr(config, method)())
    if isinstance(config, Mapping):
        return {key: as_config(v) if isinstance(v, Mapping) else v for key, v in config.items()}
    if dataclasses.is_dataclass(config) and not isinstance(config, type):
        return dataclasses.asdict(config)
    return dict(vars(config)) if isinstance(config, Namespace | SimpleNamespace) else None
