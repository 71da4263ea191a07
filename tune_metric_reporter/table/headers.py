"""Gives columns short, distinct headers, and turns a header back into its keys."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import lru_cache

from ..metrics import catalog
from ..metrics.errors import AmbiguousMetricError, MetricNotFoundError
from ..metrics.flatten import numbered
from ..metrics.kinds import rewarded_policy, split_evaluation
from ..metrics.names import Names
from ..metrics.patterns import Patterns
from ..metrics.suggestions import nearest

PARAMETER_PREFIX = catalog.CONFIG + "/"

# A header keeps the group that says which data a value was measured on, such as `train` or `val_0`,
# and the one that says which statistic it is, as in `steps_mean/<policy>`.
_KEPT_GROUP = re.compile(
    r"(?:train(?:ing)?|val(?:id(?:ation)?)?|dev|test|eval|holdout)(?![a-z]).*"
    r"|.+_(?:mean|min|max|count)",
    re.IGNORECASE,
)


def distinct_headers(
    labels: Sequence[str | None], paths: Sequence[str], leads_to: Callable[[str, str], bool]
) -> list[str]:
    """Each column's label if it has one, else the shortest ending that no other column shares.

    `leads_to(ending, path)` says whether an ending, used as a name, would mean that path.
    """
    headers: dict[int, str] = {}
    taken: set[str] = set()
    for at, label in enumerate(labels):
        if label is not None:
            taken.add(headers.setdefault(at, numbered(label, taken)))
    choices = {at: list(_short_forms(path)) for at, path in enumerate(paths) if at not in headers}
    uses = Counter(
        ending for at in choices for ending in {*_scoped_endings(paths[at]), *choices[at]}
    )
    for at, forms in choices.items():
        free = (f for f in forms if uses[f] == 1 and f not in taken and leads_to(f, paths[at]))
        taken.add(headers.setdefault(at, numbered(next(free, forms[-1]), taken)))
    return [headers[at] for at in range(len(labels))]


def endings(path: str) -> list[str]:
    """`c`, `b/c` and `a/b/c` for the path `a/b/c`."""
    segments = path.split("/")
    return ["/".join(segments[start:]) for start in reversed(range(len(segments)))]


def _scoped_endings(path: str) -> list[str]:
    scope, rest = split_evaluation(path)
    return [f"eval {ending}" if scope else ending for ending in endings(rest)]


def _short_forms(path: str) -> Iterator[str]:
    if path in catalog.TUNE_HEADERS:
        yield catalog.TUNE_HEADERS[path]
    # A validation or evaluation value must never pass for the training value of the same name.
    groups = split_evaluation(path)[1].split("/")[:-1]
    is_metric = not path.startswith(PARAMETER_PREFIX)
    kept = [at for at, group in enumerate(groups) if is_metric and _KEPT_GROUP.fullmatch(group)]
    *shorter, whole = _scoped_endings(path)[len(groups) - kept[0] if kept else 0 :]
    # A bare index or percentile says nothing.
    yield from (form for form in shorter if any(map(str.isalpha, form.removeprefix("eval "))))
    yield whole


@lru_cache(maxsize=4096)
def policy_header(path: str) -> str | None:
    policy = rewarded_policy(path)
    return policy and f"{policy} reward"


def header_aliases(paths: Iterable[str]) -> dict[str, str]:
    """The headers that are not an ending of their key, each with a name for that key."""
    aliases: dict[str, str] = {}
    for path in paths:
        scope, rest = split_evaluation(path)
        if scope:
            aliases |= {f"eval {ending}": scope + ending for ending in endings(rest)}
        elif header := policy_header(path):
            aliases.setdefault(header, path)
    return {header: name for header, name in aliases.items() if header not in catalog.HEADERS}


def is_glob(name: str) -> bool:
    return "*" in name or "?" in name


def globbed(glob: str, paths: Iterable[str]) -> list[str]:
    """The paths of which a glob matches the header, an ending or a group."""
    matches = Patterns(glob, "columns").match
    return [
        path
        for path in paths
        if any(map(matches, [*endings(path), *_short_forms(path), policy_header(path) or path]))
    ]


def parameters_named(name: str, paths: Collection[str]) -> list[str]:
    """The paths in a config that a name may mean: itself, else those that end with it."""
    exact = [path for path in (name, name.removeprefix(PARAMETER_PREFIX)) if path in paths]
    return exact[:1] or [path for path in paths if path.endswith("/" + name)]


def keys_named(
    name: str, paths: Collection[str], parameters: Collection[str] = (), names: Names | None = None
) -> list[str]:
    """The keys that a metric's name, a table's header or a glob means. Only a glob gives several.

    A parameter comes back as `config/<path>`, and only if no metric has that name.

    >>> keys_named("main reward", ["env_runners/policy_reward_mean/main"])
    ['env_runners/policy_reward_mean/main']
    >>> keys_named("lr", ["loss"], parameters=["optimizer/lr"])
    ['config/optimizer/lr']
    """
    paths = dict.fromkeys(paths)
    names = Names(header_aliases(paths) | (names.aliases if names else {}))
    if key := names.key_among(name, paths):
        return [key]
    prefixed = [PARAMETER_PREFIX + path for path in parameters]
    if is_glob(name) and (keys := globbed(name, paths) or globbed(name, prefixed)):
        return keys
    keys = list(names.keys(name)) or [
        PARAMETER_PREFIX + path for path in parameters_named(name, parameters)
    ]
    if len(keys) > 1:
        raise AmbiguousMetricError(name, keys)
    if not keys:
        raise MetricNotFoundError(name, nearest(names.aliases.get(name, name), paths))
    return keys
