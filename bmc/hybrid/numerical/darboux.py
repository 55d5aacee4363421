"""Darboux polynomials of an ODE: those p whose derivative is c*p for a polynomial c, the cofactor.

Such a polynomial keeps its sign along every solution, and with c = 0 its value. The equation is bilinear, so
cofactors are guessed by Gauss-Newton iteration and rounded. For a given cofactor it is linear, and is solved
exactly.
"""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from fractions import Fraction

import numpy as np

from bmc.hybrid.numerical.floats import as_float
from encoders.hybrid.logic.polynomial import Monomial, Polynomial, total, variable

_MOST_FOR_INTEGRALS, _MOST_FOR_COFACTORS = 500, 56
_MOST_DEGREE = 4
_STARTS, _ITERATIONS = 10, 25


def monomials(symbols: Sequence[str], degree: int) -> list[Monomial]:
    """Up to that degree, lowest first."""
    products = (itertools.combinations_with_replacement(sorted(symbols), k) for k in range(degree + 1))
    return [tuple(Counter(factors).items()) for group in products for factors in group]


class Field:
    """A polynomial vector field. Any factor with no rate is a parameter."""

    def __init__(self, rates: Mapping[str, Polynomial], check: Callable[[], None]) -> None:
        """`check` may raise, to stop a search."""
        self._rates, self._check = rates, check
        self._symbols = sorted({*rates, *(factor for rate in rates.values() for factor in rate.factors())})
        self._derivatives: dict[Monomial, Polynomial] = {}

    def first_integrals(self) -> Iterator[Polynomial]:
        degrees = (d for d in range(2 * _MOST_DEGREE, 0, -1) if self._count(d) <= _MOST_FOR_INTEGRALS)
        return self._solutions(Polynomial(), next(degrees, 1))

    def darboux_polynomials(self) -> Iterator[Polynomial]:
        """Those with a cofactor other than zero, lowest degrees first, and no multiple of an earlier one."""
        found = [variable(x) for x, rate in self._rates.items() if rate and not rate.by_powers(x)[0]]
        yield from found
        seen = {frozenset(Polynomial().coefficients.items())}
        for degree in range(1, _MOST_DEGREE + 1):
            for cofactor in self._cofactors(degree):
                if (key := frozenset(cofactor.coefficients.items())) in seen:
                    continue
                seen.add(key)
                for p in self._solutions(cofactor, degree):
                    if all(p - p.quotient(other) * other for other in found):
                        found.append(p)
                        yield p

    def _count(self, degree: int) -> int:
        return math.comb(len(self._symbols) + degree, degree)

    def _derivative(self, monomial: Monomial) -> Polynomial:
        if monomial not in self._derivatives:
            parts = (_of(monomial).derivative(x) * self._rates[x] for x, _ in monomial if x in self._rates)
            self._derivatives[monomial] = total(parts)
        return self._derivatives[monomial]

    def _solutions(self, cofactor: Polynomial, degree: int) -> Iterator[Polynomial]:
        """By Gaussian elimination. A multiple of a solution's last monomial would only give a product."""
        pivots: dict[Monomial, tuple[Polynomial, Polynomial]] = {}
        lasts: list[Counter[str]] = []
        for monomial in monomials(self._symbols, degree):
            self._check()
            if any(last <= Counter(dict(monomial)) for last in lasts):
                continue
            p, error = _of(monomial), self._derivative(monomial) - cofactor * _of(monomial)
            while error and (lead := max(error.coefficients)) in pivots:
                scale = error.coefficients[lead] / pivots[lead][1].coefficients[lead]
                p, error = p - pivots[lead][0] * scale, error - pivots[lead][1] * scale
            if error:
                pivots[lead] = p, error
            elif p.mentions(self._rates):
                lasts.append(Counter(dict(monomial)))
                yield p * math.lcm(*(value.denominator for value in p.coefficients.values()))

    def _cofactors(self, degree: int) -> Iterator[Polynomial]:
        sizes = (
            sum(k for _, k in monomial) for rate in self._rates.values() for monomial in rate.coefficients
        )
        lower = max(1, *sizes) - 1
        if max(self._count(degree), self._count(lower)) > _MOST_FOR_COFACTORS:
            return
        basis, factors = monomials(self._symbols, degree), monomials(self._symbols, lower)
        rows = {monomial: k for k, monomial in enumerate(monomials(self._symbols, degree + lower))}
        lie, times = np.zeros((len(rows), len(basis))), np.zeros((len(rows), len(factors), len(basis)))
        for j, monomial in enumerate(basis):
            for part, value in self._derivative(monomial).coefficients.items():
                lie[rows[part], j] = as_float(value)
            for i, factor in enumerate(factors):
                times[rows[next(iter((_of(factor) * _of(monomial)).coefficients))], i, j] = 1
        scale, chance = abs(lie).max() or 1.0, np.random.default_rng(degree)
        for _ in range(_STARTS):
            self._check()
            p, c = chance.normal(size=len(basis)), chance.normal(size=len(factors)) / 2
            # A random mean of the highest coefficients is held at 1, which rules out p = 0 and p = 1.
            mean = np.append(p * (np.arange(len(basis)) >= self._count(degree - 1)), 0 * c)
            for _ in range(_ITERATIONS):
                slope = lie / scale - c @ times
                error = np.append(slope @ p, mean[: len(p)] @ p - 1)
                if not 1e-11 < abs(error).max() < 1e9:
                    break
                step = np.linalg.lstsq(np.vstack([np.hstack([slope, -times @ p]), mean]), error)[0]
                p, c = p - step[: len(p)], c - step[len(p) :]
            if abs(error).max() < 1e-6:
                rounded = (Fraction(value * scale).limit_denominator(100) for value in c)
                yield Polynomial(zip(factors, rounded, strict=True))


def _of(monomial: Monomial) -> Polynomial:
    return Polynomial([(monomial, Fraction(1))])
