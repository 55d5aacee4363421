"""A solver's integers, with the operators that `formats.py` uses to round, wrap and saturate a word.

Each number carries an interval. That chooses the width of a bit-vector, so that no operation wraps by
accident, and folds away whatever cannot happen. A number that can have only one value is a Python integer.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, TypeAlias

from pysmt.environment import Environment
from pysmt.typing import INT

from encoders.controller.formats import SIGN_SHIFT, signed_bits
from encoders.transition.system import Term

End: TypeAlias = Any
"""An integer or, for what is read from a plant, infinite."""


@dataclass(frozen=True)
class Flag:
    """A condition that is not plainly true or false."""

    theory: "Theory"
    term: Term

    def __or__(self, other: "Flag | bool") -> "Flag | bool":
        if isinstance(other, bool):
            return other or self
        return Flag(self.theory, self.theory.terms.Or(self.term, other.term))

    __ror__ = __or__


@dataclass(frozen=True, eq=False)
class Number:
    theory: "Theory"
    term: Term
    low: End
    high: End
    offset: "tuple[Number, int] | None" = None
    """If this is another number plus a constant, those two: wrapping what is in range gives it back."""

    def __add__(self, other: "Number | int") -> "Number | int":
        if isinstance(other, int):
            base, constant = (self.offset[0], self.offset[1] + other) if self.offset else (self, other)
            if not constant:
                return base
            low, high = self.low + other, self.high + other
            return Number(
                self.theory, self.theory.add(base, constant, low, high), low, high, (base, constant)
            )
        low, high = self.low + other.low, self.high + other.high
        return Number(self.theory, self.theory.add(self, other, low, high), low, high)

    __radd__ = __add__

    def __sub__(self, other: "Number | int") -> "Number | int":
        return self + -1 * other

    def __rmul__(self, factor: int) -> "Number | int":
        if factor in (0, 1):
            return self if factor else 0
        low, high = sorted((factor * self.low, factor * self.high))
        return Number(self.theory, self.theory.scale(self, factor, low, high), low, high)

    def __lshift__(self, bits: int) -> "Number | int":
        return (1 << bits) * self

    def __rshift__(self, bits: int) -> "Number | int":
        if bits == SIGN_SHIFT:
            return self.theory.choose(self.theory.less(self, 0), -1, 0)
        low, high = (end >> bits if isinstance(end, int) else end for end in (self.low, self.high))
        return (
            int(low)
            if low == high
            else Number(self.theory, self.theory.shift(self, bits, low, high), low, high)
        )

    def __floordiv__(self, divisor: int) -> "Number | int":
        return self.theory.floor_quotient(self, divisor)

    def __and__(self, mask: int) -> "Number | int":
        """`mask` is one less than a power of two."""
        if self.low >= 0 and self.high <= mask:
            return self
        return Number(self.theory, self.theory.low_bits(self, mask.bit_length()), 0, mask)

    def __ne__(self, other: "Number | int") -> "Flag | bool":  # type: ignore[override]
        return other is not self and Flag(self.theory, self.theory.terms.Not(self.theory.equal(self, other)))

    def clip(self, least: int, most: int) -> "Number | int":
        choose, less = self.theory.choose, self.theory.less
        clipped = choose(less(self, least), least, choose(less(most, self), most, self))
        return narrowed(clipped, least, most)


def ends(number: Number | int) -> tuple[End, End]:
    return (number, number) if isinstance(number, int) else (number.low, number.high)


def narrowed(number: Number | int, low: int, high: int) -> Number | int:
    """The same number, given a proof that it lies in this range."""
    if isinstance(number, int) or (low <= number.low and number.high <= high):
        return number
    low, high = max(low, number.low), min(high, number.high)
    return low if low >= high else Number(number.theory, number.theory.term(number, low, high), low, high)


class Theory(ABC):
    """Where an operation takes `low` and `high`, they bound its result."""

    def __init__(self) -> None:
        self.environment = Environment()
        self.terms = self.environment.formula_manager
        self.assertions: list[Term] = []

    def variable(self, name: str, low: End = -math.inf, high: End = math.inf) -> Number | int:
        if low == high:
            return int(low)
        free = self.symbol(name, low, high)
        self.demand(free, low, high)
        return Number(self, free.term, low, high)

    def demand(self, number: Number | int, low: End, high: End) -> None:
        outside = [low != -math.inf and self.less(number, low), high != math.inf and self.less(high, number)]
        self.assertions += [self.terms.Not(self.truth(side)) for side in outside if side is not False]

    def less(self, left: Number | int, right: Number | int) -> Flag | bool:
        (left_low, left_high), (right_low, right_high) = ends(left), ends(right)
        if left_high < right_low or left_low >= right_high:
            return bool(left_high < right_low)
        return Flag(self, self.below(*self._together(left, right)))

    def equal(self, left: Number | int, right: Number | int) -> Term:
        return self.terms.Equals(*self._together(left, right))

    def choose(self, condition: Flag | bool, yes: Number | int, no: Number | int) -> Number | int:
        if isinstance(condition, bool):
            return yes if condition else no
        return Number(self, self.terms.Ite(condition.term, *self._together(yes, no)), *_hull(yes, no))

    def floor_quotient(self, dividend: Number | int, divisor: Number | int) -> Number | int:
        """The divisor is positive."""
        corners = [
            a // b if isinstance(a, int) and isinstance(b, int) else a
            for a in ends(dividend)
            for b in ends(divisor)
        ]
        low, high = min(corners), max(corners)
        if not isinstance(ends(divisor)[1], int):
            low, high = min(low, -1), max(high, 0)
        return int(low) if low == high else Number(self, self.divide(dividend, divisor, low, high), low, high)

    def truth(self, condition: Flag | bool) -> Term:
        return self.terms.Bool(condition) if isinstance(condition, bool) else condition.term

    def any_of(self, conditions: Iterable[Flag | bool]) -> Term:
        return self.terms.Or([self.truth(condition) for condition in conditions if condition is not False])

    def _together(self, left: Number | int, right: Number | int) -> tuple[Term, Term]:
        return self.term(left, *_hull(left, right)), self.term(right, *_hull(left, right))

    @abstractmethod
    def symbol(self, name: str, low: End, high: End) -> Number:
        """With the range of its sort."""

    @abstractmethod
    def term(self, number: Number | int, low: End, high: End) -> Term:
        """In the sort of the numbers from `low` to `high`."""

    @abstractmethod
    def read(self, term: Term, value: Any) -> int:
        """The integer that a solver's value for a term means."""

    @abstractmethod
    def add(self, left: Number, right: Number | int, low: End, high: End) -> Term: ...

    @abstractmethod
    def scale(self, number: Number, factor: int, low: End, high: End) -> Term: ...

    @abstractmethod
    def multiply(self, left: Number, right: Number, low: End, high: End) -> Term: ...

    @abstractmethod
    def divide(self, left: Number | int, right: Number | int, low: End, high: End) -> Term: ...

    @abstractmethod
    def shift(self, number: Number, bits: int, low: End, high: End) -> Term: ...

    @abstractmethod
    def low_bits(self, number: Number, bits: int) -> Term: ...

    @abstractmethod
    def below(self, left: Term, right: Term) -> Term: ...


