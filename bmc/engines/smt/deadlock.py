"""Is a state with no successor reachable? Two solvers refine each other.

A *move* gives each input and next value as a term of the state. The search looks for a state in which none of
the moves found so far is allowed; if that state has a successor after all, the successor suggests another
move.
"""

from collections.abc import Mapping

import z3

from bmc.engines.budget import Budget
from bmc.engines.smt.ltl import Finding, Limits, reach
from bmc.engines.smt.theories import satisfiable
from bmc.engines.solvers.smt import Converter, Irrational, value
from bmc.engines.unrolling import Inconclusive, Proof
from encoders.transition.monitors import constant, point, primed
from encoders.transition.system import System, Term, Valuation

_MOVES_BEFORE_UNROLLING = 20
_TOTAL = Proof("a successor for every state", {})


def find_deadlock(system: System, limits: Limits) -> Finding:
    if system.total:
        return Finding(proof=_TOTAL)
    try:
        moves = _Moves(system, limits.budget)
        if moves.cover_every_state():
            return Finding(proof=_TOTAL)
        clear = 0
        while (found := reach(system, moves.stuck(), limits, clear)).run:
            if not moves.learn(found.run.steps[-1]):
                break
            clear = found.clear
        return found
    except Inconclusive as reason:
        return Finding(doubt=str(reason))
    except Irrational:
        return Finding(doubt="the only successor found has irrational values")


class _Moves:
    def __init__(self, system: System, budget: Budget) -> None:
        self._system, self._budget = system, budget
        self._terms = terms = system.env.formula_manager
        self._convert = Converter()
        self._relation = terms.And(*system.trans, primed(system, terms.And(system.invar)))
        self._unknowns = {v.now if v.next is None else v.next: v for v in system.variables}
        self._refused: list[Term] = []
        self._successors = z3.Solver()
        self._successors.add(self._convert(self._relation))

    def stuck(self) -> Term:
        return self._terms.And(self._refused)

    def cover_every_state(self) -> bool:
        """Try first without unrolling: in most models even the unreachable states have successors."""
        states = z3.Solver()
        states.add([self._convert(term) for term in self._system.invar])
        for _ in range(_MOVES_BEFORE_UNROLLING):
            if not satisfiable(states, self._budget):
                return True
            model = states.model()
            if not self.learn({v.name: value(model, self._convert(v.now)) for v in self._system.states}):
                break
            states.add(self._convert(self._refused[-1]))
        return False

    def learn(self, state: Valuation) -> bool:
        """Add a move that is allowed in this state, if it has any successor."""
        here = self._convert(point(self._terms, self._system.states, state))
        if not satisfiable(self._successors, self._budget, here.children() if z3.is_and(here) else [here]):
            return False
        model = self._successors.model()
        offers, move = self._offers(self._relation, model, {}), dict[Term, Term]()
        for symbol in self._unknowns:
            self._resolve(symbol, offers, model, move)
        self._refused.append(self._terms.Not(self._system.env.substituter.substitute(self._relation, move)))
        return True

    def _offers(
        self, term: Term, model: z3.ModelRef, known: dict[Term, dict[Term, Term]]
    ) -> dict[Term, Term]:
        """The values that a constraint names for unknowns. Of alternatives, one true in the model."""
        if term in known:
            return known[term]
        terms, args, offers = self._terms, term.args(), {}
        if term in self._unknowns:
            offers = {term: terms.TRUE()}
        elif term.is_not() and args[0] in self._unknowns:
            offers = {args[0]: terms.FALSE()}
        elif term.is_equals() or term.is_iff():
            offers = {one: other for one, other in (args, args[::-1]) if one in self._unknowns}
        elif term.is_and():
            for arg in reversed(args):
                offers |= self._offers(arg, model, known)
        elif term.is_or():
            chosen = next((arg for arg in args if value(model, self._convert(arg))), args[0])
            offers = self._offers(chosen, model, known)
        elif term.is_ite() or term.is_implies():
            then = self._offers(args[1], model, known)
            otherwise = self._offers(args[2], model, known) if term.is_ite() else {}
            for symbol in then | otherwise:
                default = self._default(symbol, model)
                offers[symbol] = terms.Ite(args[0], then.get(symbol, default), otherwise.get(symbol, default))
        known[term] = offers
        return offers

    def _resolve(
        self, symbol: Term, offers: Mapping[Term, Term], model: z3.ModelRef, move: dict[Term, Term]
    ) -> None:
        """Enter the unknown in the move, as a term of the state that has the value found in the model."""
        if symbol in move:
            return
        move[symbol] = self._default(symbol, model)  # This is what a circular offer reads.
        if symbol in offers:
            env = self._system.env
            read = [other for other in env.fvo.get_free_variables(offers[symbol]) if other in self._unknowns]
            for other in sorted(read, key=str):
                self._resolve(other, offers, model, move)
            resolved = env.substituter.substitute(offers[symbol], {other: move[other] for other in read})
            if value(model, self._convert(resolved)) == value(model, self._convert(symbol)):
                move[symbol] = resolved

    def _default(self, symbol: Term, model: z3.ModelRef) -> Term:
        """Stay the same, if the model does; else the model's value."""
        found, now = value(model, self._convert(symbol)), self._unknowns[symbol].now
        if now is not symbol and value(model, self._convert(now)) == found:
            return now
        return constant(self._terms, symbol.symbol_type(), found)
