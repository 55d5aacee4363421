"""The solver-free evaluator: the exact value of an expression in one step of a run."""

from collections.abc import Iterator, Mapping
from typing import TypeAlias

from encoders.smv.arithmetic import compute
from encoders.smv.expr import SET, SHOWN, Expr, Failure, Variable
from encoders.smv.types import Value, show

State: TypeAlias = Mapping[Variable, Value]
"""With the inputs of the step that leaves it."""


class Unassigned(Exception):
    """The value depends on a variable that the frame lacks."""

    def __init__(self, leaf: Expr) -> None:
        self.leaf = leaf


class Fault(Exception):
    """A `fail` node was reached."""

    def __init__(self, failure: Failure, shown: str) -> None:
        self.place, self.message = failure.place, failure.message.replace(SHOWN, shown)
        self.if_reached = failure.if_reached


class Frame:
    """A state and its successor. `known` holds the values computed so far, oldest first."""

    def __init__(self, now: State, following: State | None = None) -> None:
        self.now, self.following = now, {} if following is None else following
        self.known: dict[Expr, Value | Fault] = {}
        self.work = 0

    def value(self, expr: Expr) -> Value:
        """The expression's value in this frame. May raise `Fault` or `Unassigned`."""
        if isinstance(found := self._outcome(expr), Fault):
            raise found
        return found

    def choices(self, expr: Expr) -> Iterator[Expr | Value]:
        """The members of a set: values, and `range` nodes. Any other expression has its one value."""
        if not expr.flags & SET or expr.op == "fail":
            yield self.value(expr)
        elif expr.op == "range":
            yield expr
        elif expr.op == "if":
            while expr.op == "if":
                expr = expr.args[1 if self.value(expr.args[0]) else 2]
            yield from self.choices(expr)
        else:
            for arg in expr.args:
                yield from self.choices(arg)

    def _outcome(self, expr: Expr) -> Value | Fault:
        op = expr.op
        found: Value | Fault | None = expr.detail if op == "constant" else self.known.get(expr)
        if found is not None:
            return found
        self.work += 1
        if op in ("now", "next"):
            try:
                found = (self.now if op == "now" else self.following)[expr.detail]
            except KeyError:
                raise Unassigned(expr) from None
        elif op in ("and", "or"):
            found = self._connective(expr.args, settling=op == "or")
        elif op == "if":
            found = self._outcome(expr.args[0])
            if not isinstance(found, Fault):
                found = self._outcome(expr.args[1 if found else 2])
        else:
            found = self._strict(expr)
        self.known[expr] = found
        return found

    def _connective(self, args: tuple[Expr, ...], settling: bool) -> Value | Fault:
        result: Value | Fault = not settling
        for arg in args:
            found = self._outcome(arg)
            if found is settling:
                return settling
            if isinstance(found, Fault):
                result = found
        return result

    def _strict(self, expr: Expr) -> Value | Fault:
        operands = []
        for arg in expr.args:
            if isinstance(found := self._outcome(arg), Fault):
                return found
            operands.append(found)
        if expr.op == "fail":
            return Fault(expr.detail, show(operands[0]) if operands else "")
        return compute(expr.op, operands, expr.type, expr.detail)
