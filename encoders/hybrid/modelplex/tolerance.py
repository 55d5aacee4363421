"""When readings with errors pass a monitor: if one choice of true values satisfies all of it.

The true value of a noisy symbol x is its reading plus `error(x)` times its tolerance, for some `error(x)`
between -1 and 1. Each disjunct of the monitor becomes a `Branch`. A search proposes errors, and is not
trusted: a step is accepted only if the branch's `check` holds of them.

Equations that give a symbol outright are solved for it. For any other, the check asks for a change of sign
close to the proposal, between which a solution lies, and asks the rest to hold over that whole distance.
"""

import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

from encoders.hybrid.logic.cases import solved_for
from encoders.hybrid.logic.formulas import (
    both,
    compare,
    conjuncts,
    disjuncts,
    either,
    gap,
    gap_relation,
    guarded,
    names,
    substitute,
)
from encoders.hybrid.logic.polynomial import expand_gap
from encoders.hybrid.logic.syntax import FALSE, ONE, TRUE, And, Compare, Formula, Name, Number, Term, post
from encoders.hybrid.logic.terms import add, apply, multiply, names_in, negative, replace, subtract
from encoders.hybrid.modelplex.conditions import Group, conditions_of, radius

MOST_BRANCHES = 2000
# How far from the proposal the solution of an equation may be, as a share of the tolerance. An equation
# that depends on another's solution gets more.
_LEEWAY, _MORE_LEEWAY, _MOST_LEEWAY = Fraction(1, 2**14), 16, Fraction(1, 2**6)


class TooManyBranches(Exception):
    """The monitor has more than `MOST_BRANCHES` disjuncts."""


@dataclass(frozen=True)
class Aim:
    """The search tries to bring the term between 0 and `width`, or with none, above 0."""

    term: Term
    width: Fraction | None = None


@dataclass(frozen=True)
class Branch:
    near: Group
    """What the readings must satisfy for any errors to be worth seeking."""
    unknowns: tuple[str, ...]
    aims: tuple[Aim, ...]
    check: Group


@dataclass(frozen=True)
class Acceptance:
    """A monitor as it is run. A step passes if `conditions` accepts it and, with `errors`, a branch does."""

    assumptions: Formula
    monitor: Formula
    errors: Mapping[str, Fraction]
    conditions: Group
    branches: tuple[Branch, ...] | None
    """None if no reading that the monitor uses has an error."""

    def query(self, readings: Mapping[str, Fraction]) -> Formula:
        """The same question for a solver, whose unknowns are the errors."""
        truths = _truths(_radii(self.errors, self.monitor))
        limits = (compare(apply("abs", Name(_error(name))), "<=", ONE) for name in truths)
        known = {name: Number(value) for name, value in readings.items()}
        return both(*limits, substitute(substitute(guarded(self.monitor), truths), known))


def acceptance_of(assumptions: Formula, monitor: Formula, errors: Mapping[str, Fraction]) -> Acceptance:
    """`errors` is by variable, and applies to its readings both before and after the step."""
    branches = None
    if radii := _radii(errors, monitor):
        cases = list(itertools.islice(cases_of(monitor, radii), MOST_BRANCHES + 1))
        if len(cases) > MOST_BRANCHES:
            raise TooManyBranches
        branches = tuple(filter(None, (_branch(case, errors, radii) for case in cases)))
    return Acceptance(assumptions, monitor, errors, conditions_of(assumptions, monitor, errors), branches)


def _error(symbol: str) -> str:
    return f"error({symbol})"


def _radii(errors: Mapping[str, Fraction], monitor: Formula) -> dict[str, Fraction]:
    """Symbols for after the step come first, since those are the ones to solve equations for."""
    used = names(monitor)
    radii = {**{post(name): error for name, error in errors.items()}, **errors}
    return {name: error for name, error in radii.items() if name in used}


def _truths(radii: Mapping[str, Fraction]) -> dict[str, Term]:
    return {name: add(Name(name), multiply(Number(size), Name(_error(name)))) for name, size in radii.items()}


def cases_of(formula: Formula, noisy: Collection[str]) -> Iterator[tuple[Formula, ...]]:
    """Those of the disjunctive normal form. A part about exact symbols alone is left whole."""
    if names(formula).isdisjoint(noisy):
        yield (formula,)
    elif isinstance(formula, Compare):
        for relation in ("<", ">") if formula.relation == "!=" else (formula.relation,):
            yield (Compare(formula.left, relation, formula.right),)
    elif isinstance(formula, And):
        choices = (list(itertools.islice(cases_of(p, noisy), MOST_BRANCHES + 1)) for p in formula.parts)
        yield from (tuple(itertools.chain(*chosen)) for chosen in itertools.product(*choices))
    else:
        for part in disjuncts(formula):
            yield from cases_of(part, noisy)


