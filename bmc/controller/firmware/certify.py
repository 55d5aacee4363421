"""Check a proof's certificate against the program, with nothing from the search that found it."""

from bmc.certificates.ranges.certificate import METHOD, Certificate
from bmc.certificates.ranges.check import Check
from bmc.certificates.ranges.lifting import lifted
from bmc.controller.explain.runs import number
from bmc.controller.firmware.model import Firmware
from bmc.controller.firmware.options import FirmwareOptions
from bmc.controller.firmware.properties import states
from bmc.controller.firmware.properties.cycles import resting_outputs
from bmc.controller.firmware.properties.linear import Linear
from bmc.controller.firmware.question import (
    ASSERTION,
    ERROR,
    LIMIT_CYCLE,
    OVERFLOW,
    RESPONSE,
    STABILITY,
    Question,
)
from bmc.engines.budget import Budget
from bmc.errors import InputError
from bmc.result import Replay, Result, Verdict


def certify(model: Firmware, options: FirmwareOptions, result: Result, budget: Budget) -> Replay:
    try:
        if result.property == STABILITY:
            from bmc.certificates.controller.obligations import all_unsatisfiable

            holds = all_unsatisfiable(_stability_scripts(model, result, budget), budget)
            return Replay(holds, f"z3 {'confirms' if holds else 'does not confirm'} that the state dies out")
        question = _question(model, result)
        if result.property == LIMIT_CYCLE:
            return _comes_to_rest(question, _check(question, result), budget)
        if result.certificate.get("method") == states.METHOD:
            holds = isinstance(states.explore(question, budget), int)
            return Replay(
                holds, f"a new search of the states {'finds' if holds else 'does not show'} it safe"
            )
        if result.certificate.get("method") == METHOD:
            return Replay(*_check(question, result).decide(budget))
    except ValueError as error:
        return Replay(False, str(error))
    from bmc.certificates import inductive
    from bmc.controller.firmware.properties.polytopes import polytope_claim

    return inductive.check(question.datapath, result.certificate, polytope_claim(question), budget)


def _stability_scripts(model: Firmware, result: Result, budget: Budget) -> list[str]:
    from bmc.certificates.controller import algebra

    if (datapath := Linear(model).datapath) is None or result.verdict is not Verdict.HOLDS:
        raise ValueError("this is no certificate of stability")
    return algebra.stability(datapath, budget) if datapath.delays else []


def _numbered(scripts: list[str]) -> dict[str, str]:
    return {f".{number}.smt2": script for number, script in enumerate(scripts, 1)}


def _comes_to_rest(question: Question, check: Check, budget: Budget) -> Replay:
    from bmc.controller.firmware.properties.settling import settles

    holds, why = check.decide(budget)
    if not holds:
        return Replay(holds, why)
    rest = resting_outputs(question.datapath)
    how = rest and settles(check, rest, budget)
    return Replay(bool(how), f"{why}, and {how}" if how else "the output is not shown to come to rest")


def obligations(model: Firmware, options: FirmwareOptions, result: Result) -> dict[str, str]:
    """Of ranges, what interval arithmetic and impulse responses leave for a solver."""
    from bmc.certificates import inductive
    from bmc.controller.firmware.properties.polytopes import polytope_claim
    from bmc.engines.solvers.smt import smtlib

    try:
        if result.property == STABILITY:
            return _numbered(_stability_scripts(model, result, Budget()))
        question = _question(model, result)
        if result.property == LIMIT_CYCLE or result.certificate.get("method") == states.METHOD:
            raise ValueError("this proof visits states, and is no query for a solver; `bmc replay` checks it")
        if result.certificate.get("method") != METHOD:
            found = inductive.obligations(question.datapath, result.certificate, polytope_claim(question))
            if isinstance(found, Replay):
                raise ValueError(found.summary)
            return _numbered(found)
        check = _check(question, result)
    except ValueError as error:
        raise InputError(str(error), model.name) from None
    if check.failure or (check.needs_solver and not check.is_finite):
        raise InputError(
            f"the certificate does not hold: {check.failure or 'a float has no range'}", model.name
        )
    comment = (
        f"Written by bmc. unsat: no sample leaves the certificate's ranges, or violates {result.property}."
    )
    return {".smt2": smtlib(check.obligation(), comment)}


def _question(model: Firmware, result: Result) -> Question:
    """Raises `ValueError` if the result claims what no certificate can show."""
    name, limit = result.property, None
    known = (OVERFLOW, ASSERTION, ERROR, LIMIT_CYCLE, *[RESPONSE] * (model.response_limit is not None))
    is_measured = result.verdict is Verdict.MEASURED and name == ERROR
    if name not in known or not (result.verdict is Verdict.HOLDS or is_measured):
        raise ValueError(f"this is no certificate of {name}")
    if name == ERROR:
        limit = number(result.values, "proved")
        if not is_measured and (model.error_limit is None or limit > model.error_limit):
            raise ValueError("the bound that is proved is not within the limit")
    return Question(model, name, limit)


def _check(question: Question, result: Result) -> Check:
    samples = result.certificate.get("samples", 1)
    if not isinstance(samples, int) or (samples != 1 and question.name == LIMIT_CYCLE):
        raise ValueError("the certificate is malformed")
    claim = lifted(question.claim(result.certificate.get("wraps") is True), samples)
    return Check(claim, Certificate.from_json(result.certificate, claim.datapath))
