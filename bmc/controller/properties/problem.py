"""One controller at one bound: what its properties share, and the way to a solver."""

import copy
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import TYPE_CHECKING, Any

from bmc.certificates.controller.obligations import all_unsatisfiable, scripts
from bmc.controller.analysis.bounds import Analysis
from bmc.controller.model import Controller
from bmc.controller.options import ControllerOptions
from bmc.controller.search.beam import Search
from bmc.controller.search.deep import DEEPEST
from bmc.controller.semantics.run import Run
from bmc.engines.budget import Budget
from bmc.errors import InternalError
from bmc.phrases import counted
from bmc.result import Result, Verdict
from encoders.controller.certificate import Obligation
from encoders.controller.formats import Format

if TYPE_CHECKING:
    from encoders.controller.queries import Query

BASE_WORK = 2e7
"""Of a first search, in units of `Lanes.cost`: some hundredths of a second."""
GLANCE = 4096
"""The samples that are searched only to add a remark to a verdict."""
MAX_QUERY_SIZE = 4_000_000
"""Products times bits squared. Larger exact formulas take gigabytes, and no solver finishes them."""


class Problem:
    def __init__(self, model: Controller, options: ControllerOptions) -> None:
        self.model, self.options = model, options
        self.datapath = model.datapath()
        self.all_time = options.bound is None
        self.samples = options.depth
        """The bound. For all time, the samples that are tried first."""
        self.step: Fraction = self.datapath.unit
        self.may_search = options.engine != "smt"
        self.solver = options.solver or "z3"

    @cached_property
    def analysis(self) -> Analysis:
        return Analysis(self.datapath, self.samples)

    @cached_property
    def search(self) -> Search:
        return Search(self.analysis)

    @cached_property
    def linear(self) -> "Problem":
        """The same problem without the design's limits."""
        return self if self.datapath.is_linear else Problem(self.model.without_limits(), self.options)

    def varied(self, **changes: Any) -> "Problem":
        """The same problem with some fields of the design changed."""
        return Problem(replace(self.model, design=replace(self.model.design, **changes)), self.options)

    def within(self, samples: int) -> "Problem":
        """The same problem with a bound of so many samples."""
        other = copy.copy(self)
        other.all_time, other.samples = False, samples
        vars(other).pop("linear", None)
        for name in ("analysis", "search") if samples != self.samples else ():
            vars(other).pop(name, None)
        return other

    def horizons(self, settles: bool) -> Iterator["Problem"]:
        """This problem and then, unless its impulse responses die out (`settles`), ever longer bounds."""
        yield self
        if not settles:
            covered = len(self.analysis.responses.sums.values)
            yield from (self.within(samples) for samples in (512, 8192, DEEPEST) if samples > covered)

    @cached_property
    def memory(self) -> int | None:
        """The samples on which a value can depend, the present one included; None if there is feedback."""
        datapath = self.datapath
        operands = {node.name: node.operands for node in datapath.nodes}
        operands |= {delay.name: (delay.source,) for delay in datapath.delays}
        delays, ages = set(datapath.state_names), dict[str, int]()
        try:
            for name in TopologicalSorter(operands).static_order():
                ages[name] = max((ages[each] for each in operands.get(name, ())), default=1) + (
                    name in delays
                )
        except CycleError:
            return None
        return max(ages.values())

    def forgets_within(self, samples: int) -> bool:
        """Whether there is no feedback and so few delays that a proof for these samples covers all time."""
        return self.memory is not None and self.memory <= samples

    def extent(self, run: Run) -> int:
        """The `bound` of a result that has this run."""
        return max(self.samples, len(run)) if self.all_time else self.samples

    def confirm(self, obligations: Sequence[Obligation], budget: Budget) -> None:
        """Has the solver compare bounds with their limits. A proof for all time has a certificate too."""
        if obligations and not all_unsatisfiable(scripts(obligations), budget, self.solver):
            raise InternalError("the solver does not accept a bound over the reals")

    def fits_a_solver(self, samples: int) -> bool:
        datapath = self.datapath
        products = sum(len(node.operands) for node in datapath.nodes) + len(datapath.inputs)
        bits = max((each.bits for each in datapath.types.values() if isinstance(each, Format)), default=0)
        return products * samples * bits**2 <= MAX_QUERY_SIZE


@dataclass(frozen=True)
class Solved:
    """An exact query's answer."""

    key: int
    query: "Query"
    values: Any
    """None if it is unsatisfiable."""


class Portfolio:
    """Exact queries, each in every theory, tried in turn: any one may be hopeless while the next is easy."""

    def __init__(
        self,
        problem: Problem,
        keys: Sequence[int],
        build: Callable[[Any, int], "Query"],
        with_ideal: bool = False,
    ) -> None:
        """`build` takes a theory and a key, which is the number of samples that the query unrolls."""
        self._problem, self._build, self._with_ideal = problem, build, with_ideal
        self.open = list(keys)
        self._refused: set[tuple[int, type]] = set()
        floats = problem.datapath.has_floats
        self.reason = (
            "floats have no exact formula here" if floats else "the exact formula is too large for a solver"
        )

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
        pairs = itertools.product(keys, theories(self._problem.datapath, self._with_ideal))
        return (pair for pair in pairs if pair not in self._refused)


def deepening(first: int, last: int) -> list[int]:
    """The lengths to unroll: the shortest, which is easiest; the longest, which decides; and some between."""
    between = [first + 2**power for power in range(20) if first + 2**power < last]
    return list(dict.fromkeys([first, *between[:1], last, *between[1:]]))


def deepened(problem: Problem, check: Callable[[Problem, Budget], Result], budget: Budget) -> Result:
    """Asks about all time with a solver alone, doubling the bound for as long as the property holds."""
    samples = problem.samples
    result = check(problem.within(samples), budget)
    while (
        result.verdict is Verdict.HOLDS
        and not result.is_final()
        and problem.fits_a_solver(samples := 2 * samples)
    ):
        budget.learnt(result)
        deeper = check(problem.within(samples), budget.vetting(_unless_unknown(result)))
        if deeper.verdict is Verdict.UNKNOWN:
            break
        result = deeper
    return result


def _unless_unknown(known: Result) -> Callable[[Result], Result]:
    return lambda learnt: known if learnt.verdict is Verdict.UNKNOWN else learnt


def clear_for(samples: int) -> str:
    """The end of an `unknown` summary, which says how many samples are known to be safe."""
    return f"; clear for the first {counted(samples, 'sample')}" if samples else ""
