"""Flattens nested results to slash paths.

A trial's results keep their keys and value types: their *shape*. Whatever follows from those is
worked out once per shape, so that each result only has to hand over its values.
"""

from collections.abc import Callable, Collection, Container, Hashable, Iterator, Mapping, Sequence
from itertools import chain, count
from operator import itemgetter
from typing import Any, NamedTuple, TypeVar

from . import catalog
from .limits import MAX_DEPTH, MAX_VALUES, within_limits
from .numbers import is_stats

T = TypeVar("T")

# All cached shapes together describe about this many values.
_CACHE_BUDGET = 60_000
_SHAPE_OVERHEAD = 40
_ALIKE_SHAPES = 16
_KEY_SEPARATOR = "\0"


def picker(positions: Sequence[int]) -> Callable[[Sequence[Any]], Sequence[Any]]:
    """A function that takes the items at these positions, always as a sequence."""
    if len(positions) > 1:
        return itemgetter(*positions)
    return itemgetter(slice(positions[0], positions[0] + 1) if positions else slice(0))


class Shape:
    """The keys and value types of a result, one entry per value, in the result's own order."""

    def __init__(self, nodes: Sequence[Any]) -> None:
        leaves = list(_leaves(nodes))
        #: The dict keys that lead to each value.
        self.chains = [keys for _, keys in leaves]
        #: Slash paths. Where two values would share one, the later gets a suffix such as ` (2)`.
        self.paths = _distinct_paths(self.chains)
        self.types = [type(nodes[position]) for position, _ in leaves]
        self.position_of = {path: position for position, path in enumerate(self.paths)}
        self.pick_values = picker([position for position, _ in leaves])
        self.is_plain = not any(is_stats(t) or issubclass(t, Mapping) for t in set(self.types))
        self._derived: dict[Hashable, Any] = {}

    def derived(self, key: Hashable, build: Callable[["Shape"], T]) -> T:
        """Remembers `build(self)` under `key` for as long as this shape stays cached."""
        try:
            value: T = self._derived[key]
        except KeyError:
            value = self._derived[key] = build(self)
        return value


class Scan(NamedTuple):
    """A nested dict, taken apart."""

    shape: Shape
    #: In the order of `shape.paths`.
    values: Sequence[Any]
    #: What was left out for being past a limit, as a sentence for the user.
    problem: str | None = None


def _added_keys(result: Mapping[Any, Any]) -> list[Any]:
    aliases = result.get(catalog.ALIASES)
    return [catalog.ALIASES, *aliases] if isinstance(aliases, dict) else []


def _without(tree: Mapping[Any, Any], keys: Collection[Any]) -> dict[Any, Any]:
    rest = dict(tree)
    for key in keys:
        rest.pop(key, None)
    return rest


def as_reported(result: Mapping[Any, Any]) -> dict[Any, Any]:
    """A shallow copy of a result without the names that the resolver added."""
    return _without(result, _added_keys(result))


def scan(result: Mapping[Any, Any]) -> Scan:
    """Takes apart what a trial measured: its result without `config` and without aliases."""
    if catalog.ALIASES in result:
        return scan_tree(result, (catalog.CONFIG, *_added_keys(result)))
    return scan_tree(result, (catalog.CONFIG,))


def scan_tree(tree: Mapping[Any, Any], without: Collection[Any] = ()) -> Scan:
    """Takes apart any nested dict, but for some of its top-level keys."""
    scanned = _walk(_without(tree, without))
    if scanned is not None and scanned.shape.is_plain:
        return scanned
    plain, problem = within_limits(tree, without)
    scanned = _walk(plain)
    assert scanned is not None
    return scanned._replace(problem=problem)


def flatten(result: Mapping[Any, Any]) -> dict[str, Any]:
    """What a trial measured, by slash path."""
    shape, values, _ = scan(result)
    return dict(zip(shape.paths, values, strict=True))


def flatten_tree(tree: Mapping[Any, Any]) -> dict[str, Any]:
    """Everything in a nested dict, such as a config, by slash path."""
    shape, values, _ = scan_tree(tree)
    return dict(zip(shape.paths, values, strict=True))


