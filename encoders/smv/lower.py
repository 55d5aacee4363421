"""A flat model as a `System` over Booleans and tight bit-vectors, and its values back again.

A variable of `low..high` holds its value less `low`; an enum holds the position of its value. An integer
expression is lowered on demand to the bits that its user needs, and sums are taken modulo that width, so
`next(x) := x + 1` is no wider than `x`. In a model with `integer` or `real` variables, ranges are
mathematical integers too.

A branch that fails is left out, so the terms mean what the model does only once `faults.refuse_faults` has
shown that no such branch can be taken.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from pysmt.environment import Environment
from pysmt.typing import BOOL, INT, REAL

from encoders.smv.expr import INPUT, NEXT, Expr, Variable, leaf_name, leaves
from encoders.smv.model import Constraint, FlatModel
from encoders.smv.types import Listed, Type, Value
from encoders.temporal.formula import Formula
from encoders.transition.system import System, Term, Valuation
from encoders.transition.system import Variable as SystemVariable

_WORD_OPERATORS = {
    "add": "BVAdd",
    "subtract": "BVSub",
    "multiply": "BVMul",
    "complement": "BVNot",
    "bit and": "BVAnd",
    "bit or": "BVOr",
    "bit xor": "BVXor",
    "shift left": "BVLShl",
    "concat": "BVConcat",
}
_BY_SIGN = {
    "divide": ("BVUDiv", "BVSDiv"),
    "remainder": ("BVURem", "BVSRem"),
    "shift right": ("BVLShr", "BVAShr"),
}
_NUMBER_OPERATORS = {"add": "Plus", "subtract": "Minus", "multiply": "Times"}


@dataclass(frozen=True, eq=False)
class _Codes:
    table: Listed
    width: int

    def of(self, value: object) -> int:
        return self.table.positions.get(value, len(self.table) % (1 << self.width))


class Lowering:
    """One pySMT environment, for any number of models whose variables have distinct names."""

    def __init__(self, infinite: bool) -> None:
        """`infinite` says whether any of the models has `integer` or `real` variables."""
        self.env = Environment()
        self._m = self.env.formula_manager
        self._infinite = infinite
        self._done: dict[object, Term] = {}
        self._formulas: dict[Formula[Expr], Formula[Term]] = {}

    def system(self, model: FlatModel) -> System:
        ranges: dict[bool, list[Term]] = {False: [], True: []}
        variables = []
        for variable in model.variables:
            is_input = variable.section == "IVAR"
            following = None if is_input else self.symbol(variable, "next")
            variables.append(SystemVariable(variable.name, self.symbol(variable), following))
            ranges[is_input].extend(self.in_range(variable))
        return System(
            self.env,
            tuple(variables),
            init=tuple(self._conjuncts(model.init)),
            trans=(*ranges[True], *self._conjuncts(model.trans)),
            invar=(*ranges[False], *self._conjuncts(model.invar)),
            justice=tuple(self.condition(each.expr) for each in model.justice),
            compassion=tuple((self.condition(a.expr), self.condition(b.expr)) for a, b in model.compassion),
            order=model.order,
            total=model.total,
        )

    def formula(self, formula: Formula[Expr]) -> Formula[Term]:
        if formula not in self._formulas:
            atom = None if formula.atom is None else self._atom(formula.atom)
            self._formulas[formula] = Formula(
                formula.op, tuple([self.formula(a) for a in formula.args]), atom
            )
        return self._formulas[formula]

    def _atom(self, expr: Expr) -> Term:
        """Engines tell by its symbols whether an atom speaks of a step, so none of those is folded away."""
        m, term = self._m, self.condition(expr)
        if not expr.flags & (INPUT | NEXT):
            return term
        read = self.env.fvo.get_free_variables(term)
        symbols = (self.symbol(leaf.detail, leaf.op) for leaf in leaves([expr]) if leaf.flags)
        return m.And(term, *(m.EqualsOrIff(each, each) for each in symbols if each not in read))

    def symbol(self, variable: Variable, when: str = "now") -> Term:
        of = variable.type
        if of.kind == "boolean":
            sort = BOOL
        elif self._is_number(of):
            sort = REAL if of.kind == "real" else INT
        else:
            sort = self.env.type_manager.BVType(of.width)
        return self._m.Symbol(leaf_name(variable, when), sort)

    def in_range(self, variable: Variable, when: str = "now") -> list[Term]:
        """Rules out the codes that stand for no value."""
        m, of, symbol = self._m, variable.type, self.symbol(variable, when)
        if of.unbounded:
            return []
        if self._is_number(of):
            return [m.And(m.LE(m.Int(of.low), symbol), m.LE(symbol, m.Int(of.high)))]
        last = len(of.values) - 1 if of.values else of.high - of.low
        return [] if last == 2**of.width - 1 else [m.BVULE(symbol, m.BV(last, of.width))]

    def value(self, variable: Variable, code: bool | int | Fraction) -> Value:
        of = variable.type
        if of.kind == "boolean" or self._is_number(of):
            return Fraction(code) if of.kind == "real" else code
        if of.kind == "word":
            return of.wrap(int(code))
        return of.values[int(code)] if of.values else of.low + int(code)

    def decode(self, variables: Iterable[Variable], valuation: Valuation) -> dict[Variable, Value]:
        return {each: self.value(each, valuation[each.name]) for each in variables if each.name in valuation}

    def _is_number(self, of: Type) -> bool:
        return of.unbounded or (self._infinite and of.kind == "integer" and not of.values)

    def _conjuncts(self, constraints: Sequence[Constraint]) -> Iterator[Term]:
        stack, seen = [each.expr for each in reversed(constraints)], set()
        while stack:
            if (expr := stack.pop()) in seen:
                continue
            seen.add(expr)
            if expr.op == "and":
                stack.extend(reversed(expr.args))
            elif not (term := self.condition(expr)).is_true():
                yield term

    def _choice(self, expr: Expr, lower: Callable[[Expr], Term]) -> Term:
        condition, then, otherwise = expr.args
        if otherwise.op == "fail" or then is otherwise:
            return lower(then)
        if then.op == "fail":
            return lower(otherwise)
        a, b = lower(then), lower(otherwise)
        return a if a is b else self._m.Ite(self.condition(condition), a, b)

    def condition(self, expr: Expr) -> Term:
        """A Boolean expression."""
        if (term := self._done.get(expr)) is None:
            term = self._done[expr] = self._condition(expr)
        return term

    def _condition(self, expr: Expr) -> Term:
        m, op, args = self._m, expr.op, expr.args
        if op in ("and", "or"):
            return (m.And if op == "and" else m.Or)([self.condition(arg) for arg in args])
        if op == "not":
            return m.Not(self.condition(args[0]))
        if op in ("now", "next"):
            return self.symbol(expr.detail, op)
        if op == "equal":
            return self._equal(*args)
        if op == "less":
            return self._less(*args)
        return self._choice(expr, self.condition) if op == "if" else m.Bool(op == "constant" and expr.detail)

    def _equal(self, a: Expr, b: Expr) -> Term:
        m = self._m
        if a.type.kind == "boolean":
            return m.Iff(self.condition(a), self.condition(b))
        if a.type.kind == "word":
            return m.Equals(self._word(a), self._word(b))
        coded = [each for each in (a, b) if each.type.values]
        if coded and not (a.type.kind == b.type.kind == "integer" and self._infinite):
            # A variable's own coding, where there is one, saves translating it.
            owner = min(coded, key=lambda each: each.op not in ("now", "next"))
            table, other = owner.type.values, (b if owner is a else a).type
            spare = other.unbounded or not all(each in table.positions for each in other.domain())
            codes = _Codes(table, max(1, (len(table) - 1 + spare).bit_length()))
            return m.Equals(self._code(a, codes), self._code(b, codes))
        return m.Equals(*self._aligned(a, b))

    def _less(self, a: Expr, b: Expr) -> Term:
        m = self._m
        if a.type.kind == "word":
            return (m.BVSLT if a.type.signed else m.BVULT)(self._word(a), self._word(b))
        left, right = self._aligned(a, b)
        return m.BVULT(left, right) if self.env.stc.get_type(left).is_bv_type() else m.LT(left, right)

    def _aligned(self, a: Expr, b: Expr) -> tuple[Term, Term]:
        if self._infinite:
            return self._number(a), self._number(b)
        low = min(a.type.low, b.type.low)
        width = max(1, (max(a.type.high, b.type.high) - low).bit_length())
        return self._bits(a, low, width), self._bits(b, low, width)

    def _lookup(self, expr: Expr, outcome: Callable[[Any], Term]) -> Term:
        """A function of a coded variable, as a decision tree over its bits."""
        m, symbol, values = self._m, self.symbol(expr.detail, expr.op), expr.type.values

        def tree(first: int, bit: int) -> Term:
            if bit < 0:
                return outcome(values[first])
            clear = tree(first, bit - 1)
            if first + (1 << bit) >= len(values):
                return clear
            is_set = m.Equals(m.BVExtract(symbol, bit, bit), m.BV(1, 1))
            other = tree(first + (1 << bit), bit - 1)
            return clear if other is clear else m.Ite(is_set, other, clear)

        return tree(0, expr.type.width - 1)

    def _code(self, expr: Expr, codes: _Codes) -> Term:
        """The position of a value in a table; for any other value, the table's length."""
        m, op, key = self._m, expr.op, (expr, id(codes.table), codes.width)
        if op in ("constant", "fail"):
            return m.BV(codes.of(expr.detail), codes.width)
        if key not in self._done:
            own = expr.type.values if op in ("now", "next") else ()
            if own and own == codes.table[: len(own)]:
                term = self._resized(self.symbol(expr.detail, op), codes.width)
            elif op == "if":
                term = self._choice(expr, lambda branch: self._code(branch, codes))
            elif own:
                term = self._lookup(expr, lambda value: m.BV(codes.of(value), codes.width))
            elif op == "convert" and (expr.type.values or expr.args[0].type.values):
                term = self._code(expr.args[0], codes)
            else:
                term = m.BV(codes.of(None), codes.width)
                for value in codes.table:
                    if isinstance(value, int) and expr.type.holds(value):
                        constant = Expr("constant", (), Type("integer", value, value), value, 0, 1)
                        hit = m.Equals(*self._aligned(expr, constant))
                        term = m.Ite(hit, m.BV(codes.of(value), codes.width), term)
            self._done[key] = term
        return self._done[key]

    def _resized(self, term: Term, width: int, signed: bool = False) -> Term:
        more = width - term.bv_width()
        if more <= 0:
            return self._m.BVExtract(term, 0, width - 1) if more else term
        return self._m.BVSExt(term, more) if signed else self._m.BVZExt(term, more)

    def _bits(self, expr: Expr, low: int, width: int) -> Term:
        """A bounded integer less `low`, modulo 2 ** width."""
        if expr.op in ("constant", "fail"):
            return self._constant(expr.detail, low, width)
        key = (expr, low, width)
        if key not in self._done:
            if expr.op == "if":
                self._done[key] = self._choice(expr, lambda branch: self._bits(branch, low, width))
            elif expr.op == "convert" and expr.args[0].type.kind != "word":
                self._done[key] = self._bits(expr.args[0], low, width)
            elif expr.type.values:
                self._done[key] = self._lookup(expr, lambda value: self._constant(value, low, width))
            else:
                self._done[key] = self._computed(expr, low, width)
        return self._done[key]

    def _constant(self, value: object, low: int, width: int) -> Term:
        """A symbol or a failure gets here only on a branch that is never taken."""
        return self._m.BV((value - low) % (1 << width) if isinstance(value, int) else 0, width)

    def _computed(self, expr: Expr, low: int, width: int) -> Term:
        m, op, args, own = self._m, expr.op, expr.args, expr.type
        if op in ("add", "subtract") and args[1].op == "constant":
            return self._bits(args[0], low - args[1].detail * (1 if op == "add" else -1), width)
        if op == "add" and args[0].op == "constant":
            return self._bits(args[1], low - args[0].detail, width)
        if op in ("now", "next"):
            term, origin = self._resized(self.symbol(expr.detail, op), width), own.low
        elif op == "convert":
            term, origin = self._resized(self._word(args[0]), width, args[0].type.signed), 0
        elif width > own.width:
            term, origin = self._resized(self._bits(expr, own.low, own.width), width), own.low
        elif op == "multiply":
            term, origin = m.BVMul(self._bits(args[0], 0, width), self._bits(args[1], 0, width)), 0
        elif op in ("add", "subtract"):
            a, b = args[0].type.low, args[1].type.low
            term = getattr(m, _WORD_OPERATORS[op])(
                self._bits(args[0], a, width), self._bits(args[1], b, width)
            )
            origin = a + b if op == "add" else a - b
        else:
            term, origin = self._divided(expr, width), 0
        shift = (origin - low) % (1 << width)
        return m.BVAdd(term, m.BV(shift, width)) if shift else term

    def _divided(self, expr: Expr, width: int) -> Term:
        a, b = expr.args
        signed = a.type.low < 0 or b.type.low < 0
        if not signed and b.op == "constant" and b.detail.bit_count() == 1:
            shift = b.detail.bit_length() - 1
            if expr.op == "divide":
                return self._m.BVExtract(self._bits(a, 0, shift + width), shift, shift + width - 1)
            if shift:
                return self._resized(self._bits(a, 0, min(shift, width)), width)
        size = max(-a.type.low, a.type.high, -b.type.low, b.type.high, 1).bit_length() + signed
        term = getattr(self._m, _BY_SIGN[expr.op][signed])(self._bits(a, 0, size), self._bits(b, 0, size))
        return self._resized(term, width, signed)

    def _word(self, expr: Expr) -> Term:
        if (term := self._done.get(expr)) is not None:
            return term
        m, op, args, width = self._m, expr.op, expr.args, expr.type.width
        if op in ("constant", "fail"):
            term = self._constant(expr.detail, 0, width)
        elif op in ("now", "next"):
            term = self.symbol(expr.detail, op)
        elif op == "if":
            term = self._choice(expr, self._word)
        elif op == "extract":
            term = m.BVExtract(self._word(args[0]), expr.detail, expr.detail + width - 1)
        elif op != "convert":
            name = _WORD_OPERATORS.get(op) or _BY_SIGN[op][expr.type.signed]
            term = getattr(m, name)(*[self._word(arg) for arg in args])
        elif args[0].type.kind == "word":
            term = self._resized(self._word(args[0]), width, args[0].type.signed)
        else:
            term = self._digits(args[0], width) if self._infinite else self._bits(args[0], 0, width)
        self._done[expr] = term
        return term

    def _digits(self, expr: Expr, width: int) -> Term:
        """The low bits of a mathematical integer, for which pySMT has no operator."""
        m, rest, bits = self._m, self._number(expr), []
        for _ in range(width):
            half = m.Div(rest, m.Int(2))
            bits.append(m.Ite(m.Equals(rest, m.Plus(half, half)), m.BV(0, 1), m.BV(1, 1)))
            rest = half
        return m.BVConcat(*reversed(bits)) if width > 1 else bits[0]

    def _number(self, expr: Expr, real: bool = False) -> Term:
        """A mathematical integer or real."""
        m, op, args, key = self._m, expr.op, expr.args, (expr, "number")
        if real and expr.type.kind != "real":
            return m.ToReal(self._number(expr))
        if key in self._done:
            return self._done[key]
        real = expr.type.kind == "real"

        def constant(value: object) -> Term:
            return (m.Real if real else m.Int)(value if isinstance(value, int | Fraction) else 0)

        if op in ("constant", "fail"):
            term = constant(expr.detail)
        elif op == "if":
            term = self._choice(expr, lambda branch: self._number(branch, real))
        elif expr.type.kind == "word":
            above_least = m.BVSub(self._word(expr), self._constant(expr.type.low, 0, expr.type.width))
            term = m.Plus(m.BVToNatural(above_least), m.Int(expr.type.low))
        elif op in ("now", "next"):
            term = self._lookup(expr, constant) if expr.type.values else self.symbol(expr.detail, op)
        elif op == "convert":
            term = self._number(args[0], real)
        else:
            term = self._arithmetic(op, *[self._number(arg, real) for arg in args], real=real)
        self._done[key] = term
        return term

    def _arithmetic(self, op: str, *args: Term, real: bool) -> Term:
        m, (a, b) = self._m, args
        if op in _NUMBER_OPERATORS:
            return getattr(m, _NUMBER_OPERATORS[op])(a, b)
        if real:
            return m.Div(a, b)
        zero = m.Int(0)  # SMT-LIB's quotient leaves a remainder that is never negative; SMV's truncates.
        quotient = m.Ite(m.LE(zero, a), m.Div(a, b), m.Minus(zero, m.Div(m.Minus(zero, a), b)))
        return quotient if op == "divide" else m.Minus(a, m.Times(b, quotient))
