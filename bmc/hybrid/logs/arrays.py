"""A term's value on many steps at once: in floating point with a bound on the error, or exactly."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any, TypeAlias

import numpy as np

from bmc.hybrid.language.numbers import to_float
from encoders.hybrid.logic.syntax import Name, Number, Term
from encoders.hybrid.logic.terms import exponent_of

Array: TypeAlias = Any
"""A NumPy array, or one Python number that stands for a constant one."""

# Twice the unit roundoff, and more than any underflow loses.
_ROUNDING, _UNDERFLOW = 2.0**-52, 2.0**-1000
# Covers the rounding of the bounds themselves, for any term within the limit on size.
_SAFETY = 1 + 2.0**-20
_WORD = 2**62


@dataclass(frozen=True)
class Estimate:
    value: Array
    error: Array
    """Infinite or NaN where nothing is known."""
    size: Array
    """About as large as the value's magnitude, or larger. Where this and the error are one number for all
    steps, an operation takes one pass over the arrays and not five."""

    @classmethod
    def exact(cls, value: Array, size: Array | None = None) -> "Estimate":
        return cls(value, 0.0, np.abs(value) if size is None else size)

    @classmethod
    def nearest(cls, value: Array, error: Array = 0.0, size: Array | None = None) -> "Estimate":
        size = np.abs(value) if size is None else size
        return cls(value, error + (size * _ROUNDING + _UNDERFLOW), size)

    def at(self, steps: Array) -> "Estimate":
        return Estimate(*(p[steps] if np.ndim(p) else p for p in (self.value, self.error, self.size)))

    def doubt(self) -> Array:
        """The error, with room for the rounding of one more sum."""
        return self.error * _SAFETY + self.size * _ROUNDING

    def is_positive(self) -> Array:
        return self.value > self.error * _SAFETY

    def is_negative(self) -> Array:
        return self.value < self.error * -_SAFETY

    def negated(self) -> "Estimate":
        return Estimate(-self.value, self.error, self.size)

    def plus(self, other: "Estimate") -> "Estimate":
        size = self.size + other.size
        return Estimate.nearest(
            self.value + other.value, self.error + other.error, None if np.ndim(size) else size
        )

    def times(self, other: "Estimate") -> "Estimate":
        error = (self.size + self.error) * other.error + other.size * self.error
        return Estimate.nearest(self.value * other.value, error, self.size * other.size)

    def over(self, other: "Estimate") -> "Estimate":
        quotient, divisor = self.value / other.value, np.abs(other.value)
        least = np.where(divisor > 2 * other.error, divisor - other.error, np.nan)
        size = self.size / divisor
        return Estimate.nearest(quotient, (self.error + size * other.error) / least, size)


def padded(bound: Array) -> Array:
    """An upper bound, raised by more than a sum of a block's steps loses if it is added up in a tree."""
    return bound + np.abs(bound) * 2.0**-45


def estimate(term: Term, column: Callable[[str], Estimate]) -> Estimate:
    if isinstance(term, Name):
        return column(term.name)
    if isinstance(term, Number):
        return Estimate.nearest(np.float64(to_float(term.value)))
    first, *rest = (estimate(argument, column) for argument in term.arguments)
    match term.operator:
        case "+":
            return reduce(Estimate.plus, rest, first)
        case "neg":
            return first.negated()
        case "*":
            return reduce(Estimate.times, rest, first)
        case "^":
            return reduce(Estimate.times, [first] * exponent_of(term.arguments[1]))
        case "/":
            return first.over(rest[0])
        case "abs":
            return Estimate(np.abs(first.value), first.error, first.size)
        case _:
            value = (np.minimum if term.operator == "min" else np.maximum)(first.value, rest[0].value)
            return Estimate(
                value, np.maximum(first.error, rest[0].error), np.maximum(first.size, rest[0].size)
            )


