"""Decide that no run has a fault, an error over the limit, or an output outside its band.

Proofs and searches take turns, the cheapest first.
"""

import contextlib
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from fractions import Fraction
from functools import cached_property, partial
from typing import TYPE_CHECKING

from bmc.certificates.ranges import lifting
from bmc.certificates.ranges.certificate import Certificate
from bmc.certificates.ranges.clocks import period
from bmc.controller.firmware.explain import results
from bmc.controller.firmware.explain.advice import drifts
from bmc.controller.firmware.options import FirmwareOptions
from bmc.controller.firmware.proof.prover import Prover
from bmc.controller.firmware.proof.stimuli import Stimuli
from bmc.controller.firmware.properties import states
from bmc.controller.firmware.question import ASSERTION, ERROR, OVERFLOW, Question
from bmc.controller.search.deep import DEEPEST, WORK, Best, deep_search
from bmc.controller.semantics.balls import Imprecise
from bmc.controller.semantics.goals import Faults, run_for
from bmc.controller.semantics.run import Run
from bmc.engines.budget import Budget, OutOfTime
from bmc.result import Result, Verdict
from encoders.controller.domains.intervals import Interval, hull, is_bounded

if TYPE_CHECKING:
    from bmc.certificates import inductive

_GLANCE = 128
"""Samples, in the first search."""
_PATIENCE = 3600.0
_BEAM_WORK = 3e8