class _ShapeCache:
    """Finds a shape by its keys and layout. Comparing them costs half as much as hashing them, so
    only a sample is hashed."""

    def __init__(self) -> None:
        self._by_sample: dict[tuple[Any, ...], list[tuple[Any, list[Any], Shape]]] = {}
        self._weight = 0

    def shape_of(self, keys: list[Any], layout: list[Any], nodes: list[Any]) -> Shape:
        spelling: str | list[Any]
        try:
            # One string is much quicker to compare than many that lie all over memory.
            spelling = _KEY_SEPARATOR.join(keys)
        except TypeError:
            # The keys 1, 1.0 and True are equal, but give different paths.
            spelling = [*map(type, keys), *keys]
        sample = (len(spelling), *keys[::-16], *layout[::-16])
        for known_spelling, known_layout, shape in self._by_sample.get(sample, ()):
            if known_layout == layout and known_spelling == spelling:
                return shape
        shape = Shape(nodes)
        # Other keys could be joined to the same string.
        if isinstance(spelling, str) and _KEY_SEPARATOR in "".join(keys):
            return shape
        if self._weight > _CACHE_BUDGET:
            self._by_sample.clear()
            self._weight = 0
        self._weight += min(len(nodes), _CACHE_BUDGET // 8) + _SHAPE_OVERHEAD
        alike = self._by_sample.get(sample, [])
        self._by_sample[sample] = [(spelling, layout, shape), *alike[: _ALIKE_SHAPES - 1]]
        return shape


_shapes = _ShapeCache()


class _TooDeepError(Exception):
    pass


def _walk(tree: dict[Any, Any]) -> Scan | None:
    """Lists a tree's nodes breadth first, and looks up their shape. None means past a limit.

    Every result passes through this loop, so it makes no Python call per value.
    """
    nodes: list[Any] = [tree]
    keys: list[Any] = []
    # The size of each dict, and the type of each other value.
    layout: list[Any] = []
    most_nodes = MAX_VALUES + 1
    for node in nodes:
        if type(node) is not dict:
            layout.append(type(node))
            continue
        layout.append(len(node))
        if node:
            keys += node
            nodes += node.values()
            if len(nodes) > most_nodes:
                return None
    try:
        shape = _shapes.shape_of(keys, layout, nodes)
    except _TooDeepError:
        return None
    return Scan(shape, shape.pick_values(nodes))


def _leaves(nodes: Sequence[Any]) -> Iterator[tuple[int, tuple[Any, ...]]]:
    """Turns `_walk`'s order back into the result's own: (position, chain of keys)."""
    positions = count(1)
    children = {
        at: list(zip(node, positions, strict=False))
        for at, node in enumerate(nodes)
        if type(node) is dict
    }

    def descend(branch: int, parents: tuple[Any, ...]) -> Iterator[tuple[int, tuple[Any, ...]]]:
        if len(parents) >= MAX_DEPTH:
            raise _TooDeepError
        for key, position in children[branch]:
            if position in children:
                yield from descend(position, (*parents, key))
            else:
                yield position, (*parents, key)

    return descend(0, ())


def key_text(key: Any) -> str:
    """A dict key as it is written in every path and log. A `(str, Enum)` member gives its value."""
    return str.__str__(key) if isinstance(key, str) else str(key)


def numbered(name: str, taken: Container[str]) -> str:
    """`name` if it is free, else the first of `name (2)`, `name (3)`, ... that is."""
    choices = chain([name], (f"{name} ({number})" for number in count(2)))
    return next(choice for choice in choices if choice not in taken)


def value_at(tree: Any, path: str, default: Any = None) -> Any:
    """The value at a slash path. Keys may hold slashes, be numbers, or index a list."""
    if isinstance(tree, list | tuple):
        tree = dict(enumerate(tree))
    if not isinstance(tree, Mapping):
        return default
    if path in tree:
        return tree[path]
    for key, branch in tree.items():
        text = key_text(key)
        if text == path:
            return branch
        if path.startswith(text + "/"):
            found = value_at(branch, path[len(text) + 1 :], default)
            if found is not default:
                return found
    return default


def _distinct_paths(chains: Sequence[tuple[Any, ...]]) -> list[str]:
    paths = ["/".join(map(key_text, keys)) for keys in chains]
    taken = set(paths)
    if len(taken) < len(paths):
        claimed = set()
        # The most nested value keeps the path, as it does in Ray's flat result.
        for position in sorted(range(len(paths)), key=lambda at: -len(chains[at])):
            if paths[position] in claimed:
                paths[position] = numbered(paths[position], taken)
                taken.add(paths[position])
            claimed.add(paths[position])
    return paths
