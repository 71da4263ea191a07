"""Where a track's figures go in a result, and which track names leave room for them."""

import math
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from .runner.recorder import Record

_RLLIB_HISTOGRAMS = ("episode_reward", "episode_lengths")


def write_figures(
    section: dict[str, Any], name: str, records: Sequence[Record], policies: Iterable[str]
) -> None:
    """Adds a track's figures to an `env_runners` dict.

    Replaces the dicts inside `section` instead of changing them: earlier results may share them.
    """
    values = [record["value"] for record in records if record["value"] is not None]
    figures: dict[str, Any] = {f"{name}_{stat}": x for stat, x in _summary(values).items()}
    for policy in policies:
        own = [record["by_policy"][policy] for record in records if policy in record["by_policy"]]
        for stat, figure in _summary(own).items():
            figures.setdefault(f"{_per_policy(name)}_{stat}", {})[policy] = figure
    section["custom_metrics"] = {**section.get("custom_metrics", {}), **figures}
    section["hist_stats"] = {**section.get("hist_stats", {}), name: values}


def check_names(names: Collection[str]) -> None:
    """Raises if a track's figures would land on another's, or on RLlib's own."""
    seen = set()
    for name in names:
        if not name or "/" in name:
            raise ValueError(f"Track name {name!r} must be non-empty and hold no slash.")
        if name in _RLLIB_HISTOGRAMS:
            raise ValueError(f"RLlib has its own hist_stats/{name}. Give the track another name.")
        if _per_policy(name) in names:
            raise ValueError(
                f"Track {_per_policy(name)!r} has the name of track {name!r}'s per-policy figures."
                " Rename one of them."
            )
        if name in seen:
            raise ValueError(f"Two episode_metrics() callbacks have a track named {name!r}.")
        seen.add(name)


def _per_policy(name: str) -> str:
    return f"policy_{name}"


def _summary(values: Sequence[float]) -> dict[str, float]:
    return {
        "mean": sum(values) / len(values) if values else math.nan,
        "min": min(values, default=math.nan),
        "max": max(values, default=math.nan),
        "count": len(values),
    }
