"""Whether wind-up is to blame for a failure, and which anti-windup is proved to cure it."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from bmc.controller.explain.runs import controls, stimulus
from bmc.controller.properties.problem import Problem
from bmc.controller.semantics.run import Run
from bmc.engines.budget import Budget
from bmc.phrases import counted
from bmc.result import Result
from encoders.controller.design import AntiWindup
from encoders.controller.realize import is_pid

_INTEGRAL = "integral"


def cures(
    problem: Problem, result: Result, decide: Callable[[Problem, Budget, bool], Result], budget: Budget
) -> Iterator[str]:
    """Notes on a violation. `decide(problem, budget, quickly)` checks the same property of another design."""
    design, datapath = problem.model.design, problem.datapath
    run = Run(datapath, stimulus(datapath, result.traces[0], result.evidence))
    if result.property != "overflow" and run.first_fault:
        yield f"{run.first_fault[1]} overflows at sample {run.first_fault[0]}. See --property overflow."
    if not design.limits.output:
        return
    output, (low, high) = (controls(datapath) or datapath.outputs)[0], design.limits.output[0]
    room = datapath.types[output].step
    values = run.reals(output)
    held = sum((low is not None and u < low + room) or (high is not None and u > high - room) for u in values)
    at_limit = f"{output} is at its limit for {counted(held, 'sample')}"
    if design.pid is None or not is_pid(design) or not design.pid.integral or not held:
        yield from [f"In this run {at_limit}."] * bool(held)
        return
    peak = max(run.reals(_INTEGRAL), key=abs)
    if not ((low is not None and peak < low) or (high is not None and peak > high)):
        return
    yield f"Wind-up: {at_limit}, while the integral goes on to {peak:.4g}."
    for scheme in (AntiWindup.CLAMP, AntiWindup.CONDITIONAL):
        if scheme is not design.limits.anti_windup:
            gains = replace(design.pid, is_gated=scheme is AntiWindup.CONDITIONAL)
            other = problem.varied(limits=replace(design.limits, anti_windup=scheme), pid=gains)
            if decide(other, budget.silenced(), True).is_proof():
                yield f"With anti_windup = '{scheme}', {result.property} is proved for all time."
                return
