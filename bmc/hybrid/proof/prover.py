"""Deciding conjunctions in nonlinear real arithmetic with a portfolio of z3's procedures.

No one procedure is reliable: each settles in milliseconds some queries on which another never ends. So each
gets a short slice of time in turn, and callers ask again with longer slices while something is undecided.
Slices are processor time, so that a busy machine finds the same proofs.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial

import z3

from bmc.engines.budget import Budget, OutOfTime
from bmc.engines.solvers.smt import Outcome, check
from bmc.hybrid.proof.instances import Witnesses, by_name, triggered
from bmc.hybrid.proof.to_z3 import Translation, both_of, formula_of
from encoders.hybrid.logic.cases import box_around, split_cases, without_divisions
from encoders.hybrid.logic.elimination import Stuck
from encoders.hybrid.logic.formulas import (
    atoms,
    both,
    compare,
    conjuncts,
    defined,
    height,
    map_atoms,
    names,
    negation,
)
from encoders.hybrid.logic.syntax import FALSE, TRUE, Compare, Formula, Or, Term

_FIRST_SLICE = 0.1
_PATIENCE = 3
_GLANCE_SECONDS = 0.5
# Counted in z3's own steps, not in seconds, so that a monitor's shape does not depend on the machine.
_LINEAR_STEPS = 2_000_000
_ELIMINATION_SECONDS = 5.0


@dataclass(frozen=True)
class Answer:
    outcome: Outcome
    model: z3.ModelRef | None = None

    def value(self, name: str) -> tuple[Fraction, bool]:
        """A symbol's value in the solution, and whether that is exact or only near an irrational one."""
        assert self.model is not None
        found = self.model.eval(z3.Real(name), model_completion=True)
        exact = z3.is_rational_value(found)
        return Fraction((found if exact else found.approx(20)).as_fraction()), exact


