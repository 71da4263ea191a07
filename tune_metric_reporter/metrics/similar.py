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
_SLIP_SIMILARITY = 0.75


def nearest(name: str, paths: Collection[str]) -> list[str]:
    """The few keys most like `name`, best first."""
    for header in catalog.HEADERS:
        keys = [key for key in spellings(header) if key in paths]
        if keys and _is_slip(_words(name), _words(header)):
            return keys[:1]
    if slip := misspelt_key(name, paths):
        return [slip]
    ending = name.rpartition("/")[2].lower()
    matcher = SequenceMatcher(b=ending)

    def distance(path: str) -> float:
        matcher.set_seq1(path.rpartition("/")[2].lower())
        other_scope = split_evaluation(path)[0] != split_evaluation(name)[0]
        unlikely = kind_of(path) in (Kind.NOISE, Kind.BOOKKEEPING)
        return 0.1 * other_scope + 0.2 * unlikely - matcher.ratio()

    metrics = (path for path in paths if not path.startswith(catalog.CONFIG + "/"))
    best = nsmallest(_SUGGESTIONS, ((distance(path), len(path), path) for path in metrics))
    sure = bool(best) and best[0][0] < -_SLIP_SIMILARITY
    return [path for far, _, path in best if not sure or far <= best[0][0] + _SUGGESTION_MARGIN]


def misspelt_key(name: str, paths: Collection[str]) -> str | None:
    """The key that `name` is a typing slip for, as opposed to a metric that has yet to come."""
    scope, rest = split_evaluation(name)
    if rest in FIXED_NAMES or name in catalog.HEADERS:
        return None
    words = _words(name)
    known = ((scope + fixed, key) for fixed in sorted(FIXED_NAMES) for key in spellings(fixed))
    for spelling, key in known:
        if scope + key in paths and _is_slip(words, _words(spelling)):
            return scope + key
    for path in sorted(paths, key=len):
        if split_evaluation(path)[0] == scope or not scope:
            segments = path.split("/")
            endings = ("/".join(segments[start:]) for start in range(len(segments)))
            if any(_is_slip(words, _words(end)) for end in endings if end != name):
                return path
    return None


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.lower())


def _is_slip(typed: list[str], real: list[str]) -> bool:
    if "".join(typed) == "".join(real):
        return bool(typed)
    if len(typed) != len(real):
        return False
    differing = [(a, b) for a, b in zip(typed, real, strict=True) if a != b]
    if len(differing) != 1:
        return False
    a, b = differing[0]
    # top1 and top5, test and best, mean and median are different words, not slips.
    return (
        a.isalpha()
        and b.isalpha()
        and (a[0] == b[0] or sorted(a) == sorted(b) or min(len(a), len(b)) > 5)
        and abs(len(a) - len(b)) <= 1
        and min(len(a), len(b)) > 2
        and (sorted(a) == sorted(b) or SequenceMatcher(a=a, b=b).ratio() >= _SLIP_SIMILARITY)
    )
