"""Probabilities of path formulas and expected rewards, once their operands are sets of states."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from bmc.engines.budget import Budget
from bmc.stochastic.exact.chain import Chain, within
from bmc.stochastic.exact.enclosure import EPSILON, TINY, Enclosure, Numbers, States
from bmc.stochastic.exact.linear import accrued_within
from bmc.stochastic.exact.long_run import class_averages
from bmc.stochastic.exact.rational import compare_exactly
from bmc.stochastic.exact.transient import Transient
from bmc.stochastic.semantics.formula import Path, Reward

_MANY_STEPS = 10_000


class Paths:
    """An until has two phases: before its window opens only `hold` matters, and then the target does too."""

    def __init__(self, chain: Chain, budget: Budget) -> None:
        self._chain, self._budget = chain, budget
        self._all = np.ones(chain.size, bool)

    def possible(self, path: Path, hold: States, target: States, satisfied: bool) -> States:
        """Where the path formula has this outcome with a probability above 0, from the graph alone."""
        (opens, closes), fails = path.window.written, satisfied == path.negated
        moving, steps = hold & ~target, path.window.counts_steps
        if closes == math.inf:
            found = self._chain.reaching(target, moving)
            found = self._chain.reaching(~found, moving) if fails else found
        else:
            found = self._positive(target != fails, moving, closes - opens, steps)
        if path.window.opens:
            found = np.where(hold, self._chain.successor_in(found) if steps else found, fails)
            found = self._positive(found, hold, opens - steps, steps)
        return found

    def probability(self, path: Path, hold: States, target: States, wanted: States) -> Enclosure:
        chain, (opens, closes), steps = self._chain, path.window.written, path.window.counts_steps
        moving, later = hold & ~target, self._all if path.window.opens else wanted
        if closes == math.inf:
            never = ~chain.reaching(target, moving)
            surely = ~chain.reaching(never, moving)
            found = self._on_leaving(
                ~(never | surely), (never if path.negated else surely).astype(float), later
            )
        else:
            found = self._final((target != path.negated).astype(float), moving, closes - opens, later)
        if path.window.opens:
            found = found.through(self._next) if steps else found
            found = Enclosure(*(np.where(hold, np.minimum(end, 1), path.negated) for end in found))
            found = found.through(partial(self._final, moving=hold, time=opens - steps, wanted=wanted))
        low, high = np.maximum(found.low, 0), np.minimum(found.high, 1)
        if (wanted & (low == 0) & (high > 0)).any():
            high[~self.possible(path, hold, target, True)] = 0
        if (wanted & (low < 1) & (high == 1)).any():
            low[~self.possible(path, hold, target, False)] = 1
        return Enclosure(low, high)

    def signs(self, path: Path, hold: States, target: States, bound: float, states: States) -> dict[int, int]:
        """The sign of the probability less the bound, in those of the states where fractions can tell."""
        hopeless = ~self._chain.reaching(target, hold)
        return compare_exactly(self._chain, path, hold, target, hopeless, bound, states, self._budget)

    def share(self, states: States, wanted: States) -> Enclosure:
        """The long-run share of time in these states."""
        chain = self._chain
        low, high = self._long_run(states.astype(float), wanted)
        outside = chain.reaching((chain.closed_classes >= 0) & ~states, self._all)
        return Enclosure(np.where(outside, low, 1), np.minimum(high, 1))

    def reward(self, reward: Reward, rates: Numbers, target: States, wanted: States) -> Enclosure:
        chain, time = self._chain, reward.path.window.closes
        earning = chain.reaching((rates > 0) & ~target, ~target)
        if reward.kind == "S":
            found = self._long_run(rates, wanted)
        elif reward.kind == "I":
            found = self._final(rates, earning, time, wanted)
        elif time == 0:
            found = Enclosure.exactly(rates * 0)
        elif time < math.inf:
            found = Transient(chain, earning, time, self._budget).accrued(rates, wanted)
        else:
            # As in PRISM, a path that never reaches the target earns an infinite reward.
            endless = (
                ~chain.reaching(target, ~target)
                if reward.kind == "F"
                else earning & (chain.closed_classes >= 0)
            )
            infinite = chain.reaching(endless, ~target)
            finite = earning & ~infinite
            earned = accrued_within(chain, finite, rates, wanted, self._budget)
            found = Enclosure.exactly(np.where(infinite, math.inf, 0)).replaced(finite, earned)
        if chain.discrete and time < math.inf and (wanted & (found.low == 0) & (found.high > 0)).any():
            # Tell 0 from underflow. A sum is positive once any step's reward is.
            moving, steps = (self._all, time) if reward.kind == "I" else (rates == 0, time - 1)
            found = Enclosure(
                found.low, np.where(self._positive(rates > 0, moving, steps, True), found.high, 0)
            )
        return found.widened(chain.rounding)

    def _long_run(self, rates: Numbers, wanted: States) -> Enclosure:
        chain, averages = self._chain, class_averages(self._chain, rates, self._budget)
        closed = chain.closed_classes >= 0
        found = Enclosure(averages.low[closed].min() * self._all, averages.high[closed].max() * self._all)
        if not found.is_narrow(self._all, 1e-6) or np.ptp(chain.closed_classes[closed]):
            passing = ~closed & chain.reaching(averages.high > 0, self._all)
            return found.meet(averages.through(partial(self._on_leaving, passing, wanted=wanted)))
        return found

    def _on_leaving(self, states: States, values: Numbers, wanted: States) -> Enclosure:
        """The expected value of the first state outside these."""
        rates = self._chain.moves @ np.where(states, 0, values)
        low, high = accrued_within(self._chain, states, rates, wanted, self._budget).widened(
            self._chain.rounding
        )
        return Enclosure.exactly(values).replaced(
            states, Enclosure(low, np.minimum(high + TINY, values.max()))
        )

    def _final(self, values: Numbers, moving: States, time: float, wanted: States) -> Enclosure:
        if not time:
            return Enclosure.exactly(values)
        moving = moving & self._chain.reaching(values > 0, moving)
        if not (moving & wanted).any():
            return Enclosure(np.where(moving, 0, values), np.where(moving, values.max(), values))
        for kept, beyond in self._projections(moving, time, wanted):
            low, high = Transient(self._chain, moving & kept, time, self._budget).final(values * kept, wanted)
            error = 2 * beyond * values.max() + EPSILON * high
            found = Enclosure(
                np.where(wanted, np.maximum(low - error, 0), 0), np.where(wanted, high + error, math.inf)
            )
            if found.is_narrow(wanted, 1e-6):
                break
        else:
            found = Transient(self._chain, moving, time, self._budget).final(values, wanted)
        return Enclosure(found.low, np.minimum(found.high, values.max()))

    def _projections(self, moving: States, time: float, wanted: States) -> Iterator[tuple[States, float]]:
        """Parts of a large chain that a path seldom leaves in this time, each with a bound on that chance.

        This is the finite state projection. States are listed breadth first, so the first are the nearest.
        """
        chain, mean = self._chain, time * float(self._chain.exits.max())
        if chain.size < _MANY_STEPS:
            return
        first, numbers = int(np.flatnonzero(wanted)[-1]) + 1, np.arange(chain.size)
        steps = int(time if chain.discrete else mean + 10 * math.sqrt(mean) + 40)
        near = chain.size if steps > _MANY_STEPS else within(chain.moves, first, steps)
        for size in (chain.size // 64, chain.size // 8):
            if first <= size < near // 4:
                kept = numbers < size
                leaving = Transient(chain, moving & kept, time, self._budget).final(
                    (~kept).astype(float), wanted
                )
                if (chance := float(leaving.high[wanted].max())) < 1e-7:
                    yield kept, chance
        if near <= chain.size * 0.6:
            # Chernoff's bound on the chance of that many transitions.
            yield (
                numbers < near,
                0 if chain.discrete else math.exp(steps - mean - steps * math.log(steps / mean)),
            )

    def _next(self, values: Numbers) -> Enclosure:
        chain = self._chain
        mean = (chain.moves @ values + chain.loops * values) / (chain.exits + chain.loops)
        low, high = Enclosure.around(mean, 2 * chain.rounding)
        return Enclosure(np.maximum(low - TINY, 0), high + TINY)

    def _positive(self, states: States, moving: States, time: float, steps: bool) -> States:
        """From where the chain may be in these states after the time, if only `moving` states can be left."""
        if not steps:
            return self._chain.reaching(states, moving) if time else states
        for _ in range(int(time)):
            self._budget.check()
            earlier = np.where(moving, self._chain.successor_in(states), states)
            if np.array_equal(earlier, states):
                break
            states = earlier
        return states
