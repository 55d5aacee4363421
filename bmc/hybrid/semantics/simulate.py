"""Running a hybrid program from given first values and decisions, with no solver.

Values are exact while they are rational, and otherwise enclosed, so what is said of a run is certain.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import TypeAlias

from bmc.hybrid.model import Model, Values
from bmc.hybrid.semantics.edges import WINDOW, Root, edges_of, root_near, sharpened
from bmc.hybrid.semantics.motion import Motion, domain_of
from bmc.hybrid.semantics.truth import satisfies
from encoders.hybrid.logic.formulas import conjuncts, names, negation
from encoders.hybrid.logic.intervals import Real, State, enclose, middle
from encoders.hybrid.logic.syntax import (
    Assign,
    Assume,
    Block,
    Choice,
    Compare,
    Formula,
    Loop,
    Ode,
    Program,
    conditions,
)
from encoders.hybrid.logic.terms import Inexact
from encoders.hybrid.logic.text import shown

Decisions: TypeAlias = Mapping[str, Sequence[Fraction]]
"""For each of `branch`, `value`, `duration` and `repeat`, those that a run takes, in order."""

_MOST_DEAD_ENDS = 2000
# Enclosures widen along a run, so a long one may need a higher order of Taylor's method.
_ORDERS = (10, 20, 40)


class _Blocked(Exception):
    """These decisions make no run."""


@dataclass(frozen=True)
class Segment:
    start: Fraction
    duration: Fraction
    """Both are only near the truth if a duration is irrational."""
    motion: Motion


@dataclass(frozen=True)
class Run:
    values: State
    time: Real = Fraction(0)
    history: tuple[tuple[Real, State], ...] = ()
    """The time and state at the start, and after each iteration of a loop."""
    segments: tuple[Segment, ...] = ()
    used: Mapping[str, int] = field(default_factory=dict)
    """How many decisions of each kind it has taken."""
    equal: tuple[Compare, ...] = ()
    """Comparisons whose sides are known to be equal, which enclosures alone could not show."""

    def noted(self) -> "Run":
        return replace(self, history=(*self.history, (self.time, self.values)))

    def satisfies(self, formula: Formula) -> bool:
        return satisfies(formula, self.values, self.equal)

    def assigned(self, name: str, value: Real) -> "Run":
        equal = tuple(atom for atom in self.equal if name not in names(atom))
        return replace(self, values={**self.values, name: value}, equal=equal)

    def on_edge(self, atom: Compare | None, changed: Sequence[str]) -> "Run":
        if atom is None:
            return self
        return replace(self, values=sharpened(self.values, atom, changed), equal=(*self.equal, atom))


@dataclass(frozen=True)
class _Again:
    """The end of a loop's body."""

    loop: Loop


_Rest: TypeAlias = "tuple[Program | _Again, _Rest] | None"


def failing_run(
    model: Model, first: Values, decisions: Decisions, *, roots: bool = False, any_branch: bool = False
) -> Run | str:
    """The run, if it ends in an unsafe state, or else why not. Raises `Inexact` if that cannot be told.

    With `roots`, a number stands for any root of a comparison that is beside it (see `edges`). `any_branch`
    tries other branches too.
    """
    *lower, last = (_Runner(model, decisions, roots, any_branch, order) for order in _ORDERS)
    for runner in lower:
        try:
            return runner.failing(first)
        except Inexact:
            continue
    return last.failing(first)


