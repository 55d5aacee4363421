"""The obligations that make some functions, one for each mode of a switched system, a proof of its stability.

A certificate has, in the order of `modes_of` and `switches_of`:

    "functions": [V, ...]   each is zero at the origin, and positive around it
    "radius":    null, a number, or "some": the ball in which that and the rest is shown
    "timer":     null, or a clock s that the discrete code resets, for switching that is limited in time
    "rates":     [m, ...]   V*exp(m*s) does not grow along its mode
    "gains":     [e, ...]   at each switch m*s falls by at least e, and V grows by at most exp(e)
    "decay":     a number d: V*exp(m*s) falls at least as exp(-d*t)

So the product never grows, and bounds the distance from the origin. The origin attracts if `decay` is
positive, or if with no timer each V strictly falls: on a compact shell it then falls at some least speed.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from bmc.certificates.hybrid import Obligation
from encoders.hybrid.logic.formulas import (
    atoms,
    both,
    compare,
    conjuncts,
    defined,
    guarded,
    implies,
    is_algebraic,
    lenient,
    names,
    quantified,
)
from encoders.hybrid.logic.polynomial import Polynomial, expand, total
from encoders.hybrid.logic.stability import Stability
from encoders.hybrid.logic.stored import restored_number, restored_term, stored
from encoders.hybrid.logic.syntax import ONE, TRUE, Compare, Formula, Name, Number, Ode, Program, Term
from encoders.hybrid.logic.terms import multiply, names_in, subtract
from encoders.hybrid.programs.switching import Switch, modes_of, switches_of

_RADIUS = "radius#0"
_TAYLOR_TERMS = 40


@dataclass(frozen=True)
class Lyapunov:
    functions: Sequence[Term]
    radius: Fraction | str | None = None
    timer: str | None = None
    rates: Sequence[Fraction] = ()
    gains: Sequence[Fraction] = ()
    decay: Fraction = Fraction(0)


class System:
    def __init__(self, claim: Stability, init: Formula, program: Program) -> None:
        self.claim = claim
        self.modes = modes_of(program)
        self.switches = switches_of(program, claim.state)
        self._init = lenient(init)
        self.known = both(*(part for part in conjuncts(self._init) if names(part) <= claim.constants))

    def rate(self, function: Polynomial, mode: Ode) -> Polynomial:
        return total(function.derivative(x) * expand(rate) for x, rate in mode.rates if x in self.claim.state)

    def obligations(self, proof: Lyapunov) -> Iterator[Obligation]:
        """Raises `ValueError` if the proof has the wrong form."""
        claim = self.claim
        if claim.everywhere and proof.radius is not None:
            raise ValueError("attraction from everywhere needs no radius")
        if proof.decay < 0 or (isinstance(proof.radius, Fraction) and proof.radius <= 0):
            raise ValueError("the decay or the radius is not positive")
        yield Obligation("that the bound is positive", (self._init,), guarded(compare(claim.bound, ">")))
        rates = proof.rates if proof.timer else [Fraction(0)] * len(self.modes)
        for mode, function, rate in zip(self.modes, proof.functions, rates, strict=True):
            yield from self._along(mode, function, rate, proof)
        gains = proof.gains if proof.timer else [Fraction(0)] * len(self.switches)
        for switch, gain in zip(self.switches, gains, strict=True):
            yield from self._across(switch, gain, proof)

    def lost(self, switch: Switch, timer: str, rates: Sequence[Fraction]) -> Term:
        """How much m*s falls."""
        before = multiply(Number(rates[switch.source or 0]), Name(timer))
        return subtract(before, multiply(Number(rates[switch.target]), switch.path.value(timer)))

    def _along(self, mode: Ode, term: Term, rate: Fraction, proof: Lyapunov) -> Iterator[Obligation]:
        claim, function = self.claim, expand(term)
        state, away = claim.state, compare(claim.norm, ">")
        degrees = {sum(k for factor, k in monomial if factor in state) for monomial in function.coefficients}
        if function.hidden(state) or 0 in degrees or not names_in(term) <= {*state, *claim.constants}:
            raise ValueError("a function is not a polynomial in the state that is zero at the origin")
        yield Obligation("that a function has a value", (self.known,), defined(term))
        yield self._nearby("that a function is positive", [away], function.compared(">"), proof)
        if claim.everywhere and len(degrees) > 1:
            growth = compare(term, ">=", multiply(Number(Fraction(1, 2**30)), claim.norm))
            yield Obligation(
                "that a function is unbounded", (self.known, compare(claim.norm, ">=", ONE)), growth
            )
        domain, change = lenient(mode.domain), self.rate(function, mode)
        yield self._nearby(
            "that no rate divides by zero", [domain], defined(*(r for _, r in mode.rates)), proof
        )
        if claim.attracts and not proof.decay:
            own = {*state, *claim.constants}
            closed = (part for part in conjuncts(domain) if names(part) <= own and _is_closed(part, state))
            steady = not proof.timer and names_in(change.term()) <= own
            falls = both(defined(change.term()), change.compared("<")) if steady else compare(ONE, "<")
            yield self._nearby("that a function strictly falls", [*closed, away], falls, proof)
        else:
            falls = (change + function * (rate + proof.decay)).compared("<=")
            yield self._nearby("that a function does not grow", [domain], falls, proof)
        if proof.timer:
            if dict(mode.rates).get(proof.timer) != ONE or proof.timer in state:
                raise ValueError("the timer is not a clock of every mode")
            if rate < 0:
                limit = compare(Name(proof.timer), "<=", Number(Fraction(10**9)))
                yield Obligation("that an unstable mode ends", (self.known, domain), limit)

    def _across(self, switch: Switch, gain: Fraction, proof: Lyapunov) -> Iterator[Obligation]:
        facts = [self.known, *switch.path.facts]
        if proof.timer:
            timer, about = switch.path.value(proof.timer), "what is known of the timer"
            if switch.source is None:
                yield Obligation(about, tuple(facts), compare(timer, "="))
                return
            facts.append(compare(Name(proof.timer), ">="))
            lost = compare(self.lost(switch, proof.timer, proof.rates), ">=", Number(gain))
            yield Obligation(about, tuple(facts), both(compare(timer, ">="), lost))
        if switch.source is not None:
            before, after = (expand(proof.functions[k]) for k in (switch.source, switch.target))
            yield self._nearby("a switch", facts, (before * least_exp(gain) - after).compared(">="), proof)

    def _nearby(self, about: str, facts: Sequence[Formula], goal: Formula, proof: Lyapunov) -> Obligation:
        if isinstance(proof.radius, Fraction):
            facts = [*facts, compare(self.claim.norm, "<=", Number(proof.radius**2))]
        elif proof.radius is not None and goal != TRUE:
            goal = implies(both(*facts, compare(self.claim.norm, "<=", Name(_RADIUS))), goal)
            for name in sorted(names(goal) - self.claim.constants - {_RADIUS}):
                goal = quantified(True, name, goal)
            facts, goal = [], quantified(False, _RADIUS, both(compare(Name(_RADIUS), ">"), goal))
        return Obligation(about, (self.known, *facts), goal)


def least_exp(x: Fraction) -> Fraction:
    """A short number that is at most exp(x): a Taylor polynomial of odd degree is below it everywhere."""
    x = min(x, Fraction(10))
    value = sum((x**k / math.factorial(k) for k in range(_TAYLOR_TERMS)), Fraction(0))
    return max(Fraction(math.floor(value * 10**4), 10**4), Fraction(0))


def _is_closed(formula: Formula, state: Sequence[str]) -> bool:
    def closed(atom: Compare) -> bool:
        smooth = not expand(subtract(atom.left, atom.right)).hidden(state)
        return smooth and (atom.relation in ("=", "<=", ">=") or names(atom).isdisjoint(state))

    return is_algebraic(formula) and all(map(closed, atoms(formula)))


def stored_lyapunov(proof: Lyapunov) -> dict[str, Any]:
    return {
        "functions": list(map(stored, proof.functions)),
        "radius": proof.radius and str(proof.radius),
        "timer": proof.timer,
        "rates": list(map(str, proof.rates)),
        "gains": list(map(str, proof.gains)),
        "decay": str(proof.decay),
    }


def restored_lyapunov(data: Mapping[str, Any]) -> Lyapunov:
    radius = data["radius"] if data["radius"] in (None, "some") else restored_number(data["radius"])
    rates, gains = (list(map(restored_number, data[key])) for key in ("rates", "gains"))
    functions = list(map(restored_term, data["functions"]))
    return Lyapunov(functions, radius, data["timer"], rates, gains, restored_number(data["decay"]))
