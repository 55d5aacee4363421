"""The search for a system's target: as a circuit if it is finite, and else inside z3, with Spacer."""

import math
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any

from bmc.engines.budget import Budget
from bmc.engines.sat.search import CircuitSearch
from bmc.engines.schedule import Contender
from bmc.engines.unrolling import Inconclusive, Methods, Proof, Search, Unrolling
from encoders.transition.bitblast import NoCircuit
from encoders.transition.netlist import circuit_of, value_of
from encoders.transition.structure import has_circuit
from encoders.transition.system import Goal, System, Valuation

_GUESSING_SECONDS = 3.0
"""For Spacer, where there is a bound: its search need not end, and no depth limits it."""


def search_for(
    goal: Goal,
    bound: int | None,
    budget: Budget,
    clear: int = 0,
    prove: bool = True,
    methods: Methods = "all",
    abc: str | None = None,
) -> Search:
    if has_circuit(goal.system):
        try:
            return CircuitSearch(circuit_of(goal, budget.check), bound, clear, prove, methods, abc)
        except NoCircuit:
            pass
    return TheorySearch(goal, bound, clear, prove)


def values_of(search: Search, system: System) -> Sequence[Valuation]:
    """The path that was found, in the system's values."""
    steps = search.path or ()
    if isinstance(search, CircuitSearch):
        return [{v.name: value_of(v, step[v.name]) for v in system.variables} for step in steps]
    return steps


def path_of(search: Search, system: System) -> tuple[Valuation, ...]:
    """The same without the inputs of its last step, which no transition constrains."""
    *before, last = values_of(search, system)
    return (*before, {variable.name: last[variable.name] for variable in system.states})


class TheorySearch(Search):
    def __init__(self, goal: Goal, bound: int | None, clear: int, prove: bool) -> None:
        super().__init__(bound, clear, prove)
        self._goal = goal
        self._guidance = deque([True, False])
        """The settings of Spacer that have not given up. They alternate."""
        self._guessing = Contender(self._guess, self._may_guess, restarts=True, share=float(prove))
        self.contenders.append(self._guessing)

    def _unroll(self, initial: bool) -> Unrolling:
        from bmc.engines.smt.theories import TheoryUnrolling

        return TheoryUnrolling(self._goal, initial)

    def _induction_certificate(self, steps: int, apart: Sequence[tuple[int, int]]) -> Mapping[str, Any]:
        names = [variable.name for variable in self._goal.system.states]
        return {"steps": steps, "variables": names, "apart": list(map(list, apart))}

    def _may_guess(self) -> bool:
        """Whether Spacer may run. It waits until 1-induction, which is far cheaper, has had its turn."""
        tried = not self._may_induct() or (self._step is not None and self._step.depth > 1)
        in_time = self.bound == math.inf or self._guessing.spent < _GUESSING_SECONDS / 2
        return tried and in_time and self._may_prove() and bool(self._guidance)

    def _guess(self, turn: Budget) -> None:
        from bmc.engines.smt.spacer import invariant

        guided = self._guidance[0]
        self._guidance.rotate()
        try:
            found = invariant(
                self._goal, turn if self.bound == math.inf else turn.part(_GUESSING_SECONDS), guided
            )
        except Inconclusive:
            self._guidance.remove(guided)
            return
        self._guidance.clear()
        self.proof = None if found is None else Proof("an inductive invariant (Spacer)", found)
