"""Invariants that an ODE's text does not suggest: first integrals, Darboux polynomials and barriers.

All are guessed, mostly in floating point, and become lemmas only once z3 has proved them.
"""

import contextlib
import math
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from bmc.engines.budget import Budget, OutOfTime
from bmc.engines.solvers.smt import Outcome
from bmc.hybrid.numerical.barrier import Condition, Fit, Samples
from bmc.hybrid.numerical.darboux import Field
from bmc.hybrid.numerical.floats import Point, function_of, point_of, rational, shortened
from bmc.hybrid.numerical.sampling import walk
from bmc.hybrid.proof.differential import Motion
from bmc.hybrid.proof.prover import Prover
from bmc.hybrid.proof.rational import scattered
from encoders.hybrid.logic.cases import solved_for
from encoders.hybrid.logic.formulas import (
    both,
    compare,
    conjuncts,
    height,
    implies,
    names,
    negation,
    substitute,
)
from encoders.hybrid.logic.polynomial import Polynomial, expand_gap
from encoders.hybrid.logic.syntax import ZERO, Compare, Formula, Name, Number, Relation, Term
from encoders.hybrid.logic.terms import names_in, number, replace
from encoders.hybrid.programs import invariance
from encoders.hybrid.programs.flow import Flow

_POINTS = 600
_LARGEST = 1e30
_MOST_COEFFICIENTS, _MOST_DEGREE = 70, 6
_GROWTHS = (-1.0, 0.0, 1.0)
_MOST_CANDIDATES = 6
_SIGNS: Sequence[Relation] = ("=", ">", "<", ">=", "<=")


def synthesize(
    motion: Motion, goals: Sequence[Formula], prover: Prover, stage: Budget
) -> list[tuple[str, Formula]]:
    """Teaches the motion lemmas until the goals follow or the stage ends. Returns each with its kind."""
    search = _Synthesis(motion, prover, stage)
    with contextlib.suppress(OutOfTime), np.errstate(all="ignore"):
        search.towards(goals := [g for g in goals if not names(g).isdisjoint(motion.flow.unsolved)])
        search.keep_needed(goals)
    prover.budget.check()
    prover.undecided += not stage.remaining()
    return search.found


