"""Finds the keys under which RLlib is known to repeat one value."""

import re
from collections import defaultdict
from collections.abc import Collection, Container, Mapping, Sequence
from functools import lru_cache
from itertools import combinations, compress
from typing import Any

from . import catalog
from .flatten import Shape, picker
from .kinds import any_of, split_evaluation
from .numbers import same_value

_RULES = [(re.compile(rule.pattern), rule) for rule in catalog.MIRRORS]
_ANY_RULE = any_of(rule.pattern for rule in catalog.MIRRORS)
_OTHER_AGENT = re.compile(catalog.OTHER_AGENT)


def mirror_groups(paths: Collection[str]) -> list[list[str]]:
    """Groups the keys of one result that should be equal. The key to keep leads each group.

    Callers compare the values: a known mirror that holds another value is a metric of its own.
    """
    present = frozenset(paths)
    single_agent = not any(map(_OTHER_AGENT.fullmatch, paths))
    groups: dict[str, list[str]] = defaultdict(list)
    for path in paths:
        original, beside, unless = _original(path, single_agent)
        applies = (beside is None or beside in present) and unless not in present
        groups[original if applies else path].append(path)
    for original, group in groups.items():
        # An original that is itself a mirror stands in two groups.
        if original in present and original not in group:
            group.append(original)
    return [sorted(group, key=_preference) for group in groups.values() if len(group) > 1]


class MirrorFinder:
    """Compares the known mirrors of one shape of result with their originals.

    Only `selected` keys count, so that a mirror is kept when its original is excluded.
    """

    def __init__(self, shape: Shape, selected: Container[int]) -> None:
        position_of = shape.position_of
        groups = ([position_of[path] for path in group] for group in mirror_groups(position_of))
        kept = ([at for at in group if at in selected] for group in groups)
        #: The positions of each (original, mirror), the preferred original first.
        self.pairs = [pair for group in kept for pair in combinations(group, 2)]
        self._mirrors = tuple(mirror for _, mirror in self.pairs)
        self._pick_originals = picker([original for original, _ in self.pairs])
        self._pick_mirrors = picker(self._mirrors)

    def find(self, values: Sequence[Any]) -> tuple[int, ...]:
        """The positions of the mirrors that hold the same value as an original."""
        originals, mirrors = self._pick_originals(values), self._pick_mirrors(values)
        if same_value(originals, mirrors):
            return self._mirrors
        return tuple(compress(self._mirrors, map(same_value, originals, mirrors)))


def find_mirrors(metrics: Mapping[str, Any]) -> dict[str, str]:
    """Maps each key of a flat result that only repeats another key to that key."""
    mirrors = {}
    for group in mirror_groups(metrics):
        for position, path in enumerate(group):
            for kept in group[:position]:
                if same_value(metrics[path], metrics[kept]):
                    mirrors[path] = kept
                    break
    return mirrors


@lru_cache(maxsize=4096)
def _original(path: str, single_agent: bool) -> tuple[str, str | None, str | None]:
    """The key that a path may repeat, and the rules' `beside` and `unless` keys."""
    scope, rest = split_evaluation(path)
    beside = unless = None
    if _ANY_RULE.fullmatch(rest):
        for pattern, rule in _RULES:
            if (single_agent or not rule.single_agent) and (match := pattern.fullmatch(rest)):
                rest = match.expand(rule.original)
                beside = scope + match.expand(rule.beside) if rule.beside else beside
                unless = scope + rule.unless if rule.unless else unless
    return scope + rest, beside, unless


def _preference(path: str) -> tuple[int, int, bool, str]:
    return path.count("/"), len(path), "episode_reward" in path, path
