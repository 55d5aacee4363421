"""Running a hybrid program in exact rationals, from given first values and decisions, with no solver."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import TypeAlias

from bmc.hybrid.model import Model, Values
from bmc.hybrid.semantics.truth import satisfies
from encoders.hybrid.logic import terms
from encoders.hybrid.logic.formulas import (
    both,
    compare,
    conjuncts,
    defined,
    guarded,
    names,
    negation,
    substitute,
)
from encoders.hybrid.logic.polynomial import expand
from encoders.hybrid.logic.roots import has_solution
from encoders.hybrid.logic.syntax import (
    Assign,
    Assume,
    Block,
    Choice,
    Formula,
    Loop,
    Name,
    Number,
    Ode,
    Program,
    Term,
)
from encoders.hybrid.logic.text import shown
from encoders.hybrid.programs.flow import solve

Decisions: TypeAlias = Mapping[str, Sequence[Fraction]]
"""For each of `branch`, `value`, `duration` and `repeat`, those that a run takes, in order."""

TIME = "tau#"
_MOST_DEAD_ENDS = 2000


class _Blocked(Exception):
    """These decisions make no run."""


@dataclass(frozen=True)
class Segment:
    """A motion: each variable as a polynomial in `TIME`."""

    start: Fraction
    duration: Fraction
    paths: Mapping[str, Term]


@dataclass(frozen=True)
class Run:
    values: Values
    time: Fraction = Fraction(0)
    history: tuple[tuple[Fraction, Values], ...] = ()
    """The time and state at the start, and after each iteration of a loop."""
    segments: tuple[Segment, ...] = ()
    used: Mapping[str, int] = field(default_factory=dict)
    """How many decisions of each kind it has taken."""

    def noted(self) -> "Run":
        return replace(self, history=(*self.history, (self.time, self.values)))


@dataclass(frozen=True)
class _Again:
    """The end of a loop's body."""

    loop: Loop


_Rest: TypeAlias = "tuple[Program | _Again, _Rest] | None"


def failing_run(model: Model, first: Values, decisions: Decisions, *, any_branch: bool = False) -> Run | str:
    """The run, if it ends in an unsafe state, or else why not. `any_branch` tries other branches too.

    Raises `Inexact` where exact arithmetic cannot tell.
    """
    for part in conjuncts(model.init):
        if not satisfies(part, first):
            return f"its first state breaks the initial condition {shown(part)}"
    reasons: list[str] = []
    pending: list[tuple[Run, _Rest]] = [(Run(first).noted(), (model.program, None))]
    while pending:
        run, rest = pending.pop()
        try:
            if rest is None:
                if satisfies(negation(model.safe), run.values):
                    return run if run.history[-1] == (run.time, run.values) else run.noted()
                raise _Blocked("it ends in a state that is not unsafe")
            pending += reversed(list(_successors(rest[0], rest[1], run, decisions, any_branch)))
        except _Blocked as blocked:
            reasons.append(str(blocked))
        except ZeroDivisionError:
            reasons.append("it divides by zero")
        if len(reasons) > _MOST_DEAD_ENDS:
            raise terms.Inexact("the edited program has too many ways to take the same inputs")
    return reasons[0] if reasons else "it takes a branch that the program does not have"


def motion(ode: Ode, start: Mapping[str, Term]) -> dict[str, Term]:
    """Each variable as a polynomial in `TIME`, for those of which differentiation confirms that it is one."""
    flow = solve(ode, start, lambda stem: Name(TIME if stem == "tau" else f"{stem}#0"))
    rates = dict(ode.rates)
    for now in (flow.now, flow.parabola()[0].now):
        errors = {
            name: expand(now[name]).derivative(TIME) - expand(terms.replace(rates[name], now))
            for name in rates
        }
        if not any(errors.values()) and not any(expand(now[name]).mentions(flow.unsolved) for name in rates):
            return dict(now)
    return {
        name: value for name, value in flow.now.items() if terms.names_in(value).isdisjoint(flow.unsolved)
    }


def domain_of(ode: Ode) -> Formula:
    return both(ode.domain, defined(*(rate for _, rate in ode.rates)))


def stays_in(domain: Formula, paths: Mapping[str, Term], duration: Fraction) -> bool:
    inside = substitute(guarded(domain), paths)
    if TIME not in names(inside):
        return duration >= 0 and satisfies(inside, {})
    during = both(compare(Name(TIME), ">="), compare(Name(TIME), "<=", Number(duration)))
    return duration >= 0 and not any(has_solution(both(during, negation(p)), TIME) for p in conjuncts(inside))


def _successors(
    statement: Program | _Again, rest: _Rest, run: Run, decisions: Decisions, any_branch: bool
) -> Iterator[tuple[Run, _Rest]]:
    def take(kind: str, default: Fraction | None = None) -> tuple[Run, Fraction]:
        place, given = run.used.get(kind, 0), decisions.get(kind, ())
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
                if any_branch or k == index:
                    yield run, (branches[k], rest)
        case Loop(body):
            run, again = take("repeat", Fraction(0))
            yield run, (body, (_Again(statement), rest)) if again else rest
        case _Again(loop):
            yield run.noted(), (loop, rest)
        case Assume(condition):
            if not satisfies(condition, run.values):
                raise _Blocked(f"it fails the test ?{shown(condition)}")
            yield run, rest
        case Assign(name, term):
            run, value = take("value") if term is None else (run, terms.value_of(term, run.values))
            yield replace(run, values={**run.values, name: value}), rest
        case Ode():
            yield _evolved(statement, *take("duration")), rest


def _evolved(ode: Ode, run: Run, duration: Fraction) -> Run:
    start: dict[str, Term] = {name: Number(value) for name, value in run.values.items()}
    paths = motion(ode, start) if duration and satisfies(domain_of(ode), run.values) else start
    if len(paths) < len(start):
        raise terms.Inexact("an ODE has no polynomial solution from the state that the run reaches")
    if not stays_in(domain_of(ode), paths, duration):
        raise _Blocked(f"it leaves the domain {shown(domain_of(ode))}")
    values = {name: terms.value_of(path, {TIME: duration}) for name, path in paths.items()}
    segments = (*run.segments, Segment(run.time, duration, paths))
    return replace(run, values=values, time=run.time + duration, segments=segments)
