"""Whether a polynomial's roots are strictly inside a circle, by the Schur-Cohn recursion. Always exact.

Exact coefficients grow to many thousands of bits, so the recursion first runs on their leading bits with a
bound on what was cut off, and takes more bits only where that bound leaves a comparison open.
"""

from collections.abc import Iterable, Sequence
from fractions import Fraction

from encoders.algebra.polynomials import primitive, value_at

Polynomial = Sequence[Fraction | int]
"""Highest power first, with no leading zero."""

ONE = Fraction(1)
_PRECISIONS = (128, 512, 2048, 8192)


def is_inside(polynomial: Polynomial, radius: Fraction = ONE) -> bool:
    return _is_inside(primitive(polynomial), radius)


def _is_inside(integers: Sequence[int], radius: Fraction) -> bool:
    n = len(integers) - 1
    scaled = [x * radius.numerator ** (n - k) * radius.denominator**k for k, x in enumerate(integers)]
    if not value_at(scaled, 1) or not value_at(scaled, -1):
        return False
    for bits in _PRECISIONS:
        if (answer := _on_leading_bits(scaled, bits)) is not None:
            return answer
    exact: Sequence[int] = scaled
    while len(exact) > 1 and abs(exact[-1]) < abs(exact[0]):
        exact = primitive(_reduced(exact))
    return len(exact) == 1


def _reduced(p: Sequence[int]) -> list[int]:
    """If |p[-1]| < |p[0]|, this has one root fewer inside the circle, and as many on or outside it."""
    return [p[0] * p[k] - p[-1] * p[-1 - k] for k in range(len(p) - 1)]


def _on_leading_bits(p: Sequence[int], bits: int) -> bool | None:
    """Each true coefficient, up to a common positive factor, is within `error` of the one held."""
    error = 0
    while len(p) > 1:
        largest = max(map(abs, p))
        if (excess := largest.bit_length() - bits) > 0:
            p, largest, error = [x >> excess for x in p], (largest >> excess) + 1, (error >> excess) + 2
        first, last = abs(p[0]), abs(p[-1])
        if last >= first + 2 * error:
            return False
        if last + 2 * error >= first:
            return None
        p, error = _reduced(p), error * (first + last + 2 * largest + 2 * error)
    return True


def radius_bounds(factors: Iterable[Polynomial]) -> tuple[Fraction, Fraction]:
    """low <= the largest modulus of any root <= high, on the same side of 1 and to about six digits.

    Closer to 1 it takes as many more digits as tell the distance from 1, down to 2^-60.
    """
    polynomials = {primitive(factor) for factor in factors if any(factor[1:])}
    if not polynomials:
        return Fraction(0), Fraction(0)

    def all_inside(radius: Fraction) -> bool:
        return all(_is_inside(polynomial, radius) for polynomial in polynomials)

    low, high = Fraction(0), ONE
    while not all_inside(high):
        low, high = high, high * high if high > 1 else 2 * high
    while high > 4 * low >= 4:
        middle = low * 2 ** (int(high / low).bit_length() // 2)
        low, high = (low, middle) if all_inside(middle) else (middle, high)
    while high - low > max(min(max(high, ONE) / 2**22, abs(1 - high) / 64), Fraction(1, 2**60)):
        middle = (low + high) / 2
        low, high = (low, middle) if all_inside(middle) else (middle, high)
    return low, high
