"""Each property as an SMT-LIB script that unrolls the design to the bound: `sat` is a counterexample."""

from bmc.certificates.transition.formulas import formulas
from bmc.certificates.transition.induction import Certificate
from bmc.engines.solvers.smt import script
from bmc.hardware.options import HardwareOptions
from bmc.hardware.read import Model
from encoders.hardware.lower import bad_goal, justice_system
from encoders.temporal.reachability import lasso_goal


def export(model: Model, options: HardwareOptions) -> dict[str, str]:
    design, scripts = model.design, {}
    for claim in model.chosen(options):
        goal = lasso_goal(justice_system(design, claim)) if claim.is_justice else bad_goal(design, claim)
        # The query is the base case of an induction. A lasso takes one more step, to close.
        _, base = next(formulas(goal, Certificate({"steps": options.depth + 1 + claim.is_justice})))
        comment = (
            f"Written by bmc: {claim.name}\n"
            f"sat: it is violated. unsat: unrolling {options.depth} steps finds no counterexample.\n"
            "i2@3 is the file's third input at step 3, and s0@3 its first state."
        )
        scripts[f"-{claim.code}.smt2"] = script([base], comment)
    return scripts
