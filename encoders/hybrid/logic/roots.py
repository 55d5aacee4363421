"""Deciding exactly whether a formula in one real unknown has a solution, by Sturm's root isolation."""

import itertools
import math
from collections.abc import Iterator, Mapping
from fractions import Fraction
from functools import cache, partial
from typing import TypeAlias

from encoders.hybrid.logic.cases import split_cases, without_divisions
from encoders.hybrid.logic.formulas import (
    RELATIONS,
    atoms,
    both,
    gap_relation,
    guarded,
    is_algebraic,
    map_atoms,
)
from encoders.hybrid.logic.polynomial import Polynomial, constant, expand_gap
from encoders.hybrid.logic.syntax import FALSE, TRUE, Compare, Formula
from encoders.hybrid.logic.terms import Inexact

Dense: TypeAlias = list[Fraction]
"""Coefficients from the constant up, the last not zero."""


def has_solution(formula: Formula, unknown: str) -> bool:
    """The truth of a formula changes only at roots, so it is tried at each and between each two."""
    if not is_algebraic(formula):
        raise Inexact("the roots of a function that is not a polynomial cannot be isolated")
    formula = _polynomial_form(formula, unknown)
    polynomials = {atom: expand_gap(atom) for atom in atoms(formula)}
    dense = {atom: _dense(polynomial, unknown) for atom, polynomial in polynomials.items()}
    chains = {atom: _sturm(values) for atom, values in dense.items() if values}
    product = _dense(math.prod(filter(None, polynomials.values()), start=constant(1)), unknown)
    # Cauchy's bound, raised to a power of two so that bisection meets only short fractions.
    reach = Fraction(2 ** math.ceil(1 + max(abs(value / product[-1]) for value in product)).bit_length())

    def true_at(point: Fraction, zeros: Mapping[Compare, int]) -> bool:
        def truth(atom: Compare) -> Formula:
            value = 0 if zeros.get(atom) else _value(dense[atom], point)
            return TRUE if RELATIONS[gap_relation(atom)](value, 0) else FALSE

        return map_atoms(formula, truth) == TRUE

    return true_at(-reach, {}) or any(
        true_at(high, {}) or true_at(high, {atom: _count(chain, low, high) for atom, chain in chains.items()})
        for low, high in _isolate(_sturm(product), -reach, reach)
    )


def _polynomial_form(formula: Formula, unknown: str) -> Formula:
    """Each comparison is multiplied out, and says that its divisors are not zero."""

    def clear(atom: Compare) -> Formula:
        if expand_gap(atom).factors() in ([], [unknown]):
            return atom
        cases = split_cases(both(*without_divisions([atom], lambda divisor: 0)), [unknown])
        return map_atoms(cases, clear)

    return map_atoms(guarded(formula), clear)


def _dense(polynomial: Polynomial, unknown: str) -> Dense:
    return [part.as_number() or Fraction(0) for part in polynomial.by_powers(unknown)] if polynomial else []


def _value(polynomial: Dense, point: Fraction) -> Fraction:
    value = Fraction(0)
    for coefficient in reversed(polynomial):
        value = value * point + coefficient
    return value


def _sturm(polynomial: Dense) -> list[Dense]:
    chain = [polynomial, [k * value for k, value in enumerate(polynomial)][1:]]
    while chain[-1]:
        rest, divisor = list(chain[-2]), chain[-1]
        while len(rest) >= len(divisor) or (rest and not rest[-1]):
            scale = rest.pop() / divisor[-1]
            for k, value in enumerate(divisor[:-1] if scale else (), len(rest) + 1 - len(divisor)):
                rest[k] -= scale * value
        chain.append([-value / abs(rest[-1]) for value in rest])
    return chain[:-1]


def _count(chain: list[Dense], low: Fraction, high: Fraction) -> int:
    """The number of distinct roots between two points that are not roots."""
    return _sign_changes(chain, low) - _sign_changes(chain, high)


def _sign_changes(chain: list[Dense], point: Fraction) -> int:
    signs = [value > 0 for polynomial in chain if (value := _value(polynomial, point))]
    return sum(a != b for a, b in itertools.pairwise(signs))


def _isolate(chain: list[Dense], low: Fraction, high: Fraction) -> Iterator[tuple[Fraction, Fraction]]:
    """An interval around each root, whose ends are not roots."""
    pending, changes = [(low, high)], cache(partial(_sign_changes, chain))
    while pending:
        low, high = pending.pop()
        if (roots := changes(low) - changes(high)) == 1:
            yield low, high
        elif roots:
            middle = (low + high) / 2
            while not _value(chain[0], middle):
                middle = (low + middle) / 2
            pending += [(low, middle), (middle, high)]
