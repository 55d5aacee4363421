"""Keeps the diagrams of a system from question to question, and starts again if a better order is found."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from bmc.engines.bdd.manager import Bdd, Full
from bmc.engines.bdd.ordering.static import Bit, suits
from bmc.engines.bdd.ordering.tuning import Tuner
from bmc.engines.bdd.queries import Questions
from bmc.engines.bdd.space import Space
from bmc.engines.budget import Budget
from encoders.transition.system import System, Term

T = TypeVar("T")


class _StartAgain(Exception):
    """In another order."""

    def __init__(self, order: list[list[Bit]]) -> None:
        self.order = order


class Workshop:
    def __init__(self, system: System) -> None:
        self._system = system
        self._tuner = Tuner()
        self._hints: list[Term] = []
        self._order: list[list[Bit]] | None = None
        self._space: Space | None = None
        self._questions: Questions | None = None

    def ask(self, question: Callable[[Questions], T], terms: list[Term], budget: Budget) -> T | None:
        """`terms` are those that the question will build. None if the diagrams grow too large."""

        def watch(space: Space, in_use: Sequence[Bdd]) -> None:
            if order := self._tuner.better_order(space, in_use, budget):
                raise _StartAgain(order)

        if self._order is None or not suits(self._order, self._system, terms):
            self._hints += terms
            self._start_again(None)
        while True:
            self._tuner.begin()
            try:
                if self._space is None:
                    self._space = Space(self._system, self._hints, self._order)
                    self._order = self._space.groups
                self._space.watch = watch
                self._questions = self._questions or Questions(self._space, self._system, budget)
                return question(self._questions)
            except _StartAgain as again:
                names = {variable.name for variable in self._system.variables}
                self._start_again([group for group in again.order if group[0][0] in names])
            except Full:
                self._start_again(self._order)
                return None

    def _start_again(self, order: list[list[Bit]] | None) -> None:
        self._order, self._space, self._questions = order, None, None
