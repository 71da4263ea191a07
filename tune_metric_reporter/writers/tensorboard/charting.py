"""What all trials of a run share."""

from collections.abc import Iterable
from weakref import WeakKeyDictionary

from ...metrics.flatten import Shape
from ...metrics.names import Names
from ...metrics.notices import Notices
from ...metrics.selection import Selection
from ...metrics.stream import TrialStream
from .plan import Plan, Planner
from .tags import Tags


class Charting:
    """A run's options, tags and plans. The arguments are those of `DedupTBLogger`."""

    def __init__(
        self,
        include: str | Iterable[str] = (),
        exclude: str | Iterable[str] = (),
        prefix: str = "ray/tune",
        step: str | None = None,
        noise: bool = True,
    ) -> None:
        if not isinstance(prefix, str):
            raise TypeError(f'prefix= takes a string, such as "ray/tune" or "", not {prefix!r}')
        prefix = prefix.strip("/") + "/" if prefix.strip("/") else ""
        self.tags = Tags(Selection(include, exclude, noise, prefix))
        self.step = step
        self.notices = Notices()
        self._names = Names()
        self._planner = Planner(self.tags)
        # Each plan goes when its shape leaves the cache.
        self._plans: WeakKeyDictionary[Shape, Plan] = WeakKeyDictionary()
        self.new_stream()  # Refuses a bad `step` now, rather than once the run has started.

    @property
    def tag_count(self) -> int:
        return len(self.tags.written)

    @property
    def mirror_count(self) -> int:
        return len(self.tags.dropped_mirrors)

    def new_stream(self) -> TrialStream:
        selection = self.tags.selection
        return TrialStream(
            self._names, step=self.step, selection=selection, notices=self.notices, keeps_last=False
        )

    def plan_for(self, shape: Shape) -> Plan:
        plan = self._plans.get(shape)
        if plan is None:
            plan = self._plans[shape] = self._planner.plan(shape)
        return plan
