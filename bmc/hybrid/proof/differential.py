"""Differential invariants of an ODE that has no polynomial solution, each proved before use."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

from bmc.hybrid.proof.instances import triggered
from bmc.hybrid.proof.prover import Prover
from encoders.hybrid.logic.cases import split_cases
from encoders.hybrid.logic.formulas import (
    atoms,
    compare,
    conjuncts,
    gap,
    implies,
    names,
    negation,
)
from encoders.hybrid.logic.syntax import FALSE, TRUE, And, Compare, Formula, Name, Or, Relation
from encoders.hybrid.logic.terms import replace
from encoders.hybrid.programs import invariance
from encoders.hybrid.programs.flow import Flow

Rule: TypeAlias = list[Any]


class Motion:
    """One flow, and what is known at every moment of it."""

    def __init__(self, prover: Prover, flow: Flow, known: Iterable[Formula]) -> None:
        self._prover = prover
        self.flow = flow
        self.known = list(known)
        self.learnt: list[Formula] = []
        self.lemmas: list[tuple[Formula, Rule]] = []
        """What `cut` has learnt, and why it stays true, as `bmc.certificates.hybrid` reads it."""

    def cut(self, claim: Formula) -> bool:
        """Learn the claim, if it can be shown true at the start and ever after."""
        if not self._prover.proves(self.known, self.flow.initially(claim)):
            return False
        if (rule := self._stays(claim, [])) is not None:
            self.accept(claim, rule)
        return rule is not None

    def accept(self, claim: Formula, rule: Rule) -> None:
        """Learn a claim that the caller has proved: true at the start, and staying so by this rule."""
        self._learn(claim)
        self.lemmas.append((claim, rule))

    def require(self, claim: Formula) -> bool:
        """Learn the claim and that the motion starts inside it, if it can be shown never to leave."""
        start = self.flow.initially(claim)
        if proved := self._stays(claim, [start]) is not None:
            self._learn(start, claim)
        return proved

    def pursue(self, goals: Iterable[Formula]) -> None:
        """For each comparison of the goals, try to learn that it holds, or that its gap never shrinks."""
        moving = self.flow.rates
        comparisons = (atom for goal in goals for atom in atoms(split_cases(goal, moving)))
        for atom in dict.fromkeys(comparisons):
            if names(atom).isdisjoint(self.flow.unsolved) or atom in self.known or self.cut(atom):
                continue
            start, distance = self.flow.initially(atom), gap(atom)
            relation: Relation = "=" if atom.relation in ("=", "!=") else ">="
            truer = compare(distance, relation, replace(distance, self.flow.origin))
            if not self._prover.possible(*self.known, negation(truer)) or self.cut(truer):
                continue
            self.cut(implies(start, atom))

    def explore(self) -> None:
        """Learn what the shape of the equations suggests, and which facts about the start they conserve."""
        for fact in (*self.known, *triggered(self.known, self._prover.possible)):
            if isinstance(fact, Compare) and (kept := invariance.conserved(self.flow, fact)) not in (
                TRUE,
                *self.known,
            ):
                self.cut(kept)
        for candidate in (*invariance.first_integrals(self.flow), *invariance.travel_bounds(self.flow)):
            self.cut(candidate)
        for trend, tangent in invariance.trends(self.flow):
            if self.cut(trend):
                self.cut(tangent)

    def keep_signs(self) -> None:
        """Learn which variables keep their sign, each perhaps because others do."""
        relations: tuple[Relation, ...] = (">", "<", ">=", "<=")
        pending = list(self.flow.unsolved)
        for _ in range(len(pending)):
            left = [x for x in pending if not any(self.cut(compare(Name(x), r)) for r in relations)]
            pending = left if left != pending else []

    def _learn(self, *facts: Formula) -> None:
        new = [part for fact in facts for part in conjuncts(fact) if part not in self.known]
        self.known += new
        self.learnt += new

    def _stays(self, formula: Formula, also: Sequence[Formula]) -> Rule | None:
        """Why a formula that is true at the start stays true, given `also` at every moment."""
        facts, flow = [*self.known, *also], self.flow
        formula = split_cases(formula, flow.rates)
        if names(formula).isdisjoint(flow.rates):
            return ["fixed"]
        if not self._prover.possible(*facts, negation(formula)):
            return ["follows"]
        if isinstance(formula, And):
            return self._all_stay(formula.parts, also)
        if isinstance(formula, Or):
            rules = (self._stays(p, [*also, *invariance.given_in(flow, formula, p)]) for p in formula.parts)
            if len(found := list(itertools.takewhile(bool, rules))) == len(formula.parts):
                return ["or", found]
        elif isinstance(formula, Compare) and (choices := self._premises(formula, facts)) is not None:
            return ["rate", choices]
        return ["follows"] if self._prover.proves(facts, formula) else None

    def _all_stay(self, parts: Sequence[Formula], also: Sequence[Formula]) -> Rule | None:
        proved: dict[int, Rule] = {}
        while pending := [k for k in range(len(parts)) if k not in proved]:
            given = [*also, *(parts[k] for k in proved)]
            found = ((k, rule) for k in pending if (rule := self._stays(parts[k], given)))
            if (first := next(found, None)) is None:
                return None
            proved[first[0]] = first[1]
        return ["and", list(map(list, proved.items()))]

    def _premises(self, atom: Compare, facts: Sequence[Formula]) -> list[int] | None:
        choices = []
        for side, strict, given in invariance.sides(self.flow, atom):
            premises = enumerate(invariance.premises(self.flow, side, strict))
            proved = (
                k
                for k, premise in premises
                if premise != FALSE and self._prover.proves([*facts, given], premise)
            )
            if (choice := next(proved, None)) is None:
                return None
            choices.append(choice)
        return choices
