"""Adds up the counts that RLlib's new API stack reports only per agent."""

from collections.abc import Collection

from . import catalog
from .flatten import Scan
from .numbers import as_number
from .renames import spellings


def summed_group(name: str, paths: Collection[str]) -> str | None:
    """The group of keys whose sum `name` means, as for `agent_timesteps_total`."""
    groups = (key for key in spellings(name) if key in catalog.SUMMED_GROUPS)
    return next((group for group in groups if _positions(group, paths)), None)


def group_sum(group: str | None, scan: Scan) -> int | float | None:
    """The sum of a group that `summed_group` gave. None for any other key."""
    if group is None or group not in catalog.SUMMED_GROUPS:
        return None
    positions = scan.shape.derived((group_sum, group), lambda at: _positions(group, at.paths))
    numbers = (as_number(scan.values[at]) for at in positions)
    counts = [number for number in numbers if number is not None and number == number]
    return sum(counts) if counts else None


def _positions(group: str, paths: Collection[str]) -> list[int]:
    return [at for at, path in enumerate(paths) if path.startswith(group + "/")]
