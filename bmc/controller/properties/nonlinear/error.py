"""`quantization-error` of a design with limits, which act in the ideal system too.

A limit that never acts is a wire, and one on an output that feeds nothing back never widens a difference.
Then the bound is that of the linear design. Otherwise the gap between the two systems is followed
through the limits: sample by sample up to a bound, and by an invariant for all time.
"""

import contextlib
import operator
from dataclasses import replace
from fractions import Fraction

from bmc.controller.analysis.bounds import Analysis, Bounds
from bmc.controller.analysis.cuts import linearized
from bmc.controller.invariants.gaps import ceilings
from bmc.controller.properties import advice
from bmc.controller.properties.bracket import Bracket
from bmc.controller.properties.error import LINK_WORK, UpperBound, aimed_runs
from bmc.controller.properties.nonlinear.inquiry import Inquiry, output_range
from bmc.controller.properties.problem import Problem
from bmc.controller.search.deep import Best
from bmc.controller.semantics.goals import Faults
from bmc.engines.budget import Budget
from bmc.result import Result
from encoders.controller.datapath import Clamp, Datapath, Literal, Select
from encoders.controller.design import AntiWindup
from encoders.controller.domains.gaps import Gaps
from encoders.controller.domains.intervals import Interval, Intervals, is_bounded, over
from encoders.controller.domains.pieces import NotPiecewise
from encoders.controller.formats import TRUTH
from encoders.controller.rewrite import before_output_clamps, clamps_as_wires, cut

_CLEARED, _MOST_FOLLOWED = 128, 1000


def check(problem: Problem, budget: Budget) -> Result:
    bracket = Bracket(problem)
    inquiry, is_judged = Inquiry(problem, bracket, budget), bracket.limit is not None
    is_linear = _lower_by_responses(bracket, None)
    if not problem.all_time:
        is_linear |= _lower_by_responses(bracket, problem.samples)
    if not is_linear:
        _lower_by_gaps(bracket, budget)
    budget.learnt(bracket.result())
    if is_linear:
        bracket.offer(aimed_runs(problem.linear, budget), budget, every=True)
    inquiry.search()
    budget.learnt(bracket.result())
    is_wanted = not (bracket.is_violated() or bracket.result().is_proof()) if is_judged else not is_linear
    if is_wanted and not _may_drift(problem) and (invariant := inquiry.invariant(1 if is_judged else 0.15)):
        bracket.lower(invariant.claim.error, None, invariant.certificate)
    growth = []
    if bracket.limit is not None and not bracket.is_decided():
        if (samples := inquiry.follow_growth(bracket.limit)) and problem.all_time:
            growth = [f"The error keeps growing, at a rate that passes the limit after {samples:,} samples."]
        elif not bracket.is_decided():
            inquiry.search(4)
    if not bracket.is_decided() and not problem.all_time:
        from bmc.controller.properties.by_solver import error_within

        return error_within(problem, bracket, budget)
    result = bracket.result()
    if bracket.is_violated():
        fault = bracket.run.first_fault
        notes = [f"{fault[1]} overflows at sample {fault[0]}. See --property overflow."] if fault else []
        return replace(result, notes=notes)
    if result.is_proof():
        return result
    result = result if is_linear else replace(result, notes=[])  # More bits may not narrow this bracket.
    later = inquiry.later_failure() if is_judged and bracket.is_decided() else []
    return advice.added(
        result,
        later or growth or [_DRIFT] * (_may_drift(problem) and problem.all_time and not is_linear),
        budget,
    )


_DRIFT = (
    "While the output is at its limit, nothing corrects the integral's roundings."
    " With anti_windup = 'back-calculation' something does, and --bound limits how long they add up."
)


def _may_drift(problem: Problem) -> bool:
    """Whether the integral can run on, in open loop, while the output is limited."""
    design = problem.model.design
    return bool(
        design.pid and design.pid.integral and design.limits.anti_windup is not AntiWindup.BACK_CALCULATION
    )


