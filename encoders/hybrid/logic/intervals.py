"""Real numbers that are exact while they are rational, and otherwise enclosed between two bounds."""

import functools
import math
from collections.abc import Mapping
from fractions import Fraction
from typing import TypeAlias

from encoders.hybrid.logic.syntax import Name, Number, Operator, Term
from encoders.hybrid.logic.terms import Inexact, apply

_BITS = 256
_LARGEST_EXPONENT = 10_000


class Interval:
    """Its bounds are whole multiples of 2^-256, and every operation rounds them outward.

    Integers make it about ten times as fast as mpmath's intervals, which it uses only for functions.
    """

    __slots__ = ("_high", "_low")

    def __init__(self, low: int, high: int) -> None:
        self._low, self._high = low, high

    @staticmethod
    def of(value: "Real | int") -> "Interval":
        if type(value) is Interval:
            return value
        top, bottom = value.as_integer_ratio()  # type: ignore[union-attr]
        return Interval((top << _BITS) // bottom, -((-top << _BITS) // bottom))

    @staticmethod
    def hull(*values: "Real | int") -> "Interval":
        parts = list(map(Interval.of, values))
        return Interval(min(part._low for part in parts), max(part._high for part in parts))

    @property
    def low(self) -> Fraction:
        return Fraction(self._low, 1 << _BITS)

    @property
    def high(self) -> Fraction:
        return Fraction(self._high, 1 << _BITS)

    def __contains__(self, other: "Interval") -> bool:
        return self._low <= other._low and other._high <= self._high

    def __neg__(self) -> "Interval":
        return Interval(-self._high, -self._low)

    def __add__(self, value: "Real | int") -> "Interval":
        other = Interval.of(value)
        return Interval(self._low + other._low, self._high + other._high)

    def __sub__(self, value: "Real | int") -> "Interval":
        return self + -value

    def __rsub__(self, value: Fraction | int) -> "Interval":
        return -self + value

    def __mul__(self, value: "Real | int") -> "Interval":
        other = Interval.of(value)
        a, b, c, d = self._low, self._high, other._low, other._high
        products = a * c, a * d, b * c, b * d
        return Interval(min(products) >> _BITS, -(-max(products) >> _BITS))

    def __truediv__(self, value: "Real | int") -> "Interval":
        return self * (Fraction(1) / value)

    def __rtruediv__(self, value: Fraction | int) -> "Interval":
        if self._low <= 0 <= self._high:
            raise Inexact("a divisor may be zero")
        one = 1 << 2 * _BITS
        return Interval(one // self._high, -(-one // self._low)) * value

    def __abs__(self) -> "Interval":
        return Interval(max(self._low, -self._high, 0), max(-self._low, self._high))

    def __pow__(self, exponent: int) -> "Interval":
        return math.prod([self if exponent % 2 else abs(self)] * exponent, start=Interval.of(1))

    __radd__, __rmul__ = __add__, __mul__


Real: TypeAlias = Fraction | Interval
State: TypeAlias = Mapping[str, Real]


def bounds(value: Real) -> tuple[Fraction, Fraction]:
    return (value.low, value.high) if isinstance(value, Interval) else (value, value)


def middle(value: Real) -> Fraction:
    return sum(bounds(value), Fraction(0)) / 2


def signs(value: Real) -> range:
    """Those of -1, 0 and 1 that it may have."""
    low, high = (value._low, value._high) if isinstance(value, Interval) else (value, value)
    return range((low > 0) - (low < 0), (high > 0) - (high < 0) + 1)


def enclose(term: Term, values: State) -> Real:
    """Raises `ZeroDivisionError` if the term has no value, and `Inexact` if it may have none."""
    if isinstance(term, Name):
        return values[term.name]
    if isinstance(term, Number):
        return term.value
    return operate(term.operator, *(enclose(argument, values) for argument in term.arguments))


def operate(operator: Operator, first: Real, *rest: Real) -> Real:
    match operator:
        case "+":
            return sum(rest, first)
        case "neg":
            return -first
        case "*":
            return functools.reduce(product, rest, first)
        case "/":
            return product(first, Fraction(1) / rest[0])
        case "^":
            return first ** int(middle(rest[0]))
        case "abs":
            return abs(first) if isinstance(first, Interval) else max(first, -first)
        case "min" | "max":
            (a, b), (c, d), pick = bounds(first), bounds(rest[0]), min if operator == "min" else max
            low, high = pick(a, c), pick(b, d)
            return low if low == high else Interval.hull(low, high)
    exact = [Number(value) for value in (first, *rest) if not isinstance(value, Interval)]
    if len(exact) > len(rest) and isinstance(found := apply(operator, *exact), Number):
        return found.value
    if operator == "pow" and signs(first)[0] < 1:
        raise Inexact("a root may have no value") if 1 in signs(first) else _no_power(first, rest[0])
    if operator == "pow":
        return _function("exp", product(_function("log", first), rest[0]))
    return _function(operator, first)


def product(left: Real, right: Real) -> Real:
    """An exact zero stays exact."""
    return left * right if left and right else Fraction(0)


def _no_power(base: Real, exponent: Real) -> Exception:
    surely = 0 not in signs(base) or (not base and 1 not in signs(exponent))
    return ZeroDivisionError() if surely else Inexact("a root may have no value")


def _function(name: str, value: Real) -> Interval:
    from mpmath import iv, libmp

    if name == "exp" and max(map(abs, bounds(value))) > _LARGEST_EXPONENT:
        raise Inexact("an exponential is too large or too small to enclose")
    iv.prec, inner = _BITS + 32, Interval.of(value)
    found = iv.ldexp(getattr(iv, name)(iv.ldexp(iv.mpf([inner._low, inner._high]), -_BITS)), _BITS)
    low, high = found._mpi_
    return Interval(int(libmp.to_int(low)) - 1, int(libmp.to_int(high)) + 1)
