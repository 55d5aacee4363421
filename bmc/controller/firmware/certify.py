"""Check a proof's certificate against the program, with nothing from the search that found it."""

from bmc.certificates.ranges.certificate import METHOD, Certificate
from bmc.certificates.ranges.check import Check
from bmc.controller.explain.runs import number
from bmc.controller.firmware.model import Firmware
from bmc.controller.firmware.options import FirmwareOptions
from bmc.controller.firmware.properties.question import ASSERTION, ERROR, OVERFLOW, RESPONSE, Question
from bmc.engines.budget import Budget
from bmc.errors import InputError
from bmc.result import Replay, Result, Verdict


def certify(model: Firmware, options: FirmwareOptions, result: Result, budget: Budget) -> Replay:
    try:
        check = _check(model, result)
    except ValueError as error:
        return Replay(False, str(error))
    return Replay(*check.decide(budget))


def obligations(model: Firmware, options: FirmwareOptions, result: Result) -> dict[str, str]:
    """What interval arithmetic and impulse responses leave for a solver."""
    from bmc.engines.solvers.smt import smtlib

    try:
        check = _check(model, result)
    except ValueError as error:
        raise InputError(str(error), model.name) from None
    if check.failure or not check.is_finite:
        raise InputError(
            f"the certificate does not hold: {check.failure or 'a float has no range'}", model.name
        )
    comment = (
        "Written by bmc. Unsatisfiable if no sample leaves the certificate's ranges or violates "
        f"{result.property}."
    )
    return {".smt2": smtlib(check.obligation(), comment)}


def _check(model: Firmware, result: Result) -> Check:
    """Raises `ValueError` if the result claims what no such certificate can show."""
    name, limit = result.property, None
    known = (OVERFLOW, ASSERTION, ERROR, *[RESPONSE] * (model.response_limit is not None))
    is_measured = result.verdict is Verdict.MEASURED and name == ERROR
    if (
        result.certificate.get("method") != METHOD
        or name not in known
        or not (result.verdict is Verdict.HOLDS or is_measured)
    ):
        raise ValueError(f"this is no certificate of {name}")
    if name == ERROR:
        limit = number(result.values, "proved")
        if not is_measured and (model.error_limit is None or limit > model.error_limit):
            raise ValueError("the bound that is proved is not within the limit")
    claim = Question(model, name, limit).claim(result.certificate.get("wraps") is True)
    return Check(claim, Certificate.from_json(result.certificate, claim.datapath))
