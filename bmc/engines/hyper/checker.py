"""HyperLTL with any quantifier prefix, on infinite traces and under the bounded semantics.

Without alternation a formula is LTL on the systems side by side. A verdict is always about infinite traces;
the value under a bounded semantics is given beside it, and is not a verdict.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

from bmc.engines.answer import Answer
from bmc.engines.budget import Budget
from bmc.engines.hyper.outcome import Outcome
from bmc.engines.schedule import deepening, finishing, first_of
from bmc.result import Scope, Verdict
from encoders.temporal.bounded import Semantics, accepting, bounded_goal
from encoders.temporal.formula import negation
from encoders.temporal.hyper import HyperFormula
from encoders.transition.structure import is_finite

if TYPE_CHECKING:
    from bmc.engines.hyper.inclusion import Inclusion

_UNDECIDED = "not decided on infinite traces; without --semantics, the search goes on for longer"


@dataclass(frozen=True)
class HyperAnswer(Answer):
    """`runs` are those of the leading block: the counterexample of a forall, or the witness of an exists."""

    dies: int | None = None
    """The step of those runs at which the last candidate of the second block fails."""
    bounded: bool | None = None
    """The formula as written, under the semantics that was asked for."""


Learnt = Callable[[HyperAnswer], None]


def _ignore(_: HyperAnswer) -> None:
    pass


class Checker:
    """Each method may raise `OutOfTime`, and tells `learnt` of the answers that stand meanwhile."""

    def __init__(self, formula: HyperFormula, interleave: bool = False) -> None:
        """With `interleave`, BDDs keep each variable beside its copies, and a strategy is sought first."""
        self._given, self._formula, self._interleave = formula, formula.over_states(), interleave
        self._alternates = len(formula.blocks) > 1

    def smt(
        self, bound: int | None, budget: Budget, semantics: Semantics | None = None, learnt: Learnt = _ignore
    ) -> HyperAnswer:
        """Decide the formula by unrolling. With no bound, go deeper for as long as more depth could help."""
        if bound is None and not self._alternates:
            return self._by_self_composition(None, learnt, budget)
        if semantics is None or bound is None:
            for depth in deepening(bound):
                answer = self._by_smt(depth, learnt, budget)
                if answer.scope is Scope.UNBOUNDED or answer.depth is None:
                    break
                learnt(answer)
            return answer
        semantics = self._effective(semantics)
        value = partial(self._bounded_by_smt, semantics, bound)
        return self._with_value(partial(self._by_smt, bound, _ignore), value, semantics, budget, learnt)

    def bdd(
        self, budget: Budget, bound: int = 0, semantics: Semantics | None = None, learnt: Learnt = _ignore
    ) -> HyperAnswer:
        """Decide the formula with BDDs. The bound only serves its value under `semantics`."""
        from bmc.engines.bdd.manager import TOO_LARGE, Full

        if not is_finite(self._formula.whole):
            return HyperAnswer(Verdict.UNKNOWN, Scope.UNBOUNDED, "BDDs cannot hold integer or real variables")
        try:
            if semantics is None:
                return self._by_bdds(budget)
            semantics = self._effective(semantics)
            evaluate = self._bounded_by_bdds if len(self._formula.blocks) == 2 else self._bounded_by_smt
            return self._with_value(
                self._by_bdds, partial(evaluate, semantics, bound), semantics, budget, learnt
            )
        except Full:
            self.__dict__.pop("_inclusion", None)
            return HyperAnswer(Verdict.UNKNOWN, Scope.UNBOUNDED, TOO_LARGE)

    def _with_value(
        self,
        decide: Callable[[Budget], HyperAnswer],
        evaluate: Callable[[Budget], bool | None],
        semantics: Semantics,
        budget: Budget,
        learnt: Learnt,
    ) -> HyperAnswer:
        """The verdict, with the formula's value under a bounded semantics. The two searches take turns.

        Either can be far the easier, and a verdict may imply the value. Once the value is known, the search
        for a verdict goes on only if that value is conclusive for infinite traces, so that a verdict is near.
        """
        ways: list[Callable[[Budget], HyperAnswer | bool | None]] = [decide, evaluate]
        answer, value = HyperAnswer(Verdict.UNKNOWN, Scope.BOUNDED, _UNDECIDED), None
        for _, found in finishing(ways, budget):
            if isinstance(found, HyperAnswer):
                answer = found
                value = self._implied(answer, semantics) if value is None else value
                if value is not None:
                    break
                if answer.scope is Scope.UNBOUNDED:
                    learnt(answer)
            elif (value := found) is not None:
                if value == semantics.optimistic:
                    break
                learnt(replace(answer, bounded=value))
        return replace(answer, bounded=value)

    def _implied(self, answer: Answer, semantics: Semantics) -> bool | None:
        """The bounded value that a verdict implies, if any.

        Without deadlocks and fairness, a true formula is true optimistically, and a false one is false
        pessimistically.
        """
        whole = self._formula.whole
        if not whole.total or whole.has_fairness or semantics.halting or answer.scope is not Scope.UNBOUNDED:
            return None
        return (
            semantics.optimistic
            if answer.verdict is (Verdict.HOLDS if semantics.optimistic else Verdict.VIOLATED)
            else None
        )

    def _by_smt(self, bound: int, learnt: Learnt, budget: Budget) -> HyperAnswer:
        if self._alternates:
            from bmc.engines.hyper.unbounded import Conclusions

            conclusions = Conclusions(self._formula, bound, budget)
            return self._answer(conclusions.decide(lambda outcome: learnt(self._answer(outcome))))
        return self._by_self_composition(bound, learnt, budget)

    def _by_self_composition(self, bound: int | None, learnt: Learnt, budget: Budget) -> HyperAnswer:
        from bmc.engines.smt.checker import Checker as SmtChecker

        # Inputs can stay inputs here, which keeps what is known of deadlocks.
        checker, claim = SmtChecker(self._given.whole), negation(self._given.matrix)
        return self._linear(checker.ltl(claim, bound, budget, lambda answer: learnt(self._linear(answer))))

    def _by_bdds(self, budget: Budget) -> HyperAnswer:
        if not self._alternates:
            from bmc.engines.bdd.checker import Checker as BddChecker

            checker = BddChecker(replace(self._given.whole, order=self._order))
            return self._linear(checker.ltl(negation(self._given.matrix), budget))
        inclusion = self._inclusion
        methods = [inclusion.by_subsets, inclusion.by_strategy]
        if self._interleave or inclusion.prefers_strategy(budget):
            methods.reverse()
        return self._answer(first_of(methods, lambda outcome: outcome.won is not None, budget))

    @cached_property
    def _inclusion(self) -> "Inclusion":
        from bmc.engines.hyper.inclusion import Inclusion

        return Inclusion(self._formula, self._order)

    @cached_property
    def _order(self) -> tuple[str, ...]:
        from bmc.engines.hyper.order import interleaved

        return interleaved(self._given) if self._interleave else ()

    def _bounded_by_bdds(self, semantics: Semantics, bound: int, budget: Budget) -> bool:
        return self._truth(self._inclusion.bounded(self._of_matrix(semantics), bound, budget))

    def _bounded_by_smt(self, semantics: Semantics, bound: int, budget: Budget) -> bool | None:
        """The formula's value under a bounded semantics, or None if the solver gives up."""
        from bmc.engines.smt.ltl import Limits, reach
        from bmc.engines.unrolling import Inconclusive

        formula, semantics = self._formula, self._of_matrix(semantics)
        if not self._alternates:
            automaton = formula.automaton(formula.matrix)
            goal = bounded_goal(
                formula.whole, automaton, accepting(automaton, semantics, formula.halted), bound
            )
            found = reach(goal.system, goal.target, Limits(bound, budget, 0), clear=bound)
            return None if found.doubt else self._truth(found.run is not None)
        from bmc.engines.hyper.refinement import winning_run

        try:
            return self._truth(winning_run(formula, semantics, bound, budget) is not None)
        except Inconclusive:
            return None

    def _effective(self, semantics: Semantics) -> Semantics:
        never_halts = any(trace.halt is None for trace in self._formula.prefix)
        return Semantics(semantics.removeprefix("h")) if never_halts else semantics

    def _of_matrix(self, semantics: Semantics) -> Semantics:
        return semantics.dual if self._formula.prefix[-1].universal else semantics

    def _truth(self, won: bool) -> bool:
        return won != self._formula.prefix[0].universal

    def _linear(self, answer: Answer) -> HyperAnswer:
        """The answer for an alternation-free formula, from the LTL check that no run satisfies its matrix."""
        if answer.verdict is Verdict.UNKNOWN:
            return HyperAnswer(Verdict.UNKNOWN, answer.scope, answer.method, answer.depth)
        if answer.scope is Scope.BOUNDED:
            return self._answer(Outcome(None, answer.method, clear=answer.depth))
        method = f"self-composition, {answer.method}" if self._formula.prefix[1:] else answer.method
        return self._answer(Outcome(bool(answer.runs), method, answer.runs[0] if answer.runs else None))

    def _answer(self, outcome: Outcome) -> HyperAnswer:
        if outcome.won is not None:
            outer = self._formula.blocks[0]
            runs = tuple(outcome.run.of(trace.system) for trace in outer) if outcome.run else ()
            verdict = Verdict.HOLDS if self._truth(outcome.won) else Verdict.VIOLATED
            return HyperAnswer(verdict, Scope.UNBOUNDED, outcome.method, runs=runs, dies=outcome.dies)
        if outcome.clear is None:
            return HyperAnswer(Verdict.UNKNOWN, Scope.BOUNDED, outcome.method, outcome.searched)
        if self._formula.prefix[0].universal:
            return HyperAnswer(Verdict.HOLDS, Scope.BOUNDED, outcome.method, outcome.clear)
        reason = f"no witness was found within {outcome.clear} steps, and none ruled out"
        return HyperAnswer(Verdict.UNKNOWN, Scope.BOUNDED, reason, outcome.clear)
