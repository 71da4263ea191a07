"""Which keys a run charts, and under which tags."""

import re

from ...metrics.selection import Selection

SCALAR, HISTOGRAM, IMAGE, TEXT = "scalar", "histogram", "image", "text"

# Reached only when keys keep changing. Old keys are then forgotten, to keep memory flat.
MAX_REMEMBERED_TAGS = 10_000

_NOT_IN_RAYS_TAGS = re.compile(r"[^-/\w.]")


class Tags:
    """Shared by all trials of a run, so that their curves of one key land on one chart."""

    def __init__(self, selection: Selection) -> None:
        self.selection = selection
        #: The key and kind of data under each tag. TensorBoard shows one kind per tag.
        self.owners: dict[str, tuple[str, str]] = {}
        self.written: set[str] = set()
        self.dropped_mirrors: set[str] = set()

    def is_histogram(self, path: str) -> bool:
        return self.owners.get(self._rays_tag(path)) == (path, HISTOGRAM)

    def tag(self, path: str, kind: str) -> str:
        """Ray's tag for this key, unless another key or kind of data had it first."""
        tag = base = self._rays_tag(path)
        copy = 1
        while (owner := self.owners.setdefault(tag, (path, kind))) != (path, kind):
            if owner[0] == path:
                tag = f"{tag}/{kind}"
            else:
                copy += 1
                tag = f"{base}_{copy}"
        return tag

    def _rays_tag(self, path: str) -> str:
        return _NOT_IN_RAYS_TAGS.sub("_", self.selection.prefix + path).lstrip("/") or "_"


def is_respelt(path: str) -> bool:
    return bool(_NOT_IN_RAYS_TAGS.search(path))
