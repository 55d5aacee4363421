"""`quantization-error`: a bracket between an error that an input reaches and one that none can pass.

The proof over the reals and a first search give the bracket. While the limit lies inside it, deeper searches,
tighter proofs and exact methods narrow it in turn, each round with four times the effort. For all time, the
rounds end when the bracket no longer moves fast enough to pass the limit.
"""

import contextlib
import itertools
import math
from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from bmc.controller.analysis.bounds import Analysis, Bounds
from bmc.controller.analysis.envelope import SIGNS
from bmc.controller.analysis.response import Floats
from bmc.controller.properties import advice, overflow
from bmc.controller.properties.bracket import NAME, Bracket
from bmc.controller.properties.exact_error import ExactError
from bmc.controller.properties.problem import BASE_WORK, GLANCE, Problem
from bmc.controller.search.aimed import Reach
from bmc.controller.search.batch import as_float
from bmc.controller.search.climb import climb
from bmc.controller.search.deep import DEEPEST, WORK, deep_search
from bmc.controller.search.taps import steered_taps
from bmc.engines.budget import Budget, OutOfTime
from bmc.result import Result
from encoders.controller.certificate import Obligation
from encoders.controller.design import MAX_STATES
from encoders.controller.rewrite import cancelling_wraps, without_wraps
from encoders.controller.simulate import Stimulus

__all__ = ["LINK_WORK", "NAME", "UpperBound", "aimed_runs", "check", "is_refuted"]

LINK_WORK = 2**22
_FIRST_STEERED, _STEERED_BESIDE_A_PROOF = 1000, 100
"""The last samples of a run, whose roundings a first search steers."""
_MOST_EFFORT_FOR_ALL_TIME = 16
_MOST_SHOWN_WIDTH = 2**30
"""A bound so many times the error reached comes from a float's largest value, and says nothing."""


class UpperBound:
    """The error proved over the reals, in LSB."""

    def __init__(self, bounds: Bounds, tightening: Floats | None) -> None:
        self.bounds = bounds
        self.envelope = bounds.error_envelope(tightening)
        self.peaks = bounds.error_peaks(self.envelope)
        peak = float(self.peaks.max())
        self.value = Fraction(max(0.0, peak)) if peak < math.inf else None

    def obligations(self, limit: Fraction) -> list[Obligation]:
        """An output that only its format bounds needs none."""
        return [
            Obligation(self.envelope.form(row, side), limit, strict=False)
            for (row, side), peak in np.ndenumerate(self.envelope.peaks)
            if peak == self.peaks[row, side] < math.inf
        ]


def check(problem: Problem, budget: Budget) -> Result:
    bracket, reason = Bracket(problem), ""
    _cancel_wraps(problem, bracket)
    stage = _Stage(problem, bracket, budget)
    try:
        if problem.all_time:
            reason = _for_all_time(stage)
        else:
            stage.open()
            reason = "" if bracket.is_decided() else stage.close()
    except OutOfTime:
        if not bracket.is_decided():
            raise
    if problem.all_time and bracket.for_all_time is None:
        _bound_shown_run(problem, bracket)
    result = bracket.result(reason)
    if bracket.is_violated() and bracket.limit is not None:
        return advice.added(result, advice.against_error(problem, bracket.run, bracket.limit, budget), budget)
    if bracket.limit is None and bracket.for_all_time is None and problem.datapath.arithmetic.floating:
        result = advice.added(result, advice.bounded_in_floats(problem, budget), budget)
    if result.is_proof() or not (problem.all_time or bracket.is_decided()):
        return result
    return advice.added(result, _later(stage), budget)


def _bound_shown_run(problem: Problem, bracket: Bracket) -> None:
    """Where nothing is proved for all time, a bracket may still close over the samples that are shown."""
    if not bracket.is_decided():
        return
    bracket.run = bracket.shown
    bracket.size = bracket.run.worst.error
    value = UpperBound(Bounds(problem.analysis, problem.extent(bracket.run)), None).value
    if value is not None and value * problem.step < _MOST_SHOWN_WIDTH * bracket.size:
        bracket.within_run = value * problem.step


