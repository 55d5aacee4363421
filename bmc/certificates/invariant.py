"""Rechecks that an invariant or an LTL formula holds of a transition system, or a circuit avoids its target.

The certificate is that of `transition.induction`. It is checked against the model as it was read, with no
cone of influence and no merged signals, and with nothing of the engine that found it.
"""

from collections.abc import Mapping
from typing import Any, TypeAlias

from bmc.certificates.transition.clauses import failed_obligation
from bmc.certificates.transition.induction import Certificate
from bmc.engines.budget import Budget
from bmc.errors import InputError
from bmc.result import Replay
from encoders.temporal.formula import Formula, negation, normal_form
from encoders.temporal.ltl_automaton import Promises
from encoders.temporal.reachability import invariant_goal, rounds_goal, without_compassion
from encoders.transition.circuit import Circuit
from encoders.transition.structure import has_circuit
from encoders.transition.system import Goal, System, Term

Question: TypeAlias = Term | Formula[Term]
"""An invariant's term, or an LTL formula."""

_MISFITS = (LookupError, ValueError, TypeError, AttributeError)


def confirm(system: System, question: Question, data: Mapping[str, Any], budget: Budget) -> Replay:
    """May raise `OutOfTime`."""
    try:
        return confirm_goal(_goal(system, question, data), data, budget)
    except _MISFITS as error:
        return Replay(False, _misfit(error))


def confirm_goal(goal: Goal | Circuit, data: Mapping[str, Any], budget: Budget) -> Replay:
    """That the target is never reached."""
    try:
        if isinstance(goal, Circuit):
            return _verdict(failed_obligation(goal, Certificate(data), budget))
        return _confirm(goal, Certificate(data), budget)
    except _MISFITS as error:
        return Replay(False, _misfit(error))


def obligations(system: System, question: Question, data: Mapping[str, Any]) -> dict[str, str]:
    """SMT-LIB scripts by file ending, over the system's own words. The proof is right if each is `unsat`."""
    try:
        return goal_obligations(_goal(system, question, data), data)
    except _MISFITS as error:
        raise InputError(_misfit(error)) from None


def goal_obligations(goal: Goal, data: Mapping[str, Any]) -> dict[str, str]:
    from bmc.certificates.transition.formulas import formulas
    from bmc.engines.solvers.smt import script

    try:
        return {
            f".{name}.smt2": script(
                [formula], f"Written by bmc: a proof's `{name}` obligation. Expect unsat."
            )
            for name, formula in formulas(goal, Certificate(data))
        }
    except _MISFITS as error:
        raise InputError(_misfit(error)) from None


def _goal(system: System, question: Question, data: Mapping[str, Any]) -> Goal:
    if not isinstance(question, Formula):
        return invariant_goal(system, question)
    refuting = without_compassion(Promises(system, normal_form(negation(question))).system)
    return rounds_goal(refuting, Certificate({"rounds": data["rounds"]}).rounds)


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


def _misfit(error: Exception) -> str:
    return f"the certificate does not fit the model ({type(error).__name__}: {error})"


def _verdict(failed: str | None) -> Replay:
    if failed:
        return Replay(False, f"its `{failed}` obligation fails")
    return Replay(True, "the invariant holds initially, is kept by every step, and excludes a violation")
