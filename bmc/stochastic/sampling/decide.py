"""Decide a property in the initial state by sequential acceptance sampling (Younes and Simmons, CAV 2002).

A true property is called violated with chance at most alpha, and a false one is said to hold with chance
at most beta, provided that no probability tested lies in its indifference region.
"""

from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from bmc.engines.budget import Budget, OutOfTime
from bmc.result import Result
from bmc.stochastic.options import DEFAULT_DELTA
from bmc.stochastic.sampling.batches import batches
from bmc.stochastic.sampling.findings import Findings, Run
from bmc.stochastic.sampling.sampler import Recipe, Sampler, consume
from bmc.stochastic.sampling.sprt import Wald, indifference, samples_for
from bmc.stochastic.semantics.expression import Valuation
from bmc.stochastic.semantics.formula import And, Formula, Not, Path, Probability, truth
from bmc.stochastic.semantics.system import UNDECIDED, YES, Batch


def decide(sampler: Sampler[Any], recipe: Recipe, budget: Budget) -> Result:
    options, formula = sampler.options, sampler.property.formula
    findings = Findings(sampler)
    decision = _Decision(sampler, recipe, budget, findings)
    alpha, beta = options.alpha - sampler.reserved, options.beta - sampler.reserved
    try:
        if isinstance(formula, Path):
            return decision.estimate(alpha)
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
            case Probability():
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

    def estimate(self, alpha: float) -> Result:
        total = samples_for(alpha, self.sampler.options.delta or DEFAULT_DELTA)
        run = Run(len(self.sampler.property.paths) - 1, total=total)
        with closing(self._batches(run)) as stream:
            for batch in stream:
                if batch.error:
                    raise batch.error
                run.samples += len(batch.outcomes)
                run.satisfied += batch.outcomes.count(YES)
                run.undecided += batch.outcomes.count(UNDECIDED)
                if run.undecided:
                    return self.findings.verdict(None, self.budget)
        return self.findings.estimate(alpha, self.budget)

    def _without_sampling(self, formula: Formula) -> bool | None:
        system = self.sampler.system
        return truth(formula, Valuation(system.values(system.initial)), lambda operator: None)

    def _test(self, operator: Probability, alpha: float, beta: float) -> bool | None:
        test = Wald(indifference(operator.threshold, self.sampler.options.delta), alpha, beta, drawn=True)
        run = Run(operator.number, operator.threshold, test)
        with closing(self._batches(run)) as stream:
            for batch in stream:
                over = consume(test, batch)
                run.samples, run.satisfied, run.undecided = test.samples, test.satisfied, test.undecided
                if over:
                    break
        return test.answer

    def _batches(self, run: Run) -> Generator[Batch, None, None]:
        self.findings.runs.append(run)
        with closing(batches(self.sampler, self.recipe, run.operator, run.total, self.budget)) as stream:
            for drawn in stream:
                run.look_for_examples(drawn.batch)
                self.findings.nested.update(drawn.nested)
                yield drawn.batch
                self.budget.progress(f"{run.samples:,} paths")
                self.budget.learnt(self.findings.unfinished())