def _cancel_wraps(problem: Problem, bracket: Bracket) -> None:
    """Where wraps cancel, the outputs are those of a datapath with unlimited words there."""
    names = cancelling_wraps(problem.datapath)
    if names and not set(names).isdisjoint(problem.analysis.unbounded.before_overflow.excess):
        analysis = Analysis(without_wraps(problem.datapath, names), problem.samples)
        for bounds, samples in ((analysis.unbounded, None), (analysis.bounded, problem.samples)):
            value, hints = UpperBound(bounds, None).value, analysis.certificate() | {"unwrapped": True}
            bracket.lower(value and value * problem.step, samples, None if samples else hints)


def is_refuted(problem: Problem, budget: Budget, longest: int) -> bool:
    """Whether a quick search finds an error over the limit."""
    stage = _Stage(problem, bracket := Bracket(problem), budget)
    if not bracket.is_decided() and not bracket.offer(_guesses(problem, bracket, longest), budget):
        stage.open()
    return bracket.is_violated()


def aimed_runs(problem: Problem, budget: Budget) -> Iterator[Stimulus]:
    """Inputs that bring a linear design's error near its largest."""
    stage = _Stage(problem, bracket := Bracket(problem), budget.silenced())
    reach = Reach(problem.analysis, problem.analysis.responses.error)
    horizon = reach.settled(*reach.ranked()[0], 1e-3) + 1 + _warm_up(problem)
    stage.search(1, min(horizon, GLANCE if problem.all_time else problem.samples), _FIRST_STEERED // 2)
    yield bracket.run.inputs


def _for_all_time(stage: "_Stage") -> str:
    """Narrow the bracket until it decides the limit; or say why not."""
    problem, bracket, budget = stage.problem, stage.bracket, stage.budget
    settles = problem.analysis.responses.error.tail is not None
    reach = Reach(problem.analysis, problem.analysis.responses.error)
    horizon = reach.settled(*reach.ranked()[0], 1e-3) + 1 + _warm_up(problem)
    if bracket.limit is not None and bracket.is_decided():
        stage.search(1, min(horizon, GLANCE), _STEERED_BESIDE_A_PROOF)
        return ""
    stage.learnt()
    if bracket.limit is None:
        bracket.offer(_after_overflows(problem, GLANCE), budget, every=True)
        stage.search(1, min(horizon, DEEPEST // 8), _FIRST_STEERED // 2)
        if not _is_long_filter(problem):
            deep_search(bracket, budget, WORK / 30, 2 * horizon)
        return ""
    if bracket.clear < problem.samples:
        stage.search(1, problem.samples)
    for far in () if bracket.is_violated() else problem.horizons(settles):
        reach = Reach(far.analysis, far.analysis.responses.error)
        stage = stage if far is problem else _Stage(far, bracket, budget)
        if bracket.offer(_guesses(far, bracket, DEEPEST), budget):
            return ""
        horizon = reach.settled(*reach.ranked()[0], 1e-3) + 1 + _warm_up(problem)
        if not settles and bracket.clear < far.samples // 8:
            horizon = min(horizon, 8 * bracket.clear + problem.samples)
            stage.search(1, horizon)
            if bracket.is_violated():
                return ""
    if settles and not bracket.is_violated():
        stage.search(1, min(horizon, DEEPEST))
    overflows = problem.analysis.unbounded.ranges.possible_overflows
    longest = 4 * horizon if settles else DEEPEST
    if bracket.is_violated() or (_is_long_filter(problem) and not overflows):
        return ""
    if deep_search(bracket, budget, WORK / (1 if overflows or horizon > 200 else 10), longest):
        return ""
    return _Stage(problem.within(problem.memory or min(horizon, DEEPEST // 8)), bracket, budget).close(True)


def _warm_up(problem: Problem) -> int:
    """Samples to add to a run. Even where a rounding's effect is brief, it needs values to round."""
    datapath = problem.datapath
    return min(len(datapath.delays), 64) + 4 if datapath.can_idle else 0


def _is_long_filter(problem: Problem) -> bool:
    """If so, `steered_taps` finds more than any general search, whose every sample copies all the delays."""
    return len(problem.datapath.delays) > 2 * MAX_STATES


def _guesses(problem: Problem, bracket: Bracket, longest: int) -> Iterator[Stimulus]:
    """The inputs that would be worst if only the coefficients were rounded; and those that overflow."""
    reach = Reach(problem.analysis, problem.analysis.responses.error)
    for row, side in reach.ranked()[:4]:
        yield from reach.stimuli(row, side, as_float((bracket.limit or 0) / problem.step), longest)
    yield from _after_overflows(problem, longest)


def _after_overflows(problem: Problem, longest: int) -> Iterator[Stimulus]:
    """An overflow needs time to reach an output."""
    for stimulus in itertools.islice(overflow.guesses(problem, longest), 12):
        yield [*stimulus, *[stimulus[-1]] * (8 + len(problem.datapath.delays))]


def _later(stage: "_Stage") -> Iterator[str]:
    """What is known beyond the samples that are decided."""
    problem, bracket = stage.problem, stage.bracket
    if not problem.all_time and bracket.limit is not None:
        later = Bracket(problem)
        with contextlib.suppress(OutOfTime):
            if not later.offer(_guesses(problem, later, GLANCE), stage.budget):
                deep_search(later, stage.budget, WORK / 60, GLANCE)
        if later.first is not None:
            yield advice.fails_later(later.first)
            return
    yield from advice.later_error(problem, bracket.for_all_time, stage.ceiling.envelope)


class _Stage:
    """The methods that narrow a bracket, at one bound."""

    def __init__(self, problem: Problem, bracket: Bracket, budget: Budget) -> None:
        self.problem, self.bracket, self.budget = problem, bracket, budget
        self._analysis = problem.analysis
        self._limit = None if bracket.limit is None else bracket.limit / problem.step
        self.prove(LINK_WORK)

    def open(self) -> None:
        """Quickly, find an error near the largest."""
        problem, bracket = self.problem, self.bracket
        self.learnt()
        self.search(1, min(problem.samples, _FIRST_STEERED))
        if self._limit is None:
            self._exact().exhaust(bracket.size / problem.step, BASE_WORK / 2, self.budget)

    def close(self, all_time: bool = False) -> str:
        """Narrow the bracket until it decides the limit; or say why not."""
        problem, bracket, budget, limit = self.problem, self.bracket, self.budget, self._limit
        assert limit is not None
        # What holds up to a bound answers for all time only in a system that forgets its past.
        exact = self._exact() if not all_time or problem.forgets_within(problem.samples) else None
        floor = exact.attainable(limit) if exact else limit
        for effort in (4**power for power in itertools.count()):
            self.learnt()
            before = bracket.size, bracket.proved
            if exact and self.ceiling.value is not None and self.ceiling.value < floor:
                bracket.lower(bracket.limit, problem.samples)
            if exact and not bracket.is_decided():
                exact.exhaust(floor, 10 * BASE_WORK * effort, budget)
            if not bracket.is_decided() and effort <= 64:
                self.prove(LINK_WORK * (4 if all_time else 16) * effort)
            if not bracket.is_decided():
                self.search(8 * effort, problem.samples, 4 * effort * _FIRST_STEERED)
            if exact and not bracket.is_decided():
                self.learnt()
                exact.solve(limit, effort / 4, budget)
            if bracket.is_decided():
                return ""
            if all_time and (effort == _MOST_EFFORT_FOR_ALL_TIME or not _is_closing(bracket, *before)):
                return ""
            if exact and exact.portfolio and not exact.portfolio.is_alive() and effort >= 256:
                return exact.portfolio.reason
        raise AssertionError("unreachable")

    def prove(self, work: int) -> None:
        analysis, problem, limit = self._analysis, self.problem, self._limit
        self.budget.progress("proving over the reals")
        # Beside an overflow, what links between roundings save is nothing.
        tightening = None if analysis.bounded.ranges.possible_overflows else analysis.tightening(work)
        self.ceiling = UpperBound(analysis.bounded, tightening)
        unbounded = UpperBound(analysis.unbounded, tightening)
        self.bracket.lower(unbounded.value and unbounded.value * problem.step, None, analysis.certificate())
        is_asked = not (self.bracket.problem.all_time or self.bracket.is_decided())
        if is_asked and limit is not None and self.ceiling.value is not None and self.ceiling.value <= limit:
            bounds = self.ceiling.bounds
            safety = [] if bounds.before_overflow.possible_overflows else bounds.overflow_obligations() or []
            problem.confirm(safety + self.ceiling.obligations(limit), self.budget)
        self.bracket.lower(self.ceiling.value and self.ceiling.value * problem.step, problem.samples)
        if limit is not None and self.bracket.problem.all_time:
            clear = unbounded.envelope.ceilings[:-1].max(axis=(1, 2)) <= as_float(limit) * (1 - 1e-15)
            if analysis.unbounded.ranges.possible_overflows:
                clear = Reach(analysis, analysis.responses.error).ceilings.max(axis=(1, 2)) < as_float(limit)
                clear[overflow.clear_samples(problem) :] = False
            self.bracket.lower(self.bracket.limit, int(np.append(clear, False).argmin()))

    def search(self, effort: int, length: int, steered: int = _FIRST_STEERED) -> None:
        """Among runs of at most this length. Until the last `steered` samples, inputs are at their ends."""
        problem, bracket, budget = self.problem, self.bracket, self.budget
        budget.progress("searching")
        if self._analysis.bounded.ranges.possible_overflows:
            self._climb(
                min(length, problem.samples, _FIRST_STEERED), effort * (effort > 1 or self._limit is None)
            )
            if bracket.run.first_fault and bracket.is_violated():
                return
        if effort == 1:
            longest = DEEPEST if bracket.problem.all_time else length
            bracket.offer(steered_taps(problem.datapath, longest), budget, every=True)
        if _is_long_filter(problem):
            if effort == 1 and len(bracket.run) > 1:
                return
            steered = 4 * effort
        reach = Reach(self._analysis, self._analysis.responses.error, length)
        for row, side in reach.ranked()[: 1 if effort == 1 else 4]:
            sample = reach.settled(row, side, 1e-4 / effort**2)
            sample = min(sample + _warm_up(problem), len(reach.ceilings) - 1)
            if reach.ceilings[sample, row, side] > bracket.size / problem.step and not (
                effort > 1 and bracket.is_decided()
            ):
                lags = min(sample + 1, steered)
                least = 0.4 if bracket.limit is not None else 4  # With no limit, the run is the answer.
                work = BASE_WORK * effort * max(least, min(5, lags * problem.search.lanes.cost / 16000))
                stimulus = problem.search.beam(reach.objective(row, side, sample), work, budget, lags)
                bracket.offer([stimulus], budget, every=True)

    def _climb(self, length: int, effort: int) -> None:
        """An overflow needs time to reach an output, so aim early as well as late, and hold the input."""
        problem, response = self.problem, self._analysis.responses.ideal
        length = max(1, int(np.isfinite(response.errors[:length]).all(axis=(1, 2)).sum()))
        ideal = response.values[:length]
        seeds = [
            problem.search.extremes(sign * ideal[:, row]) for row in range(ideal.shape[1]) for sign in SIGNS
        ]
        for target in overflow.targets(problem)[:16]:
            for sample in {target.samples[0], target.worst, length // 2, length - 2, length - 4}:
                if 0 <= sample < length:
                    seeds.append(problem.search.extremes(target.objective(problem, sample)))
        seeds = [[*seed, *[seed[-1]] * (length - len(seed))] for seed in seeds]
        best = climb(problem.search.lanes, seeds, ideal, BASE_WORK * effort, self.budget)
        self.bracket.offer([best], self.budget, every=True)

    def learnt(self) -> None:
        self.budget.learnt(self.bracket.result())

    def _exact(self) -> ExactError:
        return ExactError(self.problem, self.bracket, self.ceiling.envelope, self.ceiling.peaks)


def _is_closing(bracket: Bracket, reached: Fraction, proved: Fraction | None) -> bool:
    """Whether an end has moved in this round by as much as it still lacks. Each round gains less."""
    assert bracket.limit is not None
    if (
        proved is not None
        and bracket.proved is not None
        and proved - bracket.proved >= bracket.proved - bracket.limit
    ):
        return True
    return bracket.size - reached >= bracket.limit - bracket.size
