"""Finds the key that a metric name means: in one result, and for the length of a run."""

import re
from collections.abc import Collection, Mapping
from enum import IntEnum
from typing import Any, NamedTuple

from . import catalog
from .errors import AmbiguousMetricError, MetricError, MetricNotFoundError
from .flatten import Shape, flatten, flatten_tree
from .kinds import any_of, split_evaluation
from .mirrors import mirror_groups
from .renames import FIXED_NAMES, spellings
from .suggestions import nearest
from .totals import summed_group

_RLLIB_GROUPS = any_of(catalog.RLLIB_GROUPS)
_RLLIB_KEY = re.compile(catalog.RLLIB_KEY)
_MINIBATCH_STEPS = re.compile(catalog.MINIBATCH_STEPS)


class Certainty(IntEnum):
    """How a name led to a key, the weakest way first."""

    #: Tune's own header for a key, such as `loss` for `mean_loss`.
    HEADER = 1
    #: An ending inside the user's own nesting, such as `accuracy` for `train/accuracy`.
    ENDING = 2
    #: An ending that leaves out only RLlib's groups. From here up, a name is sure.
    RLLIB_ENDING = 3
    RENAME = 4
    EXACT = 5


class Match(NamedTuple):
    #: None, the one, or several if the name is ambiguous.
    keys: tuple[str, ...] = ()
    certainty: int = 0


def resolve_metric(name: str, result: Mapping[Any, Any]) -> str:
    """Returns the slash path of the value that `name` means in a nested or flat result.

    Tries the exact path, then what other RLlib versions call the metric, then a unique path
    ending. Raises `AmbiguousMetricError` or `MetricNotFoundError`, with the nearest keys.

    >>> resolve_metric("episode_reward_mean", {"env_runners": {"episode_return_mean": 41.5}})
    'env_runners/episode_return_mean'
    """
    if not isinstance(name, str):
        raise TypeError(f"A metric name is a string, not {type(name).__name__}: {name!r}")
    name = logged_aliases(result).get(name, name)
    is_parameter = name.startswith(catalog.CONFIG + "/")
    return resolve_among(name, flatten_tree(result) if is_parameter else flatten(result))


def logged_aliases(result: Mapping[Any, Any]) -> Mapping[str, str]:
    """The names that the resolver added to a result, each with the key that it stood for."""
    aliases = result.get(catalog.ALIASES)
    return aliases if isinstance(aliases, dict) else {}


def resolve_among(name: str, paths: Collection[str]) -> str:
    """`resolve_metric` for a result's slash paths. Pass a set or a dict."""
    found = matches(name, paths)
    if len(found) > 1:
        raise AmbiguousMetricError(name, found)
    if not found:
        raise MetricNotFoundError(name, nearest(name, paths))
    return found[0]


def matches(name: str, paths: Collection[str]) -> list[str]:
    """The keys that `name` may mean: none, the one, or several if it is ambiguous."""
    keys, certainty = match(name, paths)
    return list(keys) if certainty >= Certainty.ENDING else []


def match(name: str, paths: Collection[str]) -> Match:
    """The keys that `name` leads to in the most certain way that leads to any."""
    if name in paths:
        return Match((name,), Certainty.EXACT)
    if key := renamed(name, paths) or summed_group(name, paths):
        return Match((key,), Certainty.RENAME)
    scope, rest = split_evaluation(name)
    ending = "/" + rest
    scopes = catalog.EVALUATION_GROUPS if scope else ""
    found = [p for p in paths if p.endswith(ending) and p.startswith(scopes) and _shortens(p, name)]
    if not found:
        headed = [k for k, header in catalog.TUNE_HEADERS.items() if header == name and k in paths]
        return Match(tuple(headed), Certainty.HEADER if headed else 0)
    sure = [p for p in found if _RLLIB_GROUPS.fullmatch(split_evaluation(p)[1][: -len(rest)])]
    is_sure = bool(sure) and is_from_rllib(paths)
    found = sure if is_sure else found
    mirrors = {path for group in mirror_groups(found) for path in group[1:]}
    keys = tuple(path for path in found if path not in mirrors)
    return Match(keys, Certainty.RLLIB_ENDING if is_sure else Certainty.ENDING)


def renamed(name: str, paths: Collection[str]) -> str | None:
    """The catalog's most trustworthy key for `name`, even if `name` is itself there."""
    return next((key for key in spellings(name) if key in paths), None)


