"""Errors in a model: a `case` with no true condition, a division by zero, a value out of range.

As in NuSMV, they are errors for any values of the variables' types, reachable or not. Each gives a condition
under which it happens; most are settled by a short enumeration, and the rest by the solver. A shift out of
range is an error only if a run gets to it, which is a question for the engines.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from bmc.engines.budget import Budget
from bmc.engines.schedule import first_of
from bmc.errors import InputError, InternalError
from bmc.smv.language.model import Model
from bmc.smv.semantics.enumeration import Search, TooLarge
from bmc.smv.semantics.evaluate import Fault, Frame
from encoders.smv.expr import FAILS, INPUT, NEXT, Expr, Terms, Variable, leaf_name, leaves
from encoders.smv.model import Constraint, FlatModel
from encoders.smv.types import Value, show

if TYPE_CHECKING:
    from bmc.engines.answer import Answer
    from encoders.transition.system import System, Term

_WORK_EACH = 4_000
_MOST_SHOWN = 12


def refuse_faults(model: Model, more: Iterable[Expr] = ()) -> None:
    """Raises `InputError` if the model, or one of the further expressions, can fail."""
    fairness = (*model.justice, *(each for pair in model.compassion for each in pair))
    observed = [*(each.expr for each in fairness), *more]
    roots = [*(each.expr for each in (*model.init, *model.invar, *model.trans)), *observed]
    roots = [root for root in dict.fromkeys(roots) if root.flags & FAILS]
    conditions = _Conditions(model.names.terms, if_reached=False)
    _refuse_anywhere(model, {root: conditions.failing(root) for root in roots})
    if conditions.passed_over:
        conditions = _Conditions(model.names.terms, if_reached=True)
        # An atom of HyperLTL reads other models too, so no run of this one can excuse it.
        own = set(model.variables)
        foreign = [root for root in observed if any(leaf.detail not in own for leaf in leaves([root]))]
        _refuse_anywhere(model, {root: conditions.failing(root) for root in foreign})
        try:
            _refuse_anywhere(model, {root: conditions.failing(root) for root in roots})
        except InputError:
            _refuse_reached(model, [root for root in observed if root not in foreign], conditions)


def _refuse_anywhere(model: Model, conditions: dict[Expr, Expr]) -> None:
    hard: dict[Expr, Expr] = {}
    for root, condition in conditions.items():
        try:
            for found in Search(_WORK_EACH).solutions([condition]):
                raise _error(root, condition, found)
        except TooLarge:
            hard[root] = condition
    if hard:
        _ask_solver(model, hard)


def _refuse_reached(model: Model, observed: list[Expr], conditions: "_Conditions") -> None:
    """Looks for a run to a failure, in a model where a constraint that fails counts as met."""
    from encoders.smv.lower import Lowering

    terms, lowering = model.names.terms, Lowering(model.infinite)

    def relaxed(constraints: Sequence[Constraint]) -> tuple[Constraint, ...]:
        return tuple(
            replace(each, expr=terms.any((conditions.failing(each.expr), conditions.total(each.expr))))
            for each in constraints
        )

    init, invar, trans = map(relaxed, (model.init, model.invar, model.trans))
    system = lowering.system(FlatModel(model.variables, init, invar, trans, (), (), model.assignments))
    at_start = replace(system, trans=(system.env.formula_manager.FALSE(),), total=False)
    later = [*(each.expr for each in model.invar), *observed]
    for runs_of, roots, of_steps in (
        (at_start, [each.expr for each in model.init], False),
        (system, [root for root in later if not root.flags & (INPUT | NEXT)], False),
        (system, [*(each.expr for each in model.trans), *later], True),
    ):
        failing = {root: conditions.failing(root) for root in roots if root.flags & FAILS}
        if not failing:
            continue
        safe = lowering.condition(terms.negation(terms.any(failing.values())))
        answer = _invariant(runs_of, safe)
        if answer.runs:
            states = [lowering.decode(model.variables, step) for step in answer.runs[0].steps]
            ahead = any(v.next in system.env.fvo.get_free_variables(safe) for v in system.states)
            some = {variable: variable.type.first() for variable in model.variables}
            frame = Frame(some | states[-2 if of_steps and ahead else -1], some | states[-1])
            raise next(_error(root, when, frame) for root, when in failing.items() if frame.value(when))
        if not answer.is_proof:
            raise InputError(f"may shift a word too far: {answer.method}", model.scope.source.name)


def _invariant(system: "System", term: "Term") -> "Answer":
    """By whichever engine ends first. The time limit for reading is kept from outside."""
    from bmc.engines.bdd.checker import Checker as BddChecker
    from bmc.engines.smt.checker import Checker as SmtChecker

    ways = [
        partial(BddChecker(system).invariant, term),
        partial(SmtChecker(system).invariant, term, None),
    ]
    return first_of(ways, lambda answer: answer.is_proof or bool(answer.runs), Budget())


class _Conditions:
    def __init__(self, terms: Terms, if_reached: bool) -> None:
        """Without `if_reached`, what fails only where a run gets to it counts as having some value."""
        self._terms, self._if_reached = terms, if_reached
        self.passed_over = False
        self._failing: dict[Expr, Expr] = {}
        self._total: dict[Expr, Expr] = {}

    def failing(self, expr: Expr) -> Expr:
        """The condition under which evaluating the expression fails. The condition itself never fails."""
        terms, args = self._terms, expr.args
        if expr.op == "fail" and expr.detail.if_reached and not self._if_reached:
            self.passed_over = True
            return terms.any(map(self.failing, args))
        if not expr.flags & FAILS or expr.op == "fail":
            return terms.constant(expr.op == "fail")
        if expr not in self._failing:
            parts = [self.failing(arg) for arg in args]
            if expr.op == "if":
                found = terms.choose(
                    parts[0], terms.true, terms.choose(self.total(args[0]), parts[1], parts[2])
                )
            elif expr.op in ("and", "or"):
                values = [
                    self.total(arg) if expr.op == "and" else terms.negation(self.total(arg)) for arg in args
                ]
                undecided = [terms.any(pair) for pair in zip(parts, values, strict=True)]
                found = terms.all((terms.any(parts), *undecided))
            else:
                found = terms.any(parts)
            self._failing[expr] = found
        return self._failing[expr]

    def total(self, expr: Expr) -> Expr:
        """The same value wherever it does not fail, and some value where it does."""
        if not expr.flags & FAILS:
            return expr
        if expr not in self._total:
            terms, of = self._terms, expr.type
            if expr.op == "fail":
                found = terms.constant(of.first(), of)
            else:
                found = terms.node(expr.op, tuple([self.total(arg) for arg in expr.args]), of, expr.detail)
            self._total[expr] = found
        return self._total[expr]


def _ask_solver(model: Model, conditions: dict[Expr, Expr]) -> None:
    from bmc.engines.solvers.smt import Irrational, Outcome, solve
    from encoders.smv.lower import Lowering

    read = leaves(conditions)
    lowering = Lowering(model.infinite)
    symbols = {leaf: lowering.symbol(leaf.detail, leaf.op) for leaf in read}
    ranges = [term for leaf in read for term in lowering.in_range(leaf.detail, leaf.op)]
    failing = lowering.condition(model.names.terms.any(conditions.values()))
    message = "may divide by zero, miss a case or leave a range"
    try:
        decision = solve([*ranges, failing], Budget(), symbols.values())
    except Irrational:
        raise InputError(f"{message} where a real is irrational", model.scope.source.name) from None
    if decision.outcome is Outcome.UNKNOWN:
        raise InputError(f"{message}: the solver cannot rule it out", model.scope.source.name)
    if decision.outcome is Outcome.SAT:
        states: dict[str, dict[Variable, Value]] = {"now": {}, "next": {}}
        for leaf, symbol in symbols.items():
            states[leaf.op][leaf.detail] = lowering.value(leaf.detail, decision.values[symbol])
        frame = Frame(states["now"], states["next"])
        raise next(_error(root, when, frame) for root, when in conditions.items() if frame.value(when))


def _error(root: Expr, condition: Expr, found: Frame) -> Exception:
    """Evaluates again, to learn which values lead to the fault and which fault it is."""
    every = leaves([root])
    now = {leaf.detail: leaf.type.first() for leaf in every} | dict(found.now)
    frame = Frame(now, now | dict(found.following))
    frame.value(condition)
    values = [
        f"{leaf_name(each.detail, each.op)} = {show(frame.value(each))}"
        for each in every
        if each in frame.known
    ]
    listed = ", ".join(values[:_MOST_SHOWN]) + (", ..." if len(values) > _MOST_SHOWN else "")
    try:
        frame.value(root)
    except Fault as fault:
        return fault.place.error(f"{fault.message}, when {listed}" if values else fault.message)
    return InternalError("a fault of the model does not show on the evaluator")
