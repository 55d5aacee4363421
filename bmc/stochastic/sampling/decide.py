"""Decide a property in the initial state by sequential acceptance sampling (Younes and Simmons, CAV 2002).

A true property is called violated with chance at most alpha, and a false one is said to hold with chance
at most beta, provided that no probability tested lies in its indifference region.
"""

import math
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from bmc.engines.budget import Budget, OutOfTime
from bmc.result import Result
from bmc.stochastic.kernel.native import CompiledModel
from bmc.stochastic.options import DEFAULT_DELTA
from bmc.stochastic.sampling.batches import batches
from bmc.stochastic.sampling.confidence import binomial_interval, samples_for
from bmc.stochastic.sampling.estimate import Interval, RewardTally, Tally
from bmc.stochastic.sampling.findings import Findings, Run
from bmc.stochastic.sampling.sampler import Recipe, Sampler, consume
from bmc.stochastic.sampling.sprt import Search, Wald, indifference
from bmc.stochastic.semantics.expression import Valuation
from bmc.stochastic.semantics.formula import And, Formula, Not, Reward, Threshold, is_nested, truth
from bmc.stochastic.semantics.system import Batch

_SEARCH = 48  # Batches, which come to a second or two.
_RARE = 10
"""An event is rare if fewer paths than this show it, among as many as the default delta needs."""
_RARE_THRESHOLD = 1e-5
_SPLITTING_SHARE = 0.1  # Of alpha.
_DEFAULT_RELATIVE_ERROR = {"probability": 0.1, "reward": 0.01}
_SECONDS_TO_SPLIT_UNASKED = 10


def decide(sampler: Sampler[Any], recipe: Recipe, budget: Budget) -> Result:
    options, formula = sampler.options, sampler.property.formula
    findings = Findings(sampler)
    decision = _Decision(sampler, recipe, budget, findings)
    alpha, beta = options.alpha - sampler.reserved, options.beta - sampler.reserved
    try:
        if formula is None:
            return findings.estimate(decision.estimate(alpha), budget)
        return findings.verdict(decision.answer(formula, alpha, beta), budget)
    except OutOfTime:
        return findings.unfinished(f"out of time after {options.timeout:g} s; ")