class _Runner:
    def __init__(self, model: Model, decisions: Decisions, roots: bool, any_branch: bool, order: int) -> None:
        self._model, self._decisions, self._any_branch, self._order = model, decisions, any_branch, order
        self._first_edges = edges_of([model.init] * roots)
        self._edges = edges_of([*conditions(model.program), negation(model.safe)] * roots)

    def failing(self, first: Values) -> Run | str:
        start = self._started(Run(first))
        for part in conjuncts(self._model.init):
            if not start.satisfies(part):
                return f"its first state breaks the initial condition {shown(part)}"
        reasons: list[str] = []
        pending: list[tuple[Run, _Rest]] = [(start.noted(), (self._model.program, None))]
        while pending:
            run, rest = pending.pop()
            try:
                if rest is None:
                    if run.satisfies(negation(self._model.safe)):
                        return run if run.history[-1] == (run.time, run.values) else run.noted()
                    raise _Blocked("it ends in a state that is not unsafe")
                pending += reversed(list(self._successors(*rest, run)))
            except _Blocked as blocked:
                reasons.append(str(blocked))
            except ZeroDivisionError:
                reasons.append("it divides by zero")
            if len(reasons) > _MOST_DEAD_ENDS:
                raise Inexact("the edited program has too many ways to take the same inputs")
        return reasons[0] if reasons else "it takes a branch that the program does not have"

    def _started(self, run: Run) -> Run:
        """Each comparison of the initial condition may move one value that no earlier one has mentioned."""
        edges, fixed = list(self._first_edges), set[str]()
        while edges:
            edges.remove(atom := min(edges, key=lambda a: (a.relation != "=", len(names(a) - fixed))))
            for name in sorted(names(atom) - fixed):
                if (moved := self._chosen(run, name, middle(run.values[name]), [atom])).equal != run.equal:
                    run, fixed = moved, fixed | names(atom)
                    break
            fixed |= names(atom) if atom.relation == "=" else set()
        return run

    def _chosen(self, run: Run, name: str, value: Fraction, edges: Sequence[Compare]) -> Run:
        root = root_near(value, lambda x: {**run.values, name: x}, edges, [name], 5 * self._order)
        return run.assigned(name, root.value).on_edge(root.atom, [name])

    def _successors(self, statement: Program | _Again, rest: _Rest, run: Run) -> Iterator[tuple[Run, _Rest]]:
        def take(kind: str, default: Fraction | None = None) -> tuple[Run, Fraction]:
            place, given = run.used.get(kind, 0), self._decisions.get(kind, ())
            if (value := given[place] if place < len(given) else default) is None:
                raise _Blocked(f"it has no {kind} left for a choice that the program makes")
            return replace(run, used={**run.used, kind: place + 1}), value

        match statement:
            case Block(steps):
                for step in reversed(steps):
                    rest = (step, rest)
                yield run, rest
            case Choice(branches):
                run, index = take("branch", Fraction(0))
                for k in sorted(range(len(branches)), key=lambda k: k != index):
                    if self._any_branch or k == index:
                        yield run, (branches[k], rest)
            case Loop(body):
                run, again = take("repeat", Fraction(0))
                yield run, (body, (_Again(statement), rest)) if again else rest
            case _Again(loop):
                yield run.noted(), (loop, rest)
            case Assume(condition):
                if not run.satisfies(condition):
                    raise _Blocked(f"it fails the test ?{shown(condition)}")
                yield run, rest
            case Assign(name, term) if term is not None:
                yield run.assigned(name, enclose(term, run.values)), rest
            case Assign(name):
                run, value = take("value")
                yield self._chosen(run, name, value, self._edges), rest
            case Ode():
                yield self._evolved(statement, *take("duration")), rest

    def _evolved(self, ode: Ode, run: Run, duration: Fraction) -> Run:
        leaves = _Blocked(f"it leaves the domain {shown(domain_of(ode))}")
        if duration < 0 or not run.satisfies(domain_of(ode)):
            raise leaves
        moving = [name for name, _ in ode.rates]
        motion = Motion(ode, run.values, run.equal, duration * (1 + WINDOW * bool(self._edges)), self._order)
        end = (
            root_near(duration, motion.at, self._edges, moving, 5 * self._order)
            if duration
            else Root(duration)
        )
        if duration and not motion.stays(end.value, end.atom, end.side):
            raise leaves
        run = replace(run, segments=(*run.segments, Segment(middle(run.time), duration, motion)))
        if not duration:
            return run
        run = replace(run, values=motion.at(end.value), time=run.time + end.value, equal=tuple(motion.kept()))
        return run.on_edge(end.atom, moving)
