"""`overflow`: proved over the reals, refuted by search, and otherwise settled exactly."""

import contextlib
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from bmc.controller.analysis.bounds import Bounds
from bmc.controller.analysis.envelope import SIGNS
from bmc.controller.analysis.response import Floats
from bmc.controller.explain.faults import NAME, overflow_result
from bmc.controller.explain.numbers import digits_to_part, exact, up
from bmc.controller.properties import advice
from bmc.controller.properties.problem import (
    BASE_WORK,
    GLANCE,
    Portfolio,
    Problem,
    clear_for,
    deepening,
)
from bmc.controller.search import reachable
from bmc.controller.search.aimed import Reach
from bmc.controller.search.deep import DEEPEST, WORK, Best, deep_search
from bmc.controller.semantics.goals import Faults
from bmc.controller.semantics.run import Run
from bmc.engines.budget import Budget, OutOfTime
from bmc.phrases import listed
from bmc.result import Result, Scope, Verdict
from encoders.controller.formats import Exact, Float
from encoders.controller.simulate import Stimulus

__all__ = ["NAME", "check", "clear_samples", "guesses", "targets"]

_MOST_STEERED = 1000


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
    if not analysis.unbounded.before_overflow.possible_overflows:
        proved = _holds(problem, True, _fullest(problem, analysis.unbounded), budget)
        return replace(proved, certificate=analysis.certificate())
    if problem.all_time:
        return _for_all_time(problem, budget)
    if not analysis.bounded.before_overflow.possible_overflows:
        problem.confirm(analysis.bounded.overflow_obligations() or [], budget)
        return _holds(problem, False, _fullest(problem, analysis.bounded), budget)
    budget.learnt(_unknown(problem, ""))
    outcome = _settled(problem, (4**power for power in itertools.count()), budget)
    if isinstance(outcome, Run):
        return _violated(problem, outcome, budget)
    return _unknown(problem, outcome) if outcome else _holds(problem, False, _NONE, budget)


_NONE = "no input makes a value overflow"


def _for_all_time(problem: Problem, budget: Budget) -> Result:
    best, clear = Best(problem.datapath, Faults()), 0
    settles = problem.analysis.responses.sums.tail is not None
    if settles and advice.is_rounding_alone(problem):
        if deep_search(best, budget, WORK / 10) and best.found is not None:
            return _violated(problem, best.found, budget)
        return replace(_unknown(problem, "", _finite_samples(problem)), notes=[advice.GROWING_ROUNDINGS])
    for far in problem.horizons(settles):
        clear = max(clear, clear_samples(far))
        budget.learnt(_unknown(problem, "", clear))
        if best.offer(guesses(far, DEEPEST), budget):
            break
    else:
        reach = Reach(far.analysis, far.analysis.responses.sums)
        needed = 1 + max(reach.settled(row, side, 1e-5) for row, side, _ in _thresholds(far))
        deep_search(best, budget, WORK / (10 if needed < 200 else 1), 4 * needed if settles else DEEPEST)
    if best.found is None and (found := reachable.first_fault(problem.datapath, 5 * BASE_WORK, budget)):
        if isinstance(found, int):
            return _holds(
                problem, True, f"{_NONE} in any of the {found:,} states that can be reached", budget
            )
        best.offer([found], budget)
    if best.found is not None:
        return _violated(problem, best.found, budget)
    samples = problem.memory or min(needed if settles else 8 * clear + problem.samples, DEEPEST)
    outcome = _settled(problem.within(samples), (1, 4), budget, use_solver=samples <= 2 * problem.samples)
    if isinstance(outcome, Run):
        return _violated(problem, outcome, budget)
    if outcome is None and problem.forgets_within(samples):
        return _holds(problem, True, _NONE, budget)
    return _unknown(problem, "", samples if outcome is None else clear)


def _finite_samples(problem: Problem) -> int:
    """The longest of some horizons within which no float becomes infinite."""
    horizons = (2**power for power in range(16, 0, -2))
    return next(
        (n for n in horizons if not Bounds(problem.analysis, n).before_overflow.possible_overflows), 0
    )


def _thresholds(problem: Problem) -> list[tuple[int, int, float]]:
    """The rows of the sums that may overflow at some time, each with the side and the value that does it."""
    analysis = problem.analysis
    return [
        (analysis.rows[probe.key], side, float(analysis.finder.gauges[probe.key].threshold(side)))
        for probe, side in analysis.unbounded.before_overflow.possible_overflows
    ]


def clear_samples(problem: Problem) -> int:
    """Those before the first at which the proof over the reals leaves room for an overflow."""
    reach = Reach(problem.analysis, problem.analysis.responses.sums)
    firsts = (reach.first(*aim) for aim in _thresholds(problem))
    return min((first for first in firsts if first is not None), default=len(reach.ceilings))


