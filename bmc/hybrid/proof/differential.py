"""Differential invariants of an ODE that has no polynomial solution, each proved before use."""

from collections.abc import Iterable, Sequence

from bmc.hybrid.proof.prover import Prover
from encoders.hybrid.logic.cases import split_cases
from encoders.hybrid.logic.formulas import (
    atoms,
    compare,
    conjuncts,
    gap,
    gap_relation,
    implies,
    names,
    negation,
)
from encoders.hybrid.logic.polynomial import Polynomial, expand_gap
from encoders.hybrid.logic.syntax import And, Compare, Formula, Or, Relation
from encoders.hybrid.logic.terms import replace
from encoders.hybrid.programs import invariance
from encoders.hybrid.programs.flow import Flow


class Motion:
    """One flow, and what is known at every moment of it."""

    def __init__(self, prover: Prover, flow: Flow, known: Iterable[Formula]) -> None:
        self._prover = prover
        self._flow = flow
        self._known = list(known)
        self.learnt: list[Formula] = []

    def cut(self, claim: Formula) -> bool:
        """Learn the claim, if it can be shown true at the start and ever after."""
        proved = self._prover.proves(self._known, self._flow.initially(claim)) and self._stays(claim, [])
        if proved:
            self._learn(claim)
        return proved

    def require(self, claim: Formula) -> bool:
        """Learn the claim and that the motion starts inside it, if it can be shown never to leave."""
        start = self._flow.initially(claim)
        if proved := self._stays(claim, [start]):
            self._learn(start, claim)
        return proved

    def pursue(self, goals: Iterable[Formula]) -> None:
        """Learn which comparisons of the goals stay true, or even only get truer."""
        moving = self._flow.rates
        comparisons = (atom for goal in goals for atom in atoms(split_cases(goal, moving)))
        for atom in dict.fromkeys(comparisons):
            if names(atom).isdisjoint(self._flow.unsolved) or atom in self._known or self.cut(atom):
                continue
            start, distance = self._flow.initially(atom), gap(atom)
            relation: Relation = "=" if atom.relation in ("=", "!=") else ">="
            truer = compare(distance, relation, replace(distance, self._flow.origin))
            if not self._prover.possible(*self._known, negation(truer)) or self.cut(truer):
                continue
            if self._stays(atom, [start]):
                self._learn(implies(start, atom))

    def explore(self) -> None:
        """Learn what the shape of the equations suggests."""
        for candidate in (*invariance.first_integrals(self._flow), *invariance.travel_bounds(self._flow)):
            self.cut(candidate)
        for trend, tangent in invariance.trends(self._flow):
            if self.cut(trend):
                self.cut(tangent)

    def _learn(self, *facts: Formula) -> None:
        new = [part for fact in facts for part in conjuncts(fact) if part not in self._known]
        self._known += new
        self.learnt += new

    def _stays(self, formula: Formula, also: Sequence[Formula]) -> bool:
        """Whether a formula that is true at the start stays true, given `also` at every moment."""
        facts = [*self._known, *also]
        formula = split_cases(formula, self._flow.rates)
        if names(formula).isdisjoint(self._flow.rates) or not self._prover.possible(
            *facts, negation(formula)
        ):
            return True
        if isinstance(formula, And):
            proved, pending = list(also), list(formula.parts)
            while found := next((part for part in pending if self._stays(part, proved)), None):
                proved.append(found)
                pending.remove(found)
            return not pending
        if isinstance(formula, Or):
            # A part that cannot move is true for ever or never, so the others matter only where it is false.
            fixed = [negation(part) for part in formula.parts if names(part).isdisjoint(self._flow.rates)]
            if all(self._stays(part, [*also, *fixed, self._flow.initially(part)]) for part in formula.parts):
                return True
        else:
            polynomial = expand_gap(formula)
            sides = (polynomial, -polynomial) if formula.relation in ("=", "!=") else (polynomial,)
            if all(self._above(side, formula, facts) for side in sides):
                return True
        return self._prover.proves(facts, formula)

    def _above(self, polynomial: Polynomial, atom: Compare, facts: Sequence[Formula]) -> bool:
        strict = gap_relation(atom) in (">", "!=")
        if atom.relation == "!=":
            facts = [*facts, self._flow.initially(polynomial.compared(">"))]
        premises = invariance.premises(self._flow, polynomial, strict)
        return any(self._prover.proves(facts, premise) for premise in premises)
