"""What a machine can reach, by whichever search ends first: breadth-first, saturation, or backwards.

Each of them is hopeless on some systems that another does at once, so they take turns.
"""

from collections.abc import Callable
from typing import TypeVar

from bmc.engines.bdd.manager import Bdd
from bmc.engines.bdd.relation import Machine
from bmc.engines.bdd.saturation import Promise, Saturation
from bmc.engines.bdd.search import Rings, step
from bmc.engines.budget import Budget
from bmc.engines.schedule import Contender, take_turn
from encoders.transition.system import Valuation

T = TypeVar("T")

_SATURATION_DELAY = 0.03
_RIVAL_DELAY = 0.2
"""Seconds for which a search that needs no reachable states waits; most models need no longer."""
_RIVAL_SHARE = 0.3
_SHARES = {
    Promise.UNKNOWN: (1.0, 1.0),
    Promise.NONE: (1.0, 0.0),
    Promise.SOME: (1.0, 0.5),
    Promise.GOOD: (0.2, 1.0),
}
"""Of the time, for the breadth-first search and for saturation."""


class Reach:
    """Keeps its progress from call to call, also after `OutOfTime`."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.known: Bdd | None = None
        """All reachable states, once they are known."""
        self._rings = Rings(machine, machine.init)
        self._saturation = Saturation(machine)
        self._forward = Contender(self._rings.grow)
        self._saturating = Contender(self._saturation.grow, delay=_SATURATION_DELAY)
        self._backward: _Backward | None = None
        self._confined: Machine | None = None

    def states(self, budget: Budget) -> Bdd:
        while self.known is None:
            self._advance(budget)
        return self.known

    def confined(self, budget: Budget) -> Machine:
        """The machine, for use on reachable states alone."""
        if self._confined is None:
            self._confined = self.machine.confined(self.states(budget), budget)
        return self._confined

    def solve(self, work: Callable[[Machine, Bdd, Budget], T], budget: Budget) -> T:
        """The result of some work on a set that holds the initial states and is closed under successors.

        The reachable states are usually far the easier set, but all states will do if those are slow to find.
        """
        found: list[T] = []
        rival = Contender(
            lambda turn: found.append(work(self.machine, self.machine.states, turn)),
            share=_RIVAL_SHARE,
            delay=self._later(),
        )
        while self.known is None and not found:
            self._advance(budget, rival)
        return found[0] if found else work(self.confined(budget), self.states(budget), budget)

    def _later(self) -> float:
        return max(self._forward.due, self._saturating.due) + _RIVAL_DELAY

    def _advance(self, budget: Budget, *rivals: Contender) -> None:
        """Give one turn to a search for the reachable states, or to a rival way of answering."""
        self._forward.share, self._saturating.share = _SHARES[self._saturation.promise]
        take_turn([self._forward, self._saturating, *rivals], budget)
        for search in (self._rings, self._saturation):
            if search.complete:
                self.known = search.reached

    def meets(self, goal: Bdd, budget: Budget) -> bool:
        """Whether some state of the goal is reachable."""
        backward = self._backward_from(goal)
        while self.known is None and not backward.complete:
            if any(
                (search.reached & backward.reached).satisfiable()
                for search in (self._rings, self._saturation)
            ):
                return True
            self._advance(budget, backward.contender)
        return ((self.machine.init if self.known is None else self.known) & backward.reached).satisfiable()

    def path(self, goal: Bdd, budget: Budget) -> list[Valuation] | None:
        """A shortest path from an initial state into the goal, if there is any."""
        if not self.meets(goal, budget):
            return None
        rings, backward = self._rings, self._backward_from(goal)
        self._forward.share, backward.contender.delay = 1.0, self._forward.due + _RIVAL_DELAY
        while not (rings.reached & backward.reached).satisfiable():
            backward.within = self.known or backward.within
            take_turn([self._forward, backward.contender], budget)
        # Each backward ring up to the first that the forward search meets is one step nearer to the goal.
        depth = next(i for i, ring in enumerate(backward.rings) if (ring & rings.reached).satisfiable())
        path = rings.path(backward.rings[depth], budget)
        assert path is not None
        for ring in reversed(backward.rings[:depth]):
            path[-1:] = step(self.machine, path[-1], self.machine.space.true, ring)
        return path

    def _backward_from(self, goal: Bdd) -> "_Backward":
        if self._backward is None or self._backward.rings[0] != goal:
            self._backward = _Backward(self.machine, goal, self._later())
        return self._backward


class _Backward:
    def __init__(self, machine: Machine, goal: Bdd, delay: float) -> None:
        self._machine = machine
        self.rings = [goal]
        self.reached = goal
        self.within = machine.space.true
        """Holds every reachable state."""
        self.complete = not goal.satisfiable()
        self.contender = Contender(self._grow, share=_RIVAL_SHARE, delay=delay)

    def _grow(self, budget: Budget) -> None:
        ring = self._machine.preimage(self.rings[-1] & self.within, self.within, budget) & ~self.reached
        self.rings.append(ring)
        self.reached |= ring
        self.complete = not ring.satisfiable()
