"""Follow a script's statements to find the values that it leaves in its variables."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from bmc.controller.language.matlab import indexing, library, syntax
from bmc.controller.language.matlab.expressions import Evaluator, first_skipped
from bmc.controller.language.matlab.parser import parse_expression, parse_script
from bmc.controller.language.matlab.syntax import Apply, Assign, Block, Expression, Field, Literal, Name
from bmc.controller.language.matlab.values import (
    EMPTY,
    Cell,
    Matrix,
    ScriptError,
    Skipped,
    Struct,
    System,
    Value,
    as_matrix,
    describe,
    is_discrete,
    scalar,
)
from bmc.controller.language.matlab.workspace import Origin, Variable, Workspace
from bmc.source import Source

MAX_PASSES = 100_000
MAX_CALLS = 32
_LONGEST_PATH = 16
_ALL = ("all", "variables", "-all", "-a", "-v")
_EXCEPT = ("-except", "-x")


def evaluate_script(
    source: Source, overrides: Mapping[str, Value], is_needed: Callable[[int], bool] = lambda at: True
) -> Workspace:
    """An override stands in for every assignment to its name, so what is computed from it follows."""
    body, functions = parse_script(source)
    script = _Script(source, is_needed, overrides, functions)
    script.run(body)
    return Workspace(
        source, script.variables, frozenset(script.used), frozenset(script.continuous), tuple(script.filters)
    )


def evaluate_expression(source: Source) -> Value:
    return Evaluator(source).value(parse_expression(source))


class _Script(Evaluator):
    def __init__(
        self,
        source: Source,
        is_needed: Callable[[int], bool],
        overrides: Mapping[str, Value],
        functions: Mapping[str, syntax.Function],
    ) -> None:
        super().__init__(source, is_needed)
        self.functions = functions
        self.argument_counts = [0]
        """Of the calls under way."""
        self.overrides = {name: Variable(value, overridden=True) for name, value in overrides.items()}
        self.variables.update(self.overrides)
        self.passes = 0

    def call(self, name: str, nodes: Sequence[Expression], count: int, at: int) -> Sequence[Value]:
        if name == "nargin":
            return (scalar(self.argument_counts[-1]),)
        if (function := self.functions.get(name)) is None:
            return super().call(name, nodes, count, at)
        if len(nodes) > len(function.parameters):
            raise ScriptError(f"{name} takes {len(function.parameters)} arguments")
        if len(self.argument_counts) > MAX_CALLS:
            raise ScriptError(f"calls are nested more than {MAX_CALLS} deep")
        local = {}
        for parameter, node in zip(function.parameters, nodes, strict=False):
            first_read = len(self.reads)
            local[parameter] = Variable(self.value(node), node.at, Origin(tuple(self.reads[first_read:])))
        outer = self.variables, self.overrides, self.used, self.reads
        self.variables, self.overrides, self.used, self.reads = local, {}, set(), []
        self.argument_counts.append(len(nodes))
        self.run(function.body)
        self.argument_counts.pop()
        self.variables, self.overrides, self.used, self.reads = outer
        for result in function.results[:count]:
            if result not in local:
                raise ScriptError(f"{name} does not set its result {result}")
        return [self.charged(local[result].value) for result in function.results[:count]]

    def run(self, block: Block) -> str | None:
        """The `break`, `continue` or `return` that ended the block early, if one did."""
        for statement in block:
            self.reads.clear()
            self.charged("")
            jump = None
            match statement:
                case Assign():
                    self.assign(statement)
                case syntax.Jump():
                    jump = statement.word
                case syntax.If():
                    jump = self.branch(statement)
                case _:
                    jump = self.loop(statement)
            if jump:
                return jump
        return None

    def branch(self, statement: syntax.If) -> str | None:
        for condition, body in statement.branches:
            if isinstance(answer := self.holds(condition), Skipped):
                self.pass_over((statement,), answer)
                return None
            if answer:
                return self.run(body)
        return self.run(statement.otherwise)

    def loop(self, statement: syntax.For | syntax.While) -> str | None:
        for answer in self.passes_of(statement):
            if isinstance(answer, Skipped):
                self.pass_over((statement,), answer)
                break
            self.passes += 1
            if self.passes > MAX_PASSES:
                raise self.source.error(f"loops may make {MAX_PASSES:,} passes in all", statement.at)
            if (jump := self.run(statement.body)) in ("break", "return"):
                return jump if jump == "return" else None
        return None

    def passes_of(self, statement: syntax.For | syntax.While) -> Iterator[bool | Skipped]:
        if isinstance(statement, syntax.While):
            while answer := self.holds(statement.condition):
                yield answer
        elif isinstance(values := self.value(statement.values), Matrix):
            origin = Origin(tuple(self.reads))
            for entries in values.columns:
                self.bind(statement.variable, Matrix(values.height, 1, entries), origin)
                yield True
        elif isinstance(values, Skipped):
            yield values
        else:
            raise self.source.error(f"a loop cannot run over {describe(values)}", statement.values.at)

    def pass_over(self, block: Block, cause: Skipped, in_loop: bool = False) -> None:
        """It is not known whether these statements run, so whatever they may set is not known either."""
        for statement in block:
            match statement:
                case Assign() if self.sets_only_its_targets(statement):
                    unknown = replace(cause, system=self.may_give_system(statement.value))
                    for target in statement.targets:
                        name = self.split(target)[0]
                        self.bind(name, replace(cause, system=True) if self.is_system(name.name) else unknown)
                    self.used.update(syntax.names_in(statement.value))
                case syntax.If():
                    for body in (*(body for _, body in statement.branches), statement.otherwise):
                        self.pass_over(body, cause, in_loop)
                case syntax.For() | syntax.While():
                    if isinstance(statement, syntax.For):
                        self.bind(statement.variable, cause)
                    self.pass_over(statement.body, cause, in_loop=True)
                case syntax.Jump(word="break" | "continue") if in_loop:
                    pass
                case _:
                    raise cause.refusal("whether this runs", self.source, statement.at)

    def sets_only_its_targets(self, statement: Assign) -> bool:
        """Unlike `clear`, `load`, `eval`, another script, or `set` on a system."""
        name = _head(statement.value)
        if name == "set":
            return not any(map(self.is_system, syntax.names_in(statement.value)))
        known = (self.variables, self.functions, library.PASSED_OVER)
        return bool(statement.targets or not name or any(name in k for k in known) or library.find(name))

    def may_give_system(self, node: Expression) -> bool:
        return _head(node) not in library.PASSED_OVER | library.DEFERRED and any(
            self.is_system(name) or name in library.MAKES_SYSTEMS or name in self.functions
            for name in syntax.names_in(node)
        )

    def is_system(self, name: str) -> bool:
        return name in self.variables and is_discrete(self.variables[name].value)

    def bind(self, target: Name, value: Value, origin: Origin | None = None) -> None:
        if target.name in self.overrides:
            self.variables[target.name] = replace(self.overrides[target.name], at=target.at)
        elif target.name != syntax.IGNORED:
            self.variables[target.name] = Variable(value, target.at, origin or Origin())

    def split(self, target: Expression) -> tuple[Name, list[Apply | Field]]:
        """The variable, and the way to the part of it that is assigned to."""
        path: list[Apply | Field] = []
        while isinstance(target, Apply | Field):
            path.append(target)
            target = target.subject
        if not isinstance(target, Name) or len(path) > _LONGEST_PATH:
            raise self.source.error("only a variable, or a part of one, can be assigned to", target.at)
        return target, path[::-1]

    def assign(self, statement: Assign) -> None:
        if not statement.targets and _head(statement.value) in ("clear", "clearvars"):
            self.clear(statement.value)
            return
        values = self.values(statement.value, len(statement.targets))
        for target, value in zip(statement.targets, values, strict=False):
            name, path = self.split(target)
            if path and name.name not in self.overrides:
                try:
                    value = self.updated(
                        self.value(name) if name.name in self.variables else EMPTY, path, value
                    )
                except ScriptError as error:
                    raise self.source.error(str(error), name.at) from None
            self.bind(name, value, Origin(tuple(set(self.reads))))

    def updated(self, old: Value, path: Sequence[Apply | Field], new: Value) -> Value:
        """`old`, with the part that `path` leads to replaced."""
        if not path:
            return new
        if isinstance(old, Skipped):
            return old
        step, rest = path[0], path[1:]
        if isinstance(step, Field):
            if isinstance(old, System):
                from bmc.controller.language.matlab.library.models import get_property, set_property

                part = self.updated(get_property(old, step.name), rest, new) if rest else new
                if isinstance(part, Skipped):
                    return replace(part, system=is_discrete(old))
                return set_property(old, step.name, part)
            if isinstance(old, Struct) or old == EMPTY:
                fields = old.fields if isinstance(old, Struct) else {}
                return Struct({**fields, step.name: self.updated(fields.get(step.name, EMPTY), rest, new)})
            raise ScriptError(f"{describe(old)} has no fields")
        indices = self.indices(old, step.arguments)
        if skipped := first_skipped((new, *indices)):
            return skipped
        if step.braces and (isinstance(old, Cell) or old == EMPTY):
            items = old.items if isinstance(old, Cell) else ()
            k = indexing.cell_place(Cell(items), indices, spare=1)
            return Cell((*items[:k], self.updated((*items, EMPTY)[k], rest, new), *items[k + 1 :]))
        if step.braces or rest or not isinstance(old, Matrix):
            raise ScriptError(f"this part of {describe(old)} cannot be assigned to")
        result = indexing.store(old, indices, as_matrix(new))
        # Copying is cheap and the old value is dropped, so only growth counts as work.
        self.charged(Matrix(0, 0, result.data[len(old.data) :]))
        return result

    def clear(self, call: Expression) -> None:
        """A variable that is gone must not be checked."""
        arguments = call.arguments if isinstance(call, Apply) else ()
        words = [word.value if isinstance(word, Literal) else None for word in arguments]
        names = [word for word in words if isinstance(word, str)]
        if len(names) != len(words) or any(word[:1] == "-" and word not in _ALL + _EXCEPT for word in names):
            raise self.source.error("clear takes plain names here", call.at)
        split = next((k for k, word in enumerate(names) if word in _EXCEPT), len(names))
        gone, kept = [word for word in names[:split] if word not in _ALL] or ["*"], names[split + 1 :]

        def matches(name: str, patterns: Sequence[str]) -> bool:
            return any(fnmatchcase(name, pattern) for pattern in patterns)

        for name in self.variables.keys() - self.overrides.keys():
            if matches(name, gone) and not matches(name, kept):
                del self.variables[name]


def _head(node: Expression) -> str | None:
    """The name that an expression calls or indexes."""
    subject = node.subject if isinstance(node, Apply) else node
    return subject.name if isinstance(subject, Name) else None
