"""Errors in a model: a `case` with no true condition, a division by zero, a value out of range.

As in NuSMV, they are errors for any values of the variables' types, reachable or not. Each gives a condition
under which it happens; most are settled by a short enumeration, and the rest by the solver.
"""

from collections.abc import Iterable

from bmc.engines.budget import Budget
from bmc.errors import InputError, InternalError
from bmc.smv.model import Model
from bmc.smv.semantics.enumeration import Search, TooLarge
from bmc.smv.semantics.evaluate import Fault, Frame
from encoders.smv.expr import FAILS, Expr, Terms, Variable, leaf_name, leaves
from encoders.smv.types import Value, show

_WORK_EACH = 4_000
_MOST_SHOWN = 12


def refuse_faults(model: Model, more: Iterable[Expr] = ()) -> None:
    """Raises `InputError` if the model, or one of the further expressions, can fail."""
    fairness = (*model.justice, *(each for pair in model.compassion for each in pair))
    roots = [*(each.expr for each in (*model.init, *model.invar, *model.trans, *fairness)), *more]
    conditions = _Conditions(model.names.terms)
    hard: dict[Expr, Expr] = {}
    for root in dict.fromkeys(root for root in roots if root.flags & FAILS):
        try:
            for found in Search(_WORK_EACH).solutions([conditions.failing(root)]):
                raise _error(root, conditions.failing(root), found)
        except TooLarge:
            hard[root] = conditions.failing(root)
    if hard:
        _ask_solver(model, hard)


class _Conditions:
    def __init__(self, terms: Terms) -> None:
        self._terms = terms
        self._failing: dict[Expr, Expr] = {}
        self._total: dict[Expr, Expr] = {}

    def failing(self, expr: Expr) -> Expr:
        """When evaluating it fails. The condition itself never does."""
        terms, args = self._terms, expr.args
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
