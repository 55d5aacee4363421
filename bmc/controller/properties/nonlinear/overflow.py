"""`overflow` of a design with limits. What a limit cuts off is intended, and is no overflow."""

from bmc.controller.analysis.cuts import linearized
from bmc.controller.explain.faults import NAME, overflow_result
from bmc.controller.properties import advice
from bmc.controller.properties.nonlinear import windup
from bmc.controller.properties.nonlinear.inquiry import Inquiry, clear_samples
from bmc.controller.properties.problem import BASE_WORK, Problem, clear_for
from bmc.controller.search import reachable
from bmc.controller.search.deep import Best, drift_search
from bmc.controller.semantics.goals import Faults
from bmc.engines.budget import Budget
from bmc.phrases import counted, listed
from bmc.result import Result, Scope, Verdict

_FITS = "every value fits"


def check(problem: Problem, budget: Budget) -> Result:
    result = decided(problem, budget)
    if result.verdict is not Verdict.VIOLATED:
        return result
    return advice.added(result, windup.cures(problem, result, decided, budget), budget)


def decided(problem: Problem, budget: Budget, quickly: bool = False) -> Result:
    datapath, linear = problem.datapath, linearized(problem.datapath)
    if not linear.possible_faults:
        return _proved(_FITS, linear.certificate())
    summary = f"no overflow was found, but none is ruled out at {listed(linear.possible_faults)}"
    budget.learnt(Result(NAME, Verdict.UNKNOWN, Scope.BOUNDED, summary))
    inquiry = Inquiry(problem, best := Best(datapath, Faults()), budget)
    reason: str | None = ""
    notes: list[str] = []
    if not inquiry.search():
        is_clear = not (problem.all_time or linearized(datapath, problem.samples, False).possible_faults)
        later = inquiry.later_failure() if is_clear else []
        if not later and (invariant := inquiry.invariant()):
            facets = counted(len(invariant.certificate["facets"]), "facet")
            return _proved(f"{_FITS}, by an invariant of {facets}", invariant.certificate)
        if not problem.all_time and (is_clear or (reason := inquiry.solve(datapath)) is None):
            notes = later or inquiry.later_failure()
            return Result(NAME, Verdict.HOLDS, Scope.BOUNDED, _FITS, problem.samples, notes=notes)
        if problem.all_time and not (quickly or datapath.has_floats):
            notes = advice.drifts(drift_search(best, budget))
        # A float overflows only by growing exponentially, which a short search shows.
        if problem.all_time and not (quickly or notes or datapath.has_floats or inquiry.search(4)):
            found = reachable.first_fault(datapath, 5 * BASE_WORK, budget)
            if not isinstance(found, int):
                best.offer([found], budget)
            elif found:
                return _proved(f"{_FITS} in each of the {found:,} states that can be reached", {})
    if best.found is not None:
        return overflow_result(best.found, problem.extent(best.found), whole=not problem.all_time)
    if not problem.all_time:
        return Result(NAME, Verdict.UNKNOWN, Scope.BOUNDED, f"{reason}; {summary}", problem.samples)
    clear = clear_samples(datapath)
    return Result(NAME, Verdict.UNKNOWN, Scope.BOUNDED, summary + clear_for(clear), clear, notes=notes)


def _proved(summary: str, certificate: dict[str, object]) -> Result:
    return Result(NAME, Verdict.HOLDS, Scope.UNBOUNDED, f"for all time, {summary}", certificate=certificate)
