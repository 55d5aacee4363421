"""Whether a state satisfies a formula that may have quantifiers, roots or transcendental functions."""

import math
import operator
from fractions import Fraction
from typing import Any

from bmc.hybrid.model import Values
from encoders.hybrid.logic.elimination import Elimination, Stuck
from encoders.hybrid.logic.formulas import RELATIONS, guarded, holds, lenient, negation, substitute
from encoders.hybrid.logic.roots import has_solution
from encoders.hybrid.logic.syntax import And, Compare, Formula, Name, Number, Quantified, Term
from encoders.hybrid.logic.terms import Inexact, subtract, value_of

_BITS = 300


def satisfies(formula: Formula, values: Values) -> bool:
    """As `holds`. Raises `Inexact` if neither exact arithmetic nor an enclosure can tell."""
    if isinstance(formula, Compare):
        try:
            return holds(formula, values)
        except Inexact:
            gap = _enclosure(subtract(formula.left, formula.right), values)
            if gap.a <= 0 <= gap.b:
                raise
            return bool(RELATIONS[formula.relation](1 if gap.a > 0 else -1, 0))
    if isinstance(formula, Quantified):
        closed = substitute(formula.body, {name: Number(value) for name, value in values.items()})
        try:
            body = Elimination().without_quantifiers(
                lenient(negation(closed)) if formula.every else guarded(closed)
            )
        except Stuck:
            raise Inexact("nested quantifiers cannot be evaluated") from None
        return has_solution(body, formula.variable) != formula.every
    settles, doubt = not isinstance(formula, And), None
    for part in formula.parts:
        try:
            if satisfies(part, values) == settles:
                return settles
        except Inexact as error:
            doubt = error
    if doubt:
        raise doubt
    return not settles


def nearly(term: Term, values: Values) -> Fraction:
    """The value, or if it is irrational, a close one."""
    try:
        return value_of(term, values)
    except Inexact:
        return Fraction(float(_enclosure(term, values).mid))


def _enclosure(term: Term, values: Values) -> Any:
    from mpmath import iv

    iv.prec = _BITS
    if isinstance(term, Name | Number):
        value = value_of(term, values)
        return iv.mpf(value.numerator) / value.denominator
    first, *rest = (_enclosure(argument, values) for argument in term.arguments)
    if (term.operator == "pow" and first.a <= 0) or (term.operator == "/" and 0 in rest[0]):
        raise Inexact("a term may have no value")
    functions: dict[str, Any] = {
        "+": lambda *parts: sum(parts),
        "*": lambda *parts: math.prod(parts),
        "neg": operator.neg,
        "/": operator.truediv,
        "^": lambda base, exponent: base ** int(exponent.a),
        "pow": lambda base, exponent: iv.exp(exponent * iv.log(base)),
        "abs": abs,
        "min": lambda a, b: (a + b - abs(a - b)) / 2,
        "max": lambda a, b: (a + b + abs(a - b)) / 2,
    }
    return (functions.get(term.operator) or getattr(iv, term.operator))(first, *rest)
