"""Fair cycles by Emerson and Lei's greatest fixpoint, with compassion as in Kesten, Pnueli and Raviv.

Fairness conditions are sets of steps, so they may speak of inputs.
"""

import operator
from collections.abc import Sequence
from dataclasses import dataclass

from bmc.engines.answer import Run
from bmc.engines.bdd.fixpoints.search import Rings, leading_to, step
from bmc.engines.bdd.manager import Bdd
from bmc.engines.bdd.relation import Machine
from bmc.engines.budget import Budget, OutOfTime
from encoders.transition.bitblast import fold
from encoders.transition.system import Valuation

_CHEAP_NODES = 3000


@dataclass(frozen=True)
class Fairness:
    justice: Sequence[Bdd]
    compassion: Sequence[tuple[Bdd, Bdd]] = ()

    @staticmethod
    def of(machine: Machine) -> "Fairness":
        term, system = machine.space.term, machine.system
        return Fairness([term(t) for t in system.justice], [(term(p), term(q)) for p, q in system.compassion])


@dataclass(frozen=True)
class Hull:
    """States that each start a fair path of these steps, and that include every fair cycle.

    Without compassion, they are all the states that start such a path.
    """

    states: Bdd
    steps: Bdd


def fair_hull(machine: Machine, fairness: Fairness, states: Bdd, budget: Budget) -> Hull:
    """The hull of the fair paths that stay within a set of states."""
    question = tuple(fairness.justice), tuple(fairness.compassion), states
    states, allowed = machine.unfinished.pop(question, (states, machine.space.true))

    def can_take(wanted: Bdd) -> Bdd:
        steps = states & allowed
        return leading_to(machine, machine.preimage(states, steps & wanted, budget), steps, budget)

    try:
        while True:
            before = states, allowed
            # Dead ends go first: each costs one preimage here, and a whole search below.
            while states != (alive := machine.preimage(states, states & allowed, budget)):
                states = alive
                budget.progress("BDD fixpoint")
            if not fairness.justice and not fairness.compassion:
                break
            for condition in fairness.justice:
                states = can_take(condition)
            for request, response in fairness.compassion:
                allowed &= request.imp(can_take(response))
            if (states, allowed) == before:
                break
    except OutOfTime:
        machine.unfinished[question] = states, allowed
        raise
    return Hull(states, states & allowed)


def fair_lasso(machine: Machine, fairness: Fairness, hull: Hull, stem: Rings, budget: Budget) -> Run | None:
    """A fair lasso from the start of a search, or None if the search never meets the hull."""
    if (path := stem.path(hull.states, budget)) is None:
        return None
    path[-1:], cycle = _fair_cycle(machine, fairness, hull, path[-1], budget)
    # The way to the cycle wandered, so look for a shorter one while that is cheap.
    points = [machine.point(taken) for taken in cycle]
    anywhere = fold(operator.or_, points)
    if stem.finds(anywhere, 4 * _CHEAP_NODES, budget) and (shorter := stem.path(anywhere, budget)):
        entry = points.index(machine.point(shorter[-1]))
        path, cycle = shorter[:-1], [*cycle[entry:], *cycle[:entry]]
    return Run((*path, *cycle), loop=len(path))


def _fair_cycle(
    machine: Machine, fairness: Fairness, hull: Hull, start: Valuation, budget: Budget
) -> tuple[list[Valuation], list[Valuation]]:
    """The steps from a state to a fair cycle, and those of the cycle.

    Meet each condition, and try to come back. If there is no way back, go on from a lower component; if the
    way is hard to find, go on from where the tour ended, since tours tend to settle, and search for longer.
    """
    wishes = [*fairness.justice, *(response for _, response in fairness.compassion)]
    sources = [machine.preimage(hull.states, hull.steps & wish, budget) for wish in wishes]
    stem: list[Valuation] = []
    nodes = _CHEAP_NODES
    while True:
        path = _tour(machine, hull, start, list(zip(wishes, sources, strict=True)), budget)
        home, search = machine.point(start), Rings(machine, machine.point(path[-1]), hull.steps)
        if search.finds(home, nodes, budget) and (back := search.path(home, budget)):
            return stem, [*path[:-1], *back[:-1]]
        if search.complete:
            farthest = next(ring for ring in reversed(search.rings) if (ring & hull.states).satisfiable())
            path[-1:] = search.path(farthest & hull.states, budget) or ()
        stem += path[:-1]
        start, nodes = path[-1], 2 * nodes


def _tour(
    machine: Machine, hull: Hull, start: Valuation, wishes: list[tuple[Bdd, Bdd]], budget: Budget
) -> list[Valuation]:
    """A path of one step or more that meets each condition. Each comes with the states that can meet it."""
    path, taken = [start], machine.space.false
    for wish, sources in wishes:
        if (taken & wish).satisfiable():
            continue
        # A response may be out of reach; then the hull allows no request from here on.
        if onward := Rings(machine, machine.point(path[-1]), hull.steps).path(sources, budget):
            onward[-1:] = step(machine, onward[-1], hull.steps & wish, hull.states)
            taken = fold(operator.or_, [taken, *map(machine.space.point, onward[:-1])])
            path[-1:] = onward
    return path if path[1:] else step(machine, start, hull.steps, hull.states)
