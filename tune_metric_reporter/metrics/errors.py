"""The errors of metric names."""

from collections.abc import Sequence

from .notices import quoted

_LISTED = 6


class MetricError(ValueError):
    """A metric name does not mean exactly one key of a result. Catch this for either cause.

    >>> from tune_metric_reporter import resolve_metric
    >>> try:
    ...     resolve_metric("accuracy", {"loss": 0.3})
    ... except MetricError as error:
    ...     print(error.name)
    accuracy
    """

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
    """No key matches the name. `candidates` are the nearest ones.

    >>> from tune_metric_reporter import resolve_metric
    >>> try:
    ...     resolve_metric("val_los", {"val_loss": 0.3})
    ... except MetricNotFoundError as error:
    ...     print(error)
    "val_los" matches nothing that the result holds. Did you mean "val_loss"?
    """

    def __str__(self) -> str:
        hint = f" Did you mean {self._listed('or')}?" if self.candidates else ""
        return f"{self._subject} matches nothing that {self._source}.{hint}"


class AmbiguousMetricError(MetricError):
    """Several keys match the name. `candidates` lists them.

    >>> from tune_metric_reporter import resolve_metric
    >>> try:
    ...     resolve_metric("loss", {"train/loss": 0.2, "val/loss": 0.3})
    ... except AmbiguousMetricError as error:
    ...     print(error.candidates)
    ['train/loss', 'val/loss']
    """

    def __str__(self) -> str:
        return (
            f"{self._subject} matches several keys that {self._source}: {self._listed('and')}."
            " Give more of the path."
        )


class PartialNameError(MetricNotFoundError):
    """The name is only the end of one of the user's own keys, which no decision may rest on."""

    def __str__(self) -> str:
        return (
            f"{self._subject} is only the end of a key that {self._source}. "
            f"Did you mean {self._listed('or')}? Then write that in full."
        )
