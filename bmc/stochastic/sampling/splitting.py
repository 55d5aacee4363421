"""The probability of a rare event, by importance splitting with a fixed effort at each level.

A run takes many paths to the first level, copies those that get there, takes the copies to the next, and so
on. The product of the shares that pass is unbiased, since a pilot fixes the levels beforehand. The interval
comes from the spread of independent runs and so rests on the central limit theorem. To keep that honest it is
drawn for a small part of alpha, from many runs, and the effort is raised until the runs agree roughly.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from bmc.engines.budget import Budget
from bmc.stochastic.kernel.loop import PASSED
from bmc.stochastic.kernel.native import CompiledModel
from bmc.stochastic.sampling.estimate import Interval
from bmc.stochastic.sampling.importance import distance_to
from bmc.stochastic.semantics.expression import Expr, Valuation
from bmc.stochastic.semantics.formula import Path
from bmc.stochastic.semantics.streams import key_of
from bmc.stochastic.semantics.system import UNDECIDED, YES

_TARGET = -1.0
"""The last level, which only the path formula itself can pass."""
_PILOT_EFFORT = 512
_MOST_NUMBERS = 2**23
_LEAST_RUNS = 40
_MOST_SPREAD = 0.75  # The standard deviation of a run over the mean. Above it, runs are too skewed to trust.
_MOST_TRIES = 2_000

_Rows = NDArray[np.float64]


class _Lost(Exception):
    """A path was cut off by the limit on steps."""


@dataclass
class Splitting:
    system: CompiledModel
    path: Path
    seed: int
    budget: Budget
    samples: int = 0
    """Stretches of path, each from one level to the next."""
    levels: int = 0
    runs: int = 0

    def intervals(self, alpha: float) -> Iterator[Interval]:
        """Ever narrower ones. None if no path reaches the target, or if one does not end."""
        assert isinstance(self.path.target, Expr)
        self._distance = distance_to(self.path.target, self.system.model)
        self._start = np.array([[*self.system.initial, 0, 0]], float)
        self._most = max(_PILOT_EFFORT, min(2**18, _MOST_NUMBERS // self._start.size))
        self._keys = (key_of(self.seed, "splitting", number) for number in itertools.count())
        self._random = np.random.default_rng(next(self._keys))
        try:
            if shares := self._pilot():
                yield from self._intervals(shares, -NormalDist().inv_cdf(alpha / 2))
        except _Lost:
            return

    def _intervals(self, shares: dict[float, float], deviations: float) -> Iterator[Interval]:
        self.levels = len(shares)
        effort = min(self._most, 64 + math.ceil(16 * sum(1 / share - 1 for share in shares.values())))
        found: list[float] = []
        while True:
            found += [self._run(list(shares), effort) for _ in range(max(_LEAST_RUNS // 4, len(found) // 4))]
            self.runs, mean = len(found), float(np.mean(found))
            spread = float(np.std(np.array(found) / mean, ddof=1)) if mean else math.inf
            if spread > _MOST_SPREAD:
                if effort == self._most:
                    return
                effort, found = min(self._most, 4 * effort), []
            elif self.runs >= _LEAST_RUNS:
                student = deviations * (1 + (deviations**2 + 1) / (3 * self.runs))
                factor = math.exp(student * max(spread, 1 / effort) / math.sqrt(self.runs))
                yield Interval(mean, mean / factor, min(1.0, mean * factor))

    def _pilot(self) -> dict[float, float]:
        """The levels, each with the share of paths that passed it. Strides keep that near a third."""
        shares: dict[float, float] = {}
        here = float(Valuation(self.system.initial, strict=False).of(self._distance))
        if not math.isfinite(here):
            return {}
        least = 1.0 if here % 1 == 0 else here / 64
        rows, stride, effort = self._start, least, _PILOT_EFFORT
        for _ in range(_MOST_TRIES):
            level = here - stride if here > stride else _TARGET
            passed = self._stage(rows, level, effort)
            if len(passed) < 16 and stride > least:
                stride /= 2
            elif len(passed) < 16 and effort < self._most:
                effort = min(self._most, 8 * effort)
            elif not len(passed):
                break
            else:
                shares[level] = share = len(passed) / effort
                if level == _TARGET:
                    return shares
                rows, here = passed, level
                stride = 2 * stride if share > 0.5 else max(least, stride / 2) if share < 0.1 else stride
                effort = max(_PILOT_EFFORT, min(effort, math.ceil(64 / share)))
        return {}

    def _run(self, levels: list[float], effort: int) -> float:
        rows, product = self._start, 1.0
        for level in levels:
            if not len(rows := self._stage(rows, level, effort)):
                return 0.0
            product *= len(rows) / effort
        return product

    def _stage(self, rows: _Rows, level: float, effort: int) -> _Rows:
        """Where the paths that pass the level do so. Each row has the same expected number of copies."""
        self.budget.check()
        self.budget.progress(f"splitting: {self.samples:,} stretches of path")
        copies = rows[(np.arange(effort) * len(rows) + self._random.integers(len(rows))) // effort]
        codes = self.system.advance(self.path, self._distance, level, copies, next(self._keys), self.budget)
        if UNDECIDED in codes:
            raise _Lost
        self.samples += effort
        outcomes = np.frombuffer(codes, np.uint8)
        passed: _Rows = copies[(outcomes == PASSED) | (outcomes == YES)]
        return passed
