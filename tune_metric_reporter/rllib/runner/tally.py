"""Reduces a stream of numbers in constant memory."""

import math

from ..track import Reduce


class Tally:
    __slots__ = ("count", "last", "max", "min", "sum")

    def __init__(self) -> None:
        self.count = 0
        self.sum = 0.0
        self.min = math.inf
        self.max = -math.inf
        self.last = math.nan

    def add(self, number: float) -> None:
        self.count += 1
        self.sum += number
        self.last = number
        if number < self.min:
            self.min = number
        if number > self.max:
            self.max = number

    @property
    def mean(self) -> float:
        return self.sum / self.count

    def reduced(self, reduce: Reduce) -> float:
        number: float = getattr(self, reduce)
        return number
