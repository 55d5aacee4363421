"""Learning a variable order from the diagrams that grow large.

The first diagram to pass a size is kept, and sifted once the time spent on other work has paid for that: a
small one is cheap to sift, and shows the same fault of the order as the huge ones that follow it. If it
shrinks enough, the work starts again in the new order. The size grows each time, so this comes to an end.
"""

import time
from collections.abc import Sequence

from bmc.engines.bdd.manager import Bdd
from bmc.engines.bdd.ordering.sifting import Sifter
from bmc.engines.bdd.ordering.static import Bit
from bmc.engines.bdd.space import Space
from bmc.engines.budget import Budget

_FIRST_SIZE = 5000
_SHARE = 0.3
"""Seconds of sifting that a second of other work pays for."""
_SECONDS_A_SWAP = 1.5e-7
"""For one node and one level."""


class Tuner:
    def __init__(self) -> None:
        self._size: float = _FIRST_SIZE
        self._sample: Sequence[Bdd] = ()
        self._price = self._credit = self._work = 0.0
        self._clock = time.process_time()

    def begin(self) -> None:
        """A new question, which may be put to a new space."""
        self._sample, self._clock = (), time.process_time()

    def better_order(self, space: Space, in_use: Sequence[Bdd], budget: Budget) -> list[list[Bit]] | None:
        """Call it after each operation, with its result and then the relation that it applied."""
        now = time.process_time()
        self._credit += _SHARE * (now - self._clock)
        self._work, self._clock = self._work + now - self._clock, now
        if not self._sample and in_use and in_use[0].node_count() > self._size:
            self._sample = in_use
            self._price = _SECONDS_A_SWAP * space.manager.num_vars() * sum(bdd.node_count() for bdd in in_use)
        if not self._sample or self._credit < self._price:
            return None
        budget.progress("looking for a better variable order")
        sifter = Sifter(self._sample, [space.numbers(group) for group in space.groups])
        before = sifter.size
        sifter.sift(budget.part(3 * self._price))
        self.begin()
        # The more seconds of work a new order would undo, the more it must gain.
        if before > sifter.size * min(2.0, 1.25 + self._work / 15):
            # One gain makes the next likely, so that need not be waited for.
            self._size, self._credit, self._work = 1.2 * self._size, 2 * self._price, 0.0
            return [space.groups[index] for index in sifter.order]
        self._size, self._credit = 2 * self._size, self._credit - (self._clock - now)
        return None
