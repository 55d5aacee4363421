"""A safety game in which the inner runs answer each step of the outer runs, without knowing their future.

Winning it gives all outer runs a partner; losing it shows nothing. It is wholly symbolic, so it
copes with data too wide for a subset construction.
"""

from bmc.engines.bdd.manager import Bdd, and_exists
from bmc.engines.bdd.relation import Machine
from bmc.engines.budget import Budget
from bmc.engines.hyper.inner_block import InnerBlock


def simulates(outer: Machine, live: Bdd, inner: InnerBlock, budget: Budget) -> bool:
    """Whether the inner runs win the game. `live` holds the outer states that lie on a fair path."""
    if inner.justice:
        return False
    space, judge = inner.space, inner.judge
    states = [variable.name for variable in judge.states]
    choices = space.cube((variable.name for variable in judge.variables if variable.next is None), states)
    everything = space.cube((*inner.machine.names, *states))
    relation, winning = space.term(inner.relation, budget), space.true
    while (outer.init & live).imp(and_exists(inner.init, winning, everything)).valid():
        answered = inner.machine.sources(and_exists(relation, space.prime(winning), choices), budget)
        losing = winning & outer.sources(space.prime(live) & ~answered, budget)
        if not losing.satisfiable():
            return True
        winning &= ~losing
    return False
