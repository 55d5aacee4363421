"""Typed expressions of a flat model: a graph in which equal expressions are one node.

Whatever can go wrong at run time (a `case` with no true condition, a zero divisor, an index, shift or
assignment out of range) is an explicit `fail` node on one branch of an `if`, so every other operator is total
wherever it is evaluated. Sets appear only until they meet `in` or an assignment.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, Literal, Protocol

from encoders.limits import MAX_NESTING
from encoders.smv.arithmetic import compute
from encoders.smv.types import BOOLEAN, REAL, Listed, Refusal, Type, Value, interval, join

# What occurs in an expression, as bits of `Expr.flags`.
NEXT, INPUT, FAILS, SET = 1, 2, 4, 8
SHOWN = "\0"
"""Stands for a value in the message of a failure. No source holds this character."""
MAX_NODES = 5_000_000
MAX_DEPTH = 4 * MAX_NESTING


class Place(Protocol):
    """Where something was written."""

    @property
    def line(self) -> int: ...

    def error(self, message: str) -> Exception: ...


@dataclass(frozen=True, eq=False)
class Variable:
    name: str
    type: Type
    section: Literal["VAR", "IVAR", "FROZENVAR"] = "VAR"


@dataclass(frozen=True)
class Failure:
    place: Place
    message: str
    """With `SHOWN` for the value of the argument of the `fail` node, if it has one."""
    if_reached: bool = False
    """It is an error only where a run gets to it, and not for any values of the variables."""


@dataclass(eq=False, slots=True)
class Expr:
    """Made by `Terms` and never changed. Compared by identity.

    constant     `detail` is the value
    now next     `detail` is the `Variable`
    fail         `detail` is the `Failure`
    and or if    evaluated lazily: an argument that settles the value hides a failure of the others
    set range    any of the arguments; any integer of the type
    others       the strict operators of arithmetic.py
    """

    op: str
    args: tuple["Expr", ...] = field(repr=False)
    type: Type
    detail: Any
    flags: int
    depth: int


class Terms:
    """Makes expressions of operands that are already type-checked, folding what is constant."""

    def __init__(self) -> None:
        self._made: dict[tuple[object, ...], Expr] = {}
        self._shifted: dict[Expr, Expr] = {}
        self.unbounded = False
        """Whether any expression ranges over the integers or the reals."""
        self.true, self.false = (self.node("constant", (), BOOLEAN, value) for value in (True, False))

    def node(self, op: str, args: tuple[Expr, ...], of: Type, detail: Any = None, flags: int = 0) -> Expr:
        # Thousands of values are slow to hash, and any list of them that was right once stays right.
        key = (op, args, detail, of if op == "convert" else of[:3])
        if (made := self._made.get(key)) is None:
            depth = 0
            for arg in args:
                flags |= arg.flags
                if arg.depth > depth:
                    depth = arg.depth
            if depth >= MAX_DEPTH:
                raise Refusal(f"with its DEFINEs, this expression is more than {MAX_DEPTH:,} operators deep")
            if len(self._made) >= MAX_NODES:
                raise Refusal(f"the flattened model has more than the limit of {MAX_NODES:,} operators")
            if of.unbounded and op not in ("constant", "fail"):
                self.unbounded = True
            made = self._made[key] = Expr(op, args, of, detail, flags, depth + 1)
        return made

    def constant(self, value: Value, of: Type | None = None) -> Expr:
        """A constant expression. Its type, `of`, is needed only for a word."""
        if isinstance(value, bool):
            return self.true if value else self.false
        if isinstance(value, str):
            of = Type("enum", values=Listed((value,)))
        elif isinstance(value, Fraction):
            interval(-abs(value.numerator), value.denominator)  # Refuses what has grown too long.
            of = REAL
        elif of is None or of.kind != "word":
            of = interval(value, value)
        return self.node("constant", (), of, value)

    def variable(self, variable: Variable) -> Expr:
        return self.node("now", (), variable.type, variable, INPUT if variable.section == "IVAR" else 0)

    def next(self, expr: Expr) -> Expr:
        """The value in the next state."""
        if expr.flags & NEXT:
            raise Refusal("next() cannot be nested")
        if expr.flags & INPUT:
            raise Refusal("an input variable has no next value")
        if expr.op == "now":
            return self.node("next", (), expr.type, expr.detail, NEXT)
        if (shifted := self._shifted.get(expr)) is None:
            args = tuple([self.next(arg) for arg in expr.args])
            shifted = self._shifted[expr] = self.node(expr.op, args, expr.type, expr.detail, expr.flags)
        return shifted

    def fail(self, of: Type, place: Place, message: str, *shown: Expr, if_reached: bool = False) -> Expr:
        return self.node("fail", shown, of, Failure(place, message, if_reached), FAILS)

    def strict(self, op: str, args: tuple[Expr, ...], of: Type, detail: Any = None) -> Expr:
        for arg in args:
            if arg.op != "constant":
                return self.node(op, args, of, detail)
        return self.constant(compute(op, [arg.detail for arg in args], of, detail), of)

    def convert(self, expr: Expr, to: Type) -> Expr:
        """The same number in another type; a word keeps its low bits."""
        return expr if expr.type == to else self.strict("convert", (expr,), to)

    def negation(self, expr: Expr) -> Expr:
        return expr.args[0] if expr.op == "not" else self.strict("not", (expr,), BOOLEAN)

    def all(self, args: Iterable[Expr]) -> Expr:
        return self._connect("and", args, self.true, self.false)

    def any(self, args: Iterable[Expr]) -> Expr:
        return self._connect("or", args, self.false, self.true)

    def _connect(self, op: str, args: Iterable[Expr], neutral: Expr, settling: Expr) -> Expr:
        kept = dict.fromkeys(args)
        kept.pop(neutral, None)
        if settling in kept:
            return settling
        for arg in kept:
            if arg.op == "not" and arg.args[0] in kept and not arg.flags & FAILS:
                return settling
        return self.node(op, tuple(kept), BOOLEAN) if len(kept) > 1 else next(iter(kept), neutral)

    def choose(self, condition: Expr, then: Expr, otherwise: Expr, of: Type | None = None) -> Expr:
        """`of` has the values of both branches. Along a chain of enums it saves joining them at each link."""
        if condition.op == "constant":
            return then if condition.detail else otherwise
        if then is otherwise and not condition.flags & FAILS:
            return then
        if then.op == otherwise.op == "constant" and then.type is BOOLEAN and then is not otherwise:
            return condition if then.detail else self.negation(condition)
        if of is None or of.kind != "enum":
            of = join(then.type, otherwise.type)
        return self.node("if", (condition, then, otherwise), of)

    def equal(self, a: Expr, b: Expr) -> Expr:
        if a.op == "constant":
            a, b = b, a
        if a.type.kind == "boolean" and b.op == "constant":
            return a if b.detail else self.negation(a)
        if not a.flags & FAILS:
            if a is b:
                return self.true
            if b.op == "constant" and not a.type.holds(b.detail):
                return self.false
        return self.strict("equal", (a, b), BOOLEAN)

    def less(self, a: Expr, b: Expr) -> Expr:
        if not (a.type.unbounded or b.type.unbounded or (a.flags | b.flags) & FAILS):
            (a_low, a_high), (b_low, b_high) = bounds(a), bounds(b)
            if a_high < b_low or a_low >= b_high:
                return self.constant(a_high < b_low)
        return self.strict("less", (a, b), BOOLEAN)

    def between(self, expr: Expr, low: int, high: int) -> Expr:
        """Whether an integer is in `low..high`."""
        below, above = self.less(expr, self.constant(low)), self.less(self.constant(high), expr)
        return self.negation(self.any((below, above)))


def bounds(expr: Expr) -> tuple[int, int]:
    """The least and greatest value of a bounded integer or a word."""
    return (expr.detail, expr.detail) if expr.op == "constant" else (expr.type.low, expr.type.high)


def leaves(roots: Iterable[Expr]) -> list[Expr]:
    """The `now` and `next` nodes under these."""
    stack, seen, found = list(roots), set(), []
    while stack:
        if (expr := stack.pop()) not in seen:
            seen.add(expr)
            stack.extend(reversed(expr.args))
            if expr.op in ("now", "next"):
                found.append(expr)
    return found


def leaf_name(variable: Variable, when: str) -> str:
    return variable.name if when == "now" else f"next({variable.name})"
