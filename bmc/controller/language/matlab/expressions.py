"""Evaluate expressions against the variables of a script."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from bmc.controller.language.matlab import arithmetic, indexing, library, syntax
from bmc.controller.language.matlab.syntax import (
    Apply,
    Binary,
    Brackets,
    Expression,
    Field,
    Literal,
    Name,
    Unary,
)
from bmc.controller.language.matlab.values import (
    ONE,
    ZERO,
    Cell,
    Closure,
    Matrix,
    ScriptError,
    Skipped,
    Struct,
    System,
    Uncomputed,
    Value,
    are_equal,
    as_matrix,
    as_number,
    as_text,
    describe,
    is_discrete,
    row,
    scalar,
    truth,
)
from bmc.controller.language.matlab.workspace import NO_POLES, Origin, Variable
from bmc.errors import suggest
from bmc.source import Source

MAX_DEPTH = 128
MAX_SECONDS = 20
MAX_COMPUTED = 20_000_000
_LONGEST_EAGER_RANGE = 200
"""A longer one is nearly always the time axis of a simulation, which the checked system does not need."""
_PID_GAINS = ("Kp", "Ki", "Kd", "Tf", "Ti", "Td", "N")


class Evaluator:
    def __init__(self, source: Source, is_needed: Callable[[int], bool] = lambda at: True) -> None:
        """`is_needed` says whether to compute the long range or the response that is at an offset."""
        self.source, self._is_needed = source, is_needed
        self.variables: dict[str, Variable] = {}
        self.reads: list[Origin] = []
        """What the current statement has read so far."""
        self.used: set[str] = set()
        self.continuous: set[Origin] = set()
        self.filters: list[tuple[Value, ...]] = []
        self._ends: list[tuple[Value, int, int]] = []
        self._depth = 0
        self._computed = 0
        self._deadline = time.thread_time() + MAX_SECONDS

    def value(self, node: Expression) -> Value:
        return self.values(node, 1)[0]

    def values(self, node: Expression, count: int) -> Sequence[Value]:
        """At least `count` results. With a count of 0 they are only shown, so there need be none."""
        if isinstance(node, Literal):
            return (node.value if isinstance(node.value, str) else scalar(node.value),)
        self._depth += 1
        try:
            if self._depth > MAX_DEPTH:
                raise ScriptError(f"this is nested more than {MAX_DEPTH} deep")
            results = self._results(node, count)
            if len(results) < count:
                raise ScriptError(f"this gives {len(results)} of the {count} results asked for")
            return results
        except ScriptError as error:
            raise self.source.error(str(error), node.at) from None
        except ArithmeticError:
            raise self.source.error("the result is too large for a number, or undefined", node.at) from None
        finally:
            self._depth -= 1

    def holds(self, node: Expression) -> bool | Skipped:
        if isinstance(value := self.value(node), Skipped):
            return value
        if not isinstance(value, Matrix):
            raise self.source.error(f"this condition is {describe(value)}", node.at)
        return bool(value.data) and all(value.data)

    def indices(self, subject: Value, arguments: Sequence[Expression]) -> list[Value]:
        found = []
        for place, argument in enumerate(arguments):
            self._ends.append((subject, place, len(arguments)))
            found.append(self.value(argument))
            self._ends.pop()
        return found

    def charged(self, value: Value) -> Value:
        """Bounds the time and the memory of the whole script; each operation bounds its own."""
        self._computed += len(value.data) if isinstance(value, Matrix) else 1
        if self._computed > MAX_COMPUTED or time.thread_time() > self._deadline:
            raise ScriptError(f"the script passes the limit of {MAX_COMPUTED:,} numbers or {MAX_SECONDS} s")
        return value

    def _results(self, node: Expression, count: int) -> Sequence[Value]:
        match node:
            case Name(name="end") if self._ends:
                subject = self._ends[-1][0]
                return (
                    subject if isinstance(subject, Skipped) else scalar(indexing.extent(*self._ends[-1])),
                )
            case Name(name=name) if name in self.variables:
                self.used.add(name)
                self.reads.append(self.variables[name].origin)
                return (self.variables[name].value,)
            case Name(name=name):
                return self.call(name, (), count, node.at)
            case Apply(subject=Name(name=name), braces=False) if name not in self.variables:
                return self.call(name, node.arguments, count, node.at)
            case Binary():
                return (self._chain(node),)
            case syntax.Lambda():
                return (self._closure(node),)
            case Brackets():
                return (self.charged(self._brackets(node)),)
            case Apply():
                subject = self.value(node.subject)
                return (self.charged(_part(subject, self.indices(subject, node.arguments), node)),)
            case Field():
                return (_field(self.value(node.subject), node),)
            case Unary():
                return (self.charged(_unary(node.operator, self.value(node.operand))),)
        assert isinstance(node, syntax.Range)
        parts = [self.value(part) for part in node.parts]
        if skipped := first_skipped(parts):
            return (skipped,)
        first, *steps, last = map(as_number, parts)
        step = steps[0] if steps else ONE
        length = arithmetic.span_length(first, step, last)
        if length > _LONGEST_EAGER_RANGE and not self._is_needed(node.at):
            return (Skipped(":", node.at, deferred=True),)
        return (self.charged(row(first + k * step for k in range(length))),)

    def _chain(self, node: Expression) -> Value:
        """Walks down the left side in a loop, so that a long sum costs no stack."""
        pending = []
        while isinstance(node, Binary) and node.operator not in ("&&", "||"):
            pending.append(node)
            node = node.left
        if isinstance(node, Binary):
            answer = self.holds(node.left)
            answer = self.holds(node.right) if answer is (node.operator == "&&") else answer
            result: Value = answer if isinstance(answer, Skipped) else truth(answer)
        else:
            result = self.value(node)
        for link in reversed(pending):
            try:
                result = self.charged(_binary(link.operator, result, self.value(link.right)))
            except ScriptError as error:
                raise self.source.error(str(error), link.at) from None
        return result

    def _brackets(self, node: Brackets) -> Value:
        rows = [[self.value(element) for element in row] for row in node.rows]
        items = [item for row in rows for item in row]
        if node.braces:
            return Cell(tuple(items))
        if skipped := first_skipped(items):
            return skipped
        if items and all(isinstance(item, str) for item in items):
            text = "".join(map(str, items))[: library.MAX_TEXT]
            return text if len(rows) == 1 else Skipped("stacking texts", node.at)
        return arithmetic.blocks(*([as_matrix(item) for item in row] for row in rows))

    def _closure(self, node: syntax.Lambda) -> Closure:
        captured = dict(self.variables)

        def call(arguments: Sequence[Value]) -> Value:
            if len(arguments) != len(node.parameters):
                raise ScriptError(f"this function takes {len(node.parameters)} arguments")
            outer = self.variables
            self.variables = captured | dict(zip(node.parameters, map(Variable, arguments), strict=True))
            result = self.value(node.body)
            self.variables = outer
            return result

        return Closure(call)

    def call(self, name: str, nodes: Sequence[Expression], count: int, at: int) -> Sequence[Value]:
        if name in library.PASSED_OVER or (name == "load" and count):
            return (Skipped(name, at),) * count
        if name in library.DEFERRED and not (count and self._is_needed(at)):
            return (Skipped(name, at, deferred=True),) * count
        if name == "set" and nodes:
            if isinstance(self.value(nodes[0]), System):
                raise ScriptError("'set' on a system is not supported; assign to it, as in sys.Ts = 0.1")
            return ()  # A figure's properties.
        if name == "exist" and nodes:
            # Whether a file or a function exists depends on where the script runs.
            subject, *kind = (as_text(self.value(node)) for node in nodes)
            is_known = subject in self.variables or kind == ["var"]
            return (truth(subject in self.variables) if is_known else Skipped(name, at),)
        if not (function := library.find(name)):
            what = "function" if nodes else "variable or function"
            raise ScriptError(f"unknown {what} '{name}'{suggest(name, [*self.variables, *library.names()])}")
        first_read = len(self.reads)
        arguments = [self.value(node) for node in nodes]
        if skipped := first_skipped(arguments):
            return (replace(skipped, system=library.may_be_discrete(name, arguments)),) * count
        try:
            results = [self.charged(result) for result in library.call(name, function, arguments, count)]
        except Uncomputed:
            return (Skipped(name, at),) * count
        if library.takes_continuous_time(name, arguments, results):
            self.continuous.update(self.reads[first_read:])
        if name in library.FILTER_DESIGNS:
            self.filters.append((*results, NO_POLES) if name == "fir1" else tuple(results))
        return results


def first_skipped(values: Sequence[Value]) -> Skipped | None:
    return next((value for value in values if isinstance(value, Skipped)), None)


def _binary(symbol: str, left: Value, right: Value) -> Value:
    if skipped := first_skipped((left, right)):
        return replace(skipped, system=is_discrete(left) or is_discrete(right))
    if symbol == syntax.CASE:
        return truth(
            any(are_equal(left, case) for case in (right.items if isinstance(right, Cell) else [right]))
        )
    if isinstance(left, System) or isinstance(right, System):
        from bmc.controller.language.matlab.systems import combine_systems

        return combine_systems(symbol, left, right)
    if symbol == "==" and isinstance(left, str) and isinstance(right, str):
        return truth(left == right)
    return arithmetic.combine(symbol, as_matrix(left), as_matrix(right))


def _unary(symbol: str, operand: Value) -> Value:
    if isinstance(operand, Skipped) or symbol == "+":
        return operand
    if symbol == "-":
        return (
            arithmetic.negated(operand) if isinstance(operand, Matrix) else _binary("*", scalar(-1), operand)
        )
    matrix = as_matrix(operand)
    if symbol == "~":
        return replace(matrix.map(lambda x: ZERO if x else ONE), logical=True)
    return arithmetic.adjoint(matrix) if symbol == "'" else matrix.transposed()


def _part(subject: Value, indices: Sequence[Value], node: Apply) -> Value:
    braces = node.braces
    if skipped := first_skipped((subject, *indices)):
        return skipped
    if isinstance(subject, str):
        return Skipped("indexing a text", node.at)
    if isinstance(subject, Cell) and braces:
        whole = list(indices) == [":"] and len(subject.items) == 1
        return subject.items[0 if whole else indexing.cell_place(subject, indices)]
    if isinstance(subject, Closure) and not braces:
        return subject.call(indices)
    if isinstance(subject, System) and not braces:
        from bmc.controller.language.matlab.library.models import channels

        return channels(subject, indices)
    if braces or not isinstance(subject, Matrix):
        raise ScriptError(f"{describe(subject)} cannot be indexed with {'{ }' if braces else '( )'}")
    return indexing.select(subject, indices)


def _field(subject: Value, node: Field) -> Value:
    name = node.name
    if isinstance(subject, Skipped):
        return replace(subject, system=False)
    if isinstance(subject, System) and name in _PID_GAINS:
        return Skipped(f".{name}", node.at)
    if isinstance(subject, System):
        from bmc.controller.language.matlab.library.models import get_property

        return get_property(subject, name)
    fields = subject.fields if isinstance(subject, Struct) else {}
    if name not in fields:
        raise ScriptError(f"{describe(subject)} has no field '{name}'{suggest(name, fields)}")
    return fields[name]
