"""Spells a metric's name the way each RLlib version does."""

import re
from functools import lru_cache

from . import catalog
from .kinds import split_evaluation

_PLACEHOLDERS = {"stat": "mean|min|max", "policy": "[^/]+", "name": ".+"}


def _templates(family: tuple[str, ...]) -> list[str]:
    """Spells out each `<...>/`. All names come in the first place before any in the second."""
    templates = list(family)
    for mark, places in catalog.PLACES.items():
        templates = [template.replace(mark, place) for place in places for template in templates]
    return list(dict.fromkeys(templates))


def _pattern(template: str) -> str:
    return template.format_map({key: f"(?P<{key}>{rule})" for key, rule in _PLACEHOLDERS.items()})


_MINIBATCH_STEPS = re.compile(catalog.MINIBATCH_STEPS)
_FAMILIES = [_templates(family) for family in catalog.RENAMES]
_PATTERNS = [[_pattern(template) for template in family] for family in _FAMILIES]

#: The names that the catalog spells out in full.
FIXED_NAMES = frozenset(
    template.format(stat=stat)
    for family in _FAMILIES
    for template in family
    if "{name}" not in template and "{policy}" not in template
    for stat in _PLACEHOLDERS["stat"].split("|")
)


@lru_cache(maxsize=1024)
def spellings(name: str) -> tuple[str, ...]:
    """Every key known to mean `name`, the most trustworthy first; empty for an unknown name."""
    scope, rest = split_evaluation(catalog.HEADERS.get(name, name))
    found = []
    for family, patterns in zip(_FAMILIES, _PATTERNS, strict=True):
        if match := next(filter(None, (re.fullmatch(p, rest) for p in patterns)), None):
            found += [template.format_map(match.groupdict()) for template in family]
    if name in catalog.HEADERS:
        found.append(rest)
    found = [key for key in found if key == rest or not _MINIBATCH_STEPS.fullmatch(key)]
    scopes = catalog.EVALUATION_GROUPS if scope else [""]
    return tuple(dict.fromkeys(scope + key for scope in scopes for key in found))
