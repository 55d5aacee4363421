"""What a machine can reach, by whichever search ends first: breadth-first, saturation, or backwards.

Each of them is hopeless on some systems that another does at once, so they take turns.
"""

from collections.abc import Callable
from typing import TypeVar

from bmc.engines.bdd.fixpoints.saturation import Saturation
from bmc.engines.bdd.fixpoints.search import Rings, step
from bmc.engines.bdd.manager import Bdd
from bmc.engines.bdd.relation import CLUSTER_NODES, Machine
from bmc.engines.budget import Budget
from bmc.engines.schedule import Contender, take_turn
from encoders.transition.system import Valuation

T = TypeVar("T")

_SHORT_SEARCH = 0.02
"""Seconds for which the breadth-first search runs alone; most models need no longer."""
_RIVAL_DELAY = 10 * _SHORT_SEARCH
"""Seconds for which a search that needs no reachable states waits."""
_TRAILING = 0.2
"""The share of the time that a search gets while another does better."""
_CHEAPER = 8
"""A backward search has a full share while its steps cost that many times less than those forwards."""


class Reach:
    """Keeps its progress from call to call, also after `OutOfTime`."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.known: Bdd | None = None
        """All reachable states, once they are known."""
        self._rings = Rings(machine, machine.init)
        self._saturation = Saturation(machine)
        self._forward = Contender(self._deepen)
        self._saturating = Contender(self._saturate, delay=_SHORT_SEARCH)
        self._backward: _Backward | None = None
        self._confined: Machine | None = None
        self._step_cost = 0.0
        """The nodes made by the latest step of the breadth-first search."""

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

        def on_all_states(turn: Budget) -> None:
            found.append(work(self.machine, self.machine.states, turn))

        rival = Contender(on_all_states, share=_TRAILING, delay=self._later())
        while self.known is None and not found:
            self._advance(budget, rival)
        return found[0] if found else work(self.confined(budget), self.states(budget), budget)

    def _later(self) -> float:
        return max(self._forward.due, self._saturating.due) + _RIVAL_DELAY

    def _advance(self, budget: Budget, *rivals: Contender) -> None:
        """Give one turn to a search for the reachable states, or to a rival way of answering."""
        space, contenders = self.machine.space, [self._forward, self._saturating, *rivals]
        spent, work, images = [each.spent for each in contenders], space.work, space.images
        take_turn(contenders, budget)
        cost = (space.work - work) / max(1, space.images - images)
        if self._forward.spent > spent[0]:
            self._step_cost = cost
        for rival, before in zip(rivals, spent[2:], strict=True):
            if rival.spent > before:
                rival.share = 1.0 if _CHEAPER * cost < self._step_cost else _TRAILING
        for search in (self._rings, self._saturation):
            if search.complete:
                self.known = search.reached
        leads = self._saturation.complete or self._forward.share == _TRAILING
        if self.known is not None and self._saturation.has_events and leads:
            self.machine.shortcut = self._saturation.leading_to

    def _deepen(self, budget: Budget) -> None:
        """A long search goes many steps between two looks at the goal, and overshoots it by little."""
        for _ in range(1 + len(self._rings.rings) // 64):
            self._rings.grow(budget)

    def _saturate(self, budget: Budget) -> None:
        """Run one round of saturation, and give most of the time to the search that has found more states."""
        saturation, names = self._saturation, self.machine.names
        saturation.grow(budget)
        found, rival = (self.machine.space.count(each.reached, names) for each in (saturation, self._rings))
        if not saturation.has_events:
            self._saturating.share = 0.0
        else:
            self._forward.share = _TRAILING if found > rival else 1.0
            self._saturating.share = 1.0 if found > rival or saturation.explains else _TRAILING

    def meets(self, goal: Bdd, budget: Budget) -> bool:
        """Whether some state of the goal is reachable."""
        backward = self._backward_from(goal)
        while self.known is None and not backward.complete:
            if any(
                (search.reached & backward.reached).satisfiable()
                for search in (self._rings, self._saturation)
            ):
                return True
            # An image cannot be interrupted, and one of unreachable states can be vast: keep to small sets.
            small = backward.size <= max(CLUSTER_NODES, _TRAILING**2 * self._rings.size)
            self._advance(budget, *([backward.contender] if small else []))
        return ((self.machine.init if self.known is None else self.known) & backward.reached).satisfiable()

    def excluding(self, goal: Bdd) -> Bdd:
        """An inductive invariant outside a goal, once `meets` has said that the goal is never reached."""
        return ~self._backward_from(goal).reached if self.known is None else self.known

    def path(self, goal: Bdd, budget: Budget) -> list[Valuation] | None:
        """A shortest path from an initial state into the goal, if there is any."""
        if not self.meets(goal, budget):
            return None
        rings, backward = self._rings, self._backward_from(goal)
        self._forward.share, backward.contender.delay = 1.0, self._forward.due + _RIVAL_DELAY
        while not (rings.reached & backward.reached).satisfiable():
            backward.within = self.known or backward.within
            small = backward.size <= max(CLUSTER_NODES, rings.size)
            take_turn([self._forward, backward.contender] if small else [self._forward], budget)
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
        self.size = goal.node_count()
        """Of the last ring."""
        self.within = machine.space.true
        """Holds every reachable state."""
        self.complete = not goal.satisfiable()
        self.contender = Contender(self._grow, share=_TRAILING, delay=delay)

    def _grow(self, budget: Budget) -> None:
        ring = self._machine.preimage(self.rings[-1] & self.within, self.within, budget) & ~self.reached
        self.rings.append(ring)
        self.reached |= ring
        self.size = ring.node_count()
        self.complete = not ring.satisfiable()
