"""Recheck a proof against the model. What is claimed comes from the model; the certificate only helps."""

import operator

import numpy as np

from bmc.certificates import inductive
from bmc.certificates.controller import algebra, responses
from bmc.certificates.controller.obligations import all_unsatisfiable, scripts
from bmc.controller.model import Controller
from bmc.controller.options import ControllerOptions
from bmc.engines.budget import Budget
from bmc.errors import InputError
from bmc.result import Replay, Result
from encoders.controller.frequency import Responses

_MALFORMED = (AttributeError, IndexError, KeyError, TypeError, ValueError, ZeroDivisionError, OverflowError)


def certify(model: Controller, options: ControllerOptions, result: Result, budget: Budget) -> Replay:
    if claim := _inductive_claim(model, result):
        return inductive.check(model.datapath(), result.certificate, claim, budget)
    found = _scripts(model, result, budget)
    if isinstance(found, Replay):
        return found
    confirmed = all_unsatisfiable(found, budget)
    words = {True: "confirms every", False: "refutes an", None: "cannot decide an"}[confirmed]
    return Replay(confirmed, f"z3 {words} obligation")


def obligations(model: Controller, options: ControllerOptions, result: Result) -> dict[str, str]:
    found = _scripts(model, result, Budget())
    if isinstance(found, Replay):
        raise InputError(
            f"the certificate for {result.property} gives no obligations: {found.summary}", model.name
        )
    heading = f"; Written by bmc. An obligation of the proof of {result.property}: it must be unsat.\n"
    return {f".{result.property}.{number}.smt2": heading + text for number, text in enumerate(found, 1)}


def _scripts(model: Controller, result: Result, budget: Budget) -> list[str] | Replay:
    """Each must be unsatisfiable. Or why there are none."""
    name, method, datapath = result.property, result.certificate.get("method"), model.datapath()
    if not result.is_proof():
        return Replay(False, "this verdict is no proof")
    if invariant_claim := _inductive_claim(model, result):
        return inductive.obligations(datapath, result.certificate, invariant_claim)
    if method == "frequency" and name in model.frequency.limited:
        from bmc.certificates.frequency import limits_kept

        linear = Responses(model.without_limits().datapath(), model.frequency)
        return (
            Replay(False, "the system is not stable")
            if linear.lacks_stability(name)
            else [limits_kept(linear, name)]
        )
    if method == "algebra":
        datapath = model.without_limits().datapath()
    with np.errstate(all="ignore"):
        if method == "algebra" and name == "stability":
            return algebra.stability(datapath, budget)
        if method == "algebra" and name in ("controllability", "observability"):
            return algebra.full_rank(datapath, name == "controllability") or Replay(
                None, "no full rank is seen"
            )
        if method != "responses" or (claim := _claim(model, name)) is None:
            return Replay(False, f"this is no certificate for {name}")
        try:
            responses.hypothesis_of(result.certificate)
            list(
                map(
                    operator.index,
                    [*result.certificate.get("linked", {}).values(), result.certificate["lags"]],
                )
            )
        except _MALFORMED:
            return Replay(False, "the certificate is malformed")
        found = responses.examine(datapath, result.certificate, claim, budget)
    if found.failure is not None:
        return Replay(False if found.refuted else None, f"it does not show that {found.failure}")
    return list(scripts(found.obligations))


def _claim(model: Controller, name: str) -> responses.Claim | None:
    if name == "overflow":
        return responses.Claim(faults=model.datapath().by_name)
    if name == "quantization-error" and model.error_limit is not None:
        return responses.Claim(error=model.error_limit)
    if name == "response" and model.response_limits:
        pairs = zip(model.datapath().outputs, model.response_limits, strict=True)
        return responses.Claim(bands=[(output, *band) for output, band in pairs])
    return None


def _inductive_claim(model: Controller, result: Result) -> inductive.Claim | None:
    is_invariant = result.is_proof() and result.certificate.get("method") == inductive.METHOD
    return _claim(model, result.property) if is_invariant else None
