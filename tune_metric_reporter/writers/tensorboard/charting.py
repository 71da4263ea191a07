"""What a run charts, and under which tags."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from ...metrics.flatten import Shape
from ...metrics.notices import Notices
from ...metrics.patterns import Patterns

if TYPE_CHECKING:
    from .plan import Plan

SCALAR, HISTOGRAM, IMAGE, TEXT = "scalar", "histogram", "image", "text"

# Reached only when keys keep changing. Old keys are then forgotten, to keep memory flat.
MAX_REMEMBERED_TAGS = 10_000

_NOT_IN_RAYS_TAGS = re.compile(r"[^-/\w.]")


def is_respelt(path: str) -> bool:
    return bool(_NOT_IN_RAYS_TAGS.search(path))


class Charting:
    """The options and tags that all trials of a run share."""

    def __init__(
        self,
        include: str | Iterable[str] = (),
        exclude: str | Iterable[str] = (),
        prefix: str = "ray/tune",
        step: str | None = None,
    ) -> None:
        if not isinstance(prefix, str):
            raise TypeError(f'prefix= takes a string, such as "ray/tune" or "", not {prefix!r}')
        if not isinstance(step, str | None) or step == "":
            raise TypeError(f'step= takes the name of a metric, such as "epoch", not {step!r}')
        self._include = Patterns(include, "include")
        self._exclude = Patterns(exclude, "exclude")
        self._prefix = prefix.strip("/") + "/" if prefix.strip("/") else ""
        self.step = step
        self.notices = Notices()
        #: The key and kind of data under each tag. TensorBoard shows one kind a tag.
        self.owners: dict[str, tuple[str, str]] = {}
        #: What the plans have made of each key and type.
        self.decided: dict[tuple[str, type], bytes | None] = {}
        #: Each tag written, or its encoding.
        self.written_tags: set[str | bytes] = set()
        self.dropped_mirrors: set[str] = set()
        #: Each goes when its shape leaves the cache.
        self.plans: WeakKeyDictionary[Shape, Plan] = WeakKeyDictionary()

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy has the same options, and has charted nothing."""
        return Charting, (self._include.globs, self._exclude.globs, self._prefix, self.step)

    @property
    def tag_count(self) -> int:
        return len(self.written_tags)

    @property
    def mirror_count(self) -> int:
        return len(self.dropped_mirrors)

    def selects(self, path: str) -> bool:
        """Whether `include` and `exclude` let a key through. They match its path or its tag."""
        if not self._include and not self._exclude:
            return True
        names = (path, self._prefix + path)
        included = not self._include or any(map(self._include.match, names))
        return included and not any(map(self._exclude.match, names))

    def rays_tag(self, path: str) -> str:
        return _NOT_IN_RAYS_TAGS.sub("_", self._prefix + path).lstrip("/") or "_"

    def is_histogram(self, path: str) -> bool:
        return self.owners.get(self.rays_tag(path)) == (path, HISTOGRAM)

    def tag(self, path: str, kind: str) -> str:
        """Ray's tag for this key, unless another key or kind of data had it first."""
        tag = base = self.rays_tag(path)
        copy = 1
        while (owner := self.owners.setdefault(tag, (path, kind))) != (path, kind):
            if owner[0] == path:
                tag = f"{tag}/{kind}"
            else:
                copy += 1
                tag = f"{base}_{copy}"
        return tag

    def make_room(self, keys: int) -> None:
        """Call before tagging a result of this many keys."""
        if len(self.decided) > MAX_REMEMBERED_TAGS + 2 * keys:
            for remembered in (self.decided, self.owners, self.written_tags, self.dropped_mirrors):
                remembered.clear()
