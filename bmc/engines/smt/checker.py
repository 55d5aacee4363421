"""Invariants, LTL, CTL and deadlocks of one system, finite or not, by unrolling and induction.

A violation and a proof are for all time. Otherwise an invariant or an LTL formula holds up to the bound, and
a CTL formula, of which a bound alone says nothing, is unknown.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias

from bmc.engines.answer import Answer, Run
from bmc.engines.budget import Budget
from bmc.engines.smt.ltl import Finding, Limits, fair_lasso, reach, satisfy
from bmc.result import Scope, Verdict
from encoders.temporal.formula import Formula, Op, negation, normal_form
from encoders.temporal.ltl_automaton import Promises
from encoders.temporal.reachability import step_goal
from encoders.transition.system import System, Term

Learnt: TypeAlias = Callable[[Answer], None]
"""Told of the answer that stands so far, each time the depth grows."""

_BRANCHING = "bounded semantics of CTL"


def _ignore(_: Answer) -> None:
    pass


class Checker:
    """Each method may raise `OutOfTime`. `patience` is the seconds left for a proof after the bound."""

    def __init__(self, system: System, patience: float = math.inf) -> None:
        self._system, self._patience = system, patience
        self._deadlock_free: dict[int, bool] = {}

    def invariant(self, term: Term, bound: int, budget: Budget, learnt: Learnt = _ignore) -> Answer:
        """A term that mentions inputs or next values is judged on each step out of a reachable state."""
        system = self._system
        bad, read = system.env.formula_manager.Not(term), system.env.fvo.get_free_variables(term)
        if read <= {variable.now for variable in system.states}:
            return self._answer(reach(system, bad, self._limits(bound, budget, learnt)), bound)
        goal = step_goal(system, bad)
        found = reach(goal.system, goal.target, self._limits(bound, budget, learnt, extra=1), clear=1)
        if found.run and read.isdisjoint(variable.next for variable in system.states):
            found = Finding(Run(found.run.steps[:-1]))
        return self._answer(found, bound)

    def ltl(self, formula: Formula[Term], bound: int, budget: Budget, learnt: Learnt = _ignore) -> Answer:
        """The counterexample is a fair lasso, or a finite run where there is no fairness and no deadlock."""
        promises = Promises(self._system, normal_form(negation(formula)))
        limits = self._limits(bound, budget, learnt)
        return self._answer(satisfy(promises, limits, lambda: self.is_endless(bound, budget)), bound)

    def ctl(
        self,
        formula: Formula[Term],
        bound: int,
        budget: Budget,
        learnt: Learnt = _ignore,
        witness: bool = False,
    ) -> Answer:
        """Compassion is ignored, as in NuSMV. With `witness`, a proof has a tree too, if runs show it."""
        from bmc.engines.smt.ctl import Branching

        def endless() -> bool:
            return not self._system.justice and self._is_deadlock_free(bound, budget)

        system, limits = replace(self._system, compassion=()), Limits(bound, budget, self._patience)
        found = Branching(system, formula, limits, endless).refute()
        if found.tree:
            return Answer(Verdict.VIOLATED, Scope.UNBOUNDED, _BRANCHING, runs=found.tree)
        if found.proved:
            proof = Answer(Verdict.HOLDS, Scope.UNBOUNDED, _BRANCHING)
            learnt(proof)
            tree = Branching(system, negation(formula), limits, endless).refute().tree if witness else ()
            return replace(proof, runs=tree) if tree and tree[0].shows else proof
        reason = f"paths of up to {bound} steps neither refute nor prove it"
        return Answer(Verdict.UNKNOWN, Scope.BOUNDED, reason, bound)

    def deadlock(self, bound: int, budget: Budget, learnt: Learnt = _ignore) -> Answer:
        """Violated, with a shortest run, if a state with no successor is reachable."""
        if self._system.total:
            return Answer(Verdict.HOLDS, Scope.UNBOUNDED, "a successor for every state")
        from bmc.engines.smt.deadlock import find_deadlock

        return self._answer(find_deadlock(self._system, self._limits(bound, budget, learnt)), bound)

    def consistency(self, bound: int, budget: Budget, learnt: Learnt = _ignore) -> Answer:
        """Violated if there is "no initial state" or "no fair path", which is then the answer's method."""
        system = self._system
        start = reach(replace(system, trans=()), system.env.formula_manager.TRUE(), Limits(0, budget, 0))
        if start.run is None and start.doubt is None:
            return Answer(Verdict.VIOLATED, Scope.UNBOUNDED, "no initial state")
        if start.run and system.total and not system.has_fairness:
            return Answer(Verdict.HOLDS, Scope.UNBOUNDED, "a successor for every state")
        limits = replace(Limits(bound, budget).stretched(system), patience=self._patience)
        paths = fair_lasso(system, Formula(Op.TRUE), limits)
        if paths.run or (start.run and not paths.proof and self.is_endless(bound, budget)):
            return Answer(Verdict.HOLDS, Scope.UNBOUNDED, "a fair path")
        if paths.proof:
            return Answer(Verdict.VIOLATED, Scope.UNBOUNDED, "no fair path")
        return Answer(Verdict.UNKNOWN, Scope.BOUNDED, "no fair path was found, and none ruled out", bound)

    def is_endless(self, bound: int, budget: Budget) -> bool:
        """Whether it can be shown that every finite run goes on to a fair path."""
        return not self._system.has_fairness and self._is_deadlock_free(bound, budget)

    def _is_deadlock_free(self, bound: int, budget: Budget) -> bool:
        if bound not in self._deadlock_free:
            self._deadlock_free[bound] = self.deadlock(bound, budget).is_proof
        return self._deadlock_free[bound]

    def _limits(self, bound: int, budget: Budget, learnt: Learnt, extra: int = 0) -> Limits:
        def cleared(steps: int) -> None:
            # Short of the bound, the question that was asked is still open.
            depth = steps - extra
            short = Answer(Verdict.UNKNOWN, Scope.BOUNDED, f"no violation in {depth} of {bound} steps", depth)
            learnt(short if depth < bound else _clear_to(bound))

        return Limits(bound + extra, budget, self._patience, cleared)

    def _answer(self, found: Finding, bound: int) -> Answer:
        if found.run:
            return Answer(Verdict.VIOLATED, Scope.UNBOUNDED, "unrolling", runs=(found.run.of(self._system),))
        if found.proof:
            return Answer(Verdict.HOLDS, Scope.UNBOUNDED, found.proof)
        return Answer(Verdict.UNKNOWN, Scope.BOUNDED, found.doubt, bound) if found.doubt else _clear_to(bound)


def _clear_to(depth: int) -> Answer:
    return Answer(Verdict.HOLDS, Scope.BOUNDED, "unrolling", depth)