class BitVectors(Theory):
    """Signed. Sums and products are right modulo the width, so operands may be cut to the result's."""

    def symbol(self, name: str, low: End, high: End) -> Number:
        bits = signed_bits(low, high)
        term = self.terms.Symbol(name, self.environment.type_manager.BVType(bits))
        return Number(self, term, -(1 << bits - 1), (1 << bits - 1) - 1)

    def term(self, number: Number | int, low: End, high: End) -> Term:
        return self._sized(number, signed_bits(low, high))

    def read(self, term: Term, value: Any) -> int:
        return int(value - (value >> term.bv_width() - 1 << term.bv_width()))

    def add(self, left: Number, right: Number | int, low: End, high: End) -> Term:
        return self.terms.BVAdd(self.term(left, low, high), self.term(right, low, high))

    def scale(self, number: Number, factor: int, low: End, high: End) -> Term:
        # A negative factor would be mostly ones, each of which costs an adder.
        product = self.terms.BVMul(self.term(abs(factor), low, high), self.term(number, low, high))
        return product if factor > 0 else self.terms.BVNeg(product)

    def multiply(self, left: Number, right: Number, low: End, high: End) -> Term:
        return self.terms.BVMul(self.term(left, low, high), self.term(right, low, high))

    def divide(self, left: Number | int, right: Number | int, low: End, high: End) -> Term:
        """The floor of a negative quotient is the complement of the complement's."""
        terms, (a, b) = self.terms, self._together(left, right)
        negative = terms.BVSLT(a, terms.BV(0, a.bv_width()))
        floor = terms.Ite(negative, terms.BVNot(terms.BVUDiv(terms.BVNot(a), b)), terms.BVUDiv(a, b))
        return terms.BVExtract(floor, 0, signed_bits(low, high) - 1)

    def shift(self, number: Number, bits: int, low: End, high: End) -> Term:
        width = bits + signed_bits(low, high)
        return self.terms.BVExtract(self._sized(number, width), bits, width - 1)

    def low_bits(self, number: Number, bits: int) -> Term:
        return self.terms.BVZExt(self._sized(number, bits), 1)

    def below(self, left: Term, right: Term) -> Term:
        return self.terms.BVSLT(left, right)

    def _sized(self, number: Number | int, bits: int) -> Term:
        if isinstance(number, int):
            return self.terms.BV(number % (1 << bits), bits)
        more = bits - signed_bits(number.low, number.high)
        if more < 0:
            return self.terms.BVExtract(number.term, 0, bits - 1)
        return self.terms.BVSExt(number.term, more) if more else number.term


class Integers(Theory):
    """Linear arithmetic, which can also hold a plant's reals."""

    def symbol(self, name: str, low: End, high: End) -> Number:
        return Number(self, self.terms.Symbol(name, INT), -math.inf, math.inf)

    def term(self, number: Number | int, low: End = 0, high: End = 0) -> Term:
        return self.terms.Int(number) if isinstance(number, int) else number.term

    def read(self, term: Term, value: Any) -> int:
        return int(value)

    def add(self, left: Number, right: Number | int, low: End, high: End) -> Term:
        return self.terms.Plus(left.term, self.term(right))

    def scale(self, number: Number, factor: int, low: End, high: End) -> Term:
        return self.terms.Times(self.term(factor), number.term)

    def multiply(self, left: Number, right: Number, low: End, high: End) -> Term:
        return self.terms.Times(left.term, right.term)

    def divide(self, left: Number | int, right: Number | int, low: End, high: End) -> Term:
        return self.terms.Div(self.term(left), self.term(right))

    def shift(self, number: Number, bits: int, low: End, high: End) -> Term:
        return self.terms.Div(number.term, self.term(1 << bits))

    def low_bits(self, number: Number, bits: int) -> Term:
        return self.terms.Minus(
            number.term, self.terms.Times(self.term(1 << bits), self.shift(number, bits, 0, 0))
        )

    def below(self, left: Term, right: Term) -> Term:
        return self.terms.LT(left, right)


def _hull(left: Number | int, right: Number | int) -> tuple[End, End]:
    both = (*ends(left), *ends(right))
    return min(both), max(both)
