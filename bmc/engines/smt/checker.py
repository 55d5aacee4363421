"""Invariants, LTL, CTL and deadlocks of one system, finite or not, by unrolling and induction.

A violation and a proof are for all time. Otherwise an invariant or an LTL formula holds up to some depth, and
a CTL formula, of which a bound alone says nothing, is unknown. With no bound, a search goes on until it has
an answer, the budget ends, or every method has given up.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TypeAlias

from bmc.engines.answer import Answer, Run
from bmc.engines.budget import Budget
from bmc.engines.schedule import deepening
from bmc.engines.smt.ltl import Finding, Limits, fair_path, reach, satisfy
from bmc.engines.unrolling import Methods
from bmc.options import DEFAULT_BOUND
from bmc.result import Scope, Verdict
from encoders.temporal.formula import Formula, negation, normal_form
from encoders.temporal.ltl_automaton import Promises
from encoders.temporal.reachability import invariant_goal
from encoders.transition.structure import is_finite
from encoders.transition.system import System, Term

Learnt: TypeAlias = Callable[[Answer], None]
"""Told of the answer that stands so far, as the depth grows."""

_BRANCHING = "bounded semantics of CTL"
_TOTAL = Answer(Verdict.HOLDS, Scope.UNBOUNDED, "a successor for every state")


def _ignore(_: Answer) -> None:
    pass


class Checker:
    """Each method may raise `OutOfTime`. Only invariants and LTL can be left to IC3 alone."""

    def __init__(
        self, system: System, patience: float = math.inf, methods: Methods = "all", abc: str | None = None
    ) -> None:
        """`patience` is the seconds left for a proof after the bound. `abc` is from `sat.abc.find_abc`."""
        self._system, self._patience, self._methods, self._abc = system, patience, methods, abc
        self._deadlock_free: dict[int, bool] = {}

    def invariant(self, term: Term, bound: int | None, budget: Budget, learnt: Learnt = _ignore) -> Answer:
        """A term that mentions inputs or next values is judged on each step out of a reachable state."""
        system, goal = self._system, invariant_goal(self._system, term)
        extra = int(goal.system is not system)

        def find(limits: Limits) -> Finding:
            found, read = (
                reach(goal.system, goal.target, limits, extra),
                system.env.fvo.get_free_variables(term),
            )
            if extra and found.run and read.isdisjoint(variable.next for variable in system.states):
                return Finding(Run(found.run.steps[:-1]))
            return found

        return self._answer(find, bound, budget, learnt, extra)

    def ltl(
        self, formula: Formula[Term], bound: int | None, budget: Budget, learnt: Learnt = _ignore
    ) -> Answer:
        """The counterexample is a fair lasso, or a finite run where there is no fairness and no deadlock."""
        promises = Promises(self._system, normal_form(negation(formula)))

        def find(limits: Limits) -> Finding:
            return satisfy(promises, limits, lambda: self.is_endless(limits.depth, budget))

        return self._answer(find, bound, budget, learnt)

    def no_fair_path(self, bound: int | None, budget: Budget, learnt: Learnt = _ignore) -> Answer:
        """The LTL formula FALSE, with a shortest fair lasso for its counterexample."""
        return self._answer(partial(fair_path, self._system), bound, budget, learnt)

    def ctl(
        self,
        formula: Formula[Term],
        bound: int | None,
        budget: Budget,
        learnt: Learnt = _ignore,
        witness: bool = False,
    ) -> Answer:
        """Compassion is ignored, as in NuSMV. With `witness`, a proof has a tree too, if runs show it."""

        def within(depth: int) -> Answer:
            return self._ctl(formula, self._limits(depth, bound, budget), learnt, witness)

        return _deepening(within, bound, learnt)

    def deadlock(self, bound: int | None, budget: Budget, learnt: Learnt = _ignore) -> Answer:
        """Violated, with a run, if a state with no successor is reachable."""
        if self._system.total:
            return _TOTAL
        from bmc.engines.smt.deadlock import find_deadlock

        # A certificate would be about the moves that were guessed. With none, ABC's word is not enough.
        def find(limits: Limits) -> Finding:
            return find_deadlock(self._system, replace(limits, abc=None))

        return replace(self._answer(find, bound, budget, learnt), certificate=None)

    def consistency(self, bound: int | None, budget: Budget, learnt: Learnt = _ignore) -> Answer:
        """Violated if there is "no initial state" or "no fair path", which is then the answer's method."""
        system = self._system
        start = reach(replace(system, trans=()), system.env.formula_manager.TRUE(), Limits(0, budget, 0))
        if start.run is None and start.doubt is None:
            return Answer(Verdict.VIOLATED, Scope.UNBOUNDED, "no initial state")
        if start.run and system.total and not system.has_fairness:
            return _TOTAL

        def within(depth: int) -> Answer:
            limits = replace(Limits(depth, budget).stretched(system), patience=self._patience)
            paths = fair_path(system, limits)
            if paths.run or (start.run and not paths.proof and self.is_endless(depth, budget)):
                return Answer(Verdict.HOLDS, Scope.UNBOUNDED, "a fair path")
            if paths.proof:
                return Answer(Verdict.VIOLATED, Scope.UNBOUNDED, "no fair path")
            return Answer(Verdict.UNKNOWN, Scope.BOUNDED, "no fair path was found, and none ruled out", depth)

        return _deepening(within, bound, learnt)

    def is_endless(self, bound: int, budget: Budget) -> bool:
        """Whether it can be shown that every finite run goes on to a fair path."""
        return not self._system.has_fairness and self._is_deadlock_free(bound, budget)

    def _is_deadlock_free(self, bound: int, budget: Budget) -> bool:
        if bound not in self._deadlock_free:
            self._deadlock_free[bound] = (
                Checker(self._system, self._patience).deadlock(bound, budget).is_proof
            )
        return self._deadlock_free[bound]

    def _limits(self, depth: int, bound: int | None, budget: Budget) -> Limits:
        """The limits for one depth. Spacer need not end, so it must not hold up a deepening search."""
        if bound is None and not is_finite(self._system):
            return Limits(depth, budget, min(self._patience, depth / DEFAULT_BOUND))
        return Limits(depth, budget, self._patience)

    def _ctl(self, formula: Formula[Term], limits: Limits, learnt: Learnt, witness: bool) -> Answer:
        from bmc.engines.smt.ctl import Branching

        system, bound = replace(self._system, compassion=()), limits.depth

        def endless() -> bool:
            return not self._system.justice and self._is_deadlock_free(bound, limits.budget)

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

    def _answer(
        self,
        find: Callable[[Limits], Finding],
        bound: int | None,
        budget: Budget,
        learnt: Learnt,
        extra: int = 0,
    ) -> Answer:
        """The runs that `find` looks for have `extra` transitions more than those that the bound counts."""
        standing = Answer(Verdict.UNKNOWN, Scope.BOUNDED, "no method decides it")

        def cleared(steps: int) -> None:
            nonlocal standing
            learnt(standing := Answer(Verdict.HOLDS, Scope.BOUNDED, "unrolling", steps - extra))

        longest = None if bound is None else bound + extra
        found = find(Limits(longest, budget, self._patience, cleared, self._methods, self._abc))
        if found.run:
            method = "IC3" if self._methods == "ic3" else "unrolling"
            return Answer(Verdict.VIOLATED, Scope.UNBOUNDED, method, runs=(found.run.of(self._system),))
        if found.proof:
            return Answer(
                Verdict.HOLDS, Scope.UNBOUNDED, found.proof.method, certificate=found.proof.certificate
            )
        return Answer(Verdict.UNKNOWN, Scope.BOUNDED, found.doubt, bound) if found.doubt else standing


def _deepening(ask: Callable[[int], Answer], bound: int | None, learnt: Learnt) -> Answer:
    """Ask at the bound or, with none, at ever larger depths until there is a verdict."""
    for depth in deepening(bound):
        if (answer := ask(depth)).verdict is not Verdict.UNKNOWN:
            break
        learnt(answer)
    return answer
