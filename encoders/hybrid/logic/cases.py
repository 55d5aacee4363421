"""Rewriting comparisons into equivalent ones between polynomials."""

from collections.abc import Callable, Collection, Sequence

from encoders.hybrid.logic.formulas import both, compare, either, gap_relation, map_atoms
from encoders.hybrid.logic.polynomial import Opaque, cleared, constant, expand, expand_gap, series
from encoders.hybrid.logic.syntax import Apply, Compare, Formula, Name, Relation, Term
from encoders.hybrid.logic.terms import PIECEWISE, names_in, negative, power


def split_cases(formula: Formula, symbols: Collection[str]) -> Formula:
    """An equivalent formula in which no outermost `abs`, `min` or `max` mentions the symbols."""

    def split(atom: Compare) -> Formula:
        polynomial, relation = expand_gap(atom), gap_relation(atom)
        factor = next((f for f in polynomial.hidden(symbols) if f.term.operator in PIECEWISE), None)
        if factor is None:
            return atom
        larger, smaller = _candidates(factor)
        parts = polynomial.by_powers(factor)
        first, second = (series(parts, expand(value)).compared(relation) for value in (larger, smaller))
        slope = parts[1].as_number() if len(parts) == 2 and relation in (">", ">=") else None
        takes_larger = factor.term.operator != "min"
        if slope is not None:
            cases = (either if (slope > 0) == takes_larger else both)(first, second)
        else:
            if not takes_larger:
                first, second = second, first
            ahead, behind = compare(larger, ">=", smaller), compare(larger, "<=", smaller)
            cases = either(both(ahead, first), both(behind, second))
        return map_atoms(cases, split)

    return map_atoms(formula, split)


def without_divisions(formulas: Sequence[Formula], sign: Callable[[Term], int | None]) -> tuple[Formula, ...]:
    """An equivalent conjunction, multiplied out by each divisor that it implies is not zero.

    `sign` gives 1 or -1, or 0 for a divisor that is only known not to be zero, or None for one that may be.
    """
    signs: dict[Term, int | None] = {}

    def clear(atom: Compare) -> Formula:
        polynomial = expand_gap(atom)
        for factor in polynomial.factors():
            if not isinstance(factor, Opaque) or (divisor := factor.divisor) is None:
                continue
            if divisor not in signs:
                signs[divisor] = sign(divisor)
            if signs[divisor] is not None:
                parts, bottom = polynomial.by_powers(factor), expand(divisor)
                product = cleared(parts, constant(1), bottom)
                if len(parts) % 2 == 0 and atom.relation not in ("=", "!="):
                    product = product * (signs[divisor] or bottom)
                return map_atoms(product.compared(gap_relation(atom)), clear)
        return atom

    products = [map_atoms(formula, clear) for formula in formulas]
    relations: dict[int, Relation] = {1: ">", -1: "<", 0: "!="}
    return (*(compare(d, relations[s]) for d, s in signs.items() if s is not None), *products)


def box_around(atom: Compare) -> tuple[Term, Formula] | None:
    """For a disc u^2 + v^2 <= r^2: r, and that u and v are between -r and r, which follows if r >= 0."""
    small, large = (atom.right, atom.left) if atom.relation in (">", ">=") else (atom.left, atom.right)
    squares = [large, *small.arguments] if isinstance(small, Apply) and small.operator == "+" else []
    bases = [t.arguments[0] for t in squares if isinstance(t, Apply) and t == power(t.arguments[0], 2)]
    if atom.relation == "!=" or not bases or len(bases) < len(squares):
        return None
    radius, *others = bases
    return radius, both(*(compare(side, "<=", radius) for u in others for side in (u, negative(u))))


def solved_for(atom: Compare, name: str) -> dict[str, Term]:
    """The value of the name that makes the sides equal, if their difference is linear in it."""
    for side, other in ((atom.left, atom.right), (atom.right, atom.left)):
        if side == Name(name) and name not in names_in(other):
            return {name: other}
    polynomial = expand_gap(atom)
    offset, *higher = polynomial.by_powers(name)
    slope = higher[0].as_number() if len(higher) == 1 and not polynomial.hidden([name]) else None
    return {name: (offset * (-1 / slope)).term()} if slope else {}


def _candidates(factor: Opaque) -> tuple[Term, Term]:
    arguments = factor.term.arguments
    return arguments[0], arguments[1] if len(arguments) == 2 else negative(arguments[0])
