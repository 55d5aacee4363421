"""The scheduler: ways to one answer share the processor, and so cost a small multiple of the best.

There is one rule: whoever is furthest behind its share works next. `take_turn` applies it to methods inside
one process, and the runner applies it to attempts in processes of their own. A share follows its owner's
progress, since an engine may change it as it learns how the search is going.
"""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from bmc.engines.budget import Budget, OutOfTime
from bmc.options import DEFAULT_BOUND, MAX_BOUND

T = TypeVar("T")

_SHORTEST_TURN, _SHORTEST_RUN = 0.02, 1.0
"""Seconds. Turns grow with the time spent, so these only say what is too short to be worth a switch."""


@dataclass(kw_only=True)
class Account:
    """What one method has had of the processor."""

    share: float = 1.0
    """Of the time, relative to the others; none if it is 0."""
    trial: float = 0.0
    """For its first so many seconds it has a full share: most proofs come at once or not at all."""
    delay: float = 0.0
    """Its first turn comes when a method with a share of 1 has had so many seconds."""
    spent: float = 0.0
    """CPU seconds."""
    _charged: float = 0.0

    @property
    def due(self) -> float:
        """When its next turn comes, on the clock of a method with a share of 1."""
        return self.delay + self._charged

    def charge(self, seconds: float) -> None:
        """Record work at the present share, so that a later change of share does not affect it."""
        on_trial = min(seconds, max(0.0, self.trial - self.spent))
        self._charged += on_trial / max(1.0, self.share) + (seconds - on_trial) / (self.share or 1.0)
        self.spent += seconds


@dataclass
class Contender(Account):
    work: Callable[[Budget], object]
    """Works for the turn that it is given. It may return early, or raise `OutOfTime` at the turn's end."""
    busy: Callable[[], bool] = lambda: True
    restarts: bool = False
    """What it does in a turn that runs out is lost, so it gets few turns, each far longer than the last."""


def take_turn(contenders: Iterable[Contender], budget: Budget) -> bool:
    """Let the contender that is furthest behind work for a while. False if none has anything left to do."""
    budget.check()
    ready = [each for each in contenders if each.share and each.busy()]
    if not ready:
        return False
    chosen = min(ready, key=lambda each: each.due)
    if not chosen.restarts:
        turn = budget.part(max(_SHORTEST_TURN, chosen.spent / 2))
    else:
        turn = budget.part(max(_SHORTEST_RUN, 3 * chosen.spent)) if ready[1:] else budget
    start = time.process_time()
    try:
        chosen.work(turn)
    except OutOfTime:
        budget.check()
    finally:
        chosen.charge(time.process_time() - start)
    return True


def deepening(bound: int | None) -> Iterator[int]:
    """The depths to try, for a search that starts afresh at each: the bound, or else doubling ones."""
    depth = DEFAULT_BOUND if bound is None else bound
    yield depth
    while bound is None and depth < MAX_BOUND:
        yield (depth := min(2 * depth, MAX_BOUND))


def finishing(ways: Sequence[Callable[[Budget], T]], budget: Budget) -> Iterator[tuple[int, T]]:
    """The number and value of each way, as it ends. They take turns, and start again when cut short."""
    values: dict[int, T] = {}

    def contender(number: int) -> Contender:
        def work(turn: Budget) -> None:
            values[number] = ways[number](turn)

        return Contender(work, lambda: number not in values, restarts=True)

    contenders, told = [contender(number) for number in range(len(ways))], 0
    while take_turn(contenders, budget):
        yield from list(values.items())[told:]
        told = len(values)


def first_of(ways: Sequence[Callable[[Budget], T]], decisive: Callable[[T], bool], budget: Budget) -> T:
    """The first decisive value that one of the ways gives; failing that, the last."""
    for _, value in finishing(ways, budget):
        if decisive(value):
            break
    return value
