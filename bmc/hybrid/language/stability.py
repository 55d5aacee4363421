"""Recognising stability and attraction, which are written with an "exists" around a box.

\\forall e (e > 0 -> \\exists d (d > 0 & \\forall x (x^2 < d^2 -> [program] x^2 < e^2)))
... \\exists T (T >= 0 & \\forall x (x^2 < d^2 -> [t := 0; program] (t >= T -> x^2 < e^2)))
... <ode>[ode] x^2 < e^2
"""

from collections.abc import Sequence
from dataclasses import dataclass

from encoders.hybrid.logic.formulas import both, compare, conjuncts, disjuncts, names
from encoders.hybrid.logic.polynomial import expand
from encoders.hybrid.logic.stability import Stability
from encoders.hybrid.logic.syntax import (
    ONE,
    TRUE,
    ZERO,
    Assign,
    Assume,
    Block,
    Compare,
    Formula,
    Name,
    Ode,
    Program,
    Term,
    statements,
    written,
)
from encoders.hybrid.logic.terms import names_in


@dataclass(frozen=True)
class Some:
    """Stands among a claim's steps for `\\exists variable (condition & ...)`; with no variable, for
    `<ode>`."""

    variable: str = ""
    condition: Formula = TRUE


def stability_of(
    steps: Sequence[Program | Some], safe: Formula, variables: Sequence[str], hints: Sequence[Term]
) -> tuple[Formula, Program, Stability] | None:
    """The assumptions, the program and the claim, if that implies what the steps say."""
    start = next((k for k, step in enumerate(steps) if not _is_header(step)), len(steps))
    rest = [step for step in steps[start:] if not isinstance(step, Some)]
    chosen = [step for step in steps if isinstance(step, Some)]
    program, sought = Block(tuple(rest)), {some.variable for some in chosen}
    *early, goal = disjuncts(safe) or (safe,)
    if len(rest) < len(steps) - start or not (ball := _ball(goal)) or len(sought) < len(chosen):
        return None
    facts: list[Formula] = []
    later: list[set[str]] = []  # For each `Some`, the variables that are quantified after it.
    for step in steps[:start]:
        if isinstance(step, Assume):
            facts += conjuncts(step.condition)
        elif isinstance(step, Assign | Some):
            facts = [fact for fact in facts if step.variable not in names(fact)]
            later = [after | {step.variable} for after in later] + [set()] * isinstance(step, Some)
    (norm, bound), changed = ball, set(written(program))
    unfixed = changed | later[-1] | sought
    if not sought.isdisjoint(_mentioned(program) | names_in(norm)) or not names_in(bound).isdisjoint(unfixed):
        return None
    if any(some.variable in after for some, after in zip(chosen, later, strict=True)):
        return None
    radii = [found[1] for fact in facts if (found := _ball(fact)) and not expand(found[0]) - expand(norm)]
    small = any(_shrinks(radius, chosen[0]) for radius in radii)
    if not chosen[-1].variable:
        attracts = not early and _runs_on(program, norm)
    else:
        attracts = len(early) == 1 and _waits(early[0], chosen[-1], program)
    if attracts and len(chosen) == 1:
        fits = not chosen[0].variable or any(names_in(radius).isdisjoint(unfixed) for radius in radii)
    else:
        fits = small and len(chosen) == 1 + attracts
    if not fits:
        return None
    constants = frozenset(variables) - changed - later[0] - sought - names_in(norm)
    own = tuple(hint for hint in hints if names_in(norm) <= names_in(hint) <= names_in(norm) | constants)
    claim = Stability(norm, bound, attracts, attracts and len(chosen) == 1, constants, own)
    return both(*(fact for fact in facts if names(fact).isdisjoint(sought))), program, claim


def _is_header(step: Program | Some) -> bool:
    return isinstance(step, Assume | Some) or (isinstance(step, Assign) and step.value is None)


def _ball(formula: Formula) -> tuple[Term, Term] | None:
    """The two sides of `weighted sum of squares < something else`."""
    if not isinstance(formula, Compare) or formula.relation in ("=", "!="):
        return None
    norm, bound = (formula.left, formula.right)[:: 1 if formula.relation in ("<", "<=") else -1]
    summands = expand(norm).coefficients
    squares = {((name, 2),) for name in names_in(norm)}
    fits = squares and set(summands) == squares and min(summands.values()) > 0
    return (norm, bound) if fits and names_in(norm).isdisjoint(names_in(bound)) else None


def _shrinks(radius: Term, some: Some) -> bool:
    """Whether the choice can make the radius as small as one likes."""
    monomials = list(expand(radius).coefficients)
    is_power = len(monomials) == 1 and [factor for factor, _ in monomials[0]] == [some.variable]
    return is_power and some.condition == compare(Name(some.variable), ">")


def _waits(early: Formula, some: Some, program: Program) -> bool:
    """Whether the formula says that a clock, which the program starts and never touches again, is below T."""
    limit = Name(some.variable)
    if not isinstance(early, Compare) or some.condition not in (
        compare(limit, ">"),
        compare(limit, ">="),
        TRUE,
    ):
        return False
    clock = early.left
    if not isinstance(clock, Name) or early not in (compare(clock, "<", limit), compare(clock, "<=", limit)):
        return False
    first = program
    while isinstance(first, Block) and first.steps:
        first = first.steps[0]
    resets = [s for s in statements(program) if isinstance(s, Assign) and s.variable == clock.name]
    ticks = all(dict(s.rates).get(clock.name) == ONE for s in statements(program) if isinstance(s, Ode))
    return ticks and resets == [first] == [Assign(clock.name, ZERO)]


def _runs_on(program: Block, norm: Term) -> bool:
    """Whether it is one ODE, whose solutions last for ever if they keep the norm bounded."""
    ode = program.steps[0] if len(program.steps) == 1 else None
    return isinstance(ode, Ode) and ode.domain == TRUE and set(dict(ode.rates)) == names_in(norm)


def _mentioned(program: Program) -> set[str]:
    found = set(written(program))
    for statement in statements(program):
        if isinstance(statement, Assume):
            found |= names(statement.condition)
        elif isinstance(statement, Assign) and statement.value is not None:
            found |= names_in(statement.value)
        elif isinstance(statement, Ode):
            found |= names(statement.domain).union(*(names_in(rate) for _, rate in statement.rates))
    return found
