"""`response`: every output, which in a loop is the plant's, stays within its limits for every input."""

from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import Any

from bmc.controller.analysis.cuts import linearized
from bmc.controller.explain.charts import band_chart
from bmc.controller.explain.numbers import brief, digits_to_part, down, shown_range, up
from bmc.controller.explain.runs import recorded
from bmc.controller.properties import advice
from bmc.controller.properties.nonlinear import windup
from bmc.controller.properties.nonlinear.inquiry import Inquiry, output_range
from bmc.controller.properties.problem import BASE_WORK, Problem, clear_for, deepened
from bmc.controller.search import reachable
from bmc.controller.search.aimed import Reach
from bmc.controller.search.batch import as_float
from bmc.controller.search.deep import DEEPEST, Best, matched
from bmc.controller.semantics.goals import beyond, response_goal
from bmc.engines.budget import Budget
from bmc.errors import InternalError
from bmc.phrases import counted
from bmc.result import Result, Scope, Verdict
from encoders.controller.design import Range
from encoders.controller.domains.intervals import Intervals, is_bounded, over
from encoders.controller.rewrite import with_bands
from encoders.controller.simulate import Stimulus

NAME = "response"


def check(problem: Problem, budget: Budget) -> Result:
    if problem.all_time and not problem.may_search and problem.model.response_limits:
        return deepened(problem, check, budget)
    result = _decided(problem, budget)
    if result.verdict is not Verdict.VIOLATED:
        return result
    return advice.added(result, windup.cures(problem, result, _decided, budget), budget)


def _decided(problem: Problem, budget: Budget, quickly: bool = False) -> Result:
    extent = _Extent(problem)
    inquiry, reason = Inquiry(problem, extent, budget), ""
    if problem.may_search:
        extent.narrow_by_responses(None)
        is_linear = extent.bounds is not None and problem.datapath.is_linear
        extent.narrow_by_types()
        if not extent.offer(_aimed(problem.linear, extent), budget) and not (
            is_linear and extent.is_decided()
        ):
            inquiry.search()
        budget.learnt(extent.result())
        if extent.first is None and not is_linear and not extent.is_met(extent.bounds):
            extent.narrow_by_invariant(inquiry, 1)
        if not extent.is_decided() and problem.all_time and not quickly:
            budget.learnt(extent.result())
            extent.list_states(budget)
            if not (extent.is_decided() or inquiry.search(4) or is_linear) and extent.may_close():
                extent.narrow_by_invariant(inquiry, 4)
    if extent.first is None and not problem.all_time and not extent.is_met(extent.bounds):
        if problem.may_search:
            extent.narrow_by_responses(problem.samples)
        if not extent.is_decided():
            budget.learnt(extent.result())
            if (found := inquiry.solve(with_bands(problem.datapath, extent.limits.bands))) is None:
                extent.clear = problem.samples
            reason = found or ""
    if problem.all_time and not extent.is_decided():
        for samples in (4**power for power in range(1, 7)):
            if not extent.narrow_by_responses(samples):
                break
    result = extent.result(reason)
    is_bounded = result.verdict is Verdict.HOLDS and not result.is_proof()
    return advice.added(result, inquiry.later_failure(), budget) if is_bounded else result


def _aimed(linear: Problem, extent: "_Extent") -> Iterator[Stimulus]:
    """The worst inputs of the linear design."""
    analysis, longest = linear.analysis, DEEPEST if linear.all_time else linear.samples
    for name, (low, high) in extent.limits.bands.items() if linear.datapath == extent.datapath else ():
        reach = Reach(analysis, analysis.response_of(name), longest)
        for side, end in enumerate((high, low and -low)):
            if end is not None and extent.limits.is_judged:
                yield from reach.stimuli(0, side, as_float(end / linear.datapath.types[name].step), longest)
            yield matched(linear.datapath, reach.objective(0, side, reach.settled(0, side, 1e-4)))


