"""Sampling the path formulas of one property, with the P operators nested in them decided on the way.

A nested verdict is a function of the seed, the operator and the state, so every process finds the same one
and may keep or forget it at will. Each such test gets an equal share of a reserved error, enough for as many
as can be run. By the union bound they are all right except with that chance, and then the outer test sees
independent outcomes of the true path formula, so its thresholds need no shift.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar

from bmc.engines.budget import Budget
from bmc.stochastic.options import StochasticOptions
from bmc.stochastic.sampling.sprt import Search, Wald, indifference
from bmc.stochastic.semantics.expression import Valuation
from bmc.stochastic.semantics.formula import (
    Filter,
    Formula,
    LongRun,
    Path,
    Property,
    Reward,
    Threshold,
    operators,
    truth,
)
from bmc.stochastic.semantics.streams import key_of
from bmc.stochastic.semantics.system import MEASURED_PATHS, Batch, System

S = TypeVar("S")

MAX_NESTED_TESTS = 10**14
"""Decades of processor time. A test's cost grows only with its logarithm."""

_RESERVED_SHARE = 0.1
_NESTED_SEARCH = 12  # Batches, which come to some thousands of paths.
_REMEMBERED = 200_000
_LARGEST_BATCH = 2**20  # Bounds the memory of the batches that wait their turn.


@dataclass(frozen=True)
class Drawn:
    batch: Batch
    nested: Mapping[int, int]
    """The samples of each nested test that these paths consulted, by its key."""


def why_not_sampled(property: Property) -> str | None:
    """What the property asks for that paths cannot tell."""
    if property.printed or any(isinstance(each, Filter) for each in property.quantities):
        return "a filter needs every state"
    for number, each in enumerate(property.quantities):
        if isinstance(each, LongRun) or (
            isinstance(each, Reward) and each.kind != "F" and each.path.window.closes == math.inf
        ):
            return "a value in the long run needs every state"
        if not isinstance(each, Path | Reward):
            return "arithmetic on values needs the exact engine"
        if not all(isinstance(inner.quantity, Path) for inner in operators(property.path(number))):
            return "a nested R needs every state"
    return None


class Sampler(Generic[S]):
    def __init__(self, system: System[S], property: Property, options: StochasticOptions) -> None:
        self.system, self.property, self.options = system, property, options
        self.nested = [
            inner for n in range(len(property.quantities)) for inner in operators(property.path(n))
        ]
        self._verdicts: dict[tuple[int, S], tuple[bool | None, int, int]] = {}
        least = options.alpha if property.formula is None else min(options.alpha, options.beta)
        self.reserved = _RESERVED_SHARE * least if self.nested else 0.0
        """The chance that any nested verdict is wrong."""

    def key(self, operator: int, start: S) -> int:
        return key_of(self.options.seed, operator, self.system.values(start))

    def draw(self, operator: int, start: S, numbers: range, budget: Budget) -> Drawn:
        consulted: dict[int, int] = {}

        def verdict(state: S, inner: Threshold) -> bool | None:
            answer, key, samples = self._tested(inner, state, budget)
            consulted[key] = samples
            return answer

        measured, key = self.property.quantities[operator], self.key(operator, start)
        assert isinstance(measured, Path | Reward)
        batch = self.system.sample(measured, start, key, numbers, partial(self.holds, verdict), budget)
        return Drawn(batch, consulted)

    def holds(
        self, verdict: Callable[[S, Threshold], bool | None], formula: Formula, state: S
    ) -> bool | None:
        return truth(formula, Valuation(self.system.values(state)), partial(verdict, state))

    def verdict(self, operator: Threshold, state: S, budget: Budget) -> bool | None:
        return self._tested(operator, state, budget)[0]

    def schedule(self, first: Batch, cut: int = 0) -> Iterator[range]:
        """The batches after the first, one of which ends at `cut`. They are the same in every run."""
        steps = 2 + sum(first.lengths) // max(1, len(first.lengths))
        largest = max(MEASURED_PATHS, min(self.system.steps_per_batch // steps, _LARGEST_BATCH))
        start = MEASURED_PATHS
        while True:
            stop = start + min(largest, max(MEASURED_PATHS, start // 2))
            stop = cut if start < cut < stop else stop
            yield range(start, stop)
            start = stop

    def _tested(self, operator: Threshold, state: S, budget: Budget) -> tuple[bool | None, int, int]:
        if (known := self._verdicts.get((operator.number, state))) is None:
            error = self.reserved / min(len(self.nested) * self.system.states, MAX_NESTED_TESTS)
            test: Wald | Search = Search(operator.bound == 0, _NESTED_SEARCH)
            if not operator.is_qualitative:
                test = Wald(indifference(operator.bound, self.options.delta), error, error)
            batch = self.draw(operator.number, state, range(MEASURED_PATHS), budget).batch
            later = self.schedule(batch)
            while not consume(test, batch):
                budget.check()
                batch = self.draw(operator.number, state, next(later), budget).batch
            if len(self._verdicts) == _REMEMBERED:
                self._verdicts.clear()
            known = test.answer, self.key(operator.number, state), test.samples
            self._verdicts[operator.number, state] = known
        return known


def consume(test: Wald | Search, batch: Batch) -> bool:
    """Whether the test is over."""
    test.feed(batch.outcomes)
    if batch.error and test.answer is None:
        raise batch.error
    return test.is_over


Recipe = Callable[[], Sampler[Any]]
"""Pickles, and makes an equal sampler in another process, which compiles for its own processor."""
