"""The `include=`, `exclude=` and `noise=` options that loggers share."""

from collections.abc import Iterable

from .kinds import Kind, kind_of
from .patterns import Patterns


class Selection:
    """Says which keys a logger writes.

    A pattern matches a key's path, a group that the key is in, or `prefix` followed by the path.
    `noise=False` leaves out timers, worker health and Tune's bookkeeping, unless `include` names
    them.
    """

    def __init__(
        self,
        include: str | Iterable[str] = (),
        exclude: str | Iterable[str] = (),
        noise: bool = True,
        prefix: str = "",
    ) -> None:
        if not isinstance(noise, bool):
            raise TypeError(f"noise= takes True or False, not {noise!r}")
        self.include = Patterns(include, "include")
        self.exclude = Patterns(exclude, "exclude")
        self.noise = noise
        self.prefix = prefix
        #: Equal for equal options, so that their streams share what they work out per shape.
        self.identity = repr((self.include.globs, self.exclude.globs, noise, prefix))

    def selects(self, path: str) -> bool:
        names = (path, self.prefix + path)
        if self.exclude and any(map(self.exclude.match, names)):
            return False
        if self.include:
            return any(map(self.include.match, names))
        return self.noise or kind_of(path) not in (Kind.NOISE, Kind.BOOKKEEPING)
