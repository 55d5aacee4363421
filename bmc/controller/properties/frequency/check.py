"""Decides a frequency property, for every frequency and not on a grid."""

from dataclasses import replace

from bmc.controller.model import Controller
from bmc.controller.properties.frequency import bode, margins, noise, response
from bmc.controller.properties.frequency.witness import UNSTABLE
from bmc.engines.budget import Budget
from bmc.result import Result, Scope, Verdict
from encoders.controller.datapath import Datapath
from encoders.controller.frequency import GAIN_MARGIN, PHASE_MARGIN, RESPONSE, Responses, degree
from encoders.controller.transfer import loop_gains

PROPERTIES = (RESPONSE, GAIN_MARGIN, PHASE_MARGIN, noise.NAME)
MOST_CERTIFIED_DEGREE = 16
"""z3 isolates the roots of a longer polynomial far more slowly than the subdivision decides its sign."""


def require(name: str, model: Controller, datapath: Datapath) -> None:
    if name in (GAIN_MARGIN, PHASE_MARGIN) and not loop_gains(datapath):
        raise model.error(
            f"{name} needs a loop: give a plant, or K with --closed-loop", f"{name.replace('-', '_')}_limit"
        )


def decide(name: str, model: Controller, datapath: Datapath, budget: Budget, solver: str | None) -> Result:
    """With a solver's name, a limit holds only if that solver finds no frequency beyond it."""
    if name == noise.NAME:
        return noise.estimate(datapath, budget.check)
    responses = Responses(datapath, model.frequency)
    if responses.lacks_stability(name):
        lack = "frequency response" if name == RESPONSE else "margin"
        return Result(name, Verdict.VIOLATED, Scope.UNBOUNDED, f"{UNSTABLE}, so it has no {lack}")
    result = response.check(responses, budget) if name == RESPONSE else margins.check(name, responses, budget)
    if solver is not None and result.verdict is Verdict.HOLDS:
        from bmc.certificates.frequency import breach
        from bmc.engines.solvers.smt import Outcome, solve

        if solve([breach(responses.requirements(name))], budget, (), solver).outcome is not Outcome.UNSAT:
            return Result(name, Verdict.UNKNOWN, Scope.UNBOUNDED, f"{solver} does not confirm the limit")
    is_checkable = result.is_proof() and degree(responses.requirements(name)) <= MOST_CERTIFIED_DEGREE
    return replace(
        result,
        certificate={"method": "frequency"} if is_checkable else {},
        figures=bode.charts(name, responses, result.numbers.get("share_of_rate")),
    )
