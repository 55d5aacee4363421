"""`bmc states`: counts and lists the reachable states that satisfy an expression or a CTL formula."""

from decimal import Decimal
from functools import partial
from typing import TYPE_CHECKING

from bmc.engines.bdd.checker import Checker
from bmc.engines.bdd.manager import TOO_LARGE
from bmc.engines.budget import Budget
from bmc.errors import InputError
from bmc.result import Result, Scope, Table, Verdict
from bmc.smv.language.model import Logic, Model, Spec
from bmc.smv.options import SmvOptions
from bmc.smv.semantics.faults import refuse_faults
from bmc.task import Attempt, Plan, Task
from encoders.smv.lower import Lowering
from encoders.smv.types import show

if TYPE_CHECKING:
    from bmc.smv.hyper.read import HyperModel


def plan(model: "Model | HyperModel", options: SmvOptions) -> Plan:
    if not isinstance(model, Model):
        raise InputError("a HyperLTL formula speaks of runs, so it has no states to count")
    _refuse_unsuitable(model, options)
    refuse_faults(model, (atom for spec in model.specs for atom in spec.atoms))
    lowering = Lowering(infinite=False)
    checker = Checker(lowering.system(model))
    variables = [variable for variable in model.variables if variable.section != "IVAR"]

    def count(spec: Spec, budget: Budget) -> Result:
        assert spec.formula is not None
        found = checker.states(lowering.formula(spec.formula), budget, options.listed)
        if found is None:
            return Result(spec.label, Verdict.UNKNOWN, Scope.UNBOUNDED, TOO_LARGE)
        rows = [
            [show(value) for value in lowering.decode(variables, state).values()] for state in found.listed
        ]
        title = "states" if len(rows) == found.count else f"the first {len(rows):,} (--list N shows more)"
        return Result(
            spec.label,
            Verdict.MEASURED,
            Scope.UNBOUNDED,
            f"true in {_grouped(found.count)} of {_grouped(found.reachable)} reachable states",
            values={"states": _digits(found.count), "reachable": _digits(found.reachable)},
            tables=[Table(title, [variable.name for variable in variables], rows)]
            if rows and variables
            else [],
        )

    return Plan([Task(spec.label, [Attempt(partial(count, spec))]) for spec in model.specs], model.remarks)


def _refuse_unsuitable(model: Model, options: SmvOptions) -> None:
    file = model.scope.source.name
    if model.infinite:
        raise InputError("states cannot be counted in a model with unbounded integers or reals", file)
    if options.engine == "smt" or options.bound is not None:
        raise InputError(
            "states are counted with BDDs and for all time: --engine smt and --bound do not apply"
        )
    if not model.specs:
        raise InputError("give a formula whose states to count; TRUE gives all that are reachable", file)
    for spec in model.specs:
        if spec.logic not in (Logic.CTL, Logic.INVARIANT) or spec.about_steps:
            raise InputError(
                f"{spec.label} is not true or false of a state: "
                "give an expression over state variables, or a CTL formula",
                file,
            )


def _digits(count: int) -> str:
    """`str` refuses an integer of more than 4,300 digits, which 15,000 free bits give."""
    return str(Decimal(count))


def _grouped(count: int) -> str:
    return f"{count:,}" if count < 10**24 else f"about {Decimal(count):.3e}"
