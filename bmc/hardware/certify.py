"""Rechecks the proof of a property against the design as it was read."""

from bmc.certificates import invariant
from bmc.engines.budget import Budget
from bmc.errors import InputError
from bmc.hardware.options import HardwareOptions
from bmc.hardware.read import Model
from bmc.result import Replay, Result
from encoders.hardware.gates import GateLevel
from encoders.temporal.formula import Formula, Op

_NO_FAIR_PATH: Formula[object] = Formula(Op.FALSE)


def certify(model: Model, options: HardwareOptions, result: Result, budget: Budget) -> Replay:
    design, claim = model.design, model.named(result.property)
    if claim is None or not result.is_proof():
        return Replay(False, f"it is not the proof of a property named {result.property}")
    if design.is_aiger and not claim.is_justice:
        return invariant.confirm_goal(GateLevel(design).circuit(claim), result.certificate, budget)
    from encoders.hardware.lower import bad_goal, justice_system

    if claim.is_justice:
        return invariant.confirm(justice_system(design, claim), _NO_FAIR_PATH, result.certificate, budget)
    return invariant.confirm_goal(bad_goal(design, claim), result.certificate, budget)


def obligations(model: Model, options: HardwareOptions, result: Result) -> dict[str, str]:
    from encoders.hardware.lower import bad_goal, justice_system

    if (claim := model.named(result.property)) is None:
        raise InputError(f"has no property {result.property}", model.name)
    if claim.is_justice:
        return invariant.obligations(justice_system(model.design, claim), _NO_FAIR_PATH, result.certificate)
    return invariant.goal_obligations(bad_goal(model.design, claim), result.certificate)