def _lower_by_responses(bracket: Bracket, samples: int | None) -> bool:
    """Lowers the proved error by impulse responses. Returns whether the linear design's bound applies."""
    datapath = bracket.datapath
    inner, shift = before_output_clamps(datapath)
    # The one selection, that of conditional integration, passes the error while no limit acts.
    wires = clamps_as_wires(inner)
    selections = {node.name: node.no for node in inner.nodes if isinstance(node, Select)}
    linear, ideal = (
        Analysis(cut(graph, {}, wires | selections), samples or 1) for graph in (inner, inner.ideal)
    )
    bounds = [each.unbounded if samples is None else each.bounded for each in (linear, ideal)]
    is_linear = not (wires and bounds[0].before_overflow.possible_overflows) and all(
        _never_acts(graph, name, each)
        for graph, each in zip((inner, inner.ideal), bounds, strict=True)
        for name in wires
    )
    ceiling = UpperBound(bounds[0], linear.tightening(LINK_WORK)).value if is_linear else None
    if ceiling is not None:
        conditions = {node.name: ["0", "1"] for node in inner.nodes if node.type == TRUTH}
        hints = {"wires": wires | selections, "cuts": conditions, "unclamped": inner is not datapath}
        certificate = linear.certificate() | hints if samples is None else None
        bracket.lower(max(ceiling * inner.unit, shift), samples, certificate)
    if ceiling is None or inner is not datapath:
        bracket.lower(_apart(datapath, samples), samples)
    return ceiling is not None


def _lower_by_gaps(bracket: Bracket, budget: Budget) -> None:
    """Bounds the error sample by sample. With no `--bound`, that only tells how many samples are clear."""
    problem, datapath = bracket.problem, bracket.datapath
    samples = _CLEARED if problem.all_time else problem.samples
    enough = bracket.limit if problem.all_time else bracket.within_bound
    if samples > _MOST_FOLLOWED or (problem.all_time and enough is None):
        return
    if (box := _states(problem, samples, budget)) is None:
        return
    steps, most = [datapath.types[name].step for name in datapath.outputs], Fraction(0)
    with contextlib.suppress(NotPiecewise, OverflowError):  # An infinite bound is no Fraction.
        for count, sizes in zip(range(1, samples + 1), ceilings(Gaps(datapath, box)), strict=False):
            budget.check()
            most = max(most, *map(operator.mul, map(Fraction, sizes.tolist()), steps))
            if enough is not None and most > enough:
                return
            bracket.lower(most, count)


def _states(problem: Problem, samples: int, budget: Budget) -> dict[str, Interval] | None:
    """A range for each delay over so many samples, if nothing overflows in them."""
    datapath = problem.datapath
    if not (linear := linearized(datapath, samples, for_all_time=False)).possible_faults:
        box = {delay.name: linear.spans[delay.name] for delay in datapath.delays}
        for delay in datapath.delays:
            if not is_bounded(box[delay.name]) and (ends := output_range(linear, delay.name, False)):
                box[delay.name] = ends[0] / delay.type.step, ends[1] / delay.type.step
        return box
    if problem.all_time or not (found := Inquiry(problem, Best(datapath, Faults()), budget).invariant()):
        return None
    from bmc.certificates.inductive import box_of

    return None if found.certificate["wrapping"] else box_of(datapath, found.certificate)


def _never_acts(datapath: Datapath, name: str, bounds: Bounds) -> bool:
    clamp = datapath.by_name[name]
    assert isinstance(clamp, Clamp)
    peaks, size = bounds.of_signal(clamp.operand).peaks[0].tolist(), datapath.types[clamp.operand].step
    limits = [(sign, datapath.by_name[end]) for sign, end in ((1, clamp.high), (-1, clamp.low)) if end]
    return all(
        isinstance(end, Literal) and peaks[sign < 0] <= sign * end.constant.value / size
        for sign, end in limits
    )


def _apart(datapath: Datapath, samples: int | None) -> Fraction | None:
    """How far apart the two systems' outputs can be, each anywhere in its range."""
    systems = [linearized(graph, samples or 1, samples is None) for graph in (datapath, datapath.ideal)]
    sizes = []
    for name in datapath.outputs:
        ours, ideal = (output_range(each, name, samples is None) for each in systems)
        if ours is None and is_bounded(span := over(datapath, Intervals()).values[name]):
            ours = span[0] * datapath.types[name].step, span[1] * datapath.types[name].step
        if ours is None or ideal is None:
            return None
        sizes += [ours[1] - ideal[0], ideal[1] - ours[0]]
    return max(sizes)
