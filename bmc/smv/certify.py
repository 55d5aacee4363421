"""Rechecks the proof of an invariant or an LTL formula against the whole model, without the engine.

A certificate has `proof`, in the layout of `bmc.certificates.transition.induction`, and `check`, the keyword
of the specification. Its `of` is "invariant" if the proof is of a term in every reachable state (an
invariant, or the p of `G p` or `AG p`), and "ltl" if it is of the formula.
"""

import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

from bmc.certificates import invariant
from bmc.engines.budget import Budget
from bmc.errors import InputError
from bmc.result import Replay, Result
from bmc.smv.language.model import Logic, Model
from bmc.smv.options import SmvOptions
from bmc.smv.semantics.faults import refuse_faults
from bmc.smv.single.lowered import lowered
from encoders.temporal.formula import Formula, invariant_of
from encoders.transition.system import Term

if TYPE_CHECKING:
    from bmc.smv.hyper.read import HyperModel


def certify(model: "Model | HyperModel", options: SmvOptions, result: Result, budget: Budget) -> Replay:
    if not isinstance(model, Model) or not result.is_proof():
        return Replay(False, "only the proof of a model's own specification has a certificate")
    lowering, start = lowered(model), time.process_time()
    if lowering.allowance is None:
        refuse_faults(model, (atom for spec in model.specs for atom in spec.atoms))
    elif options.certificate is None:
        budget = budget.of_cpu(lowering.allowance)
    found = Replay(False, f"the model has no specification {result.property} that it could prove")
    try:
        for question in _questions(model, result):
            budget.check()
            found = invariant.confirm(lowering.whole, question, result.certificate["proof"], budget)
            if found.reproduced is not False:
                break
    finally:
        lowering.seconds_certifying += time.process_time() - start
    return found


def obligations(model: "Model | HyperModel", options: SmvOptions, result: Result) -> dict[str, str]:
    if not isinstance(model, Model) or (question := next(_questions(model, result), None)) is None:
        raise InputError(f"the certificate is for no specification of the model: {result.property}")
    return invariant.obligations(lowered(model).whole, question, result.certificate["proof"])


def _questions(model: Model, result: Result) -> Iterator[Term | Formula[Term]]:
    """What the certificate must show. Two specifications can have one label, and it may be for either."""
    for spec in model.specs:
        if spec.formula is None or (spec.label, spec.logic) != (result.property, result.certificate["check"]):
            continue
        formula = lowered(model).formula(spec.formula)
        if result.certificate["of"] == "ltl":
            yield from [formula] if spec.logic is Logic.LTL else []
        elif (term := formula.atom if spec.logic is Logic.INVARIANT else invariant_of(formula)) is not None:
            yield term
