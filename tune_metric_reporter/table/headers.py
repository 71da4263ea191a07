"""Gives columns short, distinct headers."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count

from ..metrics import catalog
from ..metrics.kinds import split_evaluation


def distinct_headers(labels: Sequence[str | None], paths: Sequence[str]) -> list[str]:
    """Each column's label if it has one, else the shortest ending that no other column shares."""
    taken: set[str] = set()
    headers = [None if label is None else _unused(label, taken) for label in labels]
    choices = {at: list(_endings(path)) for at, path in enumerate(paths) if headers[at] is None}
    uses = Counter(ending for endings in choices.values() for ending in set(endings))
    for at, endings in choices.items():
        free = (ending for ending in endings if uses[ending] == 1 and ending not in taken)
        headers[at] = _unused(next(free, endings[-1]), taken)
    return [header or "" for header in headers]


def _endings(path: str) -> Iterator[str]:
    if path in catalog.TUNE_HEADERS:
        yield catalog.TUNE_HEADERS[path]
    # An evaluation value must never pass for the training value of the same name.
    scope, rest = split_evaluation(path)
    segments = rest.split("/")
    for start in reversed(range(len(segments))):
        ending = "/".join(segments[start:])
        # A bare index or percentile says nothing.
        if start == 0 or any(map(str.isalpha, ending)):
            yield f"eval {ending}" if scope else ending


def _unused(header: str, taken: set[str]) -> str:
    if header in taken:
        header = next(f"{header} ({n})" for n in count(2) if f"{header} ({n})" not in taken)
    taken.add(header)
    return header
