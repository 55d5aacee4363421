"""Rechecks that an invariant or an LTL formula holds of a transition system, or a circuit avoids its target.

The certificate is that of `transition.induction`. It is checked against the model as it was read, with no
cone of influence and no merged signals, and with nothing of the engine that found it.
"""

from collections.abc import Callable, Mapping
from typing import Any

from bmc.certificates.transition.clauses import failed_obligation
from bmc.certificates.transition.induction import Certificate
from bmc.engines.budget import Budget
from bmc.errors import InputError
from bmc.result import Replay
from encoders.temporal.formula import Formula, negation, normal_form
from encoders.temporal.ltl_automaton import Promises
from encoders.temporal.reachability import Goal, invariant_goal, rounds_goal, without_compassion
from encoders.transition.circuit import Circuit
from encoders.transition.structure import has_circuit
from encoders.transition.system import System, Term

_MISFITS = (LookupError, ValueError, TypeError, AttributeError)


def confirm(
    system: System, question: Term | Formula[Term], data: Mapping[str, Any], budget: Budget
) -> Replay:
    """The question is an invariant's term, or an LTL formula. May raise `OutOfTime`."""
    return _guarded(
        lambda certificate: _confirm(_goal(system, question, certificate), certificate, budget), data
    )


def confirm_circuit(circuit: Circuit, data: Mapping[str, Any], budget: Budget) -> Replay:
    return _guarded(lambda certificate: _verdict(failed_obligation(circuit, certificate, budget)), data)


def obligations(system: System, question: Term | Formula[Term], data: Mapping[str, Any]) -> dict[str, str]:
    """SMT-LIB scripts by file ending, over the system's own words. The proof is right if each is `unsat`."""
    from bmc.certificates.transition.formulas import formulas
    from bmc.engines.solvers.smt import script

    try:
        certificate = Certificate(data)
        return {
            f".{name}.smt2": script(
                [formula], f"Written by bmc: the `{name}` obligation of a proof; expect unsat."
            )
            for name, formula in formulas(_goal(system, question, certificate), certificate)
        }
    except _MISFITS as error:
        raise InputError(f"the certificate does not fit the model: {error}") from None


def _goal(system: System, question: Term | Formula[Term], certificate: Certificate) -> Goal:
    if not isinstance(question, Formula):
        return invariant_goal(system, question)
    refuting = without_compassion(Promises(system, normal_form(negation(question))).system)
    return rounds_goal(refuting, certificate.rounds)


def _confirm(goal: Goal, certificate: Certificate, budget: Budget) -> Replay:
    from encoders.transition.bitblast import NoCircuit
    from encoders.transition.netlist import circuit_of

    if has_circuit(goal.system) and not certificate.variables:
        try:
            return _verdict(failed_obligation(circuit_of(goal, budget.check), certificate, budget))
        except NoCircuit:
            pass
    import z3

    from bmc.certificates.transition.formulas import formulas
    from bmc.engines.solvers.smt import Outcome, check

    for name, formula in formulas(goal, certificate):
        solver = z3.Solver()
        solver.add(formula)
        if (outcome := check(solver, budget)) is Outcome.UNKNOWN:
            return Replay(None, f"z3 does not decide the `{name}` obligation: {solver.reason_unknown()}")
        if outcome is Outcome.SAT:
            return _verdict(name)
    return _verdict(None)


def _guarded(check: Callable[[Certificate], Replay], data: Mapping[str, Any]) -> Replay:
    try:
        return check(Certificate(data))
    except _MISFITS as error:
        return Replay(False, f"it does not fit the model ({type(error).__name__}: {error})")


def _verdict(failed: str | None) -> Replay:
    if failed:
        return Replay(False, f"its `{failed}` obligation fails")
    return Replay(True, "the invariant holds initially, is kept by every step, and excludes a violation")
