"""The errors of metric names."""

from collections.abc import Sequence

from .notices import quoted

_LISTED = 6


class MetricError(ValueError):
    """A metric name does not mean exactly one key of a result."""

    def __init__(
        self,
        name: str,
        candidates: Sequence[str] = (),
        asker: str | None = None,
        source: str = "the result holds",
    ) -> None:
        super().__init__(name, list(candidates), asker, source)
        self.name = name
        #: The keys that the name matches, or else the nearest ones.
        self.candidates = list(candidates)
        self._subject = asker or quoted(name)
        self._source = source

    def asked_by(self, asker: str, source: str) -> "MetricError":
        """The same error, naming who used the name and where it was looked for."""
        return type(self)(self.name, self.candidates, asker, source)

    def _listed(self, joint: str) -> str:
        names = [quoted(name) for name in self.candidates[:_LISTED]]
        if len(self.candidates) > _LISTED:
            names.append(f"{len(self.candidates) - _LISTED} more")
        return f" {joint} ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


class MetricNotFoundError(MetricError):
    def __str__(self) -> str:
        hint = f" Did you mean {self._listed('or')}?" if self.candidates else ""
        return f"{self._subject} matches nothing that {self._source}.{hint}"


class AmbiguousMetricError(MetricError):
    def __str__(self) -> str:
        return (
            f"{self._subject} matches several keys that {self._source}: {self._listed('and')}."
            " Give more of the path."
        )
