"""Rechecking a proof's invariants against the model, with none of the search that found them."""

from dataclasses import replace

from bmc.certificates import hybrid as checker
from bmc.certificates.stability import System, restored_lyapunov
from bmc.engines.budget import Budget
from bmc.engines.solvers.smt import Outcome
from bmc.hybrid.check import property_name
from bmc.hybrid.model import Archive
from bmc.hybrid.options import HybridOptions
from bmc.hybrid.proof.prover import Prover
from bmc.hybrid.proof.to_z3 import script
from bmc.phrases import counted
from bmc.result import Replay, Result
from encoders.hybrid.logic.formulas import both, conjuncts, is_algebraic, negation
from encoders.hybrid.programs.switching import NotSwitched


def certify(archive: Archive, options: HybridOptions, result: Result, budget: Budget) -> Replay:
    try:
        found = _obligations(archive, result)
    except (ValueError, LookupError, TypeError, ZeroDivisionError, NotSwitched) as error:
        return Replay(False, f"it does not fit the model: {error}")
    prover = Prover(budget)
    for obligation in found:
        query = [*obligation.facts, negation(obligation.goal)]
        if prover.settle(query).outcome is Outcome.SAT:
            # A solver knows only some properties of sin, cos and exp, so its solution may not be real.
            refuted = is_algebraic(both(*query))
            return Replay(False if refuted else None, f"z3 does not confirm {obligation.about}")
    return Replay(True, f"z3 confirms its {counted(len(found), 'obligation')}")


def obligations(archive: Archive, options: HybridOptions, result: Result) -> dict[str, str]:
    return {
        f".{number}.smt2": script([*found.facts, negation(found.goal)], f"unsat confirms {found.about}.")
        for number, found in enumerate(_obligations(archive, result), 1)
    }


def _obligations(archive: Archive, result: Result) -> list[checker.Obligation]:
    model = archive.named(result.certificate["entry"])
    if not result.is_proof() or result.property != property_name(archive, model):
        raise ValueError("it is not the proof of this claim")
    if model.stability:
        system = System(model.stability, model.init, model.program)
        found = system.obligations(restored_lyapunov(result.certificate))
        return [replace(whole, goal=part) for whole in found for part in conjuncts(whole.goal)]
    return checker.obligations(model.variables, model.init, model.program, model.safe, result.certificate)
