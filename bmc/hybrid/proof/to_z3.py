"""Formulas as z3 expressions, and back. pySMT is passed over, since it refuses quantified nonlinear reals."""

from collections.abc import Iterable
from fractions import Fraction
from functools import reduce
from typing import Any

import z3

from bmc.engines.solvers.smt import Expr
from encoders.hybrid.logic import terms
from encoders.hybrid.logic.formulas import RELATIONS, both, either, gap_relation, negation
from encoders.hybrid.logic.polynomial import Monomial, Opaque, Polynomial, expand, expand_gap
from encoders.hybrid.logic.syntax import FALSE, TRUE, And, Compare, Formula, Name, Operator, Relation, Term

_RELATIONS: dict[int, Relation] = {
    z3.Z3_OP_EQ: "=",
    z3.Z3_OP_LT: "<",
    z3.Z3_OP_LE: "<=",
    z3.Z3_OP_GT: ">",
    z3.Z3_OP_GE: ">=",
}
_OPERATORS: dict[int, Operator] = {z3.Z3_OP_ADD: "+", z3.Z3_OP_MUL: "*", z3.Z3_OP_UMINUS: "neg"}


class Translation:
    """A reciprocal is a constant of its own, which may take any value where its divisor is zero.

    With `linear`, so is each product, of which only the sign is known: so only `unsat` then says anything.
    """

    def __init__(self, *, linear: bool) -> None:
        self._linear = linear
        self._made: dict[Formula | Monomial, tuple[Expr, dict[object, Expr]]] = {}

    def __call__(self, formulas: Iterable[Formula]) -> list[Expr]:
        """The formulas, followed by the definitions of the constants that were made for them."""
        definitions: dict[object, Expr] = {}
        return [*(self._formula(formula, definitions) for formula in formulas), *definitions.values()]

    def _formula(self, formula: Formula, definitions: dict[object, Expr]) -> Expr:
        if (made := self._made.get(formula)) is None:
            own: dict[object, Expr] = {}
            if isinstance(formula, Compare):
                expr = RELATIONS[gap_relation(formula)](self._polynomial(expand_gap(formula), own), 0)
            else:
                parts = [self._formula(part, own) for part in formula.parts]
                expr = _connected(
                    z3.Z3_mk_and if isinstance(formula, And) else z3.Z3_mk_or, z3.BoolRef, parts
                )
            made = self._made[formula] = expr, own
        definitions.update(made[1])
        return made[0]

    def _polynomial(self, polynomial: Polynomial, definitions: dict[object, Expr]) -> Expr:
        summands = []
        for monomial, value in polynomial.coefficients.items():
            factors = [self._monomial(monomial, definitions)] if monomial else []
            if value != 1 or not monomial:
                factors.insert(0, z3.RealVal(str(value)))
            summands.append(_connected(z3.Z3_mk_mul, z3.ArithRef, factors))
        return _connected(z3.Z3_mk_add, z3.ArithRef, summands or [z3.RealVal(0)])

    def _monomial(self, monomial: Monomial, definitions: dict[object, Expr]) -> Expr:
        if (made := self._made.get(monomial)) is None:
            own: dict[object, Expr] = {}
            if len(monomial) == 1 and monomial[0][1] == 1:
                expr = self._factor(monomial[0][0], own)
            else:
                powers = [(self._monomial(((factor, 1),), own), exponent) for factor, exponent in monomial]
                if self._linear:
                    expr = z3.Real(repr(monomial))
                    own[monomial] = _sign_rule(expr, powers)
                else:
                    expr = _connected(z3.Z3_mk_mul, z3.ArithRef, [f for f, k in powers for _ in range(k)])
            made = self._made[monomial] = expr, own
        definitions.update(made[1])
        return made[0]

    def _factor(self, factor: str, definitions: dict[object, Expr]) -> Expr:
        if not isinstance(factor, Opaque):
            return z3.Real(factor)
        first, *rest = (self._polynomial(expand(part), definitions) for part in factor.term.arguments)
        if factor.divisor is None:
            second = rest[0] if rest else -first
            return z3.If(first <= second if factor.term.operator == "min" else first >= second, first, second)
        inverse, divisor = z3.Real(str(factor)), rest[0]
        same_sign = z3.And(inverse != 0, (inverse > 0) == (divisor > 0))
        definitions[factor] = z3.Or(divisor == 0, same_sign if self._linear else inverse * divisor == 1)
        return inverse


def both_of(exprs: list[Expr]) -> Expr:
    return _connected(z3.Z3_mk_and, z3.BoolRef, exprs)


def formula_of(expr: Expr) -> Formula:
    """Raises `ValueError` for what is not a quantifier-free formula over polynomials."""
    if z3.is_true(expr) or z3.is_false(expr):
        return TRUE if z3.is_true(expr) else FALSE
    if z3.is_and(expr) or z3.is_or(expr):
        return (both if z3.is_and(expr) else either)(*map(formula_of, expr.children()))
    if z3.is_not(expr):
        return negation(formula_of(expr.arg(0)))
    if z3.is_app(expr) and expr.decl().kind() in _RELATIONS:
        return expand(terms.subtract(*map(_term_of, expr.children()))).compared(
            _RELATIONS[expr.decl().kind()]
        )
    raise ValueError(expr)


def _term_of(expr: Expr) -> Term:
    if z3.is_rational_value(expr):
        return terms.number(Fraction(expr.as_fraction()))
    if z3.is_const(expr) and z3.is_real(expr) and not z3.is_algebraic_value(expr):
        return Name(expr.decl().name())
    if z3.is_sub(expr):
        return reduce(terms.subtract, map(_term_of, expr.children()))
    if z3.is_app(expr) and expr.decl().kind() in _OPERATORS:
        return terms.apply(_OPERATORS[expr.decl().kind()], *map(_term_of, expr.children()))
    raise ValueError(expr)


def _sign_rule(product: Expr, powers: list[tuple[Expr, int]]) -> Expr:
    zero = z3.Or([factor == 0 for factor, _ in powers])
    negative = reduce(z3.Xor, (factor < 0 for factor, exponent in powers if exponent % 2), z3.BoolVal(False))
    return z3.If(zero, product == 0, z3.If(negative, product < 0, product > 0))


def _connected(make: Any, wrap: Any, parts: list[Expr]) -> Expr:
    """z3's own `And` and `Sum` check each argument's sort, which takes longer than most of our queries."""
    if len(parts) == 1:
        return parts[0]
    context = z3.main_ctx()
    return wrap(make(context.ref(), len(parts), (z3.Ast * len(parts))(*(p.as_ast() for p in parts))), context)
