"""The error within a bound, settled exactly: by dynamic programming over the words, or by a solver."""

import itertools
import math
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import numpy as np

from bmc.controller.analysis.envelope import SIGNS, Envelope
from bmc.controller.analysis.response import Floats
from bmc.controller.properties.bracket import Bracket
from bmc.controller.properties.problem import Portfolio, Problem, deepening
from bmc.engines.budget import Budget
from encoders.controller.formats import Format
from encoders.controller.simulate import IdealSystem, State, outputs, step

_EXACT_NODE_WORK = 10_000
"""Of one node in exact rationals, in units of `Lanes.cost`."""


class ExactError:
    """`envelope` and `peaks` are from the proof over the reals. Like the floors here, they are in LSB."""

    def __init__(self, problem: Problem, bracket: Bracket, envelope: Envelope, peaks: Floats) -> None:
        self._problem, self._bracket, self._analysis = problem, bracket, problem.analysis
        self._envelope, self._peaks = envelope, peaks
        self.portfolio: Portfolio | None = None

    def attainable(self, limit: Fraction) -> Fraction:
        """The least error over the limit that could occur: short coefficients give errors a grain."""
        datapath = self._problem.datapath
        if datapath.has_plant or self._problem.samples > 200:
            return limit
        free, impulses = IdealSystem(datapath).responses(self._problem.samples)
        grains = math.lcm(*(value.denominator for rows in (free, *impulses) for row in rows for value in row))
        return Fraction(math.floor(limit * grains) + 1, grains)

    def exhaust(self, floor: Fraction, work: float, budget: Budget) -> None:
        """Find the largest error, if it is at least `floor`."""
        problem, bracket, response = self._problem, self._bracket, self._analysis.responses.error.values
        if self._list_runs(work, budget):
            return
        if problem.samples > len(response) or floor > 10**300:
            return
        cases, highest = list(self._open_cases(floor)), -math.inf
        for sample, row, side in cases:
            margin = problem.search.margin(self._envelope.slack[sample, row], float(floor))
            objective, ranges = SIGNS[side] * response[: sample + 1, row], self._analysis.bounded.ranges
            found = problem.search.exhaust(
                objective, float(floor) - margin, ranges, work / len(cases), budget, False
            )
            if found is None:
                return
            if found.best:
                highest = max(highest, found.value + margin)
                if bracket.offer([found.best], budget):
                    return
        if highest < floor:
            bracket.lower(floor * problem.step if bracket.limit is None else bracket.limit, problem.samples)
        elif highest < math.inf:
            bracket.lower(Fraction(highest) * problem.step, problem.samples)

    def _list_runs(self, work: float, budget: Budget) -> bool:
        """Around a plant no two runs meet in one state, but with few inputs all can be tried."""
        problem, datapath = self._problem, self._problem.datapath
        if datapath.is_integral or not all(isinstance(entry.type, Format) for entry in datapath.inputs):
            return False
        choices = math.prod(entry.most - entry.least + 1 for entry in datapath.inputs)
        if problem.samples > 64 or choices**problem.samples * len(datapath.nodes) * _EXACT_NODE_WORK > work:
            return False
        every = list(itertools.product(*(range(int(e.least), int(e.most) + 1) for e in datapath.inputs)))
        runs: list[tuple[Any, State, State]] = [((), datapath.initial_state, datapath.ideal.initial_state)]
        largest, worst = Fraction(0), every[:1]
        for _ in range(problem.samples):
            extended, runs = itertools.product(runs, every), []
            for (inputs, state, ideal_state), words in extended:
                budget.check()
                ours, ideal = step(datapath, state, words), step(datapath.ideal, ideal_state, words)
                runs.append(((*inputs, words), ours.following, ideal.following))
                for y, exact in zip(outputs(datapath, ours), outputs(datapath.ideal, ideal), strict=True):
                    if (error := abs(Fraction(*y) - Fraction(*exact))) > largest:
                        largest, worst = error, [*inputs, words]
        self._bracket.offer([worst], budget, every=True)
        self._bracket.lower(largest * problem.step, problem.samples)
        return True

    def solve(self, limit: Fraction, seconds: float, budget: Budget) -> None:
        """One round of queries for an error over the limit."""
        problem, bracket = self._problem, self._bracket
        portfolio = self.portfolio = self.portfolio or self._queries(limit, False)
        for solved in portfolio.round(seconds, budget):
            if solved.values is not None:
                bracket.offer([solved.query.stimulus(solved.values)], budget)
                if bracket.size <= limit * problem.step:
                    # The solution only comes close, so the ideal system's weights are needed in full.
                    self.portfolio = self._queries(limit, True)
                return
            if problem.datapath.can_idle and solved.key == problem.samples:
                portfolio.open.clear()
        if not portfolio.open:
            bracket.lower(limit * problem.step, problem.samples)

    def _open_cases(self, floor: Fraction) -> Iterator[tuple[int, int, int]]:
        """The samples, outputs and sides at which the proof over the reals leaves room for `floor`."""
        ceilings, last = self._envelope.ceilings, self._problem.samples - 1
        room = np.minimum(ceilings, self._peaks) >= float(min(floor, Fraction(10**300))) * (1 - 1e-15)
        if self._problem.datapath.can_idle or len(ceilings) != last + 1:
            samples = [last] if self._problem.datapath.can_idle else range(last + 1)
            return ((k, row, side) for k in samples for row, side in np.argwhere(room.any(axis=0)).tolist())
        return ((k, row, side) for k, row, side in np.argwhere(room).tolist())

    def _queries(self, limit: Fraction, exactly: bool) -> Portfolio:
        from encoders.controller.queries import error_query

        problem, ranges = self._problem, self._analysis.bounded.ranges
        keys = sorted({sample + 1 for sample, _, _ in self._open_cases(limit)})
        if problem.datapath.can_idle and keys:
            beyond = self._envelope.ceilings.max(axis=(1, 2)) >= float(min(limit, Fraction(10**300)))
            keys = deepening(min(int(beyond.argmax()) + 1, problem.samples), problem.samples)
        return Portfolio(
            problem,
            keys,
            lambda theory, k: error_query(problem.datapath, theory, [k - 1], limit, ranges, exactly),
        )
