"""`overflow`: proved over the reals, refuted by search, and otherwise settled exactly."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from bmc.controller.analysis.bounds import Bounds
from bmc.controller.analysis.envelope import SIGNS
from bmc.controller.analysis.response import Floats
from bmc.controller.explain import advice
from bmc.controller.explain.charts import overflow_chart
from bmc.controller.explain.numbers import brief, digits_to_part, exact, up
from bmc.controller.explain.runs import Run
from bmc.controller.properties.problem import Portfolio, Problem, deepening
from bmc.engines.budget import Budget
from bmc.phrases import listed
from bmc.result import Result, Scope, Verdict
from encoders.controller.simulate import Stimulus

NAME = "overflow"
BASE_WORK = 2e7
"""Of a first search, in units of `Lanes.cost`: some hundredths of a second."""


@dataclass(frozen=True)
class Target:
    """A sum that may overflow on one side, and the samples at which it may."""

    row: int
    side: int
    threshold: float
    samples: list[int]
    worst: int
    """The earliest at which it comes about as far as it ever does."""

    def objective(self, problem: Problem, sample: int) -> Floats:
        return SIGNS[self.side] * problem.analysis.responses.sums.values[: sample + 1, self.row]


def targets(problem: Problem) -> list[Target]:
    """The likeliest first."""
    analysis, found = problem.analysis, []
    for probe, side in analysis.bounded.before_overflow.possible_overflows:
        row, threshold = analysis.rows[probe.key], float(analysis.finder.gauges[probe.key].threshold(side))
        ceilings = analysis.bounded.envelope.ceilings[: len(analysis.responses.sums.values), row, side]
        # The margin makes up for the threshold's rounding.
        samples = np.flatnonzero(ceilings >= threshold - abs(threshold) * 1e-15).tolist()
        if samples:
            usable = np.where(np.isfinite(ceilings), ceilings, -np.inf)
            worst = max(samples[0], int((usable >= usable.max() - 1e-7 * abs(usable.max())).argmax()))
            found.append((ceilings[worst] / max(threshold, 1), Target(row, side, threshold, samples, worst)))
    return [target for _, target in sorted(found, key=lambda pair: (pair[1].samples[0], -pair[0]))]


def check(problem: Problem, budget: Budget) -> Result:
    analysis = problem.analysis
    for bounds in (analysis.unbounded, analysis.bounded):
        obligations = None if bounds.before_overflow.possible_overflows else bounds.overflow_obligations()
        if obligations is not None:
            problem.confirm(obligations, budget)
            return _holds(problem, bounds is analysis.unbounded, _fullest(problem, bounds))
    budget.learnt(_unknown(problem, ""))
    for stimulus in _attempts(problem, budget):
        if stimulus is None:
            return _holds(problem, False, "no input makes a value overflow")
        if isinstance(stimulus, str):
            return _unknown(problem, stimulus)
        if (run := Run(problem.datapath, stimulus)).first_overflow:
            return _violated(problem, run, *run.first_overflow, budget)
    raise AssertionError("the attempts end with an answer")


def guesses(problem: Problem, aims: list[Target]) -> Iterator[Stimulus]:
    """The worst inputs, were there no rounding; shortest first."""
    for early in (True, False):
        for target in aims:
            for sample in target.samples[:2] if early else [target.worst]:
                yield problem.search.extremes(target.objective(problem, sample))


def _attempts(problem: Problem, budget: Budget) -> Iterator[Stimulus | str | None]:
    """Inputs that may overflow. Ends with None if none can, or with the reason for giving up."""
    aims = targets(problem)
    if problem.may_search:
        for stimulus in guesses(problem, aims):
            budget.check()
            yield stimulus
    portfolio = _portfolio(problem, aims)
    for effort in (4**power for power in itertools.count()):
        if problem.may_search:
            budget.progress("searching")
            for target in aims[: 2 * effort]:
                yield problem.search.beam(target.objective(problem, target.worst), BASE_WORK * effort, budget)
            yield from _exhaust(problem, aims, 10 * BASE_WORK * effort, budget)
        for solved in portfolio.round(effort / 4, budget):
            if solved.values is not None:
                yield solved.query.stimulus(solved.values)
            elif solved.key == problem.samples:
                yield None
        if not portfolio.is_alive() and (effort >= 64 or not problem.may_search):
            yield portfolio.reason


def _exhaust(problem: Problem, aims: list[Target], work: float, budget: Budget) -> Iterator[Stimulus | None]:
    """The first overflow of any run is at some target, and until then the bounds hold."""
    bounds = problem.analysis.bounded
    if problem.samples > len(problem.analysis.responses.sums.values):
        return
    cases = [
        (t, k) for t in aims for k in ([problem.samples - 1] if problem.datapath.can_idle else t.samples)
    ]
    for target, sample in cases:
        floor = target.threshold - problem.search.margin(
            bounds.envelope.slack[sample, target.row], target.threshold
        )
        objective = target.objective(problem, sample)
        found = problem.search.exhaust(
            objective, floor, bounds.before_overflow, work / len(cases), budget, True
        )
        if found is None:
            return
        if found.overflowing:
            yield found.overflowing
            return
    yield None


def _portfolio(problem: Problem, aims: list[Target]) -> Portfolio:
    from encoders.controller.queries import overflow_query

    first = min((target.samples[0] + 1 for target in aims), default=problem.samples)
    ranges = problem.analysis.bounded.before_overflow
    return Portfolio(
        problem,
        deepening(first, problem.samples),
        lambda theory, samples: overflow_query(problem.datapath, theory, samples, ranges),
    )


def _reach(problem: Problem, bounds: Bounds) -> tuple[str, Fraction] | None:
    """The node that comes nearest to the format's ends, or passes them furthest, and how far it goes."""
    wanted = bounds.before_overflow.wanted
    if not all(wanted.values()):
        return None
    sizes = {name: max(-span[0], span[1]) for name, span in wanted.items() if span}
    name = max(sizes, key=sizes.__getitem__)
    return name, sizes[name] * problem.step