def guesses(problem: Problem, longest: int) -> Iterator[Stimulus]:
    """The worst inputs, were there no rounding; first those for the sum that can overflow soonest."""
    if aims := _thresholds(problem):
        reach = Reach(problem.analysis, problem.analysis.responses.sums, longest)
        firsts = {aim: first for aim in aims if (first := reach.first(*aim)) is not None}
        for aim in sorted(firsts, key=firsts.__getitem__)[:32]:
            yield from reach.stimuli(*aim, longest)


def _settled(
    problem: Problem, efforts: Iterable[int], budget: Budget, use_solver: bool = True
) -> Run | str | None:
    """A run that overflows within the bound; None if none can; or the reason for giving up."""
    for stimulus in _attempts(problem, efforts, budget, use_solver):
        if stimulus is None or isinstance(stimulus, str):
            return stimulus
        if fault := (run := Run(problem.datapath, stimulus)).first_fault:
            return run.until(fault[0])
    return "the search has ended"


def _attempts(
    problem: Problem, efforts: Iterable[int], budget: Budget, use_solver: bool
) -> Iterator[Stimulus | str | None]:
    """Inputs that may overflow; then None if none can, or the reason for giving up."""
    aims = targets(problem)
    for stimulus in guesses(problem, problem.samples):
        budget.check()
        yield stimulus
    portfolio = _portfolio(problem, aims) if use_solver else None
    for effort in efforts:
        budget.progress("searching")
        for target in aims[: 2 * effort]:
            objective = target.objective(problem, target.worst)
            yield problem.search.beam(objective, BASE_WORK * effort, budget, _MOST_STEERED * effort)
        yield from _exhaust(problem, aims, 10 * BASE_WORK * effort, budget)
        for solved in portfolio.round(effort / 4, budget) if portfolio else ():
            if solved.values is not None:
                yield solved.query.stimulus(solved.values)
            elif solved.key == problem.samples:
                yield None
        if portfolio and not portfolio.is_alive() and effort >= 64:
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


def _fullest(problem: Problem, bounds: Bounds) -> str:
    """Names the node that comes nearest to its format's ends."""
    shares = []
    for name, span in bounds.before_overflow.wanted.items():
        if span and not isinstance(layout := problem.datapath.types[name], Exact):
            size, end = max(-span[0], span[1]) * layout.step, max(-layout.least, layout.most) * layout.step
            shares.append((size / end, name, size, end))
    if not shares:
        return "every value fits"
    share, name, size, end = max(shares, key=lambda entry: entry[0])
    if problem.model.design.adc and problem.datapath.is_reading(problem.datapath.by_name[name]):
        return f"every value fits: the ADC comes nearest, using at most {up(100 * share, 3)}% of its range"
    if isinstance(problem.datapath.types[name], Float):
        return f"every value is finite: {name} is the largest, at most {up(size, 4)}"
    used = up(size, digits_to_part(size, end))
    return f"every value fits: {name} comes nearest, using at most {used} of {exact(end)}"


def _holds(problem: Problem, unbounded: bool, summary: str, budget: Budget) -> Result:
    if unbounded or problem.forgets_within(problem.samples):
        return Result(NAME, Verdict.HOLDS, Scope.UNBOUNDED, f"for all time, {summary}")
    later = Best(problem.datapath, Faults())
    with contextlib.suppress(OutOfTime):
        if not later.offer(guesses(problem, GLANCE), budget):
            deep_search(later, budget, WORK / 60, GLANCE)
    notes = advice.later_overflow(problem) if later.first is None else [advice.fails_later(later.first)]
    return Result(NAME, Verdict.HOLDS, Scope.BOUNDED, summary, problem.samples, notes=notes)


def _unknown(problem: Problem, reason: str, clear: int = 0) -> Result:
    bounds = problem.analysis.unbounded if problem.all_time else problem.analysis.bounded
    names = list(dict.fromkeys(probe.node.name for probe, _ in bounds.before_overflow.possible_overflows))
    summary = f"no overflow was found, but none is ruled out at {listed(names)}{clear_for(clear)}"
    bound = clear if problem.all_time else problem.samples
    return Result(NAME, Verdict.UNKNOWN, Scope.BOUNDED, f"{reason}; {summary}" if reason else summary, bound)


def _violated(problem: Problem, run: Run, budget: Budget) -> Result:
    result = overflow_result(run, problem.extent(run), whole=not problem.all_time)
    advised = problem.within(problem.extent(run)) if problem.analysis.responses.sums.tail is None else problem
    return advice.added(result, advice.against_overflow(advised, result.evidence["node"], budget), budget)
