"""Tells the user's own keys in a result from Tune's and RLlib's."""

import re
from collections.abc import Iterable
from enum import Enum
from functools import lru_cache

from . import catalog


class Kind(Enum):
    BOOKKEEPING = "bookkeeping"
    NOISE = "noise"
    BUILT_IN = "built-in"
    USER = "user"


def any_of(patterns: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(f"(?:{pattern})" for pattern in patterns))


_NOISE = any_of(catalog.NOISE)
_BUILT_IN = any_of(catalog.BUILT_IN)
_POLICY_REWARD = re.compile(catalog.POLICY_REWARD)


def split_evaluation(path: str) -> tuple[str, str]:
    """Returns the evaluation group, such as `evaluation/`, or an empty string; and the rest."""
    if not path.startswith(catalog.EVALUATION_GROUPS):
        return "", path
    group, slash, rest = path.partition("/")
    return group + slash, rest


@lru_cache(maxsize=4096)
def kind_of(path: str) -> Kind:
    if path in catalog.BOOKKEEPING:
        return Kind.BOOKKEEPING
    _, rest = split_evaluation(path)
    # RLlib puts only the user's values there, whatever they are called.
    if "custom_metrics/" in rest:
        return Kind.USER
    if _NOISE.fullmatch(rest):
        return Kind.NOISE
    return Kind.BUILT_IN if _BUILT_IN.fullmatch(rest) else Kind.USER


def rewarded_policy(path: str) -> str | None:
    """The policy whose mean training reward this key holds, if it holds one."""
    match = None if split_evaluation(path)[0] else _POLICY_REWARD.fullmatch(path)
    return match["policy"] if match else None
