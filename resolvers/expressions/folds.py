"""Aggregates of one interval. Each takes its events' values a batch at a time, oldest first."""

import math
from array import array
from typing import ClassVar

import numpy as np

Values = list[float | None]


def _present(values: Values) -> list[float]:
    return [value for value in values if value is not None]


class Fold:
    # The result is one of the values, so a Long stays exact.
    keeps_type: ClassVar[bool] = False
    # It needs all of the interval's values at once, at 8 bytes each.
    holds_values: ClassVar[bool] = False

    def add(self, values: Values) -> None:
        raise NotImplementedError

    def result(self) -> float | None:
        raise NotImplementedError


class _Choice(Fold):
    keeps_type = True
    chosen: float | None = None

    def result(self) -> float | None:
        return self.chosen


class Min(_Choice):
    def add(self, values: Values) -> None:
        self.chosen = min(_present([self.chosen, *values]), default=None)


class Max(_Choice):
    def add(self, values: Values) -> None:
        self.chosen = max(_present([self.chosen, *values]), default=None)


class First(_Choice):
    started = False

    def add(self, values: Values) -> None:
        if not self.started:
            self.chosen, self.started = values[0], True


class Last(_Choice):
    def add(self, values: Values) -> None:
        self.chosen = values[-1]


class Count(Fold):
    count = 0

    def add(self, values: Values) -> None:
        self.count += len(values)

    def result(self) -> float | None:
        return self.count


class Sum(Fold):
    count = 0
    total = 0.0

    def add(self, values: Values) -> None:
        present = _present(values)
        self.count += len(present)
        try:
            self.total += math.fsum(present)
        except OverflowError:
            self.total = math.nan

    def result(self) -> float | None:
        return self.total if self.count else None


class Average(Sum):
    def result(self) -> float | None:
        return self.total / self.count if self.count else None


class Deviation(Fold):
    """By Welford's method, which a large mean does not upset."""

    count = 0
    mean = 0.0
    squares = 0.0

    def add(self, values: Values) -> None:
        for value in _present(values):
            self.count += 1
            distance = value - self.mean
            self.mean += distance / self.count
            self.squares += distance * (value - self.mean)

    def result(self) -> float | None:
        return math.sqrt(abs(self.squares) / (self.count - 1)) if self.count > 1 else None


class Middle(Fold):
    """TSI's `median`: the value of the middle event by time."""

    holds_values = True

    def __init__(self) -> None:
        self.values = array("d")

    def add(self, values: Values) -> None:
        self.values.extend(math.nan if value is None else value for value in values)

    def result(self) -> float | None:
        return self.values[(len(self.values) - 1) // 2] if self.values else None


class Percentile(Fold):
    holds_values = True

    def __init__(self, rank: float) -> None:
        self.rank = rank
        self.values = array("d")

    def add(self, values: Values) -> None:
        self.values.extend(_present(values))

    def result(self) -> float | None:
        if not self.values:
            return None
        ordered = np.sort(self.values)
        fraction, below = math.modf(self.rank * (len(ordered) - 1) / 100)
        low = float(ordered[int(below)])
        return low + fraction * (float(ordered[int(below) + 1]) - low) if fraction else low


FOLDS: dict[str, type[Fold]] = {
    "count": Count,
    "min": Min,
    "max": Max,
    "sum": Sum,
    "avg": Average,
    "stdev": Deviation,
    "first": First,
    "last": Last,
    "median": Middle,
    "percentile": Percentile,
}
# These are read off the interpolated signal, which runs across intervals.
INTERPOLATED = ("twavg", "twsum", "left", "right")
AGGREGATES = (*FOLDS, *INTERPOLATED)
