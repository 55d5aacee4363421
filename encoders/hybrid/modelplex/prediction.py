"""Prediction: a test, in place of the plant, that every motion the plant could now make keeps a goal true.

Each part of the domain that is linear in time gives a moment by which the motion has ended. The goal holds
for as long as the motion can last exactly if it holds up to one of those moments, or for ever.

A disturbance lets each rate stray by a bounded amount, differently at each moment. That keeps each variable
within a polynomial in time of its undisturbed path, and the goal is asked of every corner of that box.
"""

import itertools
from collections.abc import Mapping
from fractions import Fraction

from encoders.hybrid.logic.cases import split_cases
from encoders.hybrid.logic.formulas import (
    both,
    compare,
    conjuncts,
    either,
    gap_relation,
    guarded,
    implies,
    map_atoms,
    names,
    negation,
    substitute,
)
from encoders.hybrid.logic.polynomial import Polynomial, constant, expand, expand_gap, total
from encoders.hybrid.logic.syntax import (
    FALSE,
    TRUE,
    ZERO,
    Assume,
    Block,
    Choice,
    Compare,
    Formula,
    Name,
    Ode,
    Program,
    Term,
    statements,
)
from encoders.hybrid.logic.terms import add, negative, replace
from encoders.hybrid.modelplex.step import Obligation
from encoders.hybrid.programs.domain import during, parabolas, throughout
from encoders.hybrid.programs.flow import Flow, solve


class Unpredictable(Exception):
    """The program has a form for which no prediction is made."""


class Prediction:
    def __init__(self, goal: Formula, disturbance: Mapping[str, Fraction]) -> None:
        self._goal = goal
        self._disturbance = disturbance
        self._numbers = itertools.count(1)
        self.obligations: list[Obligation] = []
        """That each test does keep the goal true."""
        self.exact = not disturbance

    def tested(self, program: Program) -> Program:
        """The controller, with a test wherever it hands over to the plant."""
        if odes := _plant(program):
            runs = either(*(ode.domain for ode in odes))
            return Assume(both(runs, *(either(negation(ode.domain), self._keeps_goal(ode)) for ode in odes)))
        if isinstance(program, Choice):
            return Choice(tuple(map(self.tested, program.branches)))
        if isinstance(program, Block) and program.steps:
            *first, last = program.steps
            if any(isinstance(statement, Ode) for step in first for statement in statements(step)):
                raise Unpredictable("a prediction monitor needs the ODE to come last in the loop")
            return Block((*first, self.tested(last)))
        return Block((program, Assume(self._goal)))

    def _keeps_goal(self, ode: Ode) -> Formula:
        number = next(self._numbers)
        flow = solve(ode, {}, lambda stem: Name(f"{stem}#p{number}"))
        if flow.unsolved:
            raise Unpredictable("a prediction monitor needs ODEs with polynomial solutions")
        spread = self._spread(ode, flow.time)
        goal = both(*(part for part in conjuncts(self._goal) if part not in conjuncts(ode.domain)))
        worst = map_atoms(guarded(goal), lambda atom: _at_corners(atom, flow, spread))
        bracket = throughout(worst, flow.time)
        self.exact &= bracket.exact
        ends = self._ends(ode, flow, spread)
        cases = [both(end.by_powers(flow.time)[1].compared("<"), end.compared("=")) for end in ends]
        test = both(either(*cases), bracket.sufficient)
        if not any((end.by_powers(flow.time)[1].as_number() or 0) < 0 for end in ends):
            test = either(test, self._for_ever(worst, flow.time))
        moment = Name(f"moment({flow.time})")
        state, motion = _at_moment(ode, flow, spread, moment)
        lemmas = list(parabolas(worst, flow.time, moment))
        in_time = implies(either(*cases), during(moment, flow.time))
        self.obligations += [
            *((TRUE, claim) for claim, _ in lemmas),
            (motion, in_time),
            (both(motion, test, in_time, *(instance for _, instance in lemmas)), substitute(goal, state)),
        ]
        return test

    def _spread(self, ode: Ode, time: str) -> dict[str, Polynomial]:
        """How far each variable can be from its undisturbed path."""
        spread: dict[str, Polynomial] = {}
        for _ in ode.rates:
            for name, rate in ode.rates:
                if (inherited := _widening(expand(rate), spread)) is None:
                    raise Unpredictable(
                        f"--disturbance needs {name}' to be linear, with numbers as coefficients"
                    )
                if growth := constant(self._disturbance.get(name, 0)) + inherited:
                    spread[name] = growth.integral(time)
        return spread

    def _ends(self, ode: Ode, flow: Flow, spread: Mapping[str, Polynomial]) -> list[Polynomial]:
        """Linear polynomials in time, none of which is negative during any motion."""
        ends = []
        for part in conjuncts(split_cases(ode.domain, dict(ode.rates))):
            if names(part).isdisjoint(spread) and flow.time not in names(substitute(part, flow.now)):
                continue
            usable = isinstance(part, Compare) and gap_relation(part) in (">", ">=")
            if (
                usable
                and isinstance(part, Compare)
                and (more := _widening(expand_gap(part), spread)) is not None
            ):
                end = expand_gap(part).replace(flow.now) + more
                if len(end.by_powers(flow.time)) == 2 and not end.hidden([flow.time]):
                    ends.append(end)
                    if gap_relation(part) == ">=":
                        continue
            self.exact = False
        return ends

    def _for_ever(self, formula: Formula, time: str) -> Formula:
        def always(atom: Compare) -> Formula:
            polynomial, relation = expand_gap(atom), gap_relation(atom)
            first, *rest = polynomial.by_powers(time)
            if time not in names(atom):
                return atom
            self.exact &= atom in conjuncts(formula) and len(rest) <= 2 and relation != "!="
            if polynomial.hidden([time]):
                self.exact = False
                return FALSE
            rising = both(*(part.compared(">=" if relation in (">", ">=") else "=") for part in rest))
            if len(rest) == 2 and relation in (">", ">="):
                lowest = (rest[1] * first * 4 - rest[0] * rest[0]).compared(relation)
                rising = either(rising, both(rest[1].compared(">"), lowest))
            return both(first.compared(relation), rising)

        formula = split_cases(formula, [time])
        return map_atoms(formula, always)


