"""Arithmetic on enclosures. A ball is two integers, and holds the numbers (middle +- radius) / scale."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any, TypeAlias, TypeVar

import numpy as np

from encoders.controller.formats import Ratio, Value

Ball: TypeAlias = tuple[int, int]
T = TypeVar("T")
INFINITE = 2**1100
"""Stands for an infinity or a NaN, which is further off than any limit."""
_GROWTH_PRECISION = 1024


class Imprecise(Exception):
    """A ball is too wide to tell what happens next."""


def of(value: Value | float, scale: int) -> Ball:
    if isinstance(value, float):  # Only an infinity or a NaN comes here as a float.
        return (-INFINITE if value < 0 else INFINITE) * scale, 0
    middle, rest = divmod(value.numerator * scale, value.denominator)
    return middle, int(rest != 0)


def decided(rounding: Callable[[Ratio], T], middle: int, radius: int, scale: int) -> T:
    """A monotone function's value, if it is the same all over the ball."""
    value = rounding(Ratio(middle - radius, scale))
    if radius and value != rounding(Ratio(middle + radius, scale)):
        raise Imprecise
    return value


def sign(left: int, left_radius: int, right: int, right_radius: int) -> int:
    """A number with the sign of left - right."""
    if (radius := left_radius + right_radius) and abs(left - right) <= radius:
        raise Imprecise
    return left - right


def product(left: int, left_radius: int, right: int, right_radius: int, scale: int) -> Ball:
    middle, rest = divmod(left * right, scale)
    spread = abs(left) * right_radius + (abs(right) + right_radius) * left_radius
    return middle, -((-rest - spread) // scale)


def quotient(left: int, left_radius: int, right: int, right_radius: int, scale: int) -> Ball:
    if abs(right) <= right_radius:
        raise Imprecise
    middle, rest = divmod(left * scale, right)
    spread = scale * (abs(left) * right_radius + abs(right) * left_radius)
    return middle, (rest != 0) - (-spread // (abs(right) * (abs(right) - right_radius)))


def clamp(
    middle: int, radius: int, low: int | None, low_radius: int, high: int | None, high_radius: int
) -> Ball:
    if low is not None and middle + radius < low - low_radius:
        return low, low_radius
    if low is not None and high is not None and low + low_radius > high - high_radius:
        # With the limits crossed, a clamp jumps at the lower one.
        return (low, low_radius) if sign(middle, radius, low, low_radius) < 0 else (high, high_radius)
    if high is not None and middle - radius > high + high_radius:
        return high, high_radius
    middle = middle if high is None else min(middle, high)
    return middle if low is None else max(middle, low), max(radius, low_radius, high_radius)


def growth(matrix: Sequence[Sequence[Fraction]], samples: int | None) -> int | None:
    """A bound on the sum of the norms of the first powers of a matrix: what it can make of errors of 1.

    With no `samples`, of all its powers; None if they are not seen to die out.
    """
    one = 1 << _GROWTH_PRECISION
    power: Any = np.array([[int(entry * one) for entry in row] for row in matrix], dtype=object)
    size, total = len(matrix), 1
    error = size
    # Every power below 2^m is a product of distinct ones among A, A^2, A^4, ...
    for _ in range(40 if samples is None else samples.bit_length()):
        norm = int(np.abs(power).sum(axis=1).max()) + error if size else 0
        if 2 * norm <= one:
            return 2 * total
        if samples is None and norm > one << 200:
            return None
        total = -(-total * (one + norm) // one)
        power, error = power.dot(power) >> _GROWTH_PRECISION, 2 * norm * error // one + size + 1
    return None if samples is None else total
