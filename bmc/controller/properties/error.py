"""`quantization-error`: a bracket between an error that an input reaches and one that none can pass.

The proof over the reals and a first search give the bracket. While the limit lies inside it, deeper searches,
dynamic programming and exact formulas narrow it in turn, each round with four times the effort.
"""

import itertools
import math
from collections.abc import Iterable, Iterator
from fractions import Fraction

import numpy as np

from bmc.controller.analysis.bounds import Bounds
from bmc.controller.analysis.envelope import SIGNS
from bmc.controller.analysis.response import Floats
from bmc.controller.explain import advice
from bmc.controller.explain.charts import error_charts
from bmc.controller.explain.numbers import brief, digits_to_part, down, exact, up
from bmc.controller.explain.runs import Run
from bmc.controller.properties import overflow
from bmc.controller.properties.overflow import BASE_WORK
from bmc.controller.properties.problem import Portfolio, Problem, deepening
from bmc.controller.search.climb import climb
from bmc.engines.budget import Budget, OutOfTime
from bmc.errors import InternalError
from bmc.phrases import counted
from bmc.result import Result, Scope, Verdict
from encoders.controller.certificate import Obligation
from encoders.controller.simulate import IdealSystem, Stimulus

NAME = "quantization-error"
LINK_WORK = 2**22
_FIRST_SEARCH_SAMPLES = 1000


class UpperBound:
    """The error proved over the reals, in steps."""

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
    bracket = Bracket(problem, budget)
    try:
        bracket.open()
        reason = "" if bracket.is_decided() else bracket.close()
    except OutOfTime:
        if not bracket.is_decided():
            raise
        reason = ""
    result = bracket.result(reason)
    if result.verdict is Verdict.VIOLATED and (limit := problem.model.error_limit) is not None:
        return advice.added(result, advice.against_error(problem, bracket.run, limit, budget), budget)
    return result


