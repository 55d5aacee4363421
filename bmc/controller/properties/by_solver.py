"""Error and overflow under `--engine smt`: every verdict is a solver's, on a formula in exact numbers.

First comes the proof over the reals. Where it fails, the bit-exact formula decides, at ever longer bounds.
"""

import itertools
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from typing import Any

from bmc.certificates.controller.responses import Claim
from bmc.controller.analysis.exact import ExactProof, prove
from bmc.controller.explain import faults
from bmc.controller.properties.bracket import Bracket
from bmc.controller.properties.problem import Portfolio, Problem, deepened, deepening
from bmc.controller.semantics.run import Run
from bmc.engines.budget import Budget
from bmc.result import Result, Scope, Verdict
from encoders.controller.queries import error_query, overflow_query


def overflow(problem: Problem, budget: Budget) -> Result:
    claim = Claim(faults=problem.datapath.by_name)
    if _is_confirmed(problem, proof := prove(problem.datapath, claim, None, budget), budget):
        summary = "for all time, every value fits"
        return Result(faults.NAME, Verdict.HOLDS, Scope.UNBOUNDED, summary, certificate=proof.certificate)
    return _bounded(problem, _overflow_within, budget)


def error(problem: Problem, budget: Budget) -> Result:
    limit = problem.model.error_limit
    forever = prove(problem.datapath, Claim(error=limit or Fraction(0)), None, budget)
    if limit is not None and _is_confirmed(problem, forever, budget):
        bracket = Bracket(problem)
        bracket.lower(forever.error, None, forever.certificate)
        return bracket.result()

    def within(bounded: Problem, budget: Budget) -> Result:
        bracket = Bracket(bounded)
        bracket.lower(forever.error, None)
        return error_within(bounded, bracket, budget)

    return within(problem, budget) if limit is None else _bounded(problem, within, budget)


def _bounded(problem: Problem, check: Callable[[Problem, Budget], Result], budget: Budget) -> Result:
    return deepened(problem, check, budget) if problem.all_time else check(problem, budget)


def _is_confirmed(problem: Problem, proof: ExactProof, budget: Budget) -> bool:
    if proof.finding.failure is None:
        problem.confirm(proof.finding.obligations, budget)
    return proof.finding.failure is None


def _overflow_within(problem: Problem, budget: Budget) -> Result:
    datapath, samples = problem.datapath, problem.samples
    holds = Result(faults.NAME, Verdict.HOLDS, Scope.BOUNDED, "no input makes a value overflow", samples)
    holds = replace(holds, scope=Scope.UNBOUNDED, bound=None) if problem.forgets_within(samples) else holds
    if _is_confirmed(
        problem, proof := prove(datapath, Claim(faults=datapath.by_name), samples, budget), budget
    ):
        return holds
    portfolio = Portfolio(
        problem,
        deepening(1, samples),
        lambda theory, k: overflow_query(datapath, theory, k, proof.before_overflow),
    )
    for seconds in (4.0**power for power in itertools.count(-1)):
        for solved in portfolio.round(seconds, budget):
            if solved.values is not None and (
                fault := (run := Run(datapath, solved.query.stimulus(solved.values))).first_fault
            ):
                return faults.overflow_result(run.until(fault[0]), samples, whole=True)
            if solved.values is None and solved.key == samples:
                return holds
        if not portfolio.is_alive():
            break
    return Result(faults.NAME, Verdict.UNKNOWN, Scope.BOUNDED, portfolio.reason, samples)


def error_within(problem: Problem, bracket: Bracket, budget: Budget) -> Result:
    datapath, samples = problem.datapath, problem.samples
    proof = prove(datapath, Claim(error=bracket.limit or Fraction(0)), samples, budget)
    if bracket.limit is not None:
        _is_confirmed(problem, proof, budget)
    bracket.lower(proof.error, samples)
    # With no limit, any run near the bound will do to show.
    limit = (bracket.within_bound or Fraction(0)) / 8 if bracket.limit is None else bracket.limit
    keys = deepening(1, samples) if datapath.can_idle else range(1, samples + 1)

    def queries(exactly: bool) -> Portfolio:
        def build(theory: Any, k: int) -> Any:
            return error_query(datapath, theory, [k - 1], limit / problem.step, proof.ranges, exactly)

        return Portfolio(problem, keys, build, with_ideal=True)

    portfolio = queries(False)
    for seconds in (4.0**power for power in itertools.count(-1)):
        if bracket.is_decided() and (bracket.limit is not None or seconds >= 1):
            break
        budget.learnt(bracket.result())
        for solved in portfolio.round(seconds, budget):
            if solved.values is not None:
                bracket.offer([solved.query.stimulus(solved.values)], budget)
                # Should the solution only come close, the ideal system's weights are needed in full.
                portfolio = queries(True)
                break
            if datapath.can_idle and solved.key == samples:
                portfolio.open.clear()
        if not portfolio.open:
            bracket.lower(limit, samples)
        elif not portfolio.is_alive() and not bracket.is_decided():
            return bracket.result(portfolio.reason)
    return bracket.result()
