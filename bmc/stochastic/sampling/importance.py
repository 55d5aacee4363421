"""How far a state is from a target, for importance splitting. A poor measure costs time, not bias.

A comparison is as far from true as its sides are apart. A variable that is only ever set to constants, such
as a mode or a flag, has no distance of its own: it is one step further than the nearest guard that sets it.
"""

from functools import partial, reduce

from bmc.stochastic.semantics import expression as ex
from bmc.stochastic.semantics.expression import Expr, Sort, Valuation
from bmc.stochastic.semantics.model import Model

_ZERO, _ONE = ex.constant(0.0), ex.constant(1.0)
_FAR = ex.constant(1e12)
_MAX_GUARDS = 2_000
_MAX_DEPTH = 50


def distance_to(target: Expr, model: Model) -> Expr:
    """0 exactly where the target holds."""
    return _Distances(model).of(target, True)


class _Distances:
    def __init__(self, model: Model) -> None:
        self._setters: dict[int, list[tuple[Expr, Expr]]] = {}
        """By variable, the condition and the value of each update."""
        for action in model.actions:
            ready = [ex.any_of(branch.active for branch in party) for party in action.parties]
            for position, party in enumerate(action.parties):
                for branch in party:
                    condition = ex.all_of([branch.active, *ready[:position], *ready[position + 1 :]])
                    for update in branch.updates:
                        self._setters.setdefault(update.variable, []).append((condition, update.value))
        self._known: dict[tuple[Expr, bool], Expr] = {}
        self._pursued: list[tuple[int, frozenset[float]]] = []
        self._guards = 0

    def of(self, condition: Expr, wanted: bool) -> Expr:
        if (condition, wanted) not in self._known:
            self._known[condition, wanted] = self._measure(condition, wanted)
        return self._known[condition, wanted]

    def _measure(self, condition: Expr, wanted: bool) -> Expr:
        if condition.is_constant:
            return _ZERO if condition.value == wanted else _FAR
        if condition.op == "not":
            return self.of(condition.args[0], not wanted)
        if condition.op in ("and", "or"):
            op = "+" if (condition.op == "and") == wanted else "min"
            return reduce(partial(ex.arithmetic, op), [self.of(arg, wanted) for arg in condition.args])
        away = self._through_guards(condition, wanted) or _gap(condition, wanted)
        return ex.choice(condition, _ZERO, away) if wanted else ex.choice(condition, away, _ZERO)

    def _through_guards(self, atom: Expr, wanted: bool) -> Expr | None:
        variables = [each for each in (atom, *atom.args) if each.op == "variable"]
        if len(variables) != 1 or not all(arg.is_constant or arg in variables for arg in atom.args):
            return None
        index = variables[0].value
        setters = self._setters.get(index, [])
        if not all(value.is_constant for _, value in setters):
            return None
        useful = [
            (guard, value)
            for guard, value in setters
            if Valuation([value.value] * (index + 1)).of(atom) == wanted
        ]
        goal = index, frozenset(value.value for _, value in useful)
        if not useful or goal in self._pursued:
            return _FAR
        self._guards += len(useful)
        if self._guards > _MAX_GUARDS or len(self._pursued) == _MAX_DEPTH:
            return _ONE
        self._pursued.append(goal)
        outer, self._known = self._known, {}  # What is found here depends on what is being pursued.
        nearest = reduce(partial(ex.arithmetic, "min"), [self.of(guard, True) for guard, _ in useful])
        self._known = outer
        self._pursued.pop()
        return ex.arithmetic("+", _ONE, nearest)


def _gap(atom: Expr, wanted: bool) -> Expr:
    """Where the atom has the other truth value."""
    if atom.op not in ("=", "<", "<=") or atom.args[0].sort is Sort.BOOL or (atom.op == "=" and not wanted):
        return _ONE
    left, right = map(ex.real, atom.args)
    apart = ex.arithmetic("max", ex.arithmetic("-", left, right), ex.arithmetic("-", right, left))
    strict = atom.op != "=" and (atom.op == "<") == wanted
    return (
        ex.arithmetic("+", apart, _ONE)
        if strict and left.whole and right.whole
        else ex.arithmetic("max", apart, ex.constant(1e-9))
    )
