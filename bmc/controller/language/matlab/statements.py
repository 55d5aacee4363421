"""Follow assignments, branches and loops. Where a condition is unknown, so is all that it may change."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from bmc.controller.language.matlab import indexing, roles, syntax
from bmc.controller.language.matlab.expressions import Evaluator
from bmc.controller.language.matlab.syntax import Apply, Assign, Block, Expression, Field, Name
from bmc.controller.language.matlab.values import (
    EMPTY,
    Cell,
    Matrix,
    ScriptError,
    Struct,
    System,
    Transfer,
    Unknown,
    Unsupported,
    Value,
    as_matrix,
    describe,
    first_unknown,
    is_discrete,
    scalar,
)
from bmc.controller.language.matlab.workspace import Origin, Passing, Variable, refusal

MAX_PASSES = 100_000
_LONGEST_PATH = 16
_LONGEST_EAGER_LOOP = 20_000
"""In numbers computed. A longer one is mostly a simulation, and is finished only if it is needed."""


class Exit(NamedTuple):
    """A `break`, `continue` or `return` that is under way."""

    word: str
    doubt: Unknown | None = None
    """Why it is not known whether it is taken."""


class Interpreter(Evaluator):
    overrides: Mapping[str, Variable] = {}
    """Each stands in for every assignment to its name."""
    _passes = 0

    def may_set_anything(self, statement: Assign) -> bool:
        """As `clear`, `load`, `eval` and another script do."""
        raise NotImplementedError

    def may_give_system(self, node: Expression) -> bool:
        raise NotImplementedError

    def run(self, block: Block) -> Exit | None:
        """What ended the block early, if anything did."""
        for place, statement in enumerate(block, 1):
            self.reads.clear()
            try:
                self.charged("")
            except ScriptError as error:
                raise self.source.error(str(error), statement.at) from None
            match statement:
                case Assign():
                    self.assign(statement)
                    continue
                case syntax.Jump():
                    return Exit(statement.word)
                case syntax.If():
                    jump = self._branch(statement)
                case _:
                    jump = self._loop(statement)
            if jump and jump.doubt:
                if self.first_release:
                    raise refusal("Whether this runs", jump.doubt, self.source, self.usage)
                return _furthest(jump, self._pass_over(block[place:], jump.doubt))
            if jump:
                return jump
        return None

    def _branch(self, statement: syntax.If) -> Exit | None:
        for condition, body in statement.branches:
            if isinstance(answer := self.holds(condition), Unknown):
                return self._pass_over((statement,), answer)
            if answer:
                return self.run(body)
        return self.run(statement.otherwise)

    def _loop(self, statement: syntax.For | syntax.While) -> Exit | None:
        is_needed, start = self.first_release or self.is_needed(statement.at), self.computed
        for answer in self._passes_of(statement):
            if answer is True and not is_needed and self.computed - start > _LONGEST_EAGER_LOOP:
                answer = Unknown("", statement.at, deferred=True)
            if isinstance(answer, Unknown):
                return self._pass_over((statement,), answer)
            self._passes += 1
            if self._passes > MAX_PASSES:
                raise self.source.error(f"loops may make {MAX_PASSES:,} passes in all", statement.at)
            jump = self.run(statement.body)
            if jump and jump.doubt:
                return self._pass_over((statement,), jump.doubt)
            if jump and jump.word != "continue":
                return jump if jump.word == "return" else None
        return None

    def _passes_of(self, statement: syntax.For | syntax.While) -> Iterator[bool | Unknown]:
        if isinstance(statement, syntax.While):
            while answer := self.holds(statement.condition):
                yield answer
        elif isinstance(values := self.value(statement.values), Matrix | Cell):
            origin = Origin(tuple(self.reads))
            select = indexing.select_cells if isinstance(values, Cell) else indexing.select
            for k in range(values.shape[1]):
                self.bind(statement.variable, select(values, (":", scalar(k + 1))), origin)  # type: ignore[arg-type]
                yield True
        elif isinstance(values, Unknown):
            yield replace(values, system=False)
        else:
            yield Unknown(f"a loop over {describe(values)} is not supported", statement.values.at)

    def _pass_over(self, block: Block, cause: Unknown) -> Exit | None:
        """It is not known whether these statements run, so whatever they may set is not known either."""
        jump = None
        for statement in block:
            match statement:
                case Assign():
                    self._forget(statement, cause)
                case syntax.If():
                    for body in (*(body for _, body in statement.branches), statement.otherwise):
                        jump = _furthest(jump, self._pass_over(body, cause))
                case syntax.Jump():
                    jump = _furthest(jump, Exit(statement.word, cause))
                case _:
                    if isinstance(statement, syntax.For):
                        self.bind(statement.variable, cause)
                    if (inner := self._pass_over(statement.body, cause)) and inner.word == "return":
                        jump = inner
        return jump

    def _forget(self, statement: Assign, cause: Unknown) -> None:
        if self.may_set_anything(statement):
            raise refusal(f"Whether `{syntax.head(statement.value)}` runs", cause, self.source, self.usage)
        self.reads.clear()
        if not self.in_function:
            self.observed([statement.value])
        gives_system, origin = self.may_give_system(statement.value), Origin(tuple(set(self.reads)))
        for target in statement.targets:
            name = self._split(target)[0]
            old = self.variables.get(name.name)
            # An earlier pass of a long loop has shown what kind of value this statement gives.
            is_seen = cause.deferred and old is not None and old.at == name.at
            is_taps = old is not None and getattr(old.value, "peak", None) is not None
            system = (gives_system and not is_seen) or is_taps or self.is_system(name.name)
            self.bind(name, replace(cause, system=system), origin)
        self._note_design(statement)
        self.names_read.update(syntax.names_in(statement.value))

    def bind(self, target: Name, value: Value, origin: Origin | None = None) -> None:
        if target.name in self.overrides:
            self.variables[target.name] = replace(self.overrides[target.name], at=target.at)
        elif target.name != syntax.IGNORED:
            if isinstance(value, Unknown) and not value.variable and not self.in_function:
                value = replace(value, variable=target.name)
            self.variables[target.name] = Variable(value, target.at, origin or Origin())

    def _split(self, target: Expression) -> tuple[Name, list[Apply | Field]]:
        """The variable, and the way to the part of it that is assigned to."""
        path: list[Apply | Field] = []
        while isinstance(target, Apply | Field):
            path.append(target)
            is_dynamic = isinstance(target, Apply) and syntax.head(target) == "getfield" and target.arguments
            target = target.arguments[0] if isinstance(target, Apply) and is_dynamic else target.subject
        if not isinstance(target, Name) or len(path) > _LONGEST_PATH:
            raise self.source.error("only a variable, or a part of one, can be assigned to", target.at)
        return target, path[::-1]

    def assign(self, statement: Assign) -> None:
        targets = [self._split(target) for target in statement.targets]
        # Showing a variable, or building it up in steps, is no use of it.
        idle = {name.name for name, _ in targets} - self.names_read
        idle |= (
            {statement.value.name} - self.names_read
            if isinstance(statement.value, Name) and not targets
            else set()
        )
        results = self.values(statement.value, len(targets))
        for (name, path), value in zip(targets, results, strict=False):
            if path and name.name not in self.overrides:
                value = self._with_part(name, path, value)
            self.bind(name, value, Origin(tuple(set(self.reads))))
        if not self.first_release:
            self.names_read -= idle
            self._note_results(statement, targets, results)
        self._note_design(statement)

    def _note_results(
        self,
        statement: Assign,
        targets: Sequence[tuple[Name, Sequence[Apply | Field]]],
        results: Sequence[Value],
    ) -> None:
        head, names = syntax.head(statement.value), [name.name for name, _ in targets]
        if not self.in_function:
            (self.usage.roots.update if head in roles.GIVE_ROOTS else self.usage.roots.difference_update)(
                names
            )
        size = 1 if head in roles.FIR_DESIGNS else 2
        if (
            head in roles.DESIGNS
            and len(names) == size
            and self.variables.keys() - self.overrides.keys() >= set(names)
        ):
            is_stored = any(path for _, path in targets)
            parts = {
                label if is_stored else name: replace(self.variables[name], value=value)
                for label, name, value in zip(("num", "den"), names, results, strict=False)
            }
            roles.note_passing(self.usage, Passing(statement.at, parts, is_stored))

    def _note_design(self, statement: Assign) -> None:
        names = tuple(target.name for target in statement.targets if isinstance(target, Name))
        if self.in_function or self.first_release or len(names) not in (2, 4):
            return
        is_analog = isinstance(statement.value, Apply) and ("s",) in (
            x[1:] for x in statement.value.arguments
        )
        if (
            syntax.head(statement.value) in roles.DESIGNS
            and not is_analog
            and self.variables.keys() >= set(names)
        ):
            self.usage.design_names[names] = self.variables[names[-1]].origin

    def _with_part(self, name: Name, path: Sequence[Apply | Field], new: Value) -> Value:
        is_mask = (
            isinstance(new, Matrix) and new.logical and isinstance(path[0], Apply) and not path[0].braces
        )
        blank = replace(EMPTY, logical=is_mask and not self.first_release)
        old = self.value(name) if name.name in self.variables else blank
        try:
            return self._updated(old, path, new)
        except Unsupported as error:
            return Unknown(str(error), name.at, system=is_discrete(old) or is_discrete(new))
        except ScriptError as error:
            raise self.source.error(str(error), name.at) from None

    def _updated(self, old: Value, path: Sequence[Apply | Field], new: Value) -> Value:
        """`old`, with the part that `path` leads to replaced."""
        if not path:
            return new
        if isinstance(old, Unknown):
            return old
        step, rest = path[0], path[1:]
        if isinstance(step, Field):
            return self._with_field(old, step.name, rest, new)
        if syntax.head(step) == "getfield":
            raise Unsupported("assigning to a field by a computed name is not supported")
        indices = self.indices(old, step.arguments)
        if step.braces and (isinstance(old, Cell) or old == EMPTY) and not first_unknown(indices):
            cell = old if isinstance(old, Cell) else Cell(())
            try:
                item = indexing.select_cells(cell, indices).items[0] if rest else EMPTY
            except (ScriptError, IndexError):
                item = EMPTY
            return indexing.store_cell(cell, indices, self._updated(item, rest, new))
        if unknown := first_unknown((new, *indices)):
            return unknown
        if step.braces or rest or not isinstance(old, Matrix):
            raise Unsupported(f"assigning to this part of {describe(old)} is not supported")
        if self.first_release:
            old = replace(old, logical=old.logical and as_matrix(new).logical, analog=False)
        result = indexing.store(old, indices, as_matrix(new))
        # Copying is cheap and the old value is dropped, so only growth counts as work.
        self.charged(Matrix(0, 0, result.data[len(old.data) :]))
        return result

    def _with_field(self, old: Value, name: str, rest: Sequence[Apply | Field], new: Value) -> Value:
        if isinstance(old, System):
            from bmc.controller.language.matlab.library.models import get_property, set_property

            part = self._updated(get_property(old, name), rest, new) if rest else new
            if isinstance(part, Unknown):
                return replace(part, system=is_discrete(old))
            if (
                isinstance(old, Transfer)
                and old.ts
                and name[:3].lower() in ("num", "den")
                and not self.first_release
            ):
                given = part.items[0] if isinstance(part, Cell) and part.items else part
                if len(as_matrix(given).data) != max(len(old.num), len(old.den)):
                    raise Unsupported(
                        f"a {name} of another length may be in powers of z or of z^-1; call tf or filt"
                    )
            if self.first_release and isinstance(old, Transfer):
                old = replace(old, is_pid=False)
            return replace(set_property(old, name, part), positive=old.positive)
        if isinstance(old, Struct) or old == EMPTY:
            fields = old.fields if isinstance(old, Struct) else {}
            return Struct({**fields, name: self._updated(fields.get(name, EMPTY), rest, new)})
        raise Unsupported(f"{describe(old)} has no fields")


def _furthest(first: Exit | None, second: Exit | None) -> Exit | None:
    return second if second and (not first or second.word == "return") else first
