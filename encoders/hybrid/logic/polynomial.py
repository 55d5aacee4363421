"""Polynomials with rational coefficients: the normal form in which terms are compared and differentiated.

A reciprocal or a function, such as `abs` or `sin`, is one opaque factor. Nothing cancels against a
reciprocal, so every identity here is true whatever value 1/0 is given.
"""

import math
from collections.abc import Collection, Iterable, Mapping
from fractions import Fraction
from functools import lru_cache
from typing import TypeAlias

from encoders.hybrid.logic import terms
from encoders.hybrid.logic.formulas import MIRRORED, compare, gap
from encoders.hybrid.logic.syntax import ONE, Apply, Compare, Formula, Name, Number, Relation, Term
from encoders.hybrid.logic.text import term_text

Monomial: TypeAlias = tuple[tuple[str, int], ...]
"""Factors in sorted order, each with its exponent."""


class Opaque(str):
    """A factor that is not a name. It is spelt as its term, so that equal ones are one factor."""

    term: Apply

    def __new__(cls, term: Apply) -> "Opaque":
        factor = super().__new__(cls, term_text(term))
        factor.term = term
        return factor

    @property
    def divisor(self) -> Term | None:
        """What it is the reciprocal of, if it is one."""
        return self.term.arguments[1] if self.term.operator == "/" else None


class Polynomial:
    """Immutable. False if it is zero."""

    __slots__ = ("coefficients",)

    def __init__(self, summands: Iterable[tuple[Monomial, Fraction]] = ()) -> None:
        totals: dict[Monomial, Fraction] = {}
        for monomial, value in summands:
            totals[monomial] = totals[monomial] + value if monomial in totals else value
        self.coefficients: Mapping[Monomial, Fraction] = {m: value for m, value in totals.items() if value}

    def __bool__(self) -> bool:
        return bool(self.coefficients)

    def __add__(self, other: "Polynomial") -> "Polynomial":
        return total((self, other))

    def __neg__(self) -> "Polynomial":
        return self * -1

    def __sub__(self, other: "Polynomial") -> "Polynomial":
        return self + -other

    def __mul__(self, other: "Polynomial | Fraction | int") -> "Polynomial":
        if not isinstance(other, Polynomial):
            return Polynomial((monomial, value * other) for monomial, value in self.coefficients.items())
        return Polynomial(
            (_product(left, right), a * b)
            for left, a in self.coefficients.items()
            for right, b in other.coefficients.items()
        )

    def __pow__(self, exponent: int) -> "Polynomial":
        return math.prod([self] * exponent, start=constant(1))

    def as_number(self) -> Fraction | None:
        return None if any(self.coefficients) else self.coefficients.get((), Fraction(0))

    def factors(self) -> list[str]:
        return list(dict.fromkeys(factor for monomial in self.coefficients for factor, _ in monomial))

    def hidden(self, symbols: Collection[str]) -> list[Opaque]:
        """The opaque factors that mention any of the symbols."""
        opaque = (factor for factor in self.factors() if isinstance(factor, Opaque))
        return [factor for factor in opaque if not terms.names_in(factor.term).isdisjoint(symbols)]

    def mentions(self, symbols: Collection[str]) -> bool:
        return any(factor in symbols for factor in self.factors()) or bool(self.hidden(symbols))

    def by_powers(self, factor: str) -> list["Polynomial"]:
        """The coefficients of factor^0, factor^1 and so on."""
        groups: dict[int, list[tuple[Monomial, Fraction]]] = {0: []}
        for monomial, value in self.coefficients.items():
            rest = tuple(pair for pair in monomial if pair[0] != factor)
            groups.setdefault(dict(monomial).get(factor, 0), []).append((rest, value))
        return [Polynomial(groups.get(degree, ())) for degree in range(max(groups) + 1)]

    def derivative(self, symbol: str) -> "Polynomial":
        """Other factors count as constants, here and in `integral`."""
        return series([part * k for k, part in enumerate(self.by_powers(symbol))][1:], variable(symbol))

    def integral(self, symbol: str) -> "Polynomial":
        parts = (part * Fraction(1, k + 1) for k, part in enumerate(self.by_powers(symbol)))
        return series([Polynomial(), *parts], variable(symbol))

    def replace(self, values: Mapping[str, Term]) -> "Polynomial":
        return expand(terms.replace(self.term(), values))

    def quotient(self, divisor: "Polynomial") -> "Polynomial":
        """Of long division in graded order, which leaves no remainder where there need be none."""
        order = sorted({*self.factors(), *divisor.factors()})

        def rank(monomial: Monomial) -> tuple[int, list[int]]:
            return _degree(monomial), [dict(monomial).get(factor, 0) for factor in order]

        lead = max(divisor.coefficients, key=rank)
        inverse = tuple((factor, -exponent) for factor, exponent in lead)
        found, rest = Polynomial(), self
        while fits := [m for m in rest.coefficients if all(e > 0 for _, e in _product(m, inverse))]:
            top = max(fits, key=rank)
            step = Polynomial([(_product(top, inverse), rest.coefficients[top] / divisor.coefficients[lead])])
            found, rest = found + step, rest - step * divisor
        return found

    def term(self) -> Term:
        ordered = sorted(self.coefficients.items(), key=lambda pair: (pair[1] < 0, _degree(pair[0]), pair[0]))
        return terms.add(*(_monomial_term(monomial, value) for monomial, value in ordered))

    def term_in(self, symbol: str) -> Term:
        """Grouped by the powers of one symbol."""
        parts = enumerate(self.by_powers(symbol))
        return terms.add(*(terms.multiply(part.term(), terms.power(Name(symbol), k)) for k, part in parts))

    def compared(self, relation: Relation) -> Formula:
        """`self relation 0`, with each summand on the side where it is positive."""
        left = Polynomial(pair for pair in self.coefficients.items() if pair[1] > 0)
        if left.as_number() is not None:
            return compare((left - self).term(), MIRRORED[relation], left.term())
        return compare(left.term(), relation, (left - self).term())


