"""What the table remembers of one trial's results."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

from ..metrics.flatten import Scan
from ..metrics.stream import Measurement, Reading, TrialStream
from .goal import Goal
from .series import Number, Series, Summary

_LastValues = Callable[[Measurement], Iterable[Reading]]

_NO_VALUES = Series("")


class History:
    """A trial's stream, and every value of the goal in the attempt that the trial is on.

    >>> history = History(Goal("accuracy", "max"))
    >>> for accuracy in (0.5, 0.9, 0.7):
    ...     _ = history.add({"accuracy": accuracy})
    >>> history.score, history.peak
    (0.7, 0.9)
    """

    def __init__(self, goal: Goal) -> None:
        self.goal = goal
        #: Rises with every change.
        self.version = 0
        self._series: dict[str, Series] = {}
        # Up to this iteration, it is not known which iteration measured which value.
        self._recalled_until = 0
        self._unread: tuple[Mapping[Any, Any], _LastValues] | None = None

    @cached_property
    def stream(self) -> TrialStream:
        stream = TrialStream(self.goal.names)
        if self._unread:
            (result, last_values), self._unread = self._unread, None
            for reading in last_values(stream.push(result)):
                stream.recall(reading)
        return stream

    def add(self, result: Mapping[Any, Any], scanned: Scan | None = None) -> Measurement:
        """Takes the trial's next result, and its scan if the caller has one."""
        measurement = self.stream.push(result, scanned)
        self.goal.keys.learn(measurement)
        if measurement.rewound:
            first_lost = 0 if measurement.cloned else measurement.iteration
            self._recalled_until = min(self._recalled_until, first_lost - 1)
            for name, series in self._series.items():
                series.forget_from(first_lost)
                if self.last(name) is None:
                    series.clear_score()
        for name in self.goal.followed:
            if (reading := measurement.read(name)) and (number := reading.number) is not None:
                self._series_for(name, reading.key).append(reading.iteration, number)
        self.version += 1
        return measurement

    def recall(self, readings: Iterable[Reading]) -> None:
        """Takes last values from results that were never added, as after `Tuner.restore`."""
        if readings := list(readings):
            self.goal.keys.learn_values({reading.key: reading.value for reading in readings})
        for reading in readings:
            self.stream.recall(reading)
        self.version += 1

    def recall_when_needed(self, result: Mapping[Any, Any], last_values: _LastValues) -> None:
        """`add` and `recall` for a new history, put off until its stream is first asked for.

        For a result that has no keys new to the run, and whose series have been recalled.
        """
        self._unread = result, last_values
        self.version += 1

    def recall_series(
        self, name: str, key: str, iteration: int, values: Sequence[Number], summary: Summary | None
    ) -> None:
        """Takes a followed name's last values up to `iteration`, and a summary if it had more."""
        self._series[name] = Series(key, iteration, values, summary)
        self._recalled_until = iteration
        self.goal.note_measured(name)
        self.version += 1

    def last(self, name: str) -> Reading | None:
        return self.stream.last(name)

    def is_older(self, reading: Reading) -> bool:
        """Whether the latest result did not measure this value."""
        latest = self.stream.latest
        return latest is None or reading.iteration != latest.iteration

    def series(self, name: str | None = None) -> Series:
        """The values of an objective, or else of the goal. Do not change them."""
        name = name or self.goal.name
        series = self._series.get(name)
        # Another trial may have reported a key with a better claim to the name.
        return series if series and self.goal.names.means(name, series.key) else _NO_VALUES

    @property
    def score(self) -> Number | None:
        """What the trial is ranked by. None if it was never measured, NaN if it diverged."""
        return self.series().score(self.goal.mode, self.goal.scope)

    @property
    def peak(self) -> Number | None:
        return self.series().peak(self.goal.mode)

    def value_of_checkpoint(self, metrics: Mapping[Any, Any]) -> Number | None:
        """The goal in the result that a checkpoint was saved with. None if it did not measure it,
        or if it belongs to an attempt that was abandoned."""
        measurement = TrialStream(self.goal.names).push(metrics)
        reading = measurement.read(self.goal.name)
        value = reading.number if reading else None
        if measurement.iteration <= self._recalled_until:
            return value
        return value if value == self.series().value_at(measurement.iteration) else None

    def _series_for(self, name: str, key: str) -> Series:
        series = self._series.get(name)
        if series is None or (series.key != key and not self.goal.names.means(name, series.key)):
            series = self._series[name] = Series(key)
            self.goal.note_measured(name)
        return series
