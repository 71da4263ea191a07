"""Compares the keys of runs that different Ray versions made."""

from collections.abc import Sequence

from ..metrics.renames import spellings


def are_one_metric(keys: Sequence[str]) -> bool:
    """Whether all keys are what one release or another calls the first."""
    return all(key in spellings(keys[0]) for key in keys[1:])
