"""Unrolling inside z3, for integers, reals and quantified traces: one step is converted, then copied."""

from collections.abc import Hashable, Iterable, Sequence

import z3

from bmc.engines.budget import Budget
from bmc.engines.solvers.smt import Converter, Expr, Irrational, Outcome, check, value
from bmc.engines.solvers.z3terms import Substitution
from bmc.engines.unrolling import Inconclusive
from encoders.transition.monitors import constant
from encoders.transition.system import Goal, System, Term, Valuation, Variable

_CLAUSES_A_MEGABYTE = 5000


class Timeline:
    """A system's terms at each step."""

    def __init__(self, system: System) -> None:
        self.system = system
        self._convert = Converter()
        self._places = {variable.name: place for place, variable in enumerate(system.variables)}
        self._now = [self._convert(variable.now) for variable in system.variables]
        self._next = [self._convert(variable.next) for variable in system.states]
        self._copies: dict[int, list[Expr]] = {}
        self._moves: dict[int, Substitution] = {}

    def symbols(self, variables: Iterable[Variable], step: int) -> list[Expr]:
        if step not in self._copies:
            self._copies[step] = [z3.FreshConst(symbol.sort(), "at") for symbol in self._now]
        return [self._copies[step][self._places[variable.name]] for variable in variables]

    def at(self, terms: Iterable[Term], step: int) -> Expr:
        """Their conjunction. Next states are those of the step after."""
        if step not in self._moves:
            system = self.system
            copies = [*self.symbols(system.variables, step), *self.symbols(system.states, step + 1)]
            self._moves[step] = Substitution([*self._now, *self._next], copies)
        return self._moves[step](self._convert(self.system.env.formula_manager.And(terms)))

    def read(self, model: z3.ModelRef, variables: Sequence[Variable], step: int) -> Valuation:
        try:
            symbols = self.symbols(variables, step)
            return {v.name: value(model, symbol) for v, symbol in zip(variables, symbols, strict=True)}
        except Irrational:
            raise Inconclusive("the only run found has irrational values") from None


class TheoryUnrolling:
    def __init__(self, goal: Goal, initial: bool) -> None:
        self.depth = 0
        self._system, self._target = goal.system, goal.target
        self._timeline = Timeline(goal.system)
        self._solver = z3.Solver()
        self._solver.add(self._timeline.at((*goal.system.invar, *(goal.system.init if initial else ())), 0))

    @property
    def size(self) -> int:
        """z3 only tells of the memory of all its solvers together."""
        return int(self._solver.statistics().get_key_value("memory") * _CLAUSES_A_MEGABYTE)

    def extend(self) -> None:
        at, step = self._timeline.at, self.depth
        self._solver.add(z3.Not(at([self._target], step)), at(self._system.trans, step))
        self._solver.add(at(self._system.invar, step + 1))
        self.depth += 1

    def reaches(self, budget: Budget) -> bool:
        return bool(satisfiable(self._solver, budget, [self._timeline.at([self._target], self.depth)]))

    def steps(self) -> list[Valuation]:
        model, read = self._solver.model(), self._timeline.read
        return [read(model, self._system.variables, step) for step in range(self.depth + 1)]

    def states(self) -> list[Hashable]:
        model, symbols = self._solver.model(), self._timeline.symbols
        steps = (symbols(self._system.states, step) for step in range(self.depth + 1))
        return [tuple(model.eval(symbol, model_completion=True).sexpr() for symbol in step) for step in steps]

    def separate(self, first: int, second: int) -> None:
        one, other = (self._timeline.symbols(self._system.states, step) for step in (first, second))
        self._solver.add(z3.Or([a != b for a, b in zip(one, other, strict=True)]))


def satisfiable(
    solver: z3.Solver, budget: Budget, assumptions: Sequence[Expr] = (), seconds: float | None = None
) -> bool | None:
    """The solver's answer, or None after `seconds`. Raises `Inconclusive` if z3 gives up."""
    stage = budget if seconds is None else budget.part(seconds)
    outcome = check(solver, budget, assumptions, seconds)
    if outcome is not Outcome.UNKNOWN:
        return outcome is Outcome.SAT
    if stage.remaining() > 0:
        raise Inconclusive(f"the solver gave up: {solver.reason_unknown()}")
    return None


class Evaluator:
    """The truth of terms at one step of a run."""

    def __init__(self) -> None:
        self._convert = Converter()

    def holds(self, system: System, term: Term, step: Valuation) -> bool:
        terms, read = system.env.formula_manager, system.env.fvo.get_free_variables(term)
        names = {variable.now: variable.name for variable in system.variables}
        values = [constant(terms, symbol.symbol_type(), step[names[symbol]]) for symbol in read]
        fix = Substitution(list(map(self._convert, read)), list(map(self._convert, values)))
        return bool(z3.simplify(fix(self._convert(term))))