def _fullest(problem: Problem, bounds: Bounds) -> str:
    name, size = _reach(problem, bounds) or ("", Fraction(0))
    end = -problem.datapath.arithmetic.signal.least * problem.step
    used = up(size, digits_to_part(size, end))
    return f"every value fits: {name} comes nearest, using at most {used} of {end}"


def _holds(problem: Problem, unbounded: bool, summary: str) -> Result:
    if unbounded:
        return Result(NAME, Verdict.HOLDS, Scope.UNBOUNDED, f"for all time, {summary}")
    return Result(
        NAME, Verdict.HOLDS, Scope.BOUNDED, summary, problem.samples, notes=advice.later_overflow(problem)
    )


def _unknown(problem: Problem, reason: str) -> Result:
    names = list(
        dict.fromkeys(
            probe.node.name for probe, _ in problem.analysis.bounded.before_overflow.possible_overflows
        )
    )
    summary = f"no overflow was found, but none is ruled out at {listed(names)}"
    return Result(
        NAME, Verdict.UNKNOWN, Scope.BOUNDED, f"{reason}; {summary}" if reason else summary, problem.samples
    )


def _violated(problem: Problem, run: Run, sample: int, name: str, budget: Budget) -> Result:
    arithmetic, unlimited = problem.datapath.arithmetic, run.samples[sample].overflows[name]
    signal, wanted = arithmetic.signal, unlimited * problem.step
    stored = run.samples[sample].values[name].numerator * problem.step
    if signal.holds(unlimited, unlimited):
        what = f"the accumulator {arithmetic.register} overflows while summing {name}"
    else:
        end = (signal.most if wanted > 0 else signal.least) * problem.step
        digits = max(6, digits_to_part(wanted, end))
        what = (
            f"{name} would be {brief(wanted, digits)}, past the {brief(end, digits)} at which {signal} ends"
        )
    result = Result(
        NAME,
        Verdict.VIOLATED,
        Scope.BOUNDED,
        f"at sample {sample}, {what}; {brief(stored)} is stored",
        problem.samples,
        values={"sample": str(sample), "wanted": exact(wanted), "stored": exact(stored)},
        traces=[run.trace("run", sample, nodes=[name], marked=sample)],
        evidence={"node": name},
        figures=[overflow_chart(run, name, sample)],
    )
    return advice.added(result, advice.against_overflow(problem, name, budget), budget)
