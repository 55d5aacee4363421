"""Estimate a probability or a reward from plain samples, look by look."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from bmc.engines.budget import Budget
from bmc.stochastic.sampling.confidence import binomial_interval, looks, mean_interval
from bmc.stochastic.sampling.sampler import Sampler
from bmc.stochastic.semantics.formula import Reward
from bmc.stochastic.semantics.system import NO, UNDECIDED, YES, Batch

_PILOT = range(2**62, 2**62 + 256)
"""Paths that no estimate counts."""


class Interval(NamedTuple):
    estimate: float
    low: float
    high: float

    @property
    def reach(self) -> float:
        return max(self.high - self.estimate, self.estimate - self.low)


@dataclass
class Tally:
    """The outcomes of paths so far."""

    samples: int = 0
    satisfied: int = 0
    undecided: int = 0

    def watch(self, batches: Iterable[Batch], alpha: float, planned: int) -> Iterator[Interval]:
        """The interval at each look. Ends at a path that is undecided."""
        schedule = looks(alpha, planned)
        size, share = next(schedule)
        for batch in batches:
            start = 0
            while start < len(batch.outcomes):
                stop = min(len(batch.outcomes), start + size - self.samples)
                self._add(batch, start, stop)
                if self.undecided:
                    return
                if self.samples == size:
                    yield self._interval(share)
                    size, share = next(schedule)
                start = stop
            if batch.error:
                raise batch.error

    def _add(self, batch: Batch, start: int, stop: int) -> None:
        self.samples += stop - start
        self.satisfied += batch.outcomes.count(YES, start, stop)
        self.undecided += batch.outcomes.count(UNDECIDED, start, stop)

    def _interval(self, alpha: float) -> Interval:
        return Interval(
            self.satisfied / self.samples, *binomial_interval(self.satisfied, self.samples, alpha)
        )


class RewardTally(Tally):
    """If nothing limits a path's reward, no sample can bound the mean from above: a rare path may earn any
    amount. Rewards are then capped, at a level set by other paths, and only the lower bound is kept.
    """

    def __init__(self, reward: Reward, sampler: Sampler[Any], operator: int, budget: Budget) -> None:
        super().__init__()
        self._until = reward.kind == "F"
        self._total = self._capped = self._squares = 0.0
        time = 1.0 if reward.kind == "I" else reward.path.window.closes
        self.span = max(0.0, reward.rate.high) * time if time and not self._until else time
        self._cap, self._infinite = self.span, False
        if self.span == math.inf:
            pilot = sampler.draw(operator, sampler.system.initial, _PILOT, budget).batch
            self._cap = 2 * max(filter(math.isfinite, pilot.rewards[: len(pilot.outcomes)]), default=0)

    def _add(self, batch: Batch, start: int, stop: int) -> None:
        import numpy as np

        super()._add(batch, start, stop)
        if self._until and batch.outcomes.count(NO, start, stop):
            self._infinite = True
        if self._infinite:
            self.undecided = 0
            return
        rewards = np.asarray(batch.rewards)[start:stop]
        capped = np.minimum(rewards, self._cap)
        self._total += float(rewards.sum())
        self._capped += float(capped.sum())
        self._squares += float((capped * capped).sum())

    def _interval(self, alpha: float) -> Interval:
        if self._infinite:
            return Interval(math.inf, math.inf, math.inf)
        low, high = mean_interval(self._capped, self._squares, self.samples, self._cap, alpha)
        return Interval(self._total / self.samples, low, high if self.span < math.inf else math.inf)