class Bracket:
    """`limit`, `reached` and `proved` are in steps."""

    def __init__(self, problem: Problem, budget: Budget) -> None:
        self._problem, self._budget, self._analysis = problem, budget, problem.analysis
        limit = problem.model.error_limit
        self.limit = None if limit is None else limit / problem.step
        self.run = Run(problem.datapath, [[entry.most for entry in problem.datapath.inputs]])
        self.proved: Fraction | None = None
        self.proved_forever: Fraction | None = None
        self._prove(LINK_WORK)

    @property
    def reached(self) -> Fraction:
        return self.run.worst.error / self._problem.step

    def is_violated(self) -> bool:
        return self.limit is not None and self.reached > self.limit

    def is_decided(self) -> bool:
        return (
            self.limit is None
            or self.is_violated()
            or (self.proved is not None and self.proved <= self.limit)
        )

    def try_extremes(self) -> None:
        """The cheapest guesses: the inputs that would be worst if only the coefficients were rounded."""
        last = min(self._problem.samples, len(self._analysis.responses.error.values)) - 1
        aims = np.ndindex(self._ceiling.peaks.shape)
        self._offer(self._problem.search.extremes(self._objective(row, side, last)) for row, side in aims)

    def open(self) -> None:
        """Quickly, find an error near the largest."""
        if not self._problem.may_search:
            if self.limit is None and self.proved:
                self._solve(self._portfolio(self.proved / 8, False), self.proved / 8, 0.5)
            return
        self._learnt()
        self._search(1, _FIRST_SEARCH_SAMPLES)
        if self.limit is None:
            self._exhaust(self.reached, BASE_WORK / 2)

    def close(self) -> str:
        """Narrow the bracket until it decides the limit; or say why not."""
        assert self.limit is not None
        limit = self._attainable(self.limit)
        portfolio = None
        for effort in (4**power for power in itertools.count()):
            self._learnt()
            if self.proved is not None and self.proved < limit:
                self.proved = self.limit
            if self._problem.may_search and not self.is_decided():
                self._exhaust(limit, 10 * BASE_WORK * effort)
            if not self.is_decided() and effort <= 64:
                self._prove(LINK_WORK * 16 * effort)
            if self._problem.may_search and not self.is_decided():
                self._search(8 * effort, self._problem.samples)
                self._learnt()
            if not self.is_decided():
                portfolio = portfolio or self._portfolio(self.limit, False)
                portfolio = self._solve(portfolio, self.limit, effort / 4)
            if self.is_decided():
                return ""
            if portfolio and not portfolio.is_alive() and (effort >= 256 or not self._problem.may_search):
                return portfolio.reason
        raise AssertionError("unreachable")

    def _prove(self, work: int) -> None:
        analysis, problem = self._analysis, self._problem
        self._budget.progress("proving over the reals")
        # Beside an overflow, what links between roundings save is nothing.
        tightening = None if analysis.bounded.ranges.possible_overflows else analysis.tightening(work)
        self._ceiling = UpperBound(analysis.bounded, tightening)
        unbounded = UpperBound(analysis.unbounded, tightening)
        for ceiling in (unbounded, self._ceiling):
            if self.limit is not None and ceiling.value is not None and ceiling.value <= self.limit:
                safety = (
                    []
                    if ceiling.bounds.before_overflow.possible_overflows
                    else ceiling.bounds.overflow_obligations() or []
                )
                problem.confirm(safety + ceiling.obligations(self.limit), self._budget)
                break
        self.proved = _least(self.proved, self._ceiling.value, unbounded.value)
        self.proved_forever = _least(self.proved_forever, unbounded.value)

    def _attainable(self, limit: Fraction) -> Fraction:
        """The least error over the limit that could occur: short coefficients give errors a grain."""
        datapath = self._problem.datapath
        if datapath.has_plant or self._problem.samples > 200:
            return limit
        free, impulses = IdealSystem(datapath).responses(self._problem.samples)
        grains = math.lcm(*(value.denominator for rows in (free, *impulses) for row in rows for value in row))
        return Fraction(math.floor(limit * grains) + 1, grains)

    def _offer(self, stimuli: Iterable[Stimulus]) -> None:
        for stimulus in stimuli:
            self._budget.check()
            if (run := Run(self._problem.datapath, stimulus)).worst.error > self.run.worst.error:
                self.run = run

    def _objective(self, row: int, side: int, sample: int) -> Floats:
        return SIGNS[side] * self._analysis.responses.error.values[: sample + 1, row]

    def _search(self, effort: int, most_samples: int) -> None:
        problem, budget = self._problem, self._budget
        budget.progress("searching")
        length = min(problem.samples, most_samples, len(self._analysis.responses.error.values))
        if self._analysis.bounded.ranges.possible_overflows:
            self._search_overflows(length, BASE_WORK * effort * (effort > 1 or self.limit is None))
            if self.run.first_overflow and self.is_violated():
                return
        ceilings = self._analysis.error_without_overflow.ceilings[:length]
        ceilings = np.where(np.isfinite(ceilings), ceilings, -np.inf)
        peaks = ceilings.max(axis=0)
        ranked = sorted(np.ndindex(peaks.shape), key=lambda aim: -peaks[aim])
        for row, side in ranked[: 1 if effort == 1 else 4]:
            if peaks[row, side] > self.reached and not (effort > 1 and self.is_decided()):
                sample = int((ceilings[:, row, side] >= peaks[row, side] * (1 - 1e-4 / effort**2)).argmax())
                work = BASE_WORK * effort * max(0.4, min(5, (sample + 1) * problem.search.lanes.cost / 16000))
                self._offer([problem.search.beam(self._objective(row, side, sample), work, budget)])

    def _search_overflows(self, length: int, work: float) -> None:
        """An overflow needs time to reach an output, so aim early as well as late, and hold the input."""
        problem, ideal = self._problem, self._analysis.responses.ideal.values[:length]
        length = max(
            1, int(np.isfinite(self._analysis.responses.ideal.errors[:length]).all(axis=(1, 2)).sum())
        )
        seeds = [
            problem.search.extremes(sign * ideal[:length, row])
            for row in range(ideal.shape[1])
            for sign in SIGNS
        ]
        for target in overflow.targets(problem)[:16]:
            for sample in {target.samples[0], target.worst, length // 2, length - 2, length - 4}:
                if 0 <= sample < length:
                    seeds.append(problem.search.extremes(target.objective(problem, sample)))
        seeds = [[*seed, *[seed[-1]] * (length - len(seed))] for seed in seeds]
        self._offer([climb(problem.search.lanes, seeds, ideal, work, self._budget)])

    def _open_cases(self, floor: Fraction) -> Iterator[tuple[int, int, int]]:
        """The samples, outputs and sides at which the proof over the reals leaves room for `floor`."""
        ceilings, last = self._ceiling.envelope.ceilings, self._problem.samples - 1
        room = np.minimum(ceilings, self._ceiling.peaks) >= float(min(floor, Fraction(10**300))) * (1 - 1e-15)
        if self._problem.datapath.can_idle or len(ceilings) != last + 1:
            samples = [last] if self._problem.datapath.can_idle else range(last + 1)
            return ((k, row, side) for k in samples for row, side in np.argwhere(room.any(axis=0)).tolist())
        return ((k, row, side) for k, row, side in np.argwhere(room).tolist())

    def _exhaust(self, floor: Fraction, work: float) -> None:
        """Find the largest error, if it is at least `floor`."""
        problem, envelope = self._problem, self._ceiling.envelope
        if problem.samples > len(self._analysis.responses.error.values) or floor > 10**300:
            return
        cases, highest = list(self._open_cases(floor)), -math.inf
        for sample, row, side in cases:
            margin = problem.search.margin(envelope.slack[sample, row], float(floor))
            objective, ranges = self._objective(row, side, sample), self._analysis.bounded.ranges
            found = problem.search.exhaust(
                objective, float(floor) - margin, ranges, work / len(cases), self._budget, False
            )
            if found is None:
                return
            if found.best:
                self._offer([found.best])
                highest = max(highest, found.value + margin)
            if self.is_violated():
                return
        if highest < floor:
            self.proved = _least(self.proved, floor if self.limit is None else self.limit)
        elif highest < math.inf:
            self.proved = _least(self.proved, Fraction(highest))

    def _portfolio(self, limit: Fraction, exactly: bool) -> Portfolio:
        from encoders.controller.queries import error_query

        problem, ranges = self._problem, self._analysis.bounded.ranges
        keys = sorted({sample + 1 for sample, _, _ in self._open_cases(limit)})
        if problem.datapath.can_idle and keys:
            beyond = self._ceiling.envelope.ceilings.max(axis=(1, 2)) >= float(min(limit, Fraction(10**300)))
            keys = deepening(min(int(beyond.argmax()) + 1, problem.samples), problem.samples)
        return Portfolio(
            problem,
            keys,
            lambda theory, k: error_query(problem.datapath, theory, [k - 1], limit, ranges, exactly),
        )

    def _solve(self, portfolio: Portfolio, limit: Fraction, seconds: float) -> Portfolio:
        """Returns the portfolio to go on with."""
        for solved in portfolio.round(seconds, self._budget):
            if solved.values is not None:
                self._offer([solved.query.stimulus(solved.values)])
                # If the solution only comes close, the ideal system's weights are needed in full.
                return portfolio if self.reached > limit else self._portfolio(limit, True)
            if self._problem.datapath.can_idle and solved.key == self._problem.samples:
                portfolio.open.clear()
        if not portfolio.open:
            self.proved = _least(self.proved, limit)
        return portfolio

    def _learnt(self) -> None:
        self._budget.learnt(self.result(""))

    def result(self, reason: str) -> Result:
        problem, step, limit, worst = self._problem, self._problem.step, self.limit, self.run.worst
        unbounded = limit is not None and self.proved_forever is not None and self.proved_forever <= limit
        proved = self.proved_forever if unbounded else self.proved
        if self.proved is not None and self.reached > self.proved:
            raise InternalError("a run passes the bound that was proved on the error")
        values = {"reached": down(worst.error)}
        named = {
            "proved": proved,
            "proved_within_bound": self.proved,
            "proved_for_all_time": self.proved_forever,
        }
        values |= {
            name: _outward(value * step, limit and limit * step)
            for name, value in named.items()
            if value is not None
        }
        if limit is None:
            verdict = Verdict.MEASURED
        else:
            values["limit"] = exact(limit * step)
            verdict = (
                Verdict.VIOLATED
                if self.is_violated()
                else Verdict.HOLDS
                if self.is_decided()
                else Verdict.UNKNOWN
            )
        summary = self._summary(verdict, proved, unbounded)
        notes = []
        if verdict is Verdict.UNKNOWN:
            notes.append(
                "A limit outside the bracket is decided at once. One more fractional bit about halves it."
            )
        elif verdict is not Verdict.VIOLATED and not unbounded:
            notes = advice.later_error(problem, self.proved_forever, self._ceiling.envelope)
        return Result(
            NAME,
            verdict,
            Scope.UNBOUNDED if unbounded else Scope.BOUNDED,
            f"{reason}; {summary}" if reason else summary,
            None if unbounded else problem.samples,
            values,
            notes,
            [self.run.trace("run", worst.sample, errors=True, marked=worst.sample)],
            figures=error_charts(self.run, problem.model.error_limit),
        )

    def _summary(self, verdict: Verdict, proved: Fraction | None, unbounded: bool) -> str:
        step, worst = self._problem.step, self.run.worst
        limit = (self.limit or 0) * step
        reached = down(worst.error, digits_to_part(worst.error, limit))
        shown = brief(limit, 17)
        most = "no bound is proved"
        if proved is not None:
            most = f"at most {up(proved * step, digits_to_part(proved * step, limit))}"
        if verdict is Verdict.VIOLATED:
            first = self.run.first_over(limit)
            since = "" if first == worst.sample else f", first passed at sample {first}"
            where = f"{worst.output} is off by {reached} at sample {worst.sample}"
            return f"{where} ({most}); the limit is {shown}{since}"
        if verdict is Verdict.MEASURED:
            within = counted(self._problem.samples, "sample")
            return f"{reached} reached, {most} within {within}; set error_limit to judge it"
        if verdict is Verdict.UNKNOWN:
            return f"the limit {shown} is inside the bracket: {reached} reached, {most}"
        return f"{'for all time ' * unbounded}{most}, within the limit {shown} ({reached} reached)"


def _least(*values: Fraction | None) -> Fraction | None:
    return min((value for value in values if value is not None), default=None)


def _outward(bound: Fraction, limit: Fraction | None) -> str:
    """Rounded up, but not past a limit that it meets."""
    return exact(limit) if limit is not None and bound <= limit < Fraction(up(bound)) else up(bound)