class _Synthesis:
    def __init__(self, motion: Motion, prover: Prover, stage: Budget) -> None:
        self._motion, self._flow, self._prover, self._stage = motion, motion.flow, prover, stage
        self._pinned = _pinned(motion.known, self._flow)
        self._rates = {x: rate.replace(self._pinned) for x, rate in self._flow.rates.items()}
        self.found: list[tuple[str, Formula]] = []

    def towards(self, goals: Sequence[Formula]) -> None:
        if not (goals := self._open(goals)):
            return
        state = self._state(both(*goals))
        rates = {x: rate for x, rate in self._rates.items() if x in state}
        integrals: list[Polynomial] = []
        if not any(rate.hidden(self._rates) for rate in rates.values()):
            field = Field(rates, self._stage.check)
            integrals += field.first_integrals()
            for integral in integrals:
                self._bound("First integral", integral)
            for polynomial in field.darboux_polynomials() if self._open(goals) else ():
                if any(self._cut("Darboux invariant", polynomial.compared(sign)) for sign in _SIGNS):
                    self._bound("Darboux invariant", polynomial)
                    if not self._open(goals):
                        return
        for goal in goals:
            if self._open([goal]) and not height(goal):
                self._barrier(goal)
        for integral in integrals if self._open(goals) else ():
            value = replace(integral.term(), self._flow.origin)
            self._cut("First integral", compare(integral.term(), "=", value))

    def keep_needed(self, goals: Sequence[Formula]) -> None:
        """Leaves in `found` the lemmas from which the goals follow. Others may have helped to prove those."""
        known = self._motion.known
        for entry in self.found[:-1] if not self._open(goals) else ():
            self._stage.check()
            if self._prover.proves(rest := [fact for fact in known if fact != entry[1]], both(*goals)):
                known = rest
                self.found.remove(entry)

    def _open(self, goals: Iterable[Formula]) -> list[Formula]:
        self._stage.check()
        return [goal for goal in goals if not self._prover.proves(self._motion.known, goal)]

    def _cut(self, kind: str, claim: Formula) -> bool:
        self._stage.check()
        if claim in self._motion.known:
            return True
        if proved := self._motion.cut(claim):
            self.found.append((kind, claim))
        return proved

    def _state(self, goal: Formula) -> list[str]:
        """The symbols that the goal mentions, and those on which their motion depends."""
        found = sorted(names(goal) - self._pinned.keys())
        for symbol in found:
            if symbol in self._rates:
                found += sorted(names_in(self._rates[symbol].term()).difference(found))
        return sorted(found)

    def _points(self, formula: Formula, symbols: Iterable[str]) -> Point | None:
        if not (seeds := scattered(self._prover, formula, sorted({*symbols, *names(formula)}))):
            return None
        return walk(formula, list(map(point_of, seeds)), _POINTS, np.random.default_rng(0))

    @cached_property
    def _start(self) -> Point | None:
        """Samples of the first state."""
        facts = (self._flow.initially(fact) for fact in self._motion.known if not height(fact))
        origin = self._flow.origin
        used = (
            names_in(term) for term in (*origin.values(), *(rate.term() for rate in self._rates.values()))
        )
        if (points := self._points(both(*facts), set().union(*used) - origin.keys())) is None:
            return None
        return {**points, **{x: np.broadcast_to(function_of(t)(points), _POINTS) for x, t in origin.items()}}

    def _bound(self, kind: str, polynomial: Polynomial) -> None:
        """Tries to keep it within the range that it seems to have at the start."""
        if self._start is None:
            return
        values = np.broadcast_to(function_of(term := polynomial.term())(self._start), _POINTS)
        if not np.isfinite(width := values.max() - values.min()):
            return
        if width < 1e-9 and self._cut(kind, compare(term, "=", number(rational(values[0])))):
            return
        middle, width = np.median(values), width + 1e-3 * abs(values).max()
        sides: tuple[tuple[Relation, float, int], ...] = (">=", values.min(), -1), ("<=", values.max(), 1)
        for relation, end, direction in sides:
            room = min(width, 4 * abs(end - middle) + 1e-3 * abs(end))
            limits = (shortened(end + direction * room * share, 4) for share in (0.01, 0.1, 1))
            any(self._cut(kind, compare(term, relation, number(rational(limit)))) for limit in limits)

    def _barrier(self, goal: Formula) -> None:
        state = self._state(goal)
        facts = (substitute(fact, self._pinned) for fact in self._motion.known if not height(fact))
        # Samples never meet an equation, and a barrier that needs none is still one.
        kept = (f for f in conjuncts(both(*facts)) if not isinstance(f, Compare) or f.relation != "=")
        domain = both(*(fact for fact in kept if names(fact) <= set(state)))
        unsafe = both(domain, negation(substitute(goal, self._pinned)))
        points = [self._start, self._points(unsafe, state), self._points(domain, state)]
        if len(sampled := [found for found in points if found and found.keys() >= set(state)]) < len(points):
            return
        if not all(abs(found[x]).max() < _LARGEST for found in sampled for x in state):
            return
        rates = {x: self._rates[x].term() if x in self._rates else ZERO for x in state}
        if (samples := Samples(rates, domain, unsafe, sampled)).is_refuted:
            return
        for degree in range(1, _MOST_DEGREE + 1):
            for growth in _GROWTHS if math.comb(len(state) + degree, degree) <= _MOST_COEFFICIENTS else ():
                if self._refined(Fit(samples, degree, growth, self._stage.check), goal, state):
                    return

    def _refined(self, fit: Fit, goal: Formula, state: Sequence[str]) -> bool:
        """Each point at which z3 finds a candidate wrong goes into the next fit."""
        for _ in range(_MOST_CANDIDATES):
            if (barrier := fit.candidate()) is None or not isinstance(
                claim := barrier.compared("<"), Compare
            ):
                return False
            conditions: dict[Condition, Formula] = {
                "start": self._flow.initially(claim),
                "unsafe": implies(claim, goal),
                "edge": invariance.strict_barrier(self._flow, expand_gap(claim)),
            }
            for condition, formula in conditions.items():
                answer = self._prover.solve([*self._motion.known, negation(formula)])
                if answer.outcome is Outcome.UNKNOWN:
                    return False
                if answer.outcome is Outcome.SAT:
                    terms = {
                        x: self._flow.origin.get(x, Name(x)) if condition == "start" else Name(x)
                        for x in state
                    }
                    point = point_of(
                        {x: answer.value(x)[0] for term in terms.values() for x in names_in(term)}
                    )
                    fit.require(condition, {x: function_of(term)(point) for x, term in terms.items()})
                    break
            else:
                self._motion.accept(claim, ["rate", [invariance.STRICT_BARRIER]])
                self.found.append(("Barrier certificate", claim))
                return True
        return False


def _pinned(facts: Sequence[Formula], flow: Flow) -> dict[str, Term]:
    """The symbols that do not move, and that an equation makes numbers."""
    found: dict[str, Term] = {}
    for fact in facts:
        atom = substitute(fact, found)
        if isinstance(atom, Compare) and atom.relation == "=" and len(free := names(atom)) == 1:
            values = solved_for(atom, *free).items()
            found |= {x: value for x, value in values if x not in flow.rates and isinstance(value, Number)}
    return found
