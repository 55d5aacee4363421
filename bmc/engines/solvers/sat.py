"""Incremental SAT solvers under a budget. On bit-blasted systems they are several times faster than z3."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from typing import Literal, TypeAlias, TypeVar

from pysat.solvers import Cadical153, Minisat22

from bmc.engines.budget import Budget

T = TypeVar("T")
Work: TypeAlias = Generator[None, None, T]
"""A computation that yields after each short piece, so that others can have their turn."""

_CONFLICTS = 2000
"""Between looks at the clock, since CaDiCaL cannot be interrupted."""


class Sat:
    """CaDiCaL is the faster on a few hard queries, and MiniSat on many easy ones."""

    def __init__(self, name: Literal["cadical", "minisat"]) -> None:
        self._solver = Cadical153() if name == "cadical" else Minisat22()
        self.add: Callable[[Sequence[int]], object] = self._solver.add_clause

    def add_all(self, clauses: Iterable[Sequence[int]]) -> None:
        deque(map(self.add, clauses), maxlen=0)

    def solve(self, assumptions: Sequence[int], budget: Budget) -> bool:
        """Whether the assumptions can hold. After `OutOfTime`, the solver keeps what it has learnt."""
        return finish(self.search(assumptions), budget)

    def search(self, assumptions: Sequence[int]) -> Work[bool]:
        while (answer := self.attempt(assumptions)) is None:
            yield
        yield
        return answer

    def attempt(self, assumptions: Sequence[int], conflicts: int = _CONFLICTS) -> bool | None:
        """The answer, or None if it takes more than so many conflicts."""
        self._solver.conf_budget(conflicts)
        answer: bool | None = self._solver.solve_limited(assumptions)
        return answer

    def literals(self) -> list[int]:
        """The solution just found: for variables 1, 2, ..., the literal that is true."""
        return self._solver.get_model() or []

    def model(self) -> Callable[[int], bool]:
        """The truth of a literal in the solution just found. A variable in no clause is false."""
        values = self.literals()
        known = len(values)
        return lambda literal: values[abs(literal) - 1] == literal if abs(literal) <= known else literal < 0

    def core(self) -> set[int]:
        """The assumptions that the refutation just found needed."""
        return set(self._solver.get_core() or ())


def finish(work: Work[T], budget: Budget) -> T:
    """The work's value. After `OutOfTime`, it can be taken up again."""
    try:
        while True:
            budget.check()
            next(work)
    except StopIteration as end:
        value: T = end.value
        return value


def eliminated(clauses: Iterable[Sequence[int]], kept: Iterable[int]) -> list[list[int]]:
    """Fewer clauses over fewer variables, with the same solutions as far as the kept variables go."""
    from pysat.process import Processor

    with Processor(bootstrap_with=clauses) as processor:
        result = processor.process(rounds=2, probe=False, vivify=False, ternary=False, freeze=list(kept))
    return list(result.clauses)
