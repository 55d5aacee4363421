"""The bounded semantics of a formula with alternation, by two solvers that refine each other.

One proposes the outer runs. The other looks for runs of the second block that beat them, and each such
answer constrains later proposals. Further blocks stay quantified in both. Fairness plays no part: the traces
are all paths of `bound` transitions.
"""

import z3

from bmc.engines.answer import Run
from bmc.engines.budget import Budget
from bmc.engines.smt.theories import Timeline, satisfiable
from bmc.engines.solvers.smt import Expr
from bmc.engines.solvers.z3terms import Substitution
from encoders.temporal.bounded import Semantics, last_values
from encoders.temporal.formula import Formula
from encoders.temporal.hyper import HyperFormula
from encoders.transition.structure import is_finite
from encoders.transition.system import System, Term, Variable, compose

_ROUNDS_BEFORE_QUANTIFYING = 32


def winning_run(formula: HyperFormula, semantics: Semantics, bound: int, budget: Budget) -> Run | None:
    """How the outer runs win, if they do with the matrix under this semantics. May raise `Inconclusive`."""
    unrolled = _Unrolled(formula, semantics, bound, budget)
    outer, inner, *rest = formula.systems
    beaten = unrolled.truth(formula.matrix)
    for block in reversed(rest):
        beaten = z3.Not(_exists(unrolled.symbols(block), z3.And(unrolled.path(block), beaten)))
    beaten = z3.And(unrolled.path(inner), beaten)

    # Asked of the terms, since Boolean variables alone may yet be read as numbers.
    path = unrolled.path(outer)
    is_bits = z3.Probe("is-qfbv")(z3.And(path, beaten))
    proposer, opponent = (z3.SolverFor("QF_BV") if is_bits else z3.Solver() for _ in range(2))
    proposer.add(path)
    proposer.add([z3.Not(unrolled.truth(matrix)) for matrix in (() if rest else formula.imitations())])
    opponent.add(beaten)
    own, theirs = unrolled.symbols(outer), unrolled.symbols(inner)
    rounds = 0
    while satisfiable(proposer, budget):
        proposal = proposer.model()
        opponent.push()
        opponent.add([symbol == proposal.eval(symbol, model_completion=True) for symbol in own])
        if not satisfiable(opponent, budget):
            return unrolled.run(proposal, outer)
        answer = opponent.model()
        opponent.pop()
        for values in unrolled.readings(answer):
            proposer.add(z3.simplify(z3.Not(Substitution(theirs, values)(beaten))))
        rounds += 1
        if rounds == _ROUNDS_BEFORE_QUANTIFYING and not is_finite(formula.whole):
            # No list of answers covers the integers or the reals.
            proposer.add(z3.Not(_exists(theirs, beaten)))
    return None


def last_step_with_partner(formula: HyperFormula, run: Run, budget: Budget) -> int | None:
    """The step of an outer run at which no partner is left, if any. The formula has two blocks."""
    outer, inner = formula.systems
    judged = compose([inner, formula.automaton(formula.matrix).system])
    timeline, solver = Timeline(compose([outer, judged])), z3.Solver()
    solver.add(timeline.at((*judged.init, *judged.invar), 0))
    for step, values in enumerate(run.steps):
        symbols = timeline.symbols(outer.states, step)
        solver.add([symbol == values[v.name] for v, symbol in zip(outer.states, symbols, strict=True)])
        solver.add(timeline.at(judged.trans, step), timeline.at(judged.invar, step + 1))
        if not satisfiable(solver, budget):
            return step
    return None


def _exists(symbols: list[Expr], body: Expr) -> Expr:
    return z3.Exists(symbols, body) if symbols else body


class _Unrolled:
    def __init__(self, formula: HyperFormula, semantics: Semantics, bound: int, budget: Budget) -> None:
        self._formula, self._semantics, self._bound, self._budget = formula, semantics, bound, budget
        self._timeline = Timeline(formula.whole)

    def symbols(self, system: System) -> list[Expr]:
        return [
            s for step in range(self._bound + 1) for s in self._timeline.symbols(self._at(system, step), step)
        ]

    def path(self, system: System) -> Expr:
        at = self._timeline.at
        parts = [at((*system.init, *system.invar), 0)]
        for step in range(self._bound):
            self._budget.check()
            parts += [at(system.trans, step), at(system.invar, step + 1)]
        return z3.And(parts)

    def truth(self, matrix: Formula[Term]) -> Expr:
        """Built from the last position back: a promise is worth what its formula is at the next."""
        automaton, at = self._formula.automaton(matrix), self._timeline.at
        parts = [matrix, *(promise.formula for promise in automaton.promises)]
        made = [at([promise.made], 0) for promise in automaton.promises]
        last = last_values(automaton, self._semantics, self._formula.halted)
        values = [at([last[part]], self._bound) for part in parts]
        for step in reversed(range(self._bound)):
            self._budget.check()
            kept = Substitution(made, values[1:])
            values = [kept(at([automaton.value[part]], step)) for part in parts]
        return values[0]

    def readings(self, answer: z3.ModelRef) -> tuple[list[Expr], list[Expr]]:
        """The second block's runs as constants, and as copies of the outer runs wherever they agree."""
        constants, copies = [], []
        for step in range(self._bound + 1):
            for variable in self._at(self._formula.systems[1], step):
                own, *alike = self._timeline.symbols([variable, *self._formula.likenesses[variable]], step)
                constants.append(value := answer.eval(own, model_completion=True))
                copies.append(next((it for it in alike if value.eq(answer.eval(it))), value))
        return constants, copies

    def run(self, model: z3.ModelRef, system: System) -> Run:
        read = self._timeline.read
        return Run(tuple(read(model, self._at(system, step), step) for step in range(self._bound + 1)))

    def _at(self, system: System, step: int) -> tuple[Variable, ...]:
        return system.states if step == self._bound else system.variables
