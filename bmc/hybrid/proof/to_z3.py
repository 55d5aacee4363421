"""Formulas as z3 expressions, and back. pySMT is passed over, since it refuses quantified nonlinear reals."""

import itertools
from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import reduce
from typing import Any

import z3

from bmc.engines.solvers.smt import Expr
from encoders.hybrid.logic import terms
from encoders.hybrid.logic.cases import without_divisions
from encoders.hybrid.logic.formulas import (
    RELATIONS,
    both,
    either,
    gap_relation,
    height,
    implies,
    map_atoms,
    negation,
)
from encoders.hybrid.logic.polynomial import Monomial, Opaque, Polynomial, expand, expand_gap
from encoders.hybrid.logic.syntax import (
    FALSE,
    TRUE,
    And,
    Apply,
    Compare,
    Formula,
    Name,
    Number,
    Operator,
    Quantified,
    Relation,
    Term,
)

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

    So is a root, a sine or an exponential, of which the last two are only bounded. With `linear`, so is each
    product, of which only the sign is known, and a quantifier is taken to be true. In all these cases only
    `unsat` says anything.
    """

    def __init__(self, *, linear: bool) -> None:
        self._linear = linear
        self._made: dict[Formula | Monomial, tuple[Expr, dict[object, Expr]]] = {}

    def __call__(self, formulas: Iterable[Formula]) -> list[Expr]:
        """The formulas, followed by the definitions of the constants that were made for them."""
        definitions: dict[object, Expr] = {}
        exprs = [self._formula(formula, definitions) for formula in formulas]
        functions = [
            f for f in definitions if isinstance(f, Opaque) and f.term.operator in ("sin", "cos", "exp")
        ]
        for first, second in itertools.combinations(functions, 2):
            if first.term.operator == second.term.operator:
                (a,), (b,) = (self._arguments(factor, {}) for factor in (first, second))
                f, g = _constant(first), _constant(second)
                exprs.append(z3.Implies(a == b, f == g))
                exprs += [(a < b) == (f < g)] if first.term.operator == "exp" else []
        return [*exprs, *definitions.values()]

    def _formula(self, formula: Formula, definitions: dict[object, Expr]) -> Expr:
        if (made := self._made.get(formula)) is None:
            own: dict[object, Expr] = {}
            if isinstance(formula, Compare):
                expr = RELATIONS[gap_relation(formula)](self._polynomial(expand_gap(formula), own), 0)
            elif isinstance(formula, Quantified):
                expr = z3.BoolVal(True) if self._linear else self._quantified(formula, own)
            else:
                parts = [self._formula(part, own) for part in formula.parts]
                expr = _connected(
                    z3.Z3_mk_and if isinstance(formula, And) else z3.Z3_mk_or, z3.BoolRef, parts
                )
            made = self._made[formula] = expr, own
        definitions.update(made[1])
        return made[0]

    def _quantified(self, formula: Quantified, definitions: dict[object, Expr]) -> Expr:
        """A constant that depends on the bound variable is chosen anew for each of its values."""

        def multiplied_out(atom: Compare) -> Formula:
            *nonzero, product = without_divisions([atom], lambda d: 0 if bound in terms.names_in(d) else None)
            return implies(both(*nonzero), product)

        bound, own = formula.variable, dict[object, Expr]()
        body = self._formula(map_atoms(formula.body, multiplied_out), own)
        inner = [f for f in own if isinstance(f, Opaque) and bound in terms.names_in(f.term)]
        if inner:
            body = z3.Exists(list(map(_constant, inner)), z3.And(body, *map(own.pop, inner)))
        definitions.update(own)
        return (z3.ForAll if formula.every else z3.Exists)([z3.Real(bound)], body)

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
        first, *rest = self._arguments(factor, definitions)
        operator = factor.term.operator
        if operator in terms.PIECEWISE:
            second = rest[0] if rest else -first
            return z3.If(first <= second if operator == "min" else first >= second, first, second)
        if operator in ("sin", "cos"):
            sine, cosine = (Opaque(Apply(name, factor.term.arguments)) for name in ("sin", "cos"))
            known = _trigonometry(first, _constant(sine), _constant(cosine), self._linear)
            definitions |= {sine: known, cosine: known}
        else:
            definitions[factor] = self._definition(factor, first, rest)
        return _constant(factor)

    def _arguments(self, factor: Opaque, definitions: dict[object, Expr]) -> list[Expr]:
        return [self._polynomial(expand(part), definitions) for part in factor.term.arguments]

    def _definition(self, factor: Opaque, first: Expr, rest: list[Expr]) -> Expr:
        value, last = _constant(factor), factor.term.arguments[-1]
        if factor.term.operator == "exp":
            below = z3.BoolVal(True) if self._linear else z3.Implies(first < 1, value * (1 - first) <= 1)
            signs = z3.And((first > 0) == (value > 1), (first < 0) == (value < 1))
            return z3.And(value > 0, value >= 1 + first, signs, below)
        if factor.divisor is not None:
            same_sign = z3.And(value != 0, (value > 0) == (rest[0] > 0))
            return z3.Or(rest[0] == 0, same_sign if self._linear else value * rest[0] == 1)
        if not isinstance(last, Number) or last.value.numerator != 1 or last.value.denominator > 64:
            return z3.Implies(first > 0, value > 0)
        power = _connected(z3.Z3_mk_mul, z3.ArithRef, [value] * last.value.denominator)
        return z3.And(
            value >= 0, z3.Or(first < 0, (value > 0) == (first > 0) if self._linear else power == first)
        )


def script(formulas: Sequence[Formula], comment: str) -> str:
    """Their conjunction as SMT-LIB."""
    solver = z3.Solver()
    solver.add(Translation(linear=False)(formulas))
    logic = "NRA" if height(both(*formulas)) else "QF_NRA"
    header = "".join(f"; {line}\n" for line in ("Written by bmc.", *comment.splitlines()))
    return f"{header}(set-logic {logic})\n{solver.sexpr()}(check-sat)\n"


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


def _constant(factor: Opaque) -> Expr:
    return z3.Real(str(factor))


def _trigonometry(angle: Expr, sine: Expr, cosine: Expr, linear: bool) -> Expr:
    """What is used of a sine and a cosine: their ranges, signs near zero, and first Taylor terms."""
    half_turn = z3.RealVal("3.14159")
    facts = [
        sine >= -1,
        sine <= 1,
        cosine >= -1,
        cosine <= 1,
        z3.Implies(angle == 0, z3.And(sine == 0, cosine == 1)),
    ]
    facts.append(z3.Implies(z3.And(2 * angle <= half_turn, -2 * angle <= half_turn), cosine > 0))
    for u, s in ((angle, sine), (-angle, -sine)):
        facts += [z3.Implies(u > 0, s < u), z3.Implies(z3.And(u > 0, u <= half_turn), s > 0)]
    if not linear:
        facts += [sine * sine + cosine * cosine == 1, 2 * cosine >= 2 - angle * angle]
        facts.append(angle * (6 * sine - 6 * angle + angle * angle * angle) >= 0)
    return z3.And(facts)


def _sign_rule(product: Expr, powers: list[tuple[Expr, int]]) -> Expr:
    zero = z3.Or([factor == 0 for factor, _ in powers])
    negative = reduce(z3.Xor, (factor < 0 for factor, exponent in powers if exponent % 2), z3.BoolVal(False))
    return z3.If(zero, product == 0, z3.If(negative, product < 0, product > 0))


def _connected(make: Any, wrap: Any, parts: list[Expr]) -> Expr:
    """z3's own `And` and `Sum` check each argument's sort, which takes longer than most of our queries."""
    if len(parts) < 2:
        return parts[0] if parts else z3.BoolVal(make is z3.Z3_mk_and)
    context = z3.main_ctx()
    return wrap(make(context.ref(), len(parts), (z3.Ast * len(parts))(*(p.as_ast() for p in parts))), context)
