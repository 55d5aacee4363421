"""Values at a time, and up to a time, by uniformisation.

Each is a weighted sum of the vectors A^k u, in which nothing is negative. So rounding errors are relative
and add up at worst linearly, and a probability of 1e-30 has as many right digits as one of a half.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from bmc.engines.budget import Budget
from bmc.stochastic.exact.chain import Chain, Matrix, restricted
from bmc.stochastic.exact.enclosure import EPSILON, TINY, Enclosure, Numbers, States
from bmc.stochastic.kernel.listing import TooLarge

PRECISION = 1e-8
_SLACK = 1.02  # The uniform rate over the greatest exit rate. It keeps cancellation out of the diagonal.
_MAX_JUMPS = 1e12


@dataclass(frozen=True)
class _Weights:
    """The weight of step k is `before` for k below `first`, then that in `table`, and then at most `TINY`."""

    first: int
    before: float
    table: Numbers

    @property
    def end(self) -> int:
        return self.first + len(self.table)

    def at(self, step: int) -> float:
        return self.before if step < self.first else float(self.table[step - self.first])

    def rest(self, step: int, ratio: float) -> float:
        """The sum over j >= 0 of the weight of `step + j` times `ratio` to the power j."""
        if ratio <= 0:
            return self.at(step)
        flat, logarithm = max(0, self.first - step), math.log(ratio)
        if logarithm * (self.end - step) > 600:
            return math.inf
        table = self.table[max(0, step - self.first) :]
        series = math.expm1(flat * logarithm) / math.expm1(logarithm) if logarithm else flat
        return self.before * series + float(table @ np.exp((flat + np.arange(len(table))) * logarithm))


class Transient:
    """The chain over `time`, with every state outside `moving` made absorbing."""

    def __init__(self, chain: Chain, moving: States, time: float, budget: Budget) -> None:
        self._chain, self._moving, self._budget = chain, moving, budget
        inner, exits = restricted(chain.moves, moving), chain.exits[moving]
        if chain.discrete:
            self._rate, self._rounding, stay = 1.0, chain.rounding, chain.loops[moving]
            self._exactly = _Weights(int(time), 0.0, np.ones(1))
            self._more_than = _Weights(int(time), 1.0, np.zeros(1))
        else:
            self._rate = _SLACK * float(exits.max(initial=0)) or 1 / time
            self._rounding, stay = chain.rounding * _SLACK / (_SLACK - 1), 1 - exits / self._rate
            self._exactly, self._more_than = _poisson(self._rate * time)
        self._step: Matrix = inner / self._rate + sparse.diags_array(stay, format="csr")

    def final(self, values: Numbers, wanted: States) -> Enclosure:
        """The expected value of the state at the end."""
        moving = self._moving
        leaving = (self._chain.moves @ np.where(moving, 0, values))[moving] / self._rate
        inside = self._sum(values[moving], self._exactly, wanted[moving])
        left = self._sum(leaving, self._more_than, wanted[moving], inside.low[wanted[moving]])
        total = Enclosure(inside.low + left.low, inside.high + left.high).widened(EPSILON)
        return Enclosure.exactly(values).replaced(moving, total)

    def accrued(self, rates: Numbers, wanted: States) -> Enclosure:
        """What is earned until the end, at these rates, in the moving states."""
        total = self._sum(rates[self._moving] / self._rate, self._more_than, wanted[self._moving])
        return Enclosure.exactly(np.zeros(len(rates))).replaced(self._moving, total)

    def _sum(
        self, vector: Numbers, weights: _Weights, wanted: States, besides: Numbers | float = 0
    ) -> Enclosure:
        """`besides` is what the sum will be added to in the wanted states, so that less precision may do."""
        if not vector.any():
            return Enclosure.exactly(vector)
        rows = slice(None) if wanted.all() else np.flatnonzero(wanted)
        total, lost = np.zeros(int(wanted.sum())), TINY * max(1.0, float(vector.max()))
        found, look = None, 8
        for step in range(weights.end):
            following = self._step @ vector
            if step == look:
                look += max(8, min(step // 8, 10**8 // self._step.nnz if self._step.nnz else 0))
                self._budget.check()
                self._budget.progress(f"step {step:,} of at most {weights.end:,}")
                vector[vector < 1e-300] = following[following < 1e-300] = 0  # Subnormal numbers are slow.
                low, high = self._rest(vector, following, weights, step, rows)
                if (high - low <= PRECISION * (besides + total + low) + lost).all():
                    found = Enclosure(total + low, total + high)
                    break
            if weight := weights.at(step):
                total += weight * vector[rows]
            vector = following
        error = math.expm1(
            (step + 2) * self._rounding + (8 * len(weights.table) + 4096 * bool(found)) * EPSILON
        )
        low, high = (found or Enclosure.exactly(total)).widened(error)
        unknown = Enclosure(np.zeros(len(vector)), np.full(len(vector), math.inf))
        return unknown.replaced(wanted, Enclosure(np.maximum(low - lost, 0), high + lost))

    def _rest(
        self, vector: Numbers, following: Numbers, weights: _Weights, step: int, rows: slice | np.ndarray
    ) -> Enclosure:
        """Bounds on what the steps from this one on will add.

        No entry ever exceeds today's greatest. And if a step multiplies every entry by between a and b, so
        does every later step (Collatz and Wielandt), which ends the sum once the chain has mixed.
        """
        ratios = following / vector  # NaN where both are 0, which any ratio fits.
        least = float(np.fmin.reduce(ratios, initial=1.0)) * (1 - self._rounding)
        most = float(np.fmax.reduce(ratios, initial=0.0)) * (1 + self._rounding)
        high = np.fmin(weights.rest(step, most) * vector[rows], weights.rest(step, 1.0) * vector.max())
        return Enclosure(weights.rest(step, least) * vector[rows], high)


def _poisson(mean: float) -> tuple[_Weights, _Weights]:
    """The chances of exactly k jumps, and of more than k. Those left out sum to less than 1e-300."""
    if mean > _MAX_JUMPS:
        raise TooLarge(f"the time bound allows more than {_MAX_JUMPS:g} transitions")
    mode, reach = int(mean), int(38 * math.sqrt(mean)) + 500
    first = max(0, mode - reach)
    below = np.cumprod(np.arange(mode, first, -1) / mean)[::-1]
    above = np.cumprod(mean / np.arange(mode + 1, mode + reach))
    chances = np.concatenate([below, [1.0], above[above > 1e-305]])
    chances /= chances.sum()
    tails = np.append(np.cumsum(chances[::-1])[-2::-1], 0.0)
    return _Weights(first, 0.0, chances), _Weights(first, 1.0, tails)