@dataclass(frozen=True)
class _Decision:
    sampler: Sampler[Any]
    recipe: Recipe
    budget: Budget
    findings: Findings

    def answer(self, formula: Formula, alpha: float, beta: float) -> bool | None:
        """`alpha` bounds the chance of a wrong False, and `beta` that of a wrong True."""
        if (free := self._without_sampling(formula)) is not None:
            return free
        match formula:
            case Threshold():
                return self._test(formula, alpha, beta)
            case Not(operand):
                found = self.answer(operand, beta, alpha)
                return None if found is None else not found
            case And(operands):
                # A true conjunction is lost if any test errs; a false one passes only if one given test does.
                sampled = [operand for operand in operands if self._without_sampling(operand) is None]
                known: bool | None = True
                for operand in sampled:
                    if (found := self.answer(operand, alpha / len(sampled), beta)) is False:
                        return False
                    known = known and found
                return known
        raise AssertionError("an expression needs no sampling")

    def estimate(self, alpha: float) -> bool:
        """Whether the interval of the last run became as narrow as was asked."""
        number = len(self.sampler.property.quantities) - 1
        if isinstance(reward := self.sampler.property.quantities[number], Reward):
            run = Run(number, tally := RewardTally(reward, self.sampler, number, self.budget))
            return self._watch(run, alpha, lambda found: self._pins_down(found, tally.span))
        run, options = Run(number, Tally()), self.sampler.options
        delta, relative = options.delta, options.relative_error
        splits = self._can_split(number) and (relative is not None or delta is None)
        planned = samples_for(alpha * (1 - _SPLITTING_SHARE), delta or DEFAULT_DELTA)

        def is_narrow(found: Interval) -> bool:
            if delta or relative:
                return found.reach <= min(delta or 1, relative * found.estimate if relative else 1)
            # Unasked, a probability near 0 or 1 is followed further than the default delta needs.
            close = _DEFAULT_RELATIVE_ERROR["probability"] * min(found.estimate, 1 - found.estimate)
            return found.reach <= (DEFAULT_DELTA if run.samples >= planned else min(DEFAULT_DELTA, close))

        def enough(found: Interval) -> bool:
            nonlocal splits
            if splits and run.samples >= planned and run.tally.satisfied < _RARE:
                splits = False
                if self._narrowed(run, found, alpha):
                    return True
            return is_narrow(found)

        return self._watch(run, alpha * (1 - _SPLITTING_SHARE), enough, planned)

    def _narrowed(self, run: Run, plain: Interval, alpha: float) -> bool:
        """Whether splitting gave an interval that is narrow enough, or the best there was time for."""
        relative, budget = self.sampler.options.relative_error, self.budget
        if relative is None:
            budget = budget.part(min(_SECONDS_TO_SPLIT_UNASKED, budget.remaining() / 2))
        share = relative or _DEFAULT_RELATIVE_ERROR["probability"]
        try:
            done = self._split(run, alpha, lambda found: found.reach <= share * found.estimate, budget)
        except OutOfTime:
            self.budget.check()
            done, run.splitting_ran_out = run.split is not None, True
        # Plain paths that reached the target far more often have found a way that the levels miss.
        least = binomial_interval(run.tally.satisfied, run.samples, 1e-9)[0]
        if not (done and run.interval and run.interval.high >= least):
            run.interval, run.split = plain, None
        return run.split is not None

    def _pins_down(self, found: Interval, span: float) -> bool:
        """Whether a reward is known well enough. If it has no upper bound, the lower one must be near."""
        options = self.sampler.options
        reach = found.reach if span < math.inf else found.estimate - found.low
        wanted = [options.delta, options.relative_error and options.relative_error * found.estimate]
        usual = max(_DEFAULT_RELATIVE_ERROR["reward"] * found.estimate, 1e-5 * span if span < math.inf else 0)
        return found.low == math.inf or reach <= min(
            (each for each in wanted if each is not None), default=usual
        )

    def _without_sampling(self, formula: Formula) -> bool | None:
        system = self.sampler.system
        return truth(formula, Valuation(system.values(system.initial)), lambda operator: None)

    def _test(self, operator: Threshold, alpha: float, beta: float) -> bool | None:
        bound, number, delta = operator.bound, operator.number, self.sampler.options.delta

        def side(found: Interval) -> bool | None:
            return True if found.low > bound else False if found.high < bound else None

        if isinstance(reward := operator.quantity, Reward):
            run = Run(number, tally := RewardTally(reward, self.sampler, number, self.budget), operator)
            self._watch(
                run,
                min(alpha, beta),
                lambda found: side(found) is not None or self._pins_down(found, tally.span),
            )
            run.answer = side(run.interval) if run.interval else None
            return run.answer
        splits = 0 < bound < _RARE_THRESHOLD and delta is None and self._can_split(number)
        test: Wald | Search = Search(bound == 0, _SEARCH)
        if not operator.is_qualitative:
            share = 1 - _SPLITTING_SHARE * splits
            test = Wald(indifference(bound, delta), alpha * share, beta * share, drawn=True)
        run, tie = Run(number, test, operator), _DEFAULT_RELATIVE_ERROR["probability"] * bound

        def enough(found: Interval) -> bool:
            return side(found) is not None or found.reach <= tie / 2

        with closing(self._batches(run)) as stream:
            for count, batch in enumerate(stream):
                if consume(test, batch):
                    break
                if splits and count == _SEARCH:
                    if self._split(run, min(alpha, beta), enough, self.budget) and run.interval:
                        run.answer = side(run.interval)
                        return run.answer
                    run.interval = run.split = None
        run.answer = test.answer
        return run.answer

    def _watch(
        self, run: Run, alpha: float, enough: Callable[[Interval], bool], planned: int = 2**14
    ) -> bool:
        assert isinstance(run.tally, Tally)
        with closing(self._batches(run, planned)) as stream:
            for found in run.tally.watch(stream, alpha, planned):
                run.interval = found
                if enough(found):
                    return True
        run.interval = None
        return False

    def _can_split(self, number: int) -> bool:
        system, path = self.sampler.system, self.sampler.property.path(number)
        return isinstance(system, CompiledModel) and not (
            system.model.timed or path.negated or is_nested(path)
        )

    def _split(self, run: Run, alpha: float, enough: Callable[[Interval], bool], budget: Budget) -> bool:
        from bmc.stochastic.sampling.splitting import Splitting

        system = self.sampler.system
        assert isinstance(system, CompiledModel)
        splitting = Splitting(
            system, self.sampler.property.path(run.operator), self.sampler.options.seed, budget
        )
        for found in splitting.intervals(alpha * _SPLITTING_SHARE):
            run.interval = found
            run.split = splitting.runs, splitting.levels, splitting.samples
            if enough(run.interval):
                return True
            self.budget.learnt(self.findings.unfinished())
        return False

    def _batches(self, run: Run, cut: int = 0) -> Generator[Batch, None, None]:
        self.findings.runs.append(run)
        with closing(batches(self.sampler, self.recipe, run.operator, cut, self.budget)) as stream:
            for drawn in stream:
                run.look_for_examples(drawn.batch)
                self.findings.nested.update(drawn.nested)
                yield drawn.batch
                self.budget.progress(f"{run.samples:,} paths")
                self.budget.learnt(self.findings.unfinished())
