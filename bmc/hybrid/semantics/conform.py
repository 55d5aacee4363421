"""Whether the model has a run that makes one given step, decided in exact arithmetic with no monitor.

Each path is followed with unknowns for its choices. Linear equations settle most of them, and a condition on
a single unknown is decided by its roots. Where that does not suffice, the answer is that it is not known.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from bmc.hybrid.model import Model, Values
from bmc.hybrid.semantics.motion import TIME, domain_of, motion, stays_in
from encoders.hybrid.logic import terms
from encoders.hybrid.logic.cases import solved_for
from encoders.hybrid.logic.formulas import (
    both,
    compare,
    conjuncts,
    defined,
    guarded,
    holds,
    map_atoms,
    names,
    substitute,
)
from encoders.hybrid.logic.polynomial import compact
from encoders.hybrid.logic.roots import has_solution
from encoders.hybrid.logic.syntax import (
    FALSE,
    TRUE,
    ZERO,
    Assign,
    Assume,
    Block,
    Choice,
    Compare,
    Formula,
    Loop,
    Name,
    Number,
    Ode,
    Program,
    Term,
    post,
)
from encoders.hybrid.modelplex.conditions import INFINITY, conditions_of

_MOST_STATEMENTS = 50_000


@dataclass(frozen=True)
class _Way:
    store: Mapping[str, Term]
    conditions: tuple[Formula, ...] = ()
    motions: tuple[tuple[Formula, Mapping[str, Term], Term], ...] = ()
    """Each ODE's domain, paths and duration."""
    unknowns: int = 0
    solved: bool = True

    def given(self, formula: Formula) -> "_Way":
        return replace(self, conditions=(*self.conditions, substitute(formula, self.store)))

    def unknown(self) -> tuple["_Way", Name]:
        return replace(self, unknowns=self.unknowns + 1), Name(f"#{self.unknowns}")


def makes_step(model: Model, before: Values, after: Values, *, errors: Values, moves: bool) -> bool | None:
    """Unless it `moves`, each ODE lasts no time. A variable that a state lacks may have any value there.

    With `errors` in the readings, False means that no values within them make a step; True is never known.
    """
    if model.unkept(before, after):
        return False
    if not all(holds(part, before) for part in conjuncts(model.assumptions) if names(part) <= set(before)):
        return False
    values = model.step(before, after)
    noisy = {
        name: values[name] for variable in errors for name in (variable, post(variable)) if name in values
    }
    known: dict[str, Term] = {name: Number(value) for name, value in values.items() if name not in noisy}
    first = {name: known.get(name, Name(name)) for name in model.variables}
    arrival = both(
        *(compare(Name(name), "=", known.get(post(name), Name(post(name)))) for name in model.state)
    )
    answer: bool | None = False
    for way in _ways(model.cycle, _Way(first).given(model.unchecked), moves):
        if way is None:
            return None
        way = way.given(arrival)
        if found := _feasible_within(way, noisy, errors) if noisy else _feasible(way):
            return True
        answer = None if found is None else answer
    return answer


def _ways(program: Program, start: _Way, moves: bool) -> Iterator[_Way | None]:
    """Ends with None if there are too many."""
    pending: list[tuple[_Way, tuple[Program, ...]]] = [(start, (program,))]
    for _ in range(_MOST_STATEMENTS):
        if not pending:
            return
        way, rest = pending.pop()
        if FALSE in way.conditions[-1:]:
            continue
        if not rest:
            yield way
            continue
        statement, rest = rest[0], rest[1:]
        match statement:
            case Block(steps):
                pending.append((way, (*steps, *rest)))
            case Choice(branches):
                pending += [(way, (branch, *rest)) for branch in branches]
            case Assume(condition):
                pending.append((way.given(guarded(condition)), rest))
            case Assign(name, None):
                way, unknown = way.unknown()
                pending.append((replace(way, store={**way.store, name: unknown}), rest))
            case Assign(name, term) if term is not None:
                store = {**way.store, name: compact(terms.replace(term, way.store))}
                pending.append((replace(way.given(defined(term)), store=store), rest))
            case Ode():
                way = way.given(guarded(domain_of(statement)))
                pending.append(
                    (_evolved(statement, way) if moves and FALSE not in way.conditions else way, rest)
                )
            case Loop():
                break
    yield None


def _evolved(ode: Ode, way: _Way) -> _Way:
    paths = motion(ode, way.store)
    way, duration = way.unknown()
    store = {name: terms.replace(path, {TIME: duration}) for name, path in paths.items()}
    for name in way.store.keys() - paths.keys():
        way, store[name] = way.unknown()
    domain = both(*(part for part in conjuncts(domain_of(ode)) if names(part) <= set(paths)))
    way = replace(way, store=store, solved=way.solved and len(paths) == len(store))
    way = replace(way, motions=(*way.motions, (domain, paths, duration)))
    return replace(way, conditions=(*way.conditions, compare(duration, ">=", ZERO))).given(
        guarded(domain_of(ode))
    )


def _feasible(way: _Way) -> bool | None:
    formula, motions = both(*way.conditions), way.motions
    while solution := _linear_solution(formula, ()):
        formula = substitute(formula, solution)
        motions = tuple(
            (domain, {n: terms.replace(p, solution) for n, p in paths.items()}, terms.replace(time, solution))
            for domain, paths, time in motions
        )
    certain = way.solved and all(len(names(part)) <= 1 for part in conjuncts(formula))
    for unknown in sorted(names(formula)) or [""]:
        if not has_solution(both(*(p for p in conjuncts(formula) if names(p) <= {unknown})), unknown):
            return False
    for domain, paths, duration in motions:
        if not (isinstance(duration, Number) and names(substitute(domain, paths)) <= {TIME}):
            certain = False
        elif not stays_in(domain, paths, duration.value):
            return False
    return True if certain else None


def _feasible_within(way: _Way, readings: Values, errors: Values) -> Literal[False] | None:
    formula = both(*way.conditions)
    while solution := _linear_solution(formula, readings):
        formula = substitute(formula, solution)

    def judged(atom: Compare) -> Formula:
        if not names(atom) <= set(readings):
            return TRUE
        # An infinite margin says only that a divisor is within its error of zero.
        accepted, margin = conditions_of(TRUE, atom, errors).judged(readings)
        return TRUE if accepted or margin == -INFINITY else FALSE

    return False if map_atoms(formula, judged) == FALSE else None


def _linear_solution(formula: Formula, known: Collection[str]) -> dict[str, Term]:
    equations = (part for part in conjuncts(formula) if isinstance(part, Compare) and part.relation == "=")
    found = (solved_for(part, name) for part in equations for name in sorted(names(part).difference(known)))
    return next(filter(None, found), {})