def is_from_rllib(paths: Collection[str]) -> bool:
    return any(_RLLIB_KEY.fullmatch(split_evaluation(path)[1]) for path in paths)


def is_same_metric(first: str, second: str) -> bool:
    """Whether two keys are one metric, as two RLlib versions call it."""
    return first == second or (first in spellings(second) and second in spellings(first))


def _shortens(path: str, name: str) -> bool:
    """Whether `name`, which `path` ends with, may stand for it."""
    inner = split_evaluation(path)[1] if split_evaluation(name)[0] else path
    dropped = set(inner.split("/")[:-1]) - set(name.split("/"))
    if path.startswith(catalog.CONFIG + "/") or not dropped.isdisjoint(catalog.SEPARATE_GROUPS):
        return False
    if _MINIBATCH_STEPS.fullmatch(path):
        return False
    # Two catalogued names that are not renames of each other are different quantities.
    return not {split_evaluation(path)[1], split_evaluation(name)[1]} <= FIXED_NAMES


class Names:
    """What names mean in one run. Give all its trials' streams the same object.

    A name keeps one meaning, whichever keys a single result holds. Once `accuracy` has been
    reported, `train/accuracy` never stands in for it again. If one trial reports `x/acc` and
    another `y/acc`, then `acc` is ambiguous, and means nothing until a surer key turns up.

    Args:
        aliases: The user's own names, as {name: metric}.
        sure: Whether to accept only the names that are sure enough to stop a trial by.
    """

    def __init__(self, aliases: Mapping[str, str] | None = None, *, sure: bool = False) -> None:
        self.aliases = dict(aliases or {})
        self._least = Certainty.RLLIB_ENDING if sure else Certainty.HEADER
        self._meanings: dict[str, Match] = {}

    def learn_aliases(self, result: Mapping[Any, Any]) -> None:
        """Accepts the names that the run which logged this result was given."""
        for name, key in logged_aliases(result).items():
            self.aliases.setdefault(name, str(key))

    def learn_shape(self, shape: Shape) -> None:
        """Lets a new shape of result change what the names mean that have been asked for."""
        for name in list(self._meanings):
            self.key_in(name, shape)

    def key_in(self, name: str, shape: Shape) -> str | None:
        """The key that `name` means in results of this shape. May change the name's meaning."""
        target = self.aliases.get(name)
        paths = shape.position_of
        found = shape.derived((match, name, target), lambda _: _match(name, target, paths))
        return self._accept(name, found)

    def key_among(self, name: str, paths: Collection[str]) -> str | None:
        """`key_in` for any set or dict of paths, which is slower."""
        return self._accept(name, _match(name, self.aliases.get(name), paths))

    def _accept(self, name: str, found: Match) -> str | None:
        held = self._meanings.get(name)
        if found != held:
            if found.certainty < self._least:
                return None
            if held is None or found.certainty > held.certainty:
                self._meanings[name] = found
            elif not all(self.means(name, key) for key in found.keys):
                if found.certainty == held.certainty:
                    keys = tuple(dict.fromkeys(held.keys + found.keys))
                    self._meanings[name] = Match(keys, held.certainty)
                return None
        return found.keys[0] if len(found.keys) == 1 else None

    def keys(self, name: str) -> tuple[str, ...]:
        """What `name` means so far: no key, the one, or several if it is ambiguous."""
        return self._meanings.get(name, Match()).keys

    def means(self, name: str, key: str) -> bool:
        """Whether a value read under `key` still counts for `name`, given all results so far."""
        keys = self.keys(name)
        return len(keys) == 1 and is_same_metric(keys[0], key)

    def error(self, name: str, paths: Collection[str]) -> MetricError | None:
        """Why `name` means no single key so far, with suggestions from `paths`."""
        keys, target = self.keys(name), self.aliases.get(name, name)
        if len(keys) > 1:
            return AmbiguousMetricError(target, keys)
        if not keys:
            return MetricNotFoundError(target, matches(target, paths) or nearest(target, paths))
        return None


def _match(name: str, alias_target: str | None, paths: Collection[str]) -> Match:
    if alias_target is None or name in paths:
        return match(name, paths)
    keys, certainty = match(alias_target, paths)
    # A key of the alias's own name outranks it.
    return Match(keys, min(certainty, Certainty.RENAME))
