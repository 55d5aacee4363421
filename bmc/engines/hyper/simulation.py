"""A safety game in which the partners answer each step of the leaders, without knowing their future.

Winning it gives every run of the leaders a partner; losing it shows nothing. It is wholly symbolic, so it
copes with data too wide for a subset construction.
"""

from bmc.engines.bdd.relation import Machine
from bmc.engines.bdd.space import Bdd, and_exists
from bmc.engines.budget import Budget
from bmc.engines.hyper.inner_block import Partners


def simulates(leaders: Machine, live: Bdd, partners: Partners, budget: Budget) -> bool:
    """`live` holds each state of the leaders that lies on a fair path."""
    if partners.justice:
        return False
    space, judge = partners.space, partners.judge
    states = [variable.name for variable in judge.states]
    choices = space.cube((variable.name for variable in judge.variables if variable.next is None), states)
    everything = space.cube((*partners.machine.names, *states))
    relation, winning = space.term(partners.relation, budget), space.true
    while (leaders.init & live).imp(and_exists(partners.init, winning, everything)).valid():
        answered = partners.machine.sources(and_exists(relation, space.prime(winning), choices), budget)
        losing = winning & leaders.sources(space.prime(live) & ~answered, budget)
        if not losing.satisfiable():
            return True
        winning &= ~losing
    return False
