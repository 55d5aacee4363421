"""An incremental SAT solver under a budget. On bit-blasted unrollings it is several times faster than z3."""

import math
from collections.abc import Callable, Iterable, Sequence

import pysolvers
from pysat.solvers import Solver

from bmc.engines.budget import Budget

_CONFLICTS = 2000
"""Between looks at the clock, since CaDiCaL cannot be interrupted."""


class Sat:
    def __init__(self, name: str) -> None:
        """`name` is one of PySAT's."""
        self._solver = Solver(name=name)

    def add(self, clause: Sequence[int]) -> None:
        self._solver.add_clause(clause)

    def add_all(self, clauses: Iterable[Sequence[int]]) -> None:
        add = self._solver.add_clause
        for clause in clauses:
            add(clause)

    def solve(self, assumptions: Sequence[int], budget: Budget, seconds: float = math.inf) -> bool | None:
        """None if it takes longer than `seconds`; what was learnt is kept. May raise `OutOfTime`."""
        stage = budget.part(seconds)
        while True:
            budget.check()
            if (answer := self.attempt(assumptions)) is not None or stage.remaining() <= 0:
                return answer

    def attempt(self, assumptions: Sequence[int]) -> bool | None:
        """A few hundredths of a second of search."""
        self._solver.conf_budget(_CONFLICTS)
        try:
            answer: bool | None = self._solver.solve_limited(assumptions)
        except pysolvers.error as error:
            raise KeyboardInterrupt from error  # PySAT's only error while solving
        return answer

    def model(self) -> Callable[[int], bool]:
        """The truth of a literal in the solution just found. A variable in no clause is false."""
        values = self._solver.get_model() or ()
        known = len(values)
        return lambda literal: values[abs(literal) - 1] == literal if abs(literal) <= known else literal < 0

    def core(self) -> set[int]:
        """The assumptions that the refutation just found needed."""
        return set(self._solver.get_core() or ())
