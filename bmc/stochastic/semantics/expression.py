"""Typed expressions over a state, each with bounds on its value found by interval arithmetic.

Every operation means the same here as in the compiled kernel, where `defined` says if it has a value.
 Doubles follow IEEE 754, as in
PRISM. An integer is held in 32 bits only where its bounds prove that it fits, and else in a double, so none
wraps round. The bounds also drop dead guards, and run-time checks that cannot fail.
"""

import math
import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Any, TypeAlias

Value: TypeAlias = bool | int | float
State: TypeAlias = Sequence[Value]
Bounds: TypeAlias = tuple[float, float]

MAX_INTEGER = 2**31 - 2
ANYTHING: Bounds = (-math.inf, math.inf)
"""The only bounds that admit an infinity or NaN."""


class Sort(Enum):
    """How a value is held."""

    BOOL = "bool"
    INT = "int"
    REAL = "double"


@dataclass(frozen=True, eq=False, slots=True, repr=False)
class Expr:
    """Compared by identity, so that a shared formula is evaluated once."""

    op: str
    args: tuple["Expr", ...]
    sort: Sort
    low: float
    high: float
    whole: bool = False
    """Has the language's type `int`, however it is held."""
    value: Any = None
    """A constant's value, a variable's index, or the error that a `checked` operation raises."""
    partial: bool = field(init=False)
    """There is a `checked` operation in it."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "partial", self.op == "checked" or any(arg.partial for arg in self.args))

    @property
    def is_constant(self) -> bool:
        return self.op == "constant"

    @property
    def type(self) -> str:
        return "int" if self.whole else self.sort.value


def constant(value: Value) -> Expr:
    if isinstance(value, bool):
        return Expr("constant", (), Sort.BOOL, value, value, False, value)
    if isinstance(value, int):
        if abs(value) > MAX_INTEGER:
            return replace(constant(float(value)), whole=True)
        return Expr("constant", (), Sort.INT, value, value, True, value)
    return Expr("constant", (), Sort.REAL, *_finite([value]), False, value)


TRUE, FALSE = constant(True), constant(False)


def variable(index: int, sort: Sort, bounds: Bounds) -> Expr:
    return Expr("variable", (), sort, *bounds, sort is Sort.INT, index)


def real(number: Expr) -> Expr:
    """The same number, held as a double."""
    if number.sort is Sort.REAL:
        return number
    return _folded(Expr("real", (number,), Sort.REAL, number.low, number.high, True))


def negation(operand: Expr) -> Expr:
    return _folded(Expr("not", (operand,), Sort.BOOL, 1 - operand.high, 1 - operand.low))


def all_of(operands: Iterable[Expr]) -> Expr:
    return _junction("and", operands, True)


def any_of(operands: Iterable[Expr]) -> Expr:
    return _junction("or", operands, False)


def choice(condition: Expr, then: Expr, otherwise: Expr) -> Expr:
    then, otherwise = _alike(then, otherwise)
    whole = then.whole and otherwise.whole
    if condition.is_constant:
        return replace(then if condition.value else otherwise, whole=whole)
    bounds = min(then.low, otherwise.low), max(then.high, otherwise.high)
    return Expr("if", (condition, then, otherwise), then.sort, *bounds, whole)


def comparison(op: str, left: Expr, right: Expr) -> Expr:
    if op in (">", ">="):
        return comparison(op.replace(">", "<"), right, left)
    if op == "!=":
        return negation(comparison("=", left, right))
    left, right = _alike(left, right)
    if math.inf in (left.high, right.high):
        surely, possibly = False, True
    elif op == "=":
        surely = left.low == left.high == right.low == right.high
        possibly = left.low <= right.high and right.low <= left.high
    else:
        surely, possibly = _MEANINGS[op](left.high, right.low), _MEANINGS[op](left.low, right.high)
    return _folded(Expr(op, (left, right), Sort.BOOL, surely, possibly))


def arithmetic(op: str, left: Expr, right: Expr) -> Expr:
    """`op` is one of + - * / min max pow."""
    whole = left.whole and right.whole and op != "/"
    if op == "pow" or math.inf in (left.high, right.high) or (op == "/" and right.low <= 0 <= right.high):
        bounds = ANYTHING
    else:
        corners = ((a, b) for a in (left.low, left.high) for b in (right.low, right.high))
        bounds = _finite([_MEANINGS[op](float(a), float(b)) for a, b in corners])
    if whole and left.sort is right.sort is Sort.INT and _fits(bounds):
        return _folded(Expr(op, (left, right), Sort.INT, *bounds, True))
    return _folded(Expr(op, (real(left), real(right)), Sort.REAL, *bounds, whole))


def minus(operand: Expr) -> Expr:
    return arithmetic("-", constant(0), operand)


def floor(operand: Expr) -> Expr:
    bounds = _floor(operand.low), _floor(operand.high)
    return _narrowed(_folded(Expr("floor", (real(operand),), Sort.REAL, *bounds, True)))


def logarithm(operand: Expr) -> Expr:
    return _folded(Expr("log", (real(operand),), Sort.REAL, *ANYTHING))


def modulo(left: Expr, right: Expr) -> Expr:
    """For a positive divisor."""
    rest = arithmetic("-", left, arithmetic("*", floor(arithmetic("/", left, right)), right))
    if rest.is_constant or right.low <= 0 or not left.sort is right.sort is Sort.INT:
        return rest
    return _narrowed(replace(rest, low=0, high=right.high - 1))


def checked(result: Expr, allowed: Expr, error: Callable[[], Exception]) -> Expr:
    """An operation that it is an error to evaluate where it is not allowed."""
    if allowed.low:
        return result
    return Expr("checked", (real(result), allowed), Sort.REAL, *ANYTHING, result.whole, error)


def defined(expr: Expr, known: dict[Expr, Expr] | None = None) -> Expr:
    """Where evaluation, from left to right and no further than needed, meets no error."""
    if not expr.partial:
        return TRUE
    known = {} if known is None else known
    if expr not in known:
        parts = [defined(arg, known) for arg in expr.args]
        if expr.op == "if":
            parts[1:] = [choice(expr.args[0], parts[1], parts[2])]
        elif expr.op in ("and", "or"):
            rest = TRUE
            for arg, part in zip(expr.args[::-1], parts[::-1], strict=True):
                rest = all_of([part, any_of([arg if expr.op == "or" else negation(arg), rest])])
            parts = [rest]
        elif expr.op == "checked":
            parts.append(expr.args[1])
        known[expr] = all_of(parts)
    return known[expr]


class Valuation:
    """The values of expressions in one state. Unless `strict`, a `checked` operation never raises."""

    def __init__(self, state: State, strict: bool = True) -> None:
        self._state, self._strict = state, strict
        self._known: dict[Expr, Any] = {}

    def of(self, expr: Expr) -> Any:
        op, args = expr.op, expr.args
        if not args:
            return self._state[expr.value] if op == "variable" else expr.value
        if (value := self._known.get(expr)) is None:
            if op == "if":
                value = self.of(args[1] if self.of(args[0]) else args[2])
            elif op in ("and", "or"):
                for arg in args:
                    if (value := self.of(arg)) == (op == "or"):
                        break
            elif op == "checked":
                value = self.of(args[0])
                if self._strict and not self.of(args[1]):
                    raise expr.value()
            elif len(args) == 1:
                value = _MEANINGS[op](self.of(args[0]))
            else:
                value = _MEANINGS[op](self.of(args[0]), self.of(args[1]))
            self._known[expr] = value
        return value


def _junction(op: str, operands: Iterable[Expr], neutral: bool) -> Expr:
    kept = [operand for operand in operands if not (operand.is_constant and operand.value == neutral)]
    if any(operand.is_constant for operand in kept):
        return constant(not neutral)
    if len(kept) < 2:
        return kept[0] if kept else constant(neutral)
    return Expr(op, tuple(kept), Sort.BOOL, 0, 1)


def _folded(expr: Expr) -> Expr:
    if expr.sort is Sort.BOOL and expr.low == expr.high:
        return constant(bool(expr.low))
    if not expr.args or not all(arg.is_constant for arg in expr.args):
        return expr
    folded = constant(_MEANINGS[expr.op](*(arg.value for arg in expr.args)))
    return folded if folded.whole == expr.whole else replace(folded, whole=expr.whole)


def _alike(left: Expr, right: Expr) -> tuple[Expr, Expr]:
    return (left, right) if left.sort is right.sort else (real(left), real(right))


def _narrowed(number: Expr) -> Expr:
    if number.sort is Sort.INT or not _fits((number.low, number.high)):
        return number
    return _folded(Expr("integer", (number,), Sort.INT, number.low, number.high, True))


def _fits(bounds: Bounds) -> bool:
    return bounds[0] >= -MAX_INTEGER and bounds[1] <= MAX_INTEGER


def _finite(values: Sequence[float]) -> Bounds:
    return (min(values), max(values)) if all(map(math.isfinite, values)) else ANYTHING


# Python raises where IEEE 754 gives an infinity or NaN.


def _divide(left: float, right: float) -> float:
    return left / right if right else left * math.copysign(math.inf, right)


def _floor(value: float) -> float:
    return math.copysign(math.floor(value), value) if math.isfinite(value) else value


def _log(value: float) -> float:
    return math.log(value) if value > 0 else -math.inf if value == 0 else math.nan


def power(base: float, exponent: float) -> float:
    try:
        return math.pow(base, exponent)
    except (OverflowError, ValueError):
        if base < 0 and exponent % 1:
            return math.nan
        return math.copysign(math.inf, base) if exponent % 2 == 1 else math.inf


_MEANINGS: dict[str, Callable[..., Any]] = {
    "not": operator.not_,
    "=": operator.eq,
    "<": operator.lt,
    "<=": operator.le,
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _divide,
    "min": lambda left, right: left if left < right else right,
    "max": lambda left, right: left if right < left else right,
    "pow": power,
    "log": _log,
    "floor": _floor,
    "real": float,
    "integer": int,
}