def approximate(
    term: Term, values: Mapping[str, Array], unknowns: Collection[str]
) -> tuple[Array, dict[str, Array]]:
    """The value and its derivatives by the unknowns, in plain floating point."""
    if isinstance(term, Name):
        return values[term.name], {term.name: 1.0} if term.name in unknowns else {}
    if isinstance(term, Number):
        return np.float64(to_float(term.value)), {}
    parts, slopes = zip(*(approximate(part, values, unknowns) for part in term.arguments), strict=True)
    first, last = parts[0], parts[-1]
    weight: Callable[[int], Array]
    match term.operator:
        case "+":
            value, weight = reduce(np.add, parts), lambda k: 1.0
        case "neg":
            value, weight = -first, lambda k: -1.0
        case "*":
            value, weight = reduce(np.multiply, parts), lambda k: math.prod(parts[:k] + parts[k + 1 :])
        case "^":
            value, weight = first**last, lambda k: last * first ** (last - 1)
        case "/":
            value, weight = first / last, lambda k: -first / last**2 if k else 1 / last
        case "abs":
            value, weight = np.abs(first), lambda k: np.sign(first)
        case _:
            second = (first < last) == (term.operator == "max")
            value, weight = np.where(second, last, first), lambda k: second == bool(k)
    total: dict[str, Array] = {}
    for k, inner in enumerate(slopes):
        factor = weight(k) if inner else 0
        for name, slope in inner.items():
            total[name] = total[name] + factor * slope if name in total else factor * slope
    return value, total


@dataclass(frozen=True)
class Ratio:
    """Exact: in machine integers while they cannot overflow, and in Python's from then on."""

    top: Array
    bottom: Array
    """Positive, or zero where something was divided by zero."""

    def plus(self, other: "Ratio") -> "Ratio":
        left, right, bottom = self._beside(other)
        size = _size(left) + _size(right)
        return Ratio(_widened(left, size) + _widened(right, size), bottom)

    def times(self, other: "Ratio") -> "Ratio":
        return Ratio(_product(self.top, other.top), _product(self.bottom, other.bottom))

    def inverse(self) -> "Ratio":
        sign = 1 - 2 * (self.top < 0)
        return Ratio(_product(self.bottom, sign), _product(abs(self.top), (self.bottom != 0) * 1))

    def picked(self, other: "Ratio", larger: bool) -> "Ratio":
        left, right, bottom = self._beside(other)
        if isinstance(left, int) and isinstance(right, int):
            return Ratio((max if larger else min)(left, right), bottom)
        size = max(_size(left), _size(right))
        return Ratio(
            (np.maximum if larger else np.minimum)(_widened(left, size), _widened(right, size)), bottom
        )

    def _beside(self, other: "Ratio") -> tuple[Array, Array, Array]:
        """Both numerators over one denominator."""
        left, right = other.bottom, self.bottom
        if isinstance(left, int) and isinstance(right, int) and (shared := math.gcd(left, right)):
            left, right = left // shared, right // shared
        return _product(self.top, left), _product(other.top, right), _product(self.bottom, left)


def exactly(term: Term, column: Callable[[str], Ratio]) -> Ratio:
    if isinstance(term, Name):
        return column(term.name)
    if isinstance(term, Number):
        return Ratio(term.value.numerator, term.value.denominator)
    first, *rest = (exactly(argument, column) for argument in term.arguments)
    match term.operator:
        case "+":
            return reduce(Ratio.plus, rest, first)
        case "neg":
            return Ratio(-first.top, first.bottom)
        case "*":
            return reduce(Ratio.times, rest, first)
        case "^":
            return reduce(Ratio.times, [first] * exponent_of(term.arguments[1]))
        case "/":
            return first.times(rest[0].inverse())
        case "abs":
            return Ratio(abs(first.top), first.bottom)
        case _:
            return first.picked(rest[0], term.operator == "max")


def _size(values: Array) -> int:
    if isinstance(values, int):
        return abs(values)
    return _WORD if values.dtype == object else int(np.abs(values).max(initial=0))


def _widened(values: Array, size: int) -> Array:
    return values if size < _WORD or isinstance(values, int) else values.astype(object)


def _product(left: Array, right: Array) -> Array:
    if isinstance(right, int) and right == 1:
        return left
    size = max(_size(left), 1) * max(_size(right), 1)
    return _widened(left, size) * _widened(right, size)