class Safety:
    def __init__(self, question: Question, options: FirmwareOptions, budget: Budget) -> None:
        self._question, self._options, self._budget = question, options, budget
        self._best = Best(question.datapath, question.goal)
        self._provers = {False: Prover(question.claim())}
        self._longest = options.bound or DEEPEST
        self._has_searched = False
        self._clear = 0
        """The samples within which no run violates the property."""

    def decide(self) -> Result:
        if self._question.name == ERROR and self._question.limit is None:
            return self._measure()
        for share, stage in self._stages():
            result = None
            with contextlib.suppress(OutOfTime):
                result = stage(self._budget.part(share * min(self._budget.remaining(), _PATIENCE)))
            if (found := self._best.found) is not None:
                return results.violated(self._question, self._shortened(found), self._options, self._budget)
            if result is not None:
                return result
            self._budget.learnt(self._undecided())
            self._budget.check()
        return self._undecided()

    def _shortened(self, run: Run) -> Run:
        """Often only the last few inputs of a run that was found at random matter."""
        goal, length = self._question.goal, 1
        while length <= min(len(run) // 2, _GLANCE):
            with contextlib.suppress(Imprecise):
                short = run_for(goal, run.datapath, run.inputs[-length:])
                if (last := goal.first(short)) is not None:
                    return short.until(last)
            length *= 2
        return run

    def _stages(self) -> Iterator[tuple[float, Callable[[Budget], Result | None]]]:
        """Each with its share of the time. Those that count their own work may take it all."""
        may_search, can_wrap = self._options.engine != "smt", self._question.can_wrap
        yield 1 / 3, partial(self._prove, False, None)
        if may_search:
            yield math.inf, partial(self._search, WORK / 30, _GLANCE)
        yield 1 / 15, partial(self._prove, False, False)
        if may_search:
            yield math.inf, self._by_states
            yield math.inf, partial(self._search, WORK / 4, DEEPEST)
        yield 1 / 30, partial(self._unroll, 3)
        yield 1 / 3, self._by_periods
        if may_search:
            yield 1 / 4, self._by_polytope
            yield math.inf, partial(self._search, WORK, DEEPEST)
        yield 1 / 6, partial(self._prove, False, True)
        for exact in (False, True) if can_wrap else ():
            yield 1 / 6, partial(self._prove, True, exact)
        yield 1 / 4 if may_search else 1, partial(self._unroll, self._options.depth)
        if may_search:
            yield 1 / 2, partial(self._search, 10 * WORK, 8 * DEEPEST)
        if self._prover(False).was_cut_short:
            yield math.inf, partial(self._prove, False, False)

    def _by_states(self, budget: Budget) -> Result | None:
        found = states.explore(self._question, budget)
        if isinstance(found, int):
            result = results.holds(self._question, (0, 0), {"method": states.METHOD})
            return replace(result, notes=[f"All {found:,} states that can be reached were visited."])
        if found is not None and len(found) <= (self._options.bound or len(found)):
            self._best.offer([found], budget)
        return None

    def _by_periods(self, budget: Budget) -> Result | None:
        """For code in which a counter runs a filter at a lower rate, or clears it."""
        claim = self._provers[False].claim
        samples = period(claim.datapath)
        if not 1 < samples <= lifting.MAX_NODES // (len(claim.datapath.nodes) + 1):
            return None
        prover = Prover(lifting.lifted(claim, samples))
        if prover.by_ranges(budget) is None:
            return None
        return results.proved_by_periods(self._question, prover.best, samples)

    def _by_polytope(self, budget: Budget) -> Result | None:
        """For a loop in which clamps act, or a plant."""
        from bmc.certificates import inductive
        from bmc.controller.firmware.properties.polytopes import polytope_claim
        from bmc.controller.invariants.prove import MAX_NODES, MAX_STATES, prove
        from bmc.controller.search.extremes import Extremes

        question, datapath = self._question, self._question.datapath
        if not 0 < len(datapath.delays) <= MAX_STATES or len(datapath.nodes) > MAX_NODES:
            return None
        extremes = Extremes(datapath, question.goal)
        samples = min(self._longest, max(20, int(_BEAM_WORK / extremes.cost)))
        if self._best.offer([extremes.search(samples, budget)], budget):
            return None
        claim = polytope_claim(question)
        goal = Faults(frozenset(claim.faults)) if question.name in (OVERFLOW, ASSERTION) else question.goal
        found = prove(datapath, goal, extremes.cloud, budget)
        if found is None or not inductive.check(datapath, found.certificate, claim, budget).reproduced:
            return None
        return results.holds(question, _reach(found.claim), found.certificate)

    def _prover(self, wraps: bool) -> Prover:
        if wraps not in self._provers:
            self._provers[wraps] = Prover(self._question.claim(wraps))
        return self._provers[wraps]

    def _certificate(self, wraps: bool, exact: bool | None, budget: Budget) -> Certificate | None:
        """With None for `exact`, no solver is used."""
        prover = self._prover(wraps)
        return prover.by_ranges(budget) if exact is None else prover.by_solver(budget, exact)

    def _prove(self, wraps: bool, exact: bool | None, budget: Budget) -> Result | None:
        budget.progress("looking for ranges that hold for all time")
        if self._best.found is not None or self._certificate(wraps, exact, budget) is None:
            return None
        return results.proved(self._question, self._provers[wraps].best, wraps)

    def _search(self, work: float, longest: int, budget: Budget) -> None:
        self._has_searched = longest >= DEEPEST
        longest = min(longest, self._options.bound or longest)
        if not deep_search(self._best, budget, work, longest):
            hints = [hint for prover in self._provers.values() for hint in prover.hints]
            self._best.offer(Stimuli(self._question.datapath, hints).of(work / 2, longest), budget)

    def _unroll(self, depth: int, budget: Budget) -> Result | None:
        from bmc.controller.firmware.proof.unrolling import Unrolling, on_bits

        question, depth = self._question, min(depth, self._longest)
        unrolling = Unrolling(self._prover(question.can_wrap).claim, exact=True)
        is_on_bits = question.name in (OVERFLOW, ASSERTION) and question.datapath.is_integral
        while unrolling.depth < depth:
            budget.progress(f"unrolling {unrolling.depth + 1} samples")
            guess = unrolling.deepen(budget, budget.remaining() / 3)
            if guess is not None and self._best.offer([guess], budget):
                return None
            is_clear = unrolling.is_clear
            if not is_clear and is_on_bits:
                answer = on_bits(question.datapath, unrolling.depth, budget, budget.remaining() / 2)
                if not isinstance(answer, bool) and self._best.offer([answer], budget):
                    return None
                is_clear = answer is True
            self._clear = max(self._clear, unrolling.depth * is_clear)
        return None

    def _undecided(self) -> Result:
        question, check = self._question, self._provers[False].best
        result = results.undecided(question, check, self._best.run, self._clear, self._options)
        if question.name != OVERFLOW or result.verdict is not Verdict.UNKNOWN or not self._has_searched:
            return result
        return replace(result, notes=[*self._drifts, *result.notes])

    @cached_property
    def _drifts(self) -> list[str]:
        doubts = [name for name in self._provers[False].best.faults if name in self._question.hazards]
        return drifts(self._question, doubts)

    @cached_property
    def _proved_error(self) -> tuple[Fraction, bool] | None:
        """The least bound that is found on the error, and whether integers wrap under it."""
        for wraps in (False, True)[: 1 + self._question.can_wrap]:
            with contextlib.suppress(OutOfTime):
                budget = self._budget.part(self._budget.remaining() / 4)
                if self._certificate(wraps, None, budget) or self._certificate(wraps, False, budget):
                    check = self._provers[wraps].best
                    if is_bounded(span := hull(check.spans.values[name] for name in check.claim.bands)):
                        return Fraction(max(map(abs, span))), wraps
        return None

    def _measure(self) -> Result:
        proved = self._proved_error
        with contextlib.suppress(OutOfTime):
            work = WORK / (10 if proved else 1)
            self._search(work, 2048 if proved else DEEPEST, self._budget.part(self._budget.remaining() / 2))
        check = self._provers[proved[1]].best if proved else None
        return results.measured(self._question, self._best.run, check, bool(proved and proved[1]))


def _reach(claim: "inductive.Claim") -> Interval:
    """Of the error or the output that a claim bounds."""
    return hull([(low, high) for _, low, high in claim.bands] or [(0, claim.error or 0)])