def constant(value: Fraction | int) -> Polynomial:
    return Polynomial([((), Fraction(value))])


def variable(factor: str) -> Polynomial:
    return Polynomial([(((factor, 1),), Fraction(1))])


def total(polynomials: Iterable[Polynomial]) -> Polynomial:
    return Polynomial(pair for polynomial in polynomials for pair in polynomial.coefficients.items())


def series(coefficients: Iterable[Polynomial], point: Polynomial) -> Polynomial:
    return total(coefficient * point**k for k, coefficient in enumerate(coefficients))


def cleared(coefficients: list[Polynomial], top: Polynomial, bottom: Polynomial) -> Polynomial:
    """The series at top/bottom, times bottom to the power of its degree."""
    degree = len(coefficients) - 1
    return total(part * top**k * bottom ** (degree - k) for k, part in enumerate(coefficients))


def expand(term: Term) -> Polynomial:
    match term:
        case Number(value):
            return constant(value)
        case Name(name):
            return variable(name)
    first, *rest = map(expand, term.arguments)
    match term.operator:
        case "+":
            return total((first, *rest))
        case "neg":
            return -first
        case "*":
            return math.prod(rest, start=first)
        case "/":
            return first * _reciprocal(rest[0])
        case "^":
            return first ** terms.exponent_of(term.arguments[1])
    folded = terms.apply(term.operator, *(part.term() for part in (first, *rest)))
    return variable(Opaque(folded)) if isinstance(folded, Apply) else expand(folded)


@lru_cache(maxsize=4096)
def expand_gap(atom: Compare) -> Polynomial:
    return expand(gap(atom))


def compact(term: Term, limit: int = 100) -> Term:
    """The term, expanded if it is long and that is shorter: repeated substitution doubles a term's size."""
    size = sum(1 for _ in terms.subterms(term))
    if size <= limit:
        return term
    expanded = expand(term).term()
    return expanded if sum(1 for _ in terms.subterms(expanded)) < size else term


def _reciprocal(divisor: Polynomial) -> Polynomial:
    if len(divisor.coefficients) != 1:
        return variable(Opaque(Apply("/", (ONE, divisor.term()))))
    [(monomial, value)] = divisor.coefficients.items()
    parts = (variable(Opaque(Apply("/", (ONE, _factor_term(f))))) ** exponent for f, exponent in monomial)
    return math.prod(parts, start=constant(1 / value))


def _product(left: Monomial, right: Monomial) -> Monomial:
    if not left or not right:
        return left or right
    exponents = dict(left)
    for factor, exponent in right:
        exponents[factor] = exponents.get(factor, 0) + exponent
    return tuple(sorted(pair for pair in exponents.items() if pair[1]))


def _degree(monomial: Monomial) -> int:
    return sum(exponent for _, exponent in monomial)


def _factor_term(factor: str) -> Term:
    return factor.term if isinstance(factor, Opaque) else Name(factor)


def _monomial_term(monomial: Monomial, value: Fraction) -> Term:
    above: list[Term] = [terms.number(abs(value.numerator))]
    below: list[Term] = [terms.number(value.denominator)]
    for factor, exponent in monomial:
        if isinstance(factor, Opaque) and factor.divisor is not None:
            # One division for each power: 1/(x + 1)^2 would expand to another factor than 1/(x + 1).
            below += [factor.divisor] * exponent
        else:
            above.append(terms.power(_factor_term(factor), exponent))
    term = terms.multiply(*above)
    for divisor in below:
        term = terms.divide(term, divisor)
    return term if value > 0 else terms.negative(term)
