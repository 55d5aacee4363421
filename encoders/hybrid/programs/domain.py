"""Saying "at every moment up to `time`" without a quantifier.

That a formula holds at both ends of a motion says nothing of the moments between: a ball can be below the
ceiling at both, and above it at its apex. Each answer here is a pair of conditions, one necessary and one
sufficient. They are the same for polynomials of degree at most 2, and for disjunctions of linear ones.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from math import comb

from encoders.hybrid.logic.cases import split_cases
from encoders.hybrid.logic.elimination import Elimination
from encoders.hybrid.logic.formulas import (
    atoms,
    both,
    compare,
    either,
    gap_relation,
    height,
    implies,
    names,
    negation,
    substitute,
)
from encoders.hybrid.logic.polynomial import Polynomial, expand_gap, series, variable
from encoders.hybrid.logic.syntax import TRUE, ZERO, And, Compare, Formula, Name, Or, Relation


@dataclass(frozen=True)
class Bracket:
    necessary: Formula
    sufficient: Formula

    @property
    def exact(self) -> bool:
        return self.necessary == self.sufficient


def throughout(formula: Formula, time: str) -> Bracket:
    """When the formula holds at every moment from 0 to `time`, which is not negative."""
    ends, inner = both(substitute(formula, {time: ZERO}), formula), between(formula, time)
    return Bracket(both(ends, inner.necessary), both(ends, inner.sufficient))


def between(formula: Formula, time: str) -> Bracket:
    """What `throughout` asks beyond that the formula holds at 0 and at `time`."""
    formula = split_cases(formula, [time])
    if time not in names(formula):
        return Bracket(TRUE, TRUE)
    if isinstance(formula, And):
        parts = [between(part, time) for part in formula.parts]
        return Bracket(both(*(p.necessary for p in parts)), both(*(p.sufficient for p in parts)))
    if height(formula):
        return Bracket(TRUE, compare(Name(time), "="))
    if isinstance(formula, Or):
        return _disjunction(formula, time)
    assert isinstance(formula, Compare)
    return _comparison(formula, time)


def parabolas(formula: Formula, time: str, moment: Name) -> Iterator[tuple[Formula, Formula]]:
    """For each inequality of degree 2, the claim that `throughout` is right of every parabola, and its
    instance for this one. With long coefficients, a solver can prove the instance only by that detour."""
    symbols = [f"coefficient({k})" for k in range(3)]
    for atom in atoms(split_cases(formula, [time])):
        polynomial, relation = expand_gap(atom), gap_relation(atom)
        parts = polynomial.by_powers(time)
        if len(parts) == 3 and relation in (">", ">=") and not polynomial.hidden([time]):
            general = series(map(variable, symbols), variable(time)).compared(relation)
            premise = both(throughout(general, time).sufficient, during(moment, time))
            claim = implies(premise, substitute(general, {time: moment}))
            yield claim, substitute(claim, {s: part.term() for s, part in zip(symbols, parts, strict=True)})


def during(moment: Name, time: str) -> Formula:
    return both(compare(moment, ">="), compare(moment, "<=", Name(time)))


def _disjunction(formula: Or, time: str) -> Bracket:
    still = [part for part in formula.parts if time not in names(part)]
    moving = [part for part in formula.parts if time in names(part)]
    if len(moving) == 1:
        inner = between(moving[0], time)
        return Bracket(either(*still, inner.necessary), either(*still, inner.sufficient))
    polynomials = [expand_gap(atom) for atom in atoms(formula)]
    if any(p.hidden([time]) or len(p.by_powers(time)) > 2 for p in polynomials):
        return Bracket(TRUE, either(*still, *(throughout(part, time).sufficient for part in moving)))
    moment = Name(f"moment({time})")
    fails = substitute(negation(formula), {time: moment})
    inside = both(compare(moment, ">"), compare(moment, "<", Name(time)))
    never = negation(Elimination().exists([moment.name], both(inside, fails)))
    return Bracket(never, never)


def _comparison(atom: Compare, time: str) -> Bracket:
    polynomial, relation = expand_gap(atom), gap_relation(atom)
    instant = compare(Name(time), "=")
    if polynomial.hidden([time]):
        return Bracket(TRUE, instant)
    coefficients = polynomial.by_powers(time)
    if relation == "!=":
        above, below = (throughout(side.compared(">"), time) for side in (polynomial, -polynomial))
        return Bracket(either(above.necessary, below.necessary), either(above.sufficient, below.sufficient))
    if len(coefficients) <= 2:
        return Bracket(TRUE, TRUE)
    if relation == "=":
        exact = either(instant, both(*(part.compared("=") for part in coefficients[1:])))
    elif len(coefficients) == 3:
        exact = _at_apex(coefficients, relation, time)
    else:
        return Bracket(TRUE, _bernstein(coefficients, time))
    return Bracket(exact, exact)


def _at_apex(coefficients: list[Polynomial], relation: Relation, time: str) -> Formula:
    """A parabola has no minimum strictly inside the interval, or that minimum is high enough."""
    c0, c1, c2 = coefficients
    final_slope = c1 + c2 * variable(time) * 2
    return either(c1.compared(">="), final_slope.compared("<="), (c2 * c0 * 4 - c1 * c1).compared(relation))


def _bernstein(coefficients: list[Polynomial], time: str) -> Formula:
    """A polynomial's values are weighted means of its Bernstein coefficients, the outer two its ends."""
    degree = len(coefficients) - 1
    inner = (
        series(
            (coefficients[i] * Fraction(comb(k, i), comb(degree, i)) for i in range(k + 1)), variable(time)
        )
        for k in range(1, degree)
    )
    return both(*(coefficient.compared(">=") for coefficient in inner))
