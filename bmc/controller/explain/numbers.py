"""Numbers as text: exact in traces, rounded outward in bounds, and short in sentences."""

import decimal
from decimal import Decimal
from fractions import Fraction

from encoders.controller.formats import NumberType, Value

_MOST_EXACT_BITS = 1600
"""The ideal system and a plant gain digits at every sample. Past this, they are written to 20 digits."""


def real(value: Value, layout: NumberType) -> Fraction:
    """The real value of what a signal holds."""
    return Fraction(value.numerator, value.denominator) * layout.step


def exact(value: Value, is_rough: bool = False) -> str:
    """A number in full; or to 20 digits if it is very long, or only enclosed (`is_rough`)."""
    reduced = value if is_rough else Fraction(value.numerator, value.denominator)
    numerator, denominator = reduced.numerator, reduced.denominator
    if is_rough or max(numerator.bit_length(), denominator.bit_length()) > _MOST_EXACT_BITS:
        return _rounded(numerator, denominator, 20, decimal.ROUND_HALF_EVEN)
    context = decimal.Context(prec=2 * _MOST_EXACT_BITS)
    quotient = context.divide(Decimal(numerator), Decimal(denominator))
    return str(Fraction(numerator, denominator)) if context.flags[decimal.Inexact] else f"{quotient:f}"


def down(value: Fraction, digits: int = 17) -> str:
    return _rounded(value.numerator, value.denominator, digits, decimal.ROUND_FLOOR)


def up(value: Fraction, digits: int = 12) -> str:
    return _rounded(value.numerator, value.denominator, digits, decimal.ROUND_CEILING)


def brief(value: Fraction, digits: int = 6) -> str:
    return _rounded(value.numerator, value.denominator, digits, decimal.ROUND_HALF_EVEN)


def shown_range(ends: tuple[Fraction | None, Fraction | None]) -> str:
    low, high = (
        text if end is None else brief(end, 12) for end, text in zip(ends, ("-Inf", "Inf"), strict=True)
    )
    return f"[{low}, {high}]"


def digits_to_part(left: Fraction, right: Fraction) -> int:
    """How many significant digits it takes to show that two numbers differ."""
    return next((n for n in range(4, 18) if left == right or brief(left, n - 1) != brief(right, n - 1)), 18)


def _rounded(numerator: int, denominator: int, digits: int, rounding: str) -> str:
    # Divide in binary first: `Decimal` takes quadratic time to read a long integer.
    size = (numerator.bit_length() - denominator.bit_length()) * 30103 // 100000
    power = digits + 3 - size
    whole, rest = divmod(abs(numerator) * 10 ** max(power, 0), denominator * 10 ** max(-power, 0))
    context = decimal.Context(digits, rounding, decimal.MIN_EMIN, decimal.MAX_EMAX)
    value = context.normalize(Decimal(f"{'-' * (numerator < 0)}{whole}{int(rest > 0)}e{-power - 1}"))
    return f"{value:f}" if -5 <= value.adjusted() < max(digits, 7) else f"{value:e}"
