"""What unrolling can say of infinite traces, for a formula with alternation.

A player who wins although every open promise is read against them wins for good, provided that each run which
they chose goes on to a fair path. So that conclusion is drawn only for systems shown to have no deadlock and
no fairness, or for runs whose continuation was found. The halting semantics are used only once `halt` is
proved to freeze all that the formula reads. Beyond that, lassos of the outer runs are tried against all
inner runs.
"""

from collections.abc import Callable, Iterator
from functools import cached_property

from bmc.engines.answer import Run
from bmc.engines.budget import Budget
from bmc.engines.hyper.outcome import Outcome
from bmc.engines.hyper.refinement import last_step_with_partner, winning_run
from bmc.engines.smt.checker import Checker
from bmc.engines.smt.ltl import Limits, continuation, fair_lasso
from bmc.engines.unrolling import Inconclusive
from encoders.temporal.bounded import Semantics
from encoders.temporal.formula import Formula, Op, negation, normal_form, subformulas
from encoders.temporal.hyper import HyperFormula, pinned, substituted
from encoders.transition.monitors import primed

_SIDE_PATIENCE = 2.0
"""Seconds for a proof that is only a means to an answer."""


class Conclusions:
    def __init__(self, formula: HyperFormula, bound: int, budget: Budget) -> None:
        self._formula, self._bound, self._budget = formula, bound, budget
        self._limits = Limits(bound, budget, _SIDE_PATIENCE)

    def decide(self, learnt: Callable[[Outcome], None]) -> Outcome:
        standing = Outcome(None, f"unrolling to depth {self._bound} is inconclusive")
        try:
            for depth in _depths(self._bound):
                self._budget.progress(f"unrolled to depth {depth}")
                standing = self._at_depth(depth)
                if standing.won is not None:
                    return standing
                learnt(self._unless_eventual(standing))
        except Inconclusive as reason:
            standing = Outcome(None, str(reason))
        if len(self._formula.blocks) == 2:
            return self._by_lassos(standing)
        return self._unless_eventual(standing)

    def _unless_eventual(self, standing: Outcome) -> Outcome:
        """Withdraw a bounded pass of a formula with an eventuality, which only a lasso could refute."""
        if standing.clear is None or not self._has_eventuality:
            return standing
        reason = f"the first {standing.clear} steps decide nothing, but a run that loops might"
        return Outcome(None, reason, searched=standing.clear)

    @cached_property
    def _has_eventuality(self) -> bool:
        return any(part.op is Op.UNTIL for part in subformulas(normal_form(self._formula.body)))

    def _at_depth(self, depth: int) -> Outcome:
        formula = self._formula
        # The last block tries to make the matrix true, and is on the outer runs' side if the blocks are odd.
        pessimistic = Semantics.HPES if self._halts else Semantics.PES
        against = pessimistic if len(formula.blocks) % 2 else pessimistic.dual
        method = f"unrolling to depth {depth}"
        if (run := winning_run(formula, against, depth, self._budget)) is not None:
            if all(self._endless[2::2]) and (run := self._continued(run)):
                return self._won(method, run)
            return Outcome(
                None, f"{method} decides it only if the runs found go on fairly for ever", searched=depth
            )
        if not all(self._endless[1::2]):
            return Outcome(
                None, f"{method} is inconclusive, since a run may deadlock or be unfair", searched=depth
            )
        if winning_run(formula, against.dual, depth, self._budget) is None:
            return Outcome(False, method)
        return Outcome(None, "unrolling", clear=depth)

    def _won(self, method: str, run: Run) -> Outcome:
        formula = self._formula
        dies = last_step_with_partner(formula, run, self._budget) if len(formula.blocks) == 2 else None
        if run.loop is None and dies is not None:
            run = Run(run.steps[: dies + 1])
        return Outcome(True, method, run, dies)

    @cached_property
    def _endless(self) -> list[bool]:
        """For each block, whether every finite run goes on to a fair path."""
        return [
            Checker(s, _SIDE_PATIENCE).is_endless(self._bound, self._budget) for s in self._formula.systems
        ]

    @cached_property
    def _halts(self) -> bool:
        """Whether, once every trace has halted, they stay so and no atom changes."""
        formula, whole = self._formula, self._formula.whole
        if any(trace.halt is None for trace in formula.prefix):
            return False
        terms = whole.env.formula_manager
        same = terms.And(terms.Iff(term, primed(whole, term)) for term in (formula.halted, *formula.atoms))
        frozen = terms.Implies(formula.halted, same)
        return Checker(whole, _SIDE_PATIENCE).invariant(frozen, self._bound, self._budget).is_proof

    def _continued(self, run: Run) -> Run | None:
        """The outer runs' run, as long as it must be for a reader to confirm it without a solver."""
        outer = self._formula.systems[0]
        if outer.total and not outer.has_fairness and not self._halts:
            return run
        limits = self._limits.stretched(outer)
        return continuation(outer, run, limits).run or (run if self._endless[0] and not self._halts else None)

    def _by_lassos(self, standing: Outcome) -> Outcome:
        """Propose a lasso that beats the inner runs met so far, and look for a partner of it among all."""
        formula = self._formula
        outer, inner = formula.systems
        proposers, known = outer, list(formula.imitations())
        for _ in range(self._bound + 1):
            proposal = fair_lasso(proposers, negation(Formula(Op.OR, tuple(known))), self._limits)
            if proposal.run is None or proposal.run.loop is None:
                if proposal.proof:
                    return Outcome(False, f"{len(known)} partners and {proposal.proof.method}")
                return standing
            run = proposal.run
            facing, values = pinned(inner, outer.states, run.steps, proposal.run.loop)
            limits = Limits(self._bound + len(run.steps), self._budget, _SIDE_PATIENCE)
            answer = fair_lasso(facing, substituted(facing, formula.matrix, values), limits)
            if answer.run is None or answer.run.loop is None:
                if answer.proof:
                    return self._won(f"a lasso and {answer.proof.method}", run)
                break
            proposers, values = pinned(proposers, inner.states, answer.run.steps, answer.run.loop)
            known.append(substituted(proposers, formula.matrix, values))
        return self._unless_eventual(standing)


def _depths(bound: int) -> Iterator[int]:
    """Doubling, since each depth is solved afresh."""
    yield from (depth for power in range(bound.bit_length() + 1) if (depth := 1 << power >> 1) < bound)
    yield bound