class _Extent(Best):
    """How far the outputs are driven, and how far they are proved never to go."""

    def __init__(self, problem: Problem) -> None:
        self._problem, self.limits = problem, response_goal(problem.datapath, problem.model.response_limits)
        super().__init__(problem.datapath, self.limits)
        self.bounds: Mapping[str, Range] | None = None
        """For all time."""
        self.within_bound: Mapping[str, Range] | None = None
        self.clear = 0
        self._certificate: Mapping[str, Any] = {}

    def excess(self, bounds: Mapping[str, Range]) -> Fraction:
        return self._excess_at(bounds, *self._loosest(bounds))

    def _loosest(self, bounds: Mapping[str, Range]) -> tuple[str, int, Fraction]:
        return max(self.limits.sides(), key=lambda side: self._excess_at(bounds, *side))

    @staticmethod
    def _excess_at(bounds: Mapping[str, Range], name: str, sign: int, end: Fraction) -> Fraction:
        return Fraction(beyond(_end(bounds[name], sign), sign, end))

    def is_met(self, bounds: Mapping[str, Range] | None) -> bool:
        return self.limits.is_judged and bounds is not None and self.excess(bounds) <= 0

    def is_decided(self) -> bool:
        is_clear = not self._problem.all_time and self.clear >= self._problem.samples
        return not self.limits.is_judged or self.first is not None or is_clear or self.is_met(self.bounds)

    def may_close(self) -> bool:
        """Whether more work on the invariant could prove the limit. It rarely halves the bracket."""
        return self.bounds is None or self.excess(self.bounds) < -self.size

    def narrow_by_responses(self, samples: int | None) -> bool:
        """Bounds the outputs with each limited signal anywhere in its range. Returns if that suffices."""
        linear = linearized(self.datapath, samples or 1, samples is None)
        ranges = {name: output_range(linear, name, samples is None) for name in self.limits.bands}
        bounds = {name: ends for name, ends in ranges.items() if ends is not None}
        if len(bounds) < len(ranges):
            return False
        if samples is None:
            self.bounds, self._certificate = bounds, linear.certificate()
        elif self.is_met(bounds) or not self.limits.is_judged:
            self.within_bound, self.clear = bounds, samples
        return self.is_met(bounds)

    def narrow_by_types(self) -> None:
        """Bounds each output by its format or its clamp, which hold whatever overflows."""
        spans, types = over(self.datapath, Intervals()).values, self.datapath.types
        if all(is_bounded(spans[name]) for name in self.limits.bands) and not self.datapath.has_floats:
            bounds = {
                name: (spans[name][0] * types[name].step, spans[name][1] * types[name].step)
                for name in self.limits.bands
            }
            self._narrow(bounds, {"method": "invariant", "facets": []})

    def narrow_by_invariant(self, inquiry: Inquiry, effort: float) -> None:
        if invariant := inquiry.invariant(effort):
            self._narrow(
                {name: (low, high) for name, low, high in invariant.claim.bands}, invariant.certificate
            )

    def list_states(self, budget: Budget) -> None:
        found = reachable.first_fault(with_bands(self.datapath, self.limits.bands), 5 * BASE_WORK, budget)
        if not isinstance(found, int):
            self.offer([found], budget)
        elif found:
            self._narrow(self.limits.bands, {})

    def _narrow(self, bounds: Mapping[str, Range], certificate: Mapping[str, Any]) -> None:
        if self.bounds is None or self.excess(bounds) < self.excess(self.bounds):
            self.bounds, self._certificate = bounds, certificate

    def result(self, reason: str = "") -> Result:
        problem, limits = self._problem, self.limits
        name, sign, end = limits.nearest(self.run)
        if self.bounds and not self.is_decided() and self._excess_at(self.bounds, name, sign, end) <= 0:
            name, sign, end = self._loosest(self.bounds)
        sample, reached = self.run.extreme(name, sign)
        is_proved = self.is_met(self.bounds) or (problem.all_time and not limits.is_judged)
        bounds = self.bounds if is_proved or problem.all_time else self.within_bound or self.bounds
        if self.bounds is not None and self.size > self.excess(self.bounds):
            raise InternalError("a run passes the bound that was proved on the response")
        inward, outward = (down, up) if sign > 0 else (up, down)
        digits = digits_to_part(reached, end)
        values, known = {"reached": inward(reached, 17)}, "no bound is proved"
        if bounds is not None:
            proved = _end(bounds[name], sign)
            values["proved"] = outward(proved, 12)
            known = f"never {'above' if sign > 0 else 'below'} {outward(proved, digits_to_part(proved, end))}"
        found, limit = f"{name} reaches {inward(reached, digits)}", shown_range(limits.bands[name])
        run, bound = self.run.until(sample), None if is_proved else problem.samples
        if self.first is not None:
            since = f", first passed at sample {self.first}" * (self.first != sample)
            verdict, summary = (
                Verdict.VIOLATED,
                f"{found} at sample {sample}; the limit is {brief(end, 17)}{since}",
            )
        elif not limits.is_judged:
            span = "for all time" if is_proved else f"within {counted(problem.samples, 'sample')}"
            verdict, summary = (
                Verdict.MEASURED,
                f"{found}, and {span} {known}; set response_limit to judge it",
            )
        elif self.is_decided():
            shown = f", and {known}" * self.is_met(bounds)
            verdict, summary = Verdict.HOLDS, f"{'for all time ' * is_proved}within {limit}: {found}{shown}"
        else:
            verdict, summary = (
                Verdict.UNKNOWN,
                f"the limit {limit} is inside the bracket: {found}, and {known}",
            )
            if problem.all_time:
                summary, bound = summary + clear_for(self.clear), self.clear
        return Result(
            NAME,
            verdict,
            Scope.UNBOUNDED if is_proved else Scope.BOUNDED,
            f"{reason}; {summary}" if reason else summary,
            problem.extent(run) if verdict is Verdict.VIOLATED else bound,
            values,
            **recorded(run, whole=not problem.all_time),
            figures=[
                band_chart(
                    "Response", run, name, limits.bands[name] if limits.is_judged else (), 0, self.first
                )
            ],
            certificate=self._certificate if self.is_met(self.bounds) else {},
        )


def _end(bounds: Range, sign: int) -> Fraction:
    end = bounds[sign > 0]
    assert end is not None
    return end
