"""Polynomials in 1/z on the unit circle, z = exp(jw), in exact integers.

A point of the circle is given by x = cos w, with w from 0 to pi. A real function of w, such as |p|^2, is a
*cosine sum*: the coefficients of z^n ... z^-n, which read the same from either end.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import TypeAlias

from encoders.algebra.polynomials import plus, times

Integers: TypeAlias = tuple[int, ...]


def convolved(p: Sequence[int], q: Sequence[int]) -> Integers:
    """`times` by one long multiplication (Kronecker substitution), which thousands of taps need."""
    size = (max(map(abs, p)).bit_length() + max(map(abs, q)).bit_length() + len(p).bit_length()) // 8 + 1
    half, count = 1 << 8 * size - 1, len(p) + len(q) - 1

    def packed(values: Sequence[int]) -> int:
        return int.from_bytes(b"".join((value + half).to_bytes(size) for value in values))

    left, right = (packed(factor) - packed([0] * len(factor)) for factor in (p, q))
    data = (left * right + packed([0] * count)).to_bytes(size * count)
    return tuple(int.from_bytes(data[k : k + size]) - half for k in range(0, len(data), size))


def squared(p: Sequence[int]) -> Integers:
    """|p|^2."""
    return convolved(p, p[::-1])


def real_part(p: Sequence[int], q: Sequence[int]) -> Integers:
    """2 Re(p conj q), for p and q of one length."""
    cross = convolved(p, q[::-1])
    return plus(cross, cross[::-1])


def combined(*terms: tuple[Fraction | int, Sequence[int]]) -> Integers:
    """A positive multiple of a weighted sum of cosine sums of one length."""
    scale = 1
    for weight, _ in terms:
        scale *= weight.denominator
    weights = [int(weight * scale) for weight, _ in terms]
    columns = zip(*(values for _, values in terms), strict=True)
    return tuple(sum(w * value for w, value in zip(weights, column, strict=True)) for column in columns)


@dataclass(frozen=True)
class Negative:
    """The condition that a cosine sum is below zero or, if not `strict`, at most zero."""

    values: Integers
    strict: bool = True

    @property
    def degree(self) -> int:
        return len(self.values) // 2

    def in_powers(self) -> Integers:
        """The same function as a polynomial in x, highest power first, by Chebyshev's recurrence."""
        middle = self.values[self.degree :]
        total: Integers = middle[:1]
        before: Integers = (2,)
        current: Integers = (2, 0)
        for weight in middle[1:]:
            total = plus(total, [weight * value for value in current])
            before, current = current, plus(times(current, (2, 0)), [-value for value in before])
        return total


@dataclass(frozen=True)
class Phasor:
    """real + j imaginary sin w, in which form the value at a rational cos w is exact."""

    real: int
    imaginary: int
    cosine: Fraction

    @classmethod
    def of(cls, p: Sequence[int], cosine: Fraction) -> "Phasor":
        """p(1/z) times a positive number that depends only on the length of p."""
        top, bottom = cosine.numerator, cosine.denominator
        real, imaginary, scale = 0, 0, 1
        for value in reversed(p):
            real, imaginary = (
                real * top * bottom + imaginary * (bottom * bottom - top * top) + value * scale,
                (imaginary * top - real * bottom) * bottom,
            )
            scale *= bottom * bottom
        return cls(real, imaginary, cosine)

    def dot(self, other: "Phasor") -> int:
        """Re(self conj other), times the square of the cosine's denominator."""
        top, bottom = self.cosine.numerator, self.cosine.denominator
        return self.real * other.real * bottom**2 + self.imaginary * other.imaginary * (bottom**2 - top**2)

    def cross(self, other: "Phasor") -> int:
        """Im(self conj other) / sin w, on the scale of `dot`."""
        return (self.imaginary * other.real - self.real * other.imaginary) * self.cosine.denominator**2
