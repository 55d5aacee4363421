"""ASSIGN sections: their rules, the turns of processes, and the constraint that each assignment makes."""

from collections.abc import Iterator, Mapping, Sequence

from bmc.smv.language import sets, syntax
from bmc.smv.language.instances import Instances, Statement
from bmc.smv.language.names import Array, Thing, circular, member_name
from bmc.source import Place
from encoders.smv.expr import INPUT, NEXT, Expr, Variable
from encoders.smv.model import Assignments, Constraint
from encoders.smv.types import Refusal


def require_state(expr: Expr, title: str, place: Place, inputs: bool = False) -> None:
    """Refuses next(), and input variables unless they are allowed."""
    if expr.flags & NEXT:
        raise place.error(f"{title} cannot use next()")
    if expr.flags & INPUT and not inputs:
        raise place.error(f"{title} cannot use an input variable or `running`, which belong to a step")


class Assigner:
    def __init__(self, instances: Instances) -> None:
        self._instances, self._names = instances, instances.names
        self._initial: dict[Variable, Expr] = {}
        self._always: dict[Variable, Expr] = {}
        self._turns: dict[str, dict[Variable, Expr]] = {path: {} for path in instances.processes}
        self._places: dict[tuple[str, Variable], Place] = {}

    def add(self, assignment: syntax.Assignment, statement: Statement) -> None:
        names, scope, when = self._names, statement.scope, assignment.when
        place = scope.at(assignment.target)
        target = names.thing(assignment.target, scope)
        if names.reference(assignment.target, scope) is None:
            raise place.error("an assigned element needs a constant index; assign each element with a case")
        try:
            for variable, value in _pairs(target, names.thing(assignment.value, scope)):
                self._admit(when, variable, statement.process)
                if when != "next":
                    require_state(value, f"the assignment to {_title(when, variable)}", place)
                table = {"init": self._initial, "": self._always, "next": self._turns[statement.process]}[
                    when
                ]
                table[variable] = sets.fitted(names.terms, value, variable, place)
                self._places[when, variable] = place
        except Refusal as refusal:
            raise place.error(str(refusal)) from None

    def _admit(self, when: str, variable: Variable, process: str) -> None:
        if variable.section == "IVAR":
            raise Refusal(f"{variable.name} is an input variable and cannot be assigned")
        if variable.section == "FROZENVAR" and when != "init":
            raise Refusal(f"{variable.name} is frozen; only init({variable.name}) can be assigned")
        for other in (when, "") if when else ("", "init", "next"):
            another_process = when == other == "next" and variable not in self._turns[process]
            if (other, variable) in self._places and not another_process:
                line = self._places[other, variable].line
                raise Refusal(f"{_title(other, variable)} is already assigned on line {line}")

    def finish(self) -> Assignments:
        self._refuse_cycles()
        names, terms = self._names, self._names.terms
        following = {
            variable: terms.variable(variable)
            for variable in self._instances.variables
            if variable.section == "FROZENVAR" or ("next", variable) in self._places
        }
        for path, table in self._turns.items():
            running = names.value(member_name(path, "running")) if len(self._turns) > 1 else terms.true
            assert isinstance(running, Expr)
            for variable, value in table.items():
                following[variable] = terms.choose(running, value, following[variable])
        return Assignments(self._initial, self._always, following)

    def constraints(self, when: str, table: Mapping[Variable, Expr], main: Place) -> list[Constraint]:
        terms, found = self._names.terms, []
        for variable, value in table.items():
            target = terms.next(terms.variable(variable)) if when == "next" else terms.variable(variable)
            place = self._places.get((when, variable), main)
            try:
                title = f"the assignment to {_title(when, variable)}"
                found.append(Constraint(sets.member(terms, target, value), title, place))
            except Refusal as refusal:
                raise place.error(str(refusal)) from None
        return found

    def _refuse_cycles(self) -> None:
        """Without cycles, assignments leave every state a successor."""
        terms = self._names.terms
        self._search(
            [terms.variable(each) for each in (*self._always, *self._initial)], "init", self._initial
        )
        for table in self._turns.values():
            self._search([terms.next(terms.variable(each)) for each in table], "next", table)

    def _search(self, roots: Sequence[Expr], when: str, table: dict[Variable, Expr]) -> None:
        terms, leaf = self._names.terms, "next" if when == "next" else "now"
        seen: set[Expr] = set()
        path: dict[Variable, str] = {}

        def visit(expr: Expr) -> None:
            variable = expr.detail if expr.op == leaf else None
            if variable in path:
                chain = [
                    _title(path[each], each) for each in (*list(path)[list(path).index(variable) :], variable)
                ]
                raise self._places[path[variable], variable].error(circular(chain))
            if expr in seen or (when == "next" and not expr.flags & NEXT):
                return
            if variable in table or variable in self._always:
                path[variable] = when if variable in table else ""
                value = table[variable] if variable in table else self._always[variable]
                visit(terms.next(value) if when == "next" and variable not in table else value)
                path.popitem()
            for arg in expr.args:
                visit(arg)
            seen.add(expr)  # Only now: a cycle may come back through a shared DEFINE.

        for root in roots:
            visit(root)


def _title(when: str, variable: Variable) -> str:
    return f"{when}({variable.name})" if when else variable.name


def _pairs(target: Thing, value: Thing) -> Iterator[tuple[Variable, Expr]]:
    if isinstance(target, Expr) and isinstance(value, Expr):
        if target.op != "now":
            raise Refusal("only a variable can be assigned")
        yield target.detail, value
    elif isinstance(target, Array) and isinstance(value, Array) and len(target.items) == len(value.items):
        for pair in zip(target.items, value.items, strict=True):
            yield from _pairs(*pair)
    else:
        raise Refusal("an array can be assigned only an array of the same size, or element by element")
