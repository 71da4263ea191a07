"""Judges which keys look like a name. Similarity suggests and warns; it never resolves."""

import re
from collections.abc import Collection
from difflib import SequenceMatcher
from heapq import nsmallest

from . import catalog
from .kinds import Kind, kind_of, split_evaluation
from .renames import FIXED_NAMES, spellings

_SUGGESTIONS = 3
# A suggestion is shown only if it is about as good as the best one.
_SUGGESTION_MARGIN = 0.05
_TYPO_SIMILARITY = 0.75


def nearest(name: str, paths: Collection[str]) -> list[str]:
    """The few keys most like `name`, best first."""
    for header in catalog.HEADERS:
        keys = [key for key in spellings(header) if key in paths]
        # The new stack has no count of trained steps like the old one's. Sampled steps are nearest.
        is_trained_steps = header == "ts" and name.startswith("num_env_steps_trained")
        if keys and (is_trained_steps or _is_typo(_words(name), _words(header))):
            return keys[:1]
    if meant := misspelt_key(name, paths):
        return [meant]
    ending = name.rpartition("/")[2].lower()
    matcher = SequenceMatcher(b=ending)

    def distance(path: str) -> float:
        matcher.set_seq1(path.rpartition("/")[2].lower())
        other_scope = split_evaluation(path)[0] != split_evaluation(name)[0]
        unlikely = kind_of(path) in (Kind.NOISE, Kind.BOOKKEEPING)
        return 0.1 * other_scope + 0.2 * unlikely - matcher.ratio()

    metrics = (path for path in paths if not path.startswith(catalog.CONFIG + "/"))
    best = nsmallest(_SUGGESTIONS, ((distance(path), len(path), path) for path in metrics))
    sure = bool(best) and best[0][0] < -_TYPO_SIMILARITY
    return [path for far, _, path in best if not sure or far <= best[0][0] + _SUGGESTION_MARGIN]


def misspelt_key(name: str, paths: Collection[str]) -> str | None:
    """The key that `name` is a typo for, as opposed to a metric that has yet to come."""
    scope, rest = split_evaluation(name)
    if rest in FIXED_NAMES or name in catalog.HEADERS:
        return None
    words = _words(name)
    known = ((scope + fixed, key) for fixed in sorted(FIXED_NAMES) for key in spellings(fixed))
    for spelling, key in known:
        if scope + key in paths and _is_typo(words, _words(spelling)):
            return scope + key
    for path in sorted(paths, key=len):
        if path not in catalog.BOOKKEEPING and (not scope or path.startswith(scope)):
            segments = path.split("/")
            endings = ("/".join(segments[start:]) for start in range(len(segments)))
            if any(_is_typo(words, _words(end)) for end in endings if end != name):
                return path
    return None


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.lower())


def _is_typo(typed: list[str], real: list[str]) -> bool:
    if "".join(typed) == "".join(real):
        return bool(typed)
    if len(typed) != len(real):
        return False
    differing = [(a, b) for a, b in zip(typed, real, strict=True) if a != b]
    if len(differing) != 1:
        return False
    short, long = sorted(differing[0], key=len)
    # top1 and top5, mean and median are different words, not typos.
    if not (short + long).isalpha() or len(short) < 3 or len(long) - len(short) > 1:
        return False
    if sorted(short) == sorted(long) or long.startswith(short):
        return True
    # So are test and text, mae and mape: short words are too alike.
    is_alike = SequenceMatcher(a=short, b=long).ratio() >= _TYPO_SIMILARITY
    return len(long) > 4 and (short[0] == long[0] or len(short) > 5) and is_alike
