"""Prediction: a test, before the plant, that every motion the plant could now make keeps a goal true.

If more follows the ODE, the motion must keep true that every run of the rest ends in the goal.

Each part of the domain that is linear in time gives a moment by which the motion has ended. The goal holds
for as long as the motion can last exactly if it holds up to one of those moments, or for ever.

A disturbance lets each rate stray by a bounded amount, differently at each moment. That keeps each variable
within a polynomial in time of its undisturbed path, and the goal is asked of every corner of that box.
"""

import itertools
from collections.abc import Mapping
from fractions import Fraction

from encoders.hybrid.logic.cases import split_cases
from encoders.hybrid.logic.elimination import Elimination, Stuck
from encoders.hybrid.logic.formulas import (
    both,
    compare,
    conjuncts,
    defined,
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
    Assign,
    Assume,
    Block,
    Choice,
    Compare,
    Formula,
    Name,
    Ode,
    Program,
    Term,
)
from encoders.hybrid.logic.terms import add, negative, replace
from encoders.hybrid.modelplex.decision import moves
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

    def ahead(self, cycle: Program) -> Program:
        """The test for the end of a cycle that starts with the plant."""
        return Assume(both(self._goal, self._always(cycle, self._goal)))

    def tested(self, program: Program, goal: Formula) -> Program:
        """The program, with a test wherever the controller hands over to the plant."""
        if not moves(program):
            return Block((program, Assume(goal)))
        if isinstance(program, Choice) and not _plant(program):
            return Choice(tuple(self.tested(branch, goal) for branch in program.branches))
        if isinstance(program, Block):
            k = next(k for k, step in enumerate(program.steps) if moves(step))
            rest = Block(program.steps[k + 1 :])
            return Block((*program.steps[:k], self.tested(program.steps[k], self._always(rest, goal)), rest))
        return Block((Assume(self._always(program, goal)), program))

    def _always(self, program: Program, goal: Formula) -> Formula:
        """A condition under which every run of the program ends in the goal."""
        match program:
            case Block(steps):
                for step in reversed(steps):
                    goal = self._always(step, goal)
                return goal
            case Choice(branches):
                return both(*(self._always(branch, goal) for branch in branches))
            case Assume(condition):
                return implies(guarded(condition), goal)
            case Assign(name, value) if value is not None:
                return both(defined(value), substitute(goal, {name: value}))
            case Assign(name):
                try:
                    every = negation(Elimination().exists([name], negation(guarded(goal))))
                except Stuck:
                    raise Unpredictable(
                        f"no condition was found that covers every choice of {name} after the ODE"
                    ) from None
                self.obligations.append((every, goal))
                return every
            case Ode():
                return either(negation(program.domain), self._keeps(program, goal))
        raise Unpredictable("a prediction monitor needs inner loops to do no more than a few iterations can")

    def _keeps(self, ode: Ode, goal: Formula) -> Formula:
        number = next(self._numbers)
        flow = solve(ode, {}, lambda stem: Name(f"{stem}#p{number}"))
        if flow.unsolved:
            raise Unpredictable("a prediction monitor needs ODEs with polynomial solutions")
        spread = self._spread(ode, flow.time)
        goal = both(*(part for part in conjuncts(goal) if part not in conjuncts(ode.domain)))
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
    if isinstance(program, Block) and len(program.steps) == 1:
        return _plant(program.steps[0])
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