class Prover:
    def __init__(self, budget: Budget, first_round: int = 0) -> None:
        self.budget = budget
        self.undecided = 0
        """The queries given up on since the slices were last lengthened."""
        self._round = first_round
        self._last_to_settle = ""
        self._exact = Translation(linear=False)
        self._abstract = Translation(linear=True)
        self._linear_solver = z3.SimpleSolver()
        self._linear_solver.set(rlimit=_LINEAR_STEPS)
        self._answers: dict[frozenset[Formula], Answer] = {}
        self._possible: dict[Formula, bool] = {}
        self._conditions: dict[Formula, tuple[Formula, ...]] = {}

    @property
    def effort(self) -> int:
        """The length of a slice, as a multiple of the first round's."""
        return 1 << self._round

    def try_harder(self) -> None:
        self._round += 1
        self.undecided = 0
        self._answers = {key: a for key, a in self._answers.items() if a.outcome is not Outcome.UNKNOWN}

    def possible(self, *formulas: Formula) -> bool:
        """A quick test, by linear arithmetic and the rule of signs. Only `False` is certain."""
        if (formula := both(*formulas)) not in self._possible:
            self.budget.check()
            self._linear_solver.push()
            self._linear_solver.add(both_of(self._abstract(conjuncts(formula))))
            self._possible[formula] = self._linear_solver.check() != z3.unsat
            self._linear_solver.pop()
        return self._possible[formula]

    def proves(self, facts: Sequence[Formula], goal: Formula) -> bool:
        """False also where the prover gave up."""
        return all(
            part in facts or self.solve([*facts, negation(part)]).outcome is Outcome.UNSAT
            for part in conjuncts(goal)
        )

    def settle(self, formulas: Sequence[Formula]) -> Answer:
        """As `solve`, but goes on until there is an answer or the budget ends."""
        while (answer := self.solve(formulas)).outcome is Outcome.UNKNOWN:
            self.try_harder()
        return answer

    def patiently(self, formulas: Sequence[Formula]) -> Answer:
        """As `solve`, with a few rounds of longer slices that later queries do not inherit."""
        first = self._round
        while (answer := self.solve(formulas)).outcome is Outcome.UNKNOWN and self._round < first + _PATIENCE:
            self.try_harder()
        self._round = first
        return answer

    def solve(self, formulas: Sequence[Formula]) -> Answer:
        """The last formula is taken to be the one that matters most."""
        parts = conjuncts(both(*formulas))
        if (key := frozenset(parts)) not in self._answers:
            self._answers[key] = self._solve(parts, len(conjuncts(both(*formulas[-1:]))))
            self.undecided += self._answers[key].outcome is Outcome.UNKNOWN
        return self._answers[key]

    def glance(self, formulas: Sequence[Formula]) -> Answer:
        """One short try with nlsat, for a query that need not be decided."""
        return self._run(_nlsat(1), formulas, _GLANCE_SECONDS)

    def eliminate(self, symbol: str, formula: Formula) -> Formula:
        """z3's own quantifier elimination, which copes only with small formulas."""
        definitions = self._exact([formula])
        goal = z3.Goal()
        goal.add(z3.Exists([z3.Real(symbol)], both_of(definitions)))
        for tactic in ("qe2", "qe"):
            seconds = min(_ELIMINATION_SECONDS, self.budget.remaining())
            try:
                found = formula_of(z3.TryFor(tactic, max(1, int(1000 * seconds)))(goal).as_expr())
            except (z3.Z3Exception, ValueError):
                self.budget.check()
                continue
            if names(found) <= names(formula) - {symbol}:
                return found
        raise Stuck(symbol)

    def _solve(self, parts: tuple[Formula, ...], goals: int) -> Answer:
        if parts == (FALSE,) or not self.possible(*parts):
            return Answer(Outcome.UNSAT)
        if any(map(height, parts)):
            return self._quantified(parts)
        plain = [part for part in parts if isinstance(part, Compare)]
        parts = tuple(piece for part in parts for piece in conjuncts(self._without_guards(part, plain)))
        plain = [part for part in parts if isinstance(part, Compare)]

        def sign(divisor: Term) -> int | None:
            if self.possible(*plain, compare(divisor, "=")):
                return None
            return self.possible(*plain, compare(divisor, ">")) - self.possible(*plain, compare(divisor, "<"))

        # The box around a disc often suffices, and is far easier.
        boxes = (
            box
            for r, box in filter(None, map(box_around, plain))
            if not self.possible(*plain, compare(r, "<"))
        )
        parts = without_divisions([*conjuncts(both(*boxes)), *parts], sign)
        procedures = self._procedures(parts, goals)
        # The queries of one model are alike, so what settled the last one goes first.
        for name in sorted(procedures, key=lambda name: name != self._last_to_settle):
            if (answer := procedures[name]()).outcome is not Outcome.UNKNOWN:
                self._last_to_settle = name
                return answer
        return Answer(Outcome.UNKNOWN)

    def _without_guards(self, formula: Formula, known: Sequence[Formula]) -> Formula:
        """Most divisors are plainly not zero, and the cases in which they are only slow a solver down."""
        if isinstance(formula, Compare):
            return formula
        if (conditions := self._conditions.get(formula)) is None:
            needed = conjuncts(defined(*(side for a in atoms(formula) for side in (a.left, a.right))))
            conditions = self._conditions[formula] = needed
        truths: dict[Formula, Formula] = {}
        for condition in conditions:
            if not self.possible(*known, negation(condition)):
                truths |= {condition: TRUE, negation(condition): FALSE}
        return map_atoms(formula, lambda atom: truths.get(atom, atom)) if truths else formula

    def _quantified(self, parts: Sequence[Formula]) -> Answer:
        """Instances can only show that there is no solution. z3's own procedure can show either."""
        parts = conjuncts(Witnesses()(both(*parts)))
        if not (general := [part for part in parts if height(part)]):
            return self._solve(parts, 1)
        plain, symbols = [part for part in parts if not height(part)], sorted(names(*parts))

        def weakened(instances: Iterable[Formula]) -> Answer:
            answer = self._solve(conjuncts(both(*instances, *plain)), 1)
            return answer if answer.outcome is Outcome.UNSAT else Answer(Outcome.UNKNOWN)

        def directly(solver: z3.Solver, count: int) -> Answer:
            answer = self._run(solver, [*plain, *general[:count]], 2 * _FIRST_SLICE * self.effort)
            whole = count >= len(general) or answer.outcome is Outcome.UNSAT
            return answer if whole else Answer(Outcome.UNKNOWN)

        procedures: list[Callable[[], Answer]] = [
            lambda: weakened(triggered(parts, self.possible)),
            lambda: weakened(by_name(part, symbols) for part in general),
            *(partial(directly, _nlqsat(), count) for count in (2, 4, 8) if count < len(general)),
            lambda: directly(_nlqsat(), len(general)),
            lambda: directly(z3.Solver(), len(general)),
        ]
        answers = (procedure() for procedure in procedures)
        return next((a for a in answers if a.outcome is not Outcome.UNKNOWN), Answer(Outcome.UNKNOWN))

    def _procedures(self, parts: Sequence[Formula], goals: int) -> dict[str, Callable[[], Answer]]:
        seconds = _FIRST_SLICE * self.effort

        def from_goal() -> Answer:
            return self._by_relevance(
                list(parts[-goals:]), list(parts[:-goals]), self.budget.of_cpu(3 * seconds)
            )

        def from_latest_choice() -> Answer:
            split = conjuncts(split_cases(both(*parts), names(*parts)))
            if (latest := next((part for part in reversed(split) if isinstance(part, Or)), None)) is None:
                return Answer(Outcome.UNKNOWN)
            others, stage = [part for part in split if part is not latest], self.budget.of_cpu(4 * seconds)
            return _first(
                self._by_relevance(list(conjuncts(case)), others[:], stage) for case in latest.parts
            )

        return {
            "nlsat": lambda: self._run(_nlsat(1), parts, seconds),
            "from the goal": from_goal,
            "linearisation": lambda: self._run(z3.SimpleSolver(), parts, seconds),
            "from the latest choice": from_latest_choice,
            "nlsat, plain order": lambda: self._run(_nlsat(0), parts, seconds),
            "nlsat, another order": lambda: self._run(_nlsat(2 + self._round % 4), parts, seconds),
            "nlsat, shuffled": lambda: self._run(_nlsat(6 + self._round), parts, seconds),
        }

    def _by_relevance(self, chosen: list[Formula], others: list[Formula], stage: Budget) -> Answer:
        """Add a fact to those `chosen` only when a solution breaks it, and split a disjunction into cases."""
        while (answer := self._run(_nlsat(1 + self._round), chosen, stage)).model is not None:
            seen = names(*chosen)
            others.sort(key=lambda part: (seen.isdisjoint(used := names(part)), len(used - seen), len(used)))
            exprs = (both_of(self._exact([part])) for part in others)
            truths = (z3.is_true(answer.model.eval(expr, model_completion=True)) for expr in exprs)
            if (broken := next((k for k, true in enumerate(truths) if not true), None)) is None:
                break
            if isinstance(fact := others.pop(broken), Or):
                return _first(
                    self._by_relevance(chosen[:], [*others, *conjuncts(c)], stage) for c in fact.parts
                )
            chosen.append(fact)
        return answer

    def _run(self, solver: z3.Solver, parts: Sequence[Formula], limit: float | Budget) -> Answer:
        solver.add(both_of(self._exact(parts)))
        try:
            outcome = check(solver, limit if isinstance(limit, Budget) else self.budget.of_cpu(limit))
        except OutOfTime:
            self.budget.check()
            return Answer(Outcome.UNKNOWN)
        return Answer(outcome, solver.model() if outcome is Outcome.SAT else None)


def _first(cases: Iterable[Answer]) -> Answer:
    """The answer for a disjunction, from those for its cases."""
    return next((case for case in cases if case.outcome is not Outcome.UNSAT), Answer(Outcome.UNSAT))


def _nlqsat() -> z3.Solver:
    return z3.Then("simplify", "nlqsat").solver()


def _nlsat(order: int) -> z3.Solver:
    """Its speed hangs on the order of the variables. z3 has six rules; beyond them, it is shuffled."""
    if order < 6:
        return z3.With("qfnra-nlsat", variable_ordering_strategy=order).solver()
    return z3.With("qfnra-nlsat", shuffle_vars=True, seed=order).solver()
