"""Spells a metric's name the way each RLlib version does."""

import re
from functools import lru_cache

from . import catalog
from .kinds import split_evaluation

_PLACEHOLDERS = {"stat": "mean|min|max", "policy": "[^/]+", "name": ".+"}


def _templates(family: tuple[str, ...]) -> list[str]:
    spelled = (t.replace("<episodes>/", group) for group in catalog.EPISODE_GROUPS for t in family)
    return list(dict.fromkeys(spelled))


def _pattern(template: str) -> str:
    return template.format_map({key: f"(?P<{key}>{rule})" for key, rule in _PLACEHOLDERS.items()})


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
            found += [scope + template.format_map(match.groupdict()) for template in family]
    if name in catalog.HEADERS:
        found.append(scope + rest)
    return tuple(dict.fromkeys(found))