def _at_moment(
    ode: Ode, flow: Flow, spread: Mapping[str, Polynomial], moment: Name
) -> tuple[dict[str, Term], Formula]:
    """The state at some moment of a disturbed motion, and what is known of it."""
    errors = {name: Name(f"error({name})") for name in spread}
    state = {
        name: replace(add(value, errors.get(name, ZERO)), {flow.time: moment})
        for name, value in flow.now.items()
    }
    limits = (
        compare(side, "<=", spread[name].replace({flow.time: moment}).term())
        for name, error in errors.items()
        for side in (error, negative(error))
    )
    return state, both(ode.domain, compare(moment, ">="), substitute(ode.domain, state), *limits)


def _plant(program: Program) -> list[Ode]:
    """Its ODEs, if it is one or a choice of some."""
    if isinstance(program, Choice) and all(found := [_plant(branch) for branch in program.branches]):
        return [ode for odes in found for ode in odes]
    return [program] if isinstance(program, Ode) else []


def _widening(polynomial: Polynomial, spread: Mapping[str, Polynomial]) -> Polynomial | None:
    """How far it moves when the variables move within their spread; None unless it is linear in them."""
    slopes = {name: polynomial.derivative(name).as_number() for name in spread}
    if polynomial.hidden(spread) or None in slopes.values():
        return None
    return total(spread[name] * abs(slope) for name, slope in slopes.items() if slope)


def _at_corners(atom: Compare, flow: Flow, spread: Mapping[str, Polynomial]) -> Formula:
    moving = [name for name in spread if name in names(atom)]
    corners = (
        {
            name: add(flow.now[name], (spread[name] * sign).term())
            for name, sign in zip(moving, signs, strict=True)
        }
        for signs in itertools.product((1, -1), repeat=len(moving))
    )
    return both(*(substitute(atom, {**flow.now, **corner}) for corner in corners))
