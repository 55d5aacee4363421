"""Safra trees with Piterman's priorities: a deterministic automaton for "some partner is fair".

The root holds all the inner runs. A branch's children hold those that have met the justice condition it waits
for; when they hold all of it, it is *green*, loses them, and waits for the next condition. Some partner meets
every condition infinitely often just when the least priority that recurs is even.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from bmc.engines.bdd.manager import Bdd


class Branch(NamedTuple):
    parent: int
    """An earlier place in the tree; for the root, -1."""
    states: Bdd
    waits_for: int


Tree: TypeAlias = tuple[Branch, ...]
"""Oldest first. With no partner left, it is empty."""


def planted(states: Bdd) -> Tree:
    return (Branch(-1, states, 0),) if states.satisfiable() else ()


def grown(tree: Tree, after: Callable[[Bdd, int | None], Bdd], conditions: int) -> tuple[Tree, int | None]:
    """The next tree and the step's priority, or None if no branch died or turned green.

    `after` gives the successors of a set, by any step or by one that meets the numbered condition.
    """
    moved: list[Branch] = []
    unclaimed: list[Bdd] = []  # Of each branch, the states that none of its children holds.
    offspring = [Branch(place, after(b.states, b.waits_for), 0) for place, b in enumerate(tree)]
    for branch in [b._replace(states=after(b.states, None)) for b in tree] + offspring:
        if branch.parent >= 0:
            branch = branch._replace(states=branch.states & unclaimed[branch.parent])
            unclaimed[branch.parent] &= ~branch.states
        moved.append(branch)
        unclaimed.append(branch.states)

    priorities: list[int] = []
    kept: list[Branch] = []
    may_have_children = {-1: -1}  # From old places to new ones.
    for place, branch in enumerate(moved):
        if branch.parent not in may_have_children:
            continue
        if not branch.states.satisfiable():
            priorities += [2 * place + 1] if place < len(tree) else []
            continue
        branch = branch._replace(parent=may_have_children[branch.parent])
        if unclaimed[place].satisfiable():
            may_have_children[place] = len(kept)
        else:
            priorities.append(2 * place + 2)
            branch = branch._replace(waits_for=(branch.waits_for + 1) % conditions)
        kept.append(branch)
    return tuple(kept), min(priorities, default=None)
