"""A lower and an upper bound for a number in each state."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Numbers: TypeAlias = NDArray[np.float64]
States: TypeAlias = NDArray[np.bool_]
"""A set of states."""

EPSILON = 2.0**-52
"""Twice the relative error of one rounding."""
TINY = 1e-270
"""More than all that can be lost to underflow."""


class Enclosure(NamedTuple):
    low: Numbers
    high: Numbers

    @classmethod
    def exactly(cls, values: Numbers | States) -> "Enclosure":
        numbers = values.astype(float, copy=False)
        return cls(numbers, numbers)

    @classmethod
    def around(cls, values: Numbers, relative: float) -> "Enclosure":
        return cls(values, values).widened(relative)

    def widened(self, relative: float) -> "Enclosure":
        """For numbers that are not negative."""
        return Enclosure(self.low * max(0.0, 1 - relative), self.high * (1 + relative))

    def through(self, increasing: Callable[[Numbers], "Enclosure"]) -> "Enclosure":
        """The image under a linear map with no negative coefficient, of numbers that are not negative."""
        image = increasing(self.high)
        if self.low is self.high:
            return image
        known = self.high > TINY * 1e20
        ratio = float((self.low[known] / self.high[known]).min(initial=1))
        if ratio > 1 - 1e-7 and np.array_equal(known, self.high > 0):
            return Enclosure(image.low * (ratio - 2 * EPSILON), image.high)
        return Enclosure(increasing(self.low).low, image.high)

    def replaced(self, states: States, part: "Enclosure") -> "Enclosure":
        """With `part`, which has a number for each of these states, in their place."""
        low, high = self.low.copy(), self.high.copy()
        low[states], high[states] = part
        return Enclosure(low, high)

    def meet(self, other: "Enclosure") -> "Enclosure":
        return Enclosure(np.fmax(self.low, other.low), np.fmin(self.high, other.high))

    def is_narrow(self, states: States, relative: float) -> bool:
        low, high = self.low[states], self.high[states]
        return bool((high <= low * (1 + relative) + TINY * 1e20).all())


def combine(op: str, left: Enclosure, right: Enclosure) -> Enclosure:
    """Interval arithmetic for + - * and /. Where the result may be undefined, it is unbounded."""
    function = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide}[op]
    corners = np.array([function(one, other) for one in left for other in right])
    low, high = corners.min(axis=0), corners.max(axis=0)
    undefined = np.isnan(low) | ((op == "/") & (right.low <= 0) & (right.high >= 0))
    low = np.where(np.isinf(low) | (low == 0), low, np.nextafter(low, -np.inf))
    high = np.where(np.isinf(high) | (high == 0), high, np.nextafter(high, np.inf))
    return Enclosure(np.where(undefined, -np.inf, low), np.where(undefined, np.inf, high))
