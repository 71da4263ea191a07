"""Finds the keys under which RLlib is known to repeat one value."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Container, Sequence
from functools import lru_cache
from itertools import chain, combinations, compress
from typing import Any

from . import catalog
from .flatten import Shape, picker
from .kinds import Kind, any_of, kind_of, split_evaluation
from .numbers import same_value

_RULES = [(re.compile(rule.pattern), rule) for rule in catalog.MIRRORS]
_ANY_RULE = any_of(rule.pattern for rule in catalog.MIRRORS)
_MEMBERS = {role: re.compile(pattern) for role, pattern in catalog.MEMBERS.items()}
_PER_AGENT_REWARD = re.compile(catalog.PER_AGENT_REWARD)


def mirror_groups(paths: Collection[str]) -> list[list[str]]:
    """Groups the keys of one result that should be equal. The key to keep leads each group.

    Callers compare the values: a known mirror that holds another value is a metric of its own.
    """
    present = frozenset(paths)
    single = _single_roles(paths)
    groups: dict[str, list[str]] = defaultdict(list)
    for path in paths:
        original, beside, unless = _original(path, single)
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
        step_counts = [position_of.get(path, -1) for path in catalog.AGENT_AND_ENV_STEPS]
        rewards = {at for at in self._mirrors if _PER_AGENT_REWARD.fullmatch(shape.paths[at])}
        self._per_agent_rewards = set() if -1 in step_counts else rewards
        self._pick_step_counts = picker(step_counts)

    def find(self, values: Sequence[Any]) -> tuple[int, ...]:
        """The positions of the mirrors that hold the same value as an original."""
        originals, mirrors = self._pick_originals(values), self._pick_mirrors(values)
        equal = self._mirrors
        if not same_value(originals, mirrors):
            equal = tuple(compress(equal, map(same_value, originals, mirrors)))
        if self._per_agent_rewards and not same_value(*self._pick_step_counts(values)):
            return tuple(at for at in equal if at not in self._per_agent_rewards)
        return equal


def _single_roles(paths: Collection[str]) -> frozenset[str]:
    """Which of "agent", "policy" and "learner" these keys name at most one of."""
    members = set(chain.from_iterable(map(_members, paths)))
    counts = Counter(role for role, _ in members)
    return frozenset(role for role in _MEMBERS if counts[role] <= 1)


@lru_cache(maxsize=4096)
def _members(path: str) -> tuple[tuple[str, str], ...]:
    """Whom a key is about, such as `("policy", "red")`."""
    rest = split_evaluation(path)[1]
    return tuple((role, m[1]) for role, rule in _MEMBERS.items() if (m := rule.fullmatch(rest)))


@lru_cache(maxsize=4096)
def _original(path: str, single: frozenset[str]) -> tuple[str, str | None, str | None]:
    """The key that a path may repeat, and the rules' `beside` and `unless` keys."""
    scope, rest = split_evaluation(path)
    beside = unless = None
    if _ANY_RULE.fullmatch(rest):
        for pattern, rule in _RULES:
            if single.issuperset(rule.single) and (match := pattern.fullmatch(rest)):
                rest = match.expand(rule.original)
                beside = scope + match.expand(rule.beside) if rule.beside else beside
                unless = scope + rule.unless if rule.unless else unless
    return (catalog.EVALUATION if scope else "") + rest, beside, unless


def _preference(path: str) -> tuple[Any, ...]:
    """Sorts the key to keep first: the least nested, and then the shortest.

    A policy's own key outranks the total over all policies, so that its curve goes on when a second
    policy joins. A key that is RLlib's for certain outranks one that a user might report too.
    """
    is_total, may_be_own = "/__all_modules__/" in path, kind_of(path) is Kind.USER
    return path.count("/"), is_total, may_be_own, len(path), "episode_reward" in path, path
