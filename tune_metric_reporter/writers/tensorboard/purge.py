"""Hides the points that a trial abandoned when it went back to a checkpoint.

TensorBoard has two loaders, and each needs its own signal:

- The Python loader drops all points at or beyond the step of a `SessionLog.START` event. It
  ignores the first such event of a run.
- The Rust loader, the default, ignores those events. It drops a tag's points at or beyond the
  step of that tag's next value. A tag that the next result lacks, such as an evaluation's, is
  therefore given an *eraser*: a record that this loader files under the tag, but cannot draw.
  It is no summary value, because a script that reads `value.simple_value` would take it for 0.
"""

from collections.abc import Iterable, Mapping

from . import wire
from .tags import MAX_REMEMBERED_TAGS

# Past this many entries, they are merged into one.
_MAX_GROUPS = 256


class WrittenTags:
    """The step of each tag's latest point in one trial. A step too high only costs an eraser."""

    def __init__(self) -> None:
        #: The step that is being written.
        self.step = 0
        # By tag, or by the set of tags that one template writes, to cost one entry per result.
        self._last_steps: dict[str | frozenset[str], int] = {}
        self._placeholders: dict[str, bytes] = {}

    def note(self, tags: str | frozenset[str]) -> None:
        if len(self._last_steps) > _MAX_GROUPS and tags not in self._last_steps:
            newest = _each(reversed(self._last_steps))[:MAX_REMEMBERED_TAGS]
            self._last_steps = {frozenset(newest): max(self._last_steps.values())}
        self._last_steps[tags] = self.step

    def inherit(self, last_steps: Mapping[str, int], placeholders: Mapping[str, bytes]) -> None:
        """Takes over the tags of earlier event files."""
        for tag, step in last_steps.items():
            self._last_steps[tag] = max(step, self._last_steps.get(tag, step))
        self._placeholders.update(placeholders)

    def reaching(self, step: int) -> set[str]:
        """The tags that have a point at `step` or beyond."""
        return set(_each(tags for tags, last in self._last_steps.items() if last >= step))

    def abandon(self, step: int) -> set[str]:
        """Returns `reaching(step)`, and notes that those points are gone."""
        abandoned = self.reaching(step)
        self._last_steps = {tags: min(last, step - 1) for tags, last in self._last_steps.items()}
        return abandoned

    def purge_records(self, wall_time: float, step: int, erased: Iterable[str]) -> bytes:
        """The records that make both loaders drop the points at `step` and beyond."""
        # A loader learns a tag's kind from its first value. Without the earlier files at hand,
        # that would be the eraser, so a placeholder of the right kind comes first.
        tags = sorted(erased)
        values = b"".join(self._placeholders.get(tag, b"") for tag in tags)
        placeholders = wire.summary_record(wall_time, step, values) if values else b""
        erasers = b"".join(wire.eraser_record(wall_time, step, tag) for tag in tags)
        return placeholders + erasers + wire.start_record(wall_time, step)

    def clear(self) -> None:
        self._last_steps.clear()


def _each(groups: Iterable[str | frozenset[str]]) -> list[str]:
    return [tag for group in groups for tag in ((group,) if isinstance(group, str) else group)]
