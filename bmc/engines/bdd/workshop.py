"""Keeps the diagrams of a system from question to question, and starts again if another order does better.

Whenever the work has grown manyfold, the rival orders are tried on the first steps of a search, for a small
part of that work. A bad order shows within a few steps. Work is counted in nodes, so the choice does not
depend on the machine or its load.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TypeVar

from bmc.engines.bdd.fixpoints.search import Rings
from bmc.engines.bdd.manager import Full
from bmc.engines.bdd.ordering.static import Order, arrangements, suits
from bmc.engines.bdd.queries import Questions
from bmc.engines.bdd.relation import Machine
from bmc.engines.bdd.space import Space
from bmc.engines.budget import Budget
from encoders.transition.abstraction import localise
from encoders.transition.system import System, Term

T = TypeVar("T")

_FIRST_CONTEST = 400_000
"""Nodes. With fewer, a contest would cost more than it can save."""
_NODES_A_TERM = 1000
"""Each rival builds every term again, so a long model waits longer."""
_GROWTH = 8
"""Of the work from one contest to the next. An order is tried for that part of the work so far."""
_MARGIN = 1.5
"""By which an order must win, since the work done so far is lost."""
_LEAST_OUTLOOK = 0.2
_MOST_STEPS = 200


class _StartAgain(Exception):
    """In another order."""


class Workshop:
    def __init__(self, system: System) -> None:
        self._system = system
        self._hints: list[Term] = []
        self._order: Order | None = None
        self._rivals: list[Order] = []
        self._space: Space | None = None
        self._questions: Questions | None = None
        self._contest_at = _FIRST_CONTEST

    def ask(self, question: Callable[[Questions], T], terms: list[Term], budget: Budget) -> T | None:
        """The answer to a question about these terms, or None if the diagrams grow too large."""

        begun, told = self._space.work if self._space else 0, 1

        def watch(space: Space) -> None:
            nonlocal told
            # The more work a question has taken, the likelier that another engine is the one for it.
            if space.work - begun > told * _FIRST_CONTEST * _GROWTH:
                told *= 4
                budget.outlook(max(_LEAST_OUTLOOK, told**-0.5))
            due = max(self._contest_at, _NODES_A_TERM * space.terms_built)
            if space.work > due and self._holds_contest(space.work, terms, budget):
                raise _StartAgain

        new = [term for term in terms if term not in self._hints]
        if self._order is None or not suits(self._order, self._system, new):
            self._hints += new
            self._order, self._rivals = next(arrangements(self._system, self._hints)), []
            self._space = self._questions = None
        budget.progress("building BDDs")
        while True:
            try:
                self._space = self._space or Space(self._system, self._order)
                self._space.watch = watch
                self._questions = self._questions or Questions(self._space, self._system, budget)
                return question(self._questions)
            except _StartAgain:
                self._space = self._questions = None
            except Full:
                self._space = self._questions = None
                if not self._holds_contest(self._contest_at, terms, budget):
                    return None

    def _holds_contest(self, work: int, terms: list[Term], budget: Budget) -> bool:
        """Adopts the order that searches as deep as the present one for the least work. Is it a new one?"""
        allowance = min(work, _GROWTH * self._contest_at, _FIRST_CONTEST * _GROWTH**2) // _GROWTH
        self._contest_at = _GROWTH * max(work, self._contest_at)
        self._rivals = self._rivals or list(arrangements(self._system, self._hints))
        present = self._order
        rivals = [order for order in self._rivals if order != present and suits(order, self._system, terms)]
        if present is None or not rivals:
            return False
        budget.progress("looking for a better variable order")
        system = localise(self._system, terms)
        best = list(_costs(system, present, allowance, budget))
        for order in rivals:
            costs = list(_costs(system, order, best[-1] if best else allowance, budget))
            margin = _MARGIN if self._order is present else 1
            if len(costs) >= len(best) and costs and (not best or costs[len(best) - 1] * margin < best[-1]):
                self._order, best = order, costs
        if self._order is not present:
            self._rivals.remove(present)
        return self._order is not present


def _costs(system: System, order: Order, allowance: int, budget: Budget) -> Iterator[int]:
    """The work done once the relation is built, and after each step, while it is allowed."""

    def watch(space: Space) -> None:
        if space.work > allowance:
            raise Full

    names = {variable.name for variable in system.variables}
    with suppress(Full):
        # With little room, an operation that would go on for minutes fails at once.
        space = Space(system, [bit for bit in order if bit[0] in names], 4 * allowance + 100 * len(order))
        space.watch = watch
        machine = Machine(space, system, budget)
        rings = Rings(machine, machine.init)
        yield space.work
        while len(rings.rings) < _MOST_STEPS and rings.grow(budget):
            yield space.work