def _branch(
    case: Sequence[Formula], errors: Mapping[str, Fraction], radii: Mapping[str, Fraction]
) -> Branch | None:
    # Under `near` no divisor is within its error of zero, so none needs a guard from here on.
    formula, solved = _solved(both(*case), radii)
    if formula == FALSE:
        return None
    noisy = [p for p in conjuncts(formula) if isinstance(p, Compare) and not names(p).isdisjoint(radii)]
    exact = [part for part in conjuncts(formula) if part not in noisy]
    truths = _truths({name: size for name, size in radii.items() if name not in solved})
    aims, bounds, equations = [], [], []
    for name, value in solved.items():
        off, size = subtract(replace(value, truths), Name(name)), Number(radii[name])
        if names_in(value).isdisjoint(truths):
            continue  # `near` says just this, or else `exact` will.
        aims.append(Aim(add(off, size), 2 * size.value))
        bounds.append(Compare(apply("abs", off), "<=", size))
    exact += (
        compare(value, "=", Name(name))
        for name, value in solved.items()
        if names_in(value).isdisjoint(truths)
    )
    for part in noisy:
        term = replace(gap(part), truths)
        aims.append(Aim(term, Fraction(0) if part.relation == "=" else None))
        if part.relation == "=":
            equations.append(term)
        else:
            bounds.append(Compare(term, gap_relation(part), Number(Fraction(0))))
    unknowns = tuple(_error(n) for n in truths if any(_error(n) in names_in(aim.term) for aim in aims))
    check = _checked(bounds, equations, unknowns)
    return Branch(conditions_of(TRUE, both(*case, *exact), errors), unknowns, tuple(aims), check)


def _solved(formula: Formula, noisy: Mapping[str, Fraction]) -> tuple[Formula, dict[str, Term]]:
    """What is left once equations have been solved for noisy symbols, and the value of each of those."""
    solved: dict[str, Term] = {}
    while True:
        formula = both(*map(_folded, conjuncts(formula)))
        equations = [p for p in conjuncts(formula) if isinstance(p, Compare) and p.relation == "="]
        found = (solved_for(part, name) for name in noisy for part in equations if name in names(part))
        if not (solution := next(filter(None, found), None)):
            return formula, solved
        formula = substitute(formula, solution)
        solved = {name: replace(value, solution) for name, value in solved.items()} | solution


def _folded(part: Formula) -> Formula:
    if isinstance(part, Compare) and (value := expand_gap(part).as_number()) is not None:
        return compare(Number(value), gap_relation(part))
    return part


def _checked(bounds: Sequence[Compare], equations: Sequence[Term], unknowns: Sequence[str]) -> Group:
    pending, ordered = list(equations), []
    while pending:
        # An equation can be solved last if it has an unknown that disturbs no other.
        owners = [
            [u for u in unknowns if [e for e in pending if u in names_in(e)] == [equation]]
            for equation in pending
        ]
        if (place := next((k for k, own in enumerate(owners) if own), None)) is None:
            break
        ordered.append((pending.pop(place), owners[place]))
    parts = [compare(equation, "=") for equation in pending]
    moved: dict[str, Fraction] = {}
    for equation, own in reversed(ordered):
        earlier = [moved[name] for name in names_in(equation) if name in moved]
        leeway = min(_MOST_LEEWAY, _MORE_LEEWAY * max(earlier)) if earlier else _LEEWAY
        parts.append(either(*(_crosses(equation, name, leeway, moved) for name in own)))
        moved |= dict.fromkeys(own, leeway)
    parts += (compare(gap(bound), gap_relation(bound), radius(gap(bound), moved)) for bound in bounds)
    parts += (compare(apply("abs", Name(u)), "<=", Number(1 - moved.get(u, Fraction(0)))) for u in unknowns)
    return conditions_of(TRUE, both(*parts), {})


def _crosses(equation: Term, unknown: str, leeway: Fraction, moved: Mapping[str, Fraction]) -> Formula:
    """That the term changes sign within `leeway` of the unknown, wherever the `moved` ones end up."""
    ends = [replace(equation, {unknown: add(Name(unknown), Number(step))}) for step in (-leeway, leeway)]
    return either(
        *(
            both(compare(high, ">=", radius(high, moved)), compare(negative(low), ">=", radius(low, moved)))
            for low, high in (ends, reversed(ends))
        )
    )
