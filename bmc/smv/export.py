"""Each specification as an SMT-LIB script that unrolls the model to the bound: `sat` is a counterexample."""

from dataclasses import replace
from typing import TYPE_CHECKING

from bmc.engines.solvers.smt import smtlib
from bmc.errors import InputError
from bmc.smv.language.model import Logic, Model, Spec
from bmc.smv.options import SmvOptions
from bmc.smv.semantics.faults import refuse_faults
from encoders.smv.lower import Lowering
from encoders.temporal.formula import Formula, Op, negation, normal_form, subformulas
from encoders.temporal.ltl_automaton import Promises
from encoders.temporal.reachability import lasso_goal, step_goal, without_compassion
from encoders.transition.system import Goal, System, Term

if TYPE_CHECKING:
    from bmc.smv.hyper.read import HyperModel

_CONNECTIVES = (Op.ATOM, Op.TRUE, Op.FALSE, Op.NOT, Op.AND, Op.OR)


def export(model: "Model | HyperModel", options: SmvOptions) -> dict[str, str]:
    if not isinstance(model, Model):
        raise InputError("a HyperLTL formula cannot be exported")
    if not model.specs:
        raise InputError("has no specification to export; give one with --property", model.scope.source.name)
    refuse_faults(model, (atom for spec in model.specs for atom in spec.atoms))
    lowering, scripts = Lowering(model.infinite), {}
    system = lowering.system(model)
    for number, spec in enumerate(model.specs):
        found = _goal(system, lowering, spec)
        if found is None:
            why = "one path cannot refute it" if spec.formula else f"{spec.logic} is not supported"
            message = f"{spec.label} cannot be exported, since {why}; pick others with --index or --property"
            raise InputError(message, model.scope.source.name)
        goal, extra = found
        comment = (
            f"{spec.logic} {spec.label}\n"
            f"sat: it is violated. unsat: unrolling {options.depth} steps finds no counterexample.\n"
            "x@3 is x at step 3. A range is counted from its least value, and an enum from its first."
        )
        ending = f"-{number}.smt2" if model.specs[1:] else ".smt2"
        scripts[ending] = smtlib(_unrolled(goal, options.depth + extra), comment)
    return scripts


def _goal(system: System, lowering: Lowering, spec: Spec) -> tuple[Goal, int] | None:
    """A state to reach, and how many steps that takes beyond those of the counterexample."""
    if spec.formula is None:
        return None
    terms, formula = system.env.formula_manager, lowering.formula(spec.formula)
    if spec.logic is Logic.INVARIANT:
        bad = terms.Not(formula.atom)
        return (step_goal(system, bad), 1) if spec.about_steps else (Goal(system, bad), 0)
    refutation = normal_form(negation(formula))
    if spec.logic is Logic.CTL:
        if (path := _one_path(refutation)) is None:
            return None
        system, refutation = replace(system, compassion=()), path
    promises = Promises(system, refutation)
    lasso = lasso_goal(without_compassion(promises.system))
    prefixes_count = system.total and not system.has_fairness
    return Goal(lasso.system, terms.Or(lasso.target, promises.settled) if prefixes_count else lasso.target), 1


def _one_path(normal: Formula[Term]) -> Formula[Term] | None:
    """An LTL formula that some path satisfies just where this CTL formula is true, if its shape allows."""
    plain: set[Formula[Term]] = set()
    linear: dict[Formula[Term], Formula[Term]] = {}
    for part in subformulas(normal):
        if part.op in _CONNECTIVES and plain.issuperset(part.args):
            plain.add(part)
        # What must hold all along a path, or beside another temporal claim, would need paths of its own.
        along = {Op.UNTIL: part.args[:1], Op.RELEASE: part.args[1:]}.get(part.op, ())
        beside = part.op is Op.AND and sum(arg not in plain for arg in part.args) > 1
        if part.op is Op.FORALL or beside or not plain.issuperset(along):
            return None
        args = tuple(linear[arg] for arg in part.args)
        linear[part] = args[0] if part.op is Op.EXISTS else Formula(part.op, args, part.atom)
    return linear[normal]


def _unrolled(goal: Goal, steps: int) -> list[Term]:
    """A path goes on only until it reaches the target, since it may end in a deadlock."""
    system, terms = goal.system, goal.system.env.formula_manager

    def at(conjuncts: tuple[Term, ...], step: int) -> Term:
        renaming = {
            symbol: terms.Symbol(f"{variable.name}@{step + later}", symbol.symbol_type())
            for variable in system.variables
            for later, symbol in enumerate((variable.now, variable.next))
            if symbol is not None
        }
        return system.env.substituter.substitute(terms.And(conjuncts), renaming)

    assertions, reached = [at((*system.init, *system.invar), 0)], at((goal.target,), 0)
    for step in range(steps):
        assertions.append(terms.Or(reached, terms.And(at(system.trans, step), at(system.invar, step + 1))))
        reached = terms.Or(reached, at((goal.target,), step + 1))
    return [*assertions, reached]
