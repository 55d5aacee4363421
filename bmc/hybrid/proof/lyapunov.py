"""Proving stability with Lyapunov functions.

The norm itself and the entry's own definitions are tried first. Then a quadratic form for each mode is fitted
to the linearised system by linear programming, with each point at which it fails added to the fit. Only the
checker's obligations decide.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np

from bmc.certificates.stability import Lyapunov, System
from bmc.engines.solvers.smt import Outcome
from bmc.hybrid.proof.prover import Answer, Prover
from bmc.hybrid.proof.quadratic_fit import Fit, may_hold, scaled
from encoders.hybrid.logic import terms
from encoders.hybrid.logic.formulas import atoms, both, compare, conjuncts, names, negation
from encoders.hybrid.logic.polynomial import constant, expand, variable
from encoders.hybrid.logic.syntax import ONE, ZERO, Name, Number, Term
from encoders.hybrid.programs.flow import Flow
from encoders.hybrid.programs.switching import Switch

_RADII = (Fraction(1, 8), Fraction(1, 1024))
_FITS = 16
_MOST_WEIGHTINGS = 2500
# How much of a mode's own decay is counted on, and how much more than its own growth is allowed for.
_SHARES = (Fraction(49, 50), Fraction(4, 5), Fraction(1, 2))


def lyapunov(system: System, prover: Prover) -> Lyapunov | None:
    while True:
        if found := _Search(system, prover).proof():
            return found
        if not prover.undecided:
            return None
        prover.try_harder()


class _Search:
    def __init__(self, system: System, prover: Prover) -> None:
        self._system = system
        self._prover = prover
        self._state = state = system.claim.state
        self._basis = [
            variable(a) * variable(b) for a, b in itertools.combinations_with_replacement(state, 2)
        ]
        reach = {1: 1, 2: 4, 3: 2}.get(len(state), 1)
        grid = itertools.islice(itertools.product(range(-reach, reach + 1), repeat=len(state)), 800)
        self._points = [scaled(list(map(Fraction, point))) for point in grid if math.gcd(*point) == 1]

    def proof(self) -> Lyapunov | None:
        system = self._system
        plain = [
            Lyapunov([f] * len(system.modes)) for f in dict.fromkeys((*system.claim.hints, system.claim.norm))
        ]
        if found := next(filter(None, map(self._in_some_ball, plain)), None):
            return found
        if (matrices := self._linearised()) is None:
            weighted = (Lyapunov([f] * len(system.modes)) for f in self._weighted())
            return next(filter(None, map(self._in_some_ball, weighted)), None)
        fits = (self._fitted(matrices, shape, common) for shape, common in self._shapes(matrices))
        return next(filter(None, fits), None)

    def _in_some_ball(self, proof: Lyapunov) -> Lyapunov | None:
        radii: list[Fraction | str | None] = [None]
        if not self._system.claim.everywhere:
            radii += [*_RADII, "some"] if names(self._system.known) and len(self._state) == 1 else _RADII
        return next(
            (p for radius in radii if self._failure(p := replace(proof, radius=radius)) is None), None
        )

    def _failure(self, proof: Lyapunov) -> Answer | None:
        try:
            found = list(self._system.obligations(proof))
        except ValueError:
            return Answer(Outcome.UNKNOWN)
        queries = ([*o.facts, negation(part)] for o in found for part in conjuncts(o.goal))
        answers = map(self._prover.solve, queries)
        return next((answer for answer in answers if answer.outcome is not Outcome.UNSAT), None)

    def _linearised(self) -> list[list[list[Fraction]]] | None:
        """Each mode's Jacobian at the origin, if those are numbers."""
        flow_rates = [{x: constant(x == y) for x in self._state} for y in self._state]
        origin = dict.fromkeys(self._state, Fraction(0))
        try:
            return [
                [
                    [
                        terms.value_of(Flow("", {}, {}, unit, {}).derivative(expand(rate)).term(), origin)
                        for unit in flow_rates
                    ]
                    for rate in (dict(mode.rates).get(x, ZERO) for x in self._state)
                ]
                for mode in self._system.modes
            ]
        except (KeyError, ZeroDivisionError, terms.Inexact):
            return None

    def _weighted(self) -> Iterator[Term]:
        """Sums of squares, each weighted by a parameter or its reciprocal, that fall for some parameters."""
        system = self._system
        rates = (rate for mode in system.modes for _, rate in mode.rates)
        parameters = sorted(system.claim.constants & set().union(*map(terms.names_in, rates)))
        apart = (compare(Name(a), "!=", Name(b)) for a, b in itertools.combinations(parameters, 2))
        generic = [*apart, *(compare(Name(p), "!=", n) for p in parameters for n in (ZERO, ONE))]
        if (answer := self._prover.solve([system.known, *generic])).model is None:
            return
        values = {name: answer.value(name)[0] for name in parameters}
        weights = [ONE, *map(Name, parameters), *(terms.divide(ONE, Name(name)) for name in parameters)]
        points = [values | dict(zip(self._state, point, strict=True)) for point in self._points[:60]]
        try:
            numbers = [float(terms.value_of(weight, values)) for weight in weights]
            changes = np.array(
                [
                    [
                        float(terms.value_of(system.rate(variable(x) ** 2, mode).term(), point))
                        for x in self._state
                    ]
                    for mode in system.modes
                    for point in points
                    if may_hold(mode.domain, point)
                ]
            ).reshape(-1, len(self._state))
        except (KeyError, ZeroDivisionError, terms.Inexact):
            return
        choices = itertools.product([k for k, n in enumerate(numbers) if n > 0], repeat=len(self._state))
        for choice in itertools.islice(choices, _MOST_WEIGHTINGS):
            if (changes @ [numbers[k] for k in choice] <= 1e-9).all():
                squares = (
                    terms.multiply(weights[k], Name(x), Name(x))
                    for k, x in zip(choice, self._state, strict=True)
                )
                yield expand(terms.add(*squares)).term()

    def _shapes(self, matrices: Sequence[Sequence[Sequence[Fraction]]]) -> Iterator[tuple[Lyapunov, bool]]:
        """Proofs that lack only their functions, and whether those are to be all the same."""
        system = self._system
        yield Lyapunov([]), True
        if len(system.modes) > 1:
            yield Lyapunov([]), False
        clocks = set.intersection(*({x for x, rate in mode.rates if rate == ONE} for mode in system.modes))
        tested = names(*(fact for switch in system.switches for fact in switch.path.facts))
        growths = [2 * np.linalg.eigvals(np.array(matrix, dtype=float)).real.max() for matrix in matrices]
        decay = Fraction(1, 1000) if system.claim.attracts else Fraction(0)
        for timer, share in itertools.product(sorted(clocks & tested), _SHARES):
            rates = [
                -Fraction(g * (share if g < 0 else 1 / share)).limit_denominator(1000) - decay
                for g in growths
            ]
            gains = [self._gain(switch, timer, rates) for switch in system.switches]
            yield Lyapunov([], None, timer, rates, gains, decay), False

    def _gain(self, switch: Switch, timer: str, rates: Sequence[Fraction]) -> Fraction:
        """The least by which m*s falls, among the values at which the switch compares the timer."""
        facts = [self._system.known, *switch.path.facts, compare(Name(timer), ">=")]
        sides = (side for a in atoms(both(*facts)) if names(a) == {timer} for side in (a.left, a.right))
        gains = {rates[switch.source or 0] * side.value for side in sides if isinstance(side, Number)}
        lost = self._system.lost(switch, timer, rates)
        sure = (gain for gain in gains if not self._prover.possible(*facts, compare(lost, "<", Number(gain))))
        return max(sure, default=Fraction(0))

    def _fitted(
        self, matrices: Sequence[Sequence[Sequence[Fraction]]], shape: Lyapunov, common: bool
    ) -> Lyapunov | None:
        fit = Fit(self._system, self._prover, self._basis, matrices, shape, common)
        points = self._points
        for _ in range(_FITS):
            if (functions := fit.solution(points)) is None:
                return None
            proof = replace(shape, functions=functions)
            if found := self._in_some_ball(proof):
                return found
            radius = None if self._system.claim.everywhere else _RADII[-1]
            if (answer := self._failure(replace(proof, radius=radius))) is None or answer.model is None:
                return None
            if not any(point := [answer.value(name)[0] for name in self._state]):
                return None
            points = [scaled(point)]
        return None
