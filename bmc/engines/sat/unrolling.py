"""Unrolling a circuit into an incremental SAT solver."""

from collections.abc import Hashable, Iterable, Sequence
from operator import itemgetter

from bmc.engines.budget import Budget
from bmc.engines.sat.cnf import Step
from bmc.engines.sat.reduction import Reduction
from bmc.engines.solvers.sat import Sat
from encoders.transition.circuit import TRUE
from encoders.transition.system import Valuation


class ClauseUnrolling:
    """Each step has a table from the literals of `Step` to the solver's."""

    def __init__(self, reduction: Reduction, step: Step, initial: bool) -> None:
        self._reduction, self._step = reduction, step
        self._solver = Sat("cadical")
        self._templates = [itemgetter(*clause) for clause in step.clauses if len(clause) > 1]
        self._units = [*(clause[0] for clause in step.clauses if len(clause) == 1), *step.invar]
        self._variables = step.latches.stop - 1
        self._leaves: list[list[int]] = []
        self._add_state(step.latches)
        if initial:
            # The first step has the numbers of `Step`.
            clauses, self._variables = step.start(self._variables + 1)
            self._solver.add_all(clauses)

    @property
    def depth(self) -> int:
        return len(self._leaves) - 1

    @property
    def size(self) -> int:
        return len(self._leaves) * (len(self._templates) + self._step.size)

    def extend(self) -> None:
        step, table = self._step, self._table
        self._solver.add_all([table[literal]] for literal in (-step.target, *step.trans))
        self._add_state([table[literal] for literal in step.nexts])

    def reaches(self, budget: Budget) -> bool:
        return self._solver.solve([self._table[self._step.target]], budget)

    def steps(self) -> Sequence[Valuation]:
        true, step = self._solver.model(), self._step
        path = [[leaf for leaf in step.inputs if true(table[leaf])] for table in self._leaves]
        path[0] += filter(true, step.latches)
        return self._reduction.steps(path)

    def states(self) -> list[Hashable]:
        true, latches = self._solver.model(), self._step.latches
        return [tuple(map(true, table[latches.start : latches.stop])) for table in self._leaves]

    def separate(self, first: int, second: int) -> None:
        pairs = [(self._leaves[first][n], self._leaves[second][n]) for n in self._step.latches]
        differ = self._fresh(len(pairs))
        for literal, (a, b) in zip(differ, pairs, strict=True):
            self._solver.add_all(([-literal, a, b], [-literal, -a, -b]))
        self._solver.add([-TRUE, *differ])

    def _fresh(self, count: int) -> Sequence[int]:
        self._variables += count
        return range(self._variables - count + 1, self._variables + 1)

    def _add_state(self, latches: Iterable[int]) -> None:
        table = [0, TRUE, *latches]
        table += self._fresh(self._step.size + 1 - len(table))
        table += [-literal for literal in table[:0:-1]]
        self._table = table
        self._leaves.append(table[: self._step.inputs.stop])
        self._solver.add_all([table[literal]] for literal in self._units)
        self._solver.add_all([template(table) for template in self._templates])
