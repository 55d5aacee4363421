"""Searches over a machine, forwards and backwards, and the paths that they give."""

from collections.abc import Sequence
from itertools import count

from bmc.engines.bdd.manager import Bdd
from bmc.engines.bdd.relation import Machine
from bmc.engines.budget import Budget, OutOfTime
from encoders.transition.system import Valuation

_WANDERING_STEPS = 300
_SHALLOW = 3
"""A fixpoint of so few steps needs no shortcut."""


class Rings:
    """A forward search that takes only the given steps, and can be taken up again after `OutOfTime`."""

    def __init__(self, machine: Machine, start: Bdd, steps: Bdd | None = None) -> None:
        self.machine = machine
        self.steps = machine.space.true if steps is None else steps
        self.rings = [start]
        """Ring i holds the states whose distance from the start is i."""
        self.reached = start
        self.complete = False

    @property
    def size(self) -> int:
        """The number of nodes in the last ring."""
        return self.rings[-1].node_count()

    def grow(self, budget: Budget) -> bool:
        """Add a ring, or say that there is none left."""
        if not self.complete:
            budget.progress(f"BDD search at depth {len(self.rings)}")
            ring = self.machine.image(self.rings[-1] & self.steps, budget) & ~self.reached
            if ring.satisfiable():
                self.reached |= ring
                self.rings.append(ring)
            else:
                self.complete = True
        return not self.complete

    def close(self, budget: Budget) -> Bdd:
        """Every state that can be reached."""
        while self.grow(budget):
            pass
        return self.reached

    def distance(self, goal: Bdd, budget: Budget) -> int | None:
        """The first ring that meets the goal. The search goes no further than that."""
        if (self.reached & goal).satisfiable():
            return next(depth for depth, ring in enumerate(self.rings) if (ring & goal).satisfiable())
        while self.grow(budget):
            if (self.rings[-1] & goal).satisfiable():
                return len(self.rings) - 1
        return None

    def finds(self, goal: Bdd, nodes: int, budget: Budget) -> bool:
        """Whether the search meets the goal before it ends, or grows past so many nodes."""
        met = (self.reached & goal).satisfiable()
        while not met and self.size <= nodes and self.grow(budget):
            met = (self.rings[-1] & goal).satisfiable()
        return met

    def path(self, goal: Bdd, budget: Budget) -> list[Valuation] | None:
        """A shortest path into the goal. Its last element is a state, with no inputs."""
        if (depth := self.distance(goal, budget)) is None:
            return None
        near = self.machine.pick(self.rings[0])
        last = self.machine.state_of(self.machine.pick(self.rings[depth] & goal, near))
        return walk_back(self.machine, self.rings[:depth], last, self.steps, budget)


def walk_back(
    machine: Machine, rings: Sequence[Bdd], last: Valuation, steps: Bdd, budget: Budget
) -> list[Valuation]:
    """A path with a step from each ring in turn, and then `last`. Each ring must lead to all of the next."""
    path = [last]
    for ring in reversed(rings):
        budget.check()
        path.append(machine.pick(machine.steps_into(path[-1], ring & steps), near=path[-1]))
    return path[::-1]


def step(machine: Machine, state: Valuation, steps: Bdd, goal: Bdd) -> list[Valuation]:
    """One of the steps from a state into the goal, and the state that it leads to; else nothing."""
    return machine.transition(state, machine.point(state) & steps & machine.space.prime(goal))


def wander(machine: Machine, budget: Budget) -> Bdd:
    """The states of one lasso, if a short depth-first search finds any. It is far cheaper than a fixpoint."""
    seen = machine.space.false
    stack: list[tuple[Bdd, Bdd, Valuation | None]] = [(machine.init, seen, None)]
    for _ in range(_WANDERING_STEPS):
        onward, path, last = stack[-1]
        if (onward & path).satisfiable():
            return path
        if (fresh := onward & ~seen).satisfiable():
            point = machine.point(state := machine.pick(fresh, near=last))
            seen |= point
            stack.append((machine.image(point, budget), path | point, state))
        elif stack[1:]:
            stack.pop()
    return machine.space.false


def leading_to(machine: Machine, goal: Bdd, steps: Bdd, budget: Budget) -> Bdd:
    """The states from which the given steps can lead into the goal: the least fixpoint E[steps U goal]."""
    reached, frontier = machine.unfinished.pop((goal, steps), (goal, goal))
    try:
        for depth in count():
            if depth >= _SHALLOW and machine.shortcut and machine.is_of_states(steps):
                more = machine.shortcut(reached, steps, budget)
                frontier, reached = frontier | more & ~reached, more
            if not (frontier := machine.preimage(frontier, steps, budget) & ~reached).satisfiable():
                break
            reached |= frontier
            budget.progress("BDD fixpoint")
    except OutOfTime:
        machine.unfinished[goal, steps] = reached, frontier
        raise
    return reached
