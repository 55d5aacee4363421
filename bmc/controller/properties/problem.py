"""One controller at one bound: what its properties share, and the way to a solver."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING, Any

from bmc.controller.analysis.bounds import Analysis
from bmc.controller.model import Controller
from bmc.controller.options import ControllerOptions
from bmc.controller.search.beam import Search
from bmc.engines.budget import Budget
from bmc.errors import InternalError
from encoders.controller.certificate import Obligation

if TYPE_CHECKING:
    from encoders.controller.queries import Query

MAX_QUERY_SIZE = 4_000_000
"""Products times bits squared. Larger exact formulas take gigabytes, and no solver finishes them."""
_OBLIGATIONS_A_QUERY = 8
"""Each is a dense row, and every pivot of the simplex method rewrites all the rows."""


class Problem:
    def __init__(self, model: Controller, options: ControllerOptions) -> None:
        self.model, self.options = model, options
        self.datapath = model.datapath()
        self.samples = options.depth
        self.step: Fraction = self.datapath.arithmetic.signal.step
        self.may_search = options.engine != "smt"
        self.solver = options.solver or "z3"

    @cached_property
    def analysis(self) -> Analysis:
        return Analysis(self.datapath, self.samples)

    @cached_property
    def search(self) -> Search:
        return Search(self.analysis)

    def varied(self, **changes: Any) -> "Problem":
        """With some fields of the design changed."""
        return Problem(replace(self.model, design=replace(self.model.design, **changes)), self.options)

    def confirm(self, obligations: Sequence[Obligation], budget: Budget) -> None:
        """Have the solver refute every way in which a proof over the reals could fail."""
        if not obligations:
            return
        from bmc.engines.solvers.smt import Outcome, solve
        from encoders.controller.queries import over_the_reals

        for first in range(0, len(obligations), _OBLIGATIONS_A_QUERY):
            query = over_the_reals(self.datapath, obligations[first : first + _OBLIGATIONS_A_QUERY])
            decision = solve(query, budget, solver=self.solver)
            if decision.outcome is Outcome.UNKNOWN and self.solver != "z3":
                # Some solvers know only bit-vectors.
                decision = solve(query, budget)
            if decision.outcome is not Outcome.UNSAT:
                reason = decision.reason or "sat"
                raise InternalError(f"the solver does not accept a bound over the reals: {reason}")

    def fits_a_solver(self, samples: int) -> bool:
        products = sum(len(node.terms) for node in self.datapath.nodes) + len(self.datapath.inputs)
        return products * samples * self.datapath.arithmetic.signal.bits**2 <= MAX_QUERY_SIZE


@dataclass(frozen=True)
class Solved:
    """An exact query's answer."""

    key: int
    query: "Query"
    values: Any
    """None if it is unsatisfiable."""


class Portfolio:
    """Exact queries, each in every theory, tried in turn: any one may be hopeless while the next is easy."""

    def __init__(self, problem: Problem, keys: Sequence[int], build: Callable[[Any, int], "Query"]) -> None:
        """`build` takes a theory and a key, which is the number of samples that the query unrolls."""
        self._problem, self._build = problem, build
        self.open = list(keys)
        self._refused: set[tuple[int, type]] = set()
        self.reason = "the exact formula is too large for a solver"

    def is_alive(self) -> bool:
        """Whether another round could settle anything."""
        return any(self._pending())

    def round(self, seconds: float, budget: Budget) -> Iterator[Solved]:
        """Gives each query `seconds`, but gives up for this round after a few have used it all."""
        from bmc.engines.solvers.smt import Outcome, solve

        slow = 0
        for key, theory in list(self._pending()):
            if key not in self.open:
                continue
            budget.progress(f"{self._problem.solver} on {key} samples")
            query, stage = self._build(theory(), key), budget.part(seconds)
            decision = solve(query.assertions, budget, query.wanted, self._problem.solver, seconds)
            if decision.outcome is not Outcome.UNKNOWN:
                self.open.remove(key)
                yield Solved(key, query, decision.values if decision.outcome is Outcome.SAT else None)
            elif stage.remaining() > seconds / 2:
                self._refused.add((key, theory))
                self.reason = decision.reason
            elif (slow := slow + 1) == 6:
                return

    def _pending(self) -> Iterator[tuple[int, type]]:
        from encoders.controller.queries import theories

        keys = filter(self._problem.fits_a_solver, self.open)
        pairs = itertools.product(keys, theories(self._problem.datapath))
        return (pair for pair in pairs if pair not in self._refused)


def deepening(first: int, last: int) -> list[int]:
    """The shortest, whose formula is the easiest; the longest, which settles the matter; and some between."""
    between = [first + 2**power for power in range(20) if first + 2**power < last]
    return list(dict.fromkeys([first, *between[:1], last, *between[1:]]))
