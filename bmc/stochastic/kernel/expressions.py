"""The values of expressions in every lane. Sampling and the exact engine both evaluate them with this."""

from collections.abc import Sequence

from bmc.stochastic.kernel.lanes import ALL, INT, MASK, NONE, REAL, Lanes, Value, splat
from bmc.stochastic.semantics.expression import Expr, Sort
from bmc.stochastic.semantics.model import Variable

_TYPES = {Sort.BOOL: MASK, Sort.INT: INT, Sort.REAL: REAL}


class Expressions:
    def __init__(self, b: Lanes, state: Sequence[Value]) -> None:
        self._b, self._state = b, state
        self._values: dict[Expr, Value] = {}

    def value(self, expr: Expr) -> Value:
        if expr not in self._values:
            self._values[expr] = self._emit(expr, [self.value(arg) for arg in expr.args])
        return self._values[expr]

    def stored(self, expr: Expr) -> tuple[Value, Value]:
        """As a variable holds it, and the lanes where it is no integer."""
        b, value = self._b, self.value(expr)
        if value.type == MASK:
            return splat(INT, value == ALL) if value in (ALL, NONE) else b.cast("zext", value, INT), NONE
        if value.type == INT:
            return value, NONE
        return b.integer(value), b.negation(b.compare("=", b.cast("sitofp", b.integer(value), REAL), value))

    def outside(self, value: Value, variable: Variable) -> Value:
        offset = self._b.op("-", value, variable.low)
        return self._b.pure(MASK, f"icmp ugt {offset}, {splat(INT, variable.high - variable.low).name}")

    def _emit(self, expr: Expr, args: list[Value]) -> Value:
        b = self._b
        match expr.op:
            case "constant":
                return splat(_TYPES[expr.sort], expr.value)
            case "variable":
                held: Value = self._state[expr.value]
                return b.compare(">", held, 0) if expr.sort is Sort.BOOL else held
            case "checked":
                return args[0]
            case "not":
                return b.negation(args[0])
            case "and":
                return b.all_of(args)
            case "or":
                return b.any_of(args)
            case "if":
                return b.select(*args)
            case "=" | "<" | "<=":
                return b.compare(expr.op, *args)
            case "min":
                return b.least(*args)
            case "max":
                return b.greatest(*args)
            case "real":
                return b.cast("sitofp", args[0], REAL)
            case "integer":
                return b.integer(args[0])
            case "floor" | "pow" | "log":
                return b.function(expr.op, *args)
            case _:
                return b.op(expr.op, *args)
