"""Evaluate expressions against the variables of a script."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from fractions import Fraction

from bmc.controller.language.matlab import arithmetic, indexing, library, roles, syntax
from bmc.controller.language.matlab.folder import Folder
from bmc.controller.language.matlab.roles import Argument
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
from bmc.controller.language.matlab.systems import combine_systems, is_continuous
from bmc.controller.language.matlab.values import (
    ONE,
    ZERO,
    Cell,
    Closure,
    Drifted,
    Matrix,
    ScriptError,
    Struct,
    System,
    Unknown,
    Unsupported,
    Value,
    are_equal,
    as_int,
    as_matrix,
    as_number,
    describe,
    first_unknown,
    in_doubles,
    is_discrete,
    row,
    scalar,
    truth,
)
from bmc.controller.language.matlab.workspace import Origin, Passing, Usage, Variable
from bmc.errors import InputError, suggest

MAX_DEPTH = 128
MAX_SECONDS = 20
MAX_COMPUTED = 20_000_000
_LONGEST_EAGER_RANGE = 200
"""A longer one is nearly always the time axis of a simulation, which the checked system does not need."""


class Evaluator:
    in_function = False

    def __init__(
        self, source: Folder, is_needed: Callable[[int], bool] = lambda at: True, first_release: bool = False
    ) -> None:
        """`is_needed` says whether to compute the long range or the response that is at an offset."""
        self.source, self.is_needed, self.first_release = source, is_needed, first_release
        self.variables: dict[str, Variable] = {}
        self.reads: list[Origin] = []
        """What the current statement has read so far."""
        self.usage = Usage()
        self.names_read = self.usage.read
        """Where the names that are read get noted."""
        self._ends: list[tuple[Value, int, int]] = []
        self._depth = 0
        self.computed = 0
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
                raise Unsupported(f"this gives {len(results)} of the {count} results asked for")
            return results
        except Unsupported as error:
            system = any(map(self.is_system, syntax.names_in(node))) or syntax.head(node) in roles.DESIGNS
            return (Unknown(str(error), node.at, system=system),) * max(1, count)
        except ScriptError as error:
            raise self.source.error(str(error), node.at) from None
        except ArithmeticError:
            raise self.source.error("the result is too large for a number, or undefined", node.at) from None
        finally:
            self._depth -= 1

    def is_system(self, name: str) -> bool:
        return name in self.variables and is_discrete(self.variables[name].value)

    def holds(self, node: Expression) -> bool | Unknown:
        if isinstance(value := self._decided(self.value(node)), Unknown):
            return replace(value, system=False)
        if not isinstance(value, Matrix):
            raise self.source.error(f"this condition is {describe(value)}", node.at)
        return bool(value.data) and all(value.data)

    def indices(self, subject: Value, arguments: Sequence[Expression]) -> list[Value]:
        found = []
        for place, argument in enumerate(arguments):
            self._ends.append((subject, place, len(arguments)))
            try:
                found.append(self.value(argument))
            finally:
                self._ends.pop()
        if self.first_release and isinstance(subject, Cell) and len(found) > 1 and not first_unknown(found):
            return [scalar(max(map(as_int, found)))]  # Its cell arrays were lists.
        return found

    def charged(self, value: Value) -> Value:
        """Bounds the time and the memory of the whole script; each operation bounds its own."""
        self.computed += len(value.data) if isinstance(value, Matrix) else 1
        if self.computed > MAX_COMPUTED or time.thread_time() > self._deadline:
            raise ScriptError(f"the script passes the limit of {MAX_COMPUTED:,} numbers or {MAX_SECONDS} s")
        if self.first_release and isinstance(value, Matrix) and Drifted in map(type, value.data):
            return replace(
                value, data=tuple(Fraction(x) if isinstance(x, Drifted) else x for x in value.data)
            )
        return value

    def arguments(self, nodes: Sequence[Expression]) -> list[Argument]:
        """`c{:}` gives one argument for each item."""
        found = []
        for node in nodes:
            first_read = len(self.reads)
            values = self.values(node, 0) if isinstance(node, Apply) and node.braces else [self.value(node)]
            name = node.name if isinstance(node, Name) else None
            found += [Argument(value, tuple(self.reads[first_read:]), name) for value in values]
        return found

    def observed(self, nodes: Sequence[Expression]) -> list[Argument]:
        """What is only looked at still tells what its parts are. A fault in it does no harm."""
        outer, self.names_read = self.names_read, self.usage.shown
        found = []
        for node in () if self.first_release else nodes:
            try:
                found += self.arguments([node])
            except InputError as error:
                found.append(Argument(Unknown(error.message, node.at), (), None))
        self.names_read = outer
        return found

    def call(self, name: str, nodes: Sequence[Expression], count: int, at: int) -> Sequence[Value]:
        deferred = name in library.DEFERRED and not (count and self.is_needed(at))
        function = None if deferred or name in library.PASSED_OVER else library.find(name, self.first_release)
        if name in library.PRINTS:  # To print a variable tells nothing about it.
            nodes = [node for node in nodes if not (isinstance(node, Name) and node.name in self.variables)]
        arguments = self.arguments(nodes) if function else self.observed(nodes)
        values = [argument.value for argument in arguments]
        roles.note_arguments(self.usage, name, arguments, self.first_release)
        if not self.first_release:
            # A response that is computed is a step of the design.
            roles.note_filter(self.usage, name, arguments, at, not function, self.in_function)
        is_known = bool(function) or deferred or name in library.PASSED_OVER
        if not is_known and not self.in_function:
            self.usage.undefined.setdefault(name, at)
        unknown = first_unknown(values) if function else Unknown(self._why_unknown(name, nodes), at, deferred)
        if function and not unknown:
            try:
                return self._computed_by(name, function, arguments, count, at)
            except Unsupported as error:
                unknown = Unknown(str(error), at)
        assert unknown
        return (replace(unknown, system=roles.may_be_discrete(name, values, is_known)),) * count

    def _why_unknown(self, name: str, nodes: Sequence[Expression]) -> str:
        if name in library.PASSED_OVER or name in library.DEFERRED:
            return f"the result of {name} is passed over and not computed"
        what = "function" if nodes else "variable or function"
        return f"unknown {what} '{name}'{library.misspelt(name, self.variables)}"

    def _computed_by(
        self, name: str, function: library.Function, arguments: Sequence[Argument], count: int, at: int
    ) -> Sequence[Value]:
        values = [argument.value for argument in arguments]
        given = [self._decided(value) for value in values] if name in library.DECIDING else values
        results = [self.charged(x) for x in library.call(name, function, given, count, self.first_release)]
        results = roles.after_call(name, values, results, self.first_release)
        results = [replace(x, at=at) if isinstance(x, Unknown) and x.at is None else x for x in results]
        self.reads += roles.marks_of_call(name, values, results)
        if any(map(is_continuous, results)):
            self.usage.continuous.update(origin for argument in arguments for origin in argument.origins)
        if name in roles.MAKES_SYSTEMS and (not count or self.names_read is self.usage.shown):
            origin = Origin(tuple(origin for argument in arguments for origin in argument.origins))
            if isinstance(results[0], System) and not isinstance(values[0], str):
                roles.note_passing(self.usage, Passing(at, {"ans": Variable(results[0], at, origin)}, True))
        if name in roles.DESIGNS and not (self.first_release and name == "c2dm"):
            self.usage.designs.append(tuple(results[:1] if name in roles.FIR_DESIGNS else results))
        return results

    def _decided(self, value: Value) -> Value:
        """As it is when it is compared or rounded."""
        return value if self.first_release else in_doubles(value)

    def _results(self, node: Expression, count: int) -> Sequence[Value]:
        match node:
            case Name(name="end") if self._ends:
                subject = self._ends[-1][0]
                return (
                    subject if isinstance(subject, Unknown) else scalar(indexing.extent(*self._ends[-1])),
                )
            case Name(name=name) if name in self.variables:
                self.names_read.add(name)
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
                if unknown := first_unknown((subject, *(indices := self.indices(subject, node.arguments)))):
                    return (unknown,) * max(1, count)
                return [self.charged(part) for part in self._parts(subject, indices, node.braces)]
            case Field():
                subject = self.value(node.subject)
                if isinstance(subject, System):
                    self.reads += roles.marks_of_call(".", (subject,), ())
                return (_field(subject, node),)
            case Unary():
                return (self.charged(self._unary(node.operator, self.value(node.operand))),)
        assert isinstance(node, syntax.Range)
        return (self._range(node),)

    def _range(self, node: syntax.Range) -> Value:
        parts = [self.value(part) for part in node.parts]
        if unknown := first_unknown(parts):
            return replace(unknown, system=False)
        first, *steps, last = map(as_number, parts)
        step = steps[0] if steps else ONE
        last = last if self.first_release else arithmetic.span_end(first, step, last)
        length = arithmetic.span_length(first, step, last)
        if length > _LONGEST_EAGER_RANGE and not self.is_needed(node.at):
            return Unknown("", node.at, deferred=True)
        offsets = (arithmetic.times(Fraction(k), step) for k in range(length))
        return self.charged(row(arithmetic.plus(first, offset) for offset in offsets))

    def _chain(self, node: Expression) -> Value:
        """Walks down the left side in a loop, so that a long sum costs no stack."""
        pending, first_read, is_in_s = [], len(self.reads), False
        while isinstance(node, Binary) and node.operator not in ("&&", "||"):
            pending.append(node)
            node = node.left
        if isinstance(node, Binary):
            answer = self.holds(node.left)
            answer = self.holds(node.right) if answer is (node.operator == "&&") else answer
            result: Value = answer if isinstance(answer, Unknown) else truth(answer)
        else:
            result = self.value(node)
        for link in reversed(pending):
            right = self.value(link.right)
            is_in_s = is_in_s or any(map(_is_in_s, (result, right)))
            if is_in_s and not self.first_release:
                self.usage.continuous.update(self.reads[first_read:])
            try:
                result = self.charged(self._binary(link.operator, result, right))
            except Unsupported as error:
                result = Unknown(str(error), link.at, system=is_discrete(result) or is_discrete(right))
            except ScriptError as error:
                raise self.source.error(str(error), link.at) from None
        return result

    def _binary(self, symbol: str, left: Value, right: Value) -> Value:
        if unknown := first_unknown((left, right)):
            return replace(unknown, system=is_discrete(left) or is_discrete(right))
        if symbol == syntax.CASE:
            cases = right.items if isinstance(right, Cell) else [right]
            return truth(any(are_equal(self._decided(left), self._decided(case)) for case in cases))
        if isinstance(left, System) or isinstance(right, System):
            result = combine_systems(symbol, left, right)
            self.reads += roles.marks_of_call(symbol, (left, right), (result,))
        elif symbol == "==" and isinstance(left, str) and isinstance(right, str):
            result = truth(left == right)
        elif symbol in arithmetic.TESTS:
            result = arithmetic.combine(
                symbol, as_matrix(self._decided(left)), as_matrix(self._decided(right))
            )
        else:
            result = arithmetic.combine(symbol, as_matrix(left), as_matrix(right))
        return result if self.first_release else roles.after_operator(symbol, left, right, result)

    def _unary(self, symbol: str, operand: Value) -> Value:
        if isinstance(operand, Unknown):
            return operand
        if symbol in ("+", "-"):
            return self._binary("*", scalar(1 if symbol == "+" else -1), operand)
        matrix = as_matrix(operand)
        if symbol == "~":
            return replace(as_matrix(self._decided(matrix)).map(lambda x: ZERO if x else ONE), logical=True)
        return arithmetic.adjoint(matrix) if symbol == "'" else matrix.transposed()

    def _brackets(self, node: Brackets) -> Value:
        rows = [[argument.value for argument in self.arguments(row)] for row in node.rows]
        items = [item for row in rows for item in row]
        if node.braces and (self.first_release or not items):
            return Cell(tuple(items))
        if node.braces and any(len(row) != len(rows[0]) for row in rows):
            raise Unsupported("the rows of this cell array differ in length")
        if node.braces:
            return Cell(tuple(item for column in zip(*rows, strict=True) for item in column), len(rows))
        if unknown := first_unknown(items):
            return unknown
        if items and all(isinstance(item, str) for item in items):
            if len(rows) > 1:
                raise Unsupported("stacking texts is not supported")
            return "".join(map(str, items))[: library.MAX_TEXT]
        result = arithmetic.blocks(*([as_matrix(item) for item in row] for row in rows))
        parts = [part for part in map(as_matrix, items) if any(part.data)]
        is_padded = len(parts) == 1 and not self.first_release
        return roles.after_scaling(result, parts[0]) if is_padded else result

    def _closure(self, node: syntax.Lambda) -> Closure:
        captured = dict(self.variables)

        def call(arguments: Sequence[Value]) -> Value:
            if len(arguments) != len(node.parameters):
                raise Unsupported(f"this function takes {len(node.parameters)} arguments")
            outer = self.variables
            self.variables = captured | dict(zip(node.parameters, map(Variable, arguments), strict=True))
            try:
                return self.value(node.body)
            finally:
                self.variables = outer

        read = (captured[name] for name in syntax.names_in(node.body) if name in captured)
        matrices = (x for x in read if isinstance(x.value, Matrix) and x.value.height == x.value.width > 1)
        return Closure(call, tuple(x.origin for x in matrices))

    def _parts(self, subject: Value, indices: Sequence[Value], braces: bool) -> Sequence[Value]:
        if isinstance(subject, Cell):
            chosen = indexing.select_cells(subject, indices)
            return chosen.items if braces else (chosen,)
        if isinstance(subject, Closure) and not braces:
            return (subject.call(indices),)
        if isinstance(subject, System) and not braces:
            from bmc.controller.language.matlab.library.models import channels

            return (channels(subject, indices),)
        if braces or not isinstance(subject, Matrix):
            raise Unsupported(
                f"indexing {describe(subject)} with {'{ }' if braces else '( )'} is not supported"
            )
        part = indexing.select(subject, indices) if indices else subject
        return (part if self.first_release else roles.after_scaling(part, subject),)


def _is_in_s(value: Value) -> bool:
    return roles.is_laplace_variable(value) or (isinstance(value, System) and is_continuous(value))


def _field(subject: Value, node: Field) -> Value:
    name = node.name
    if isinstance(subject, Unknown):
        return replace(subject, system=subject.system and name.lower() in ("coefficients", "numerator"))
    if isinstance(subject, System):
        from bmc.controller.language.matlab.library.models import get_property

        return get_property(subject, name)
    fields = subject.fields if isinstance(subject, Struct) else {}
    if name not in fields:
        raise Unsupported(f"{describe(subject)} has no field '{name}'{suggest(name, fields)}")
    return fields[name]
