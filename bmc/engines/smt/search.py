"""Can a target be reached? Unrolling finds a shortest path; k-induction and PDR prove that there is none.

The three take turns. Induction adds simple-path constraints on demand (Eén and Sörensson), and counts only
once the unrolling has covered its base case. None of them looks further than the bound.
"""

import time
from collections.abc import Callable, Hashable, Sequence
from functools import partial

from bmc.engines.budget import Budget
from bmc.engines.sat.aig import Netlist
from bmc.engines.sat.ic3 import Pdr, Work
from bmc.engines.sat.unrolling import ClauseUnrolling
from bmc.engines.unrolling import Inconclusive, Unrolling
from encoders.temporal.reachability import Goal
from encoders.transition.bitblast import NoCircuit
from encoders.transition.structure import is_finite
from encoders.transition.system import Valuation

_FIRST_TURN = 0.02
"""Seconds. Turns grow with the time spent, so that a solver that restarts loses only a share of its work."""
_GUESSING_TURNS = (0.3, 3.0)
"""Seconds. On integers and reals the search for an invariant need not end, and no bound limits it."""


class Worker:
    """A share of a search's time."""

    def __init__(
        self,
        work: Callable[[Budget, float], None],
        busy: Callable[[], bool],
        share: float,
        trial: float = 0.0,
    ) -> None:
        """For its first `trial` seconds it gets a full share: most proofs come at once or not at all."""
        self._work, self.busy, self._share, self._trial = work, busy, share, trial
        self._spent = 0.0

    def charged(self) -> float:
        return min(self._spent, self._trial) + max(0.0, self._spent - self._trial) / self._share

    def take_turn(self, budget: Budget) -> None:
        start = time.perf_counter()
        self._work(budget, max(_FIRST_TURN, self._spent / 2))
        self._spent += time.perf_counter() - start


def take_turn(workers: Sequence[Worker], budget: Budget) -> bool:
    """Let the one that has had least of its share work a while. False if none has anything left to do."""
    budget.check()
    if busy := [worker for worker in workers if worker.busy()]:
        min(busy, key=Worker.charged).take_turn(budget)
    return bool(busy)


class Search:
    """Paths have at most `bound` transitions. The caller may know that none has fewer than `clear`."""

    def __init__(self, goal: Goal, bound: int, budget: Budget, clear: int = 0, prove: bool = True) -> None:
        self.clear = clear
        """No path to the target has fewer transitions."""
        self.path: list[Valuation] | None = None
        self.reachable = False
        """May be known before the path is, which may be beyond the bound."""
        self.proof: str | None = None
        self.failure: str | None = None
        """Why the unrolling stopped short of the bound."""
        self._bound = bound
        self._netlist = _netlist(goal, budget)
        self._unroll = _unroller(goal, self._netlist)
        self._base = self._unroll(True)
        self._step: Unrolling | None = None
        self._inductive = self._step_failed = False
        self._pdr: tuple[Pdr, Work[bool]] | None = None
        self._guessing_turns = list(_GUESSING_TURNS)
        self.workers = [Worker(self._deepen, self.is_unrolling, 1.0)]
        if prove:
            self.workers.append(Worker(self._induct, self._may_induct, 0.08, 0.02))
            if self._netlist:
                self.workers.append(Worker(partial(self._refine, self._netlist), self._may_refine, 0.15, 0.1))
            else:
                self.workers.append(Worker(partial(self._guess, goal), self._may_guess, 0.15))

    def is_unrolling(self) -> bool:
        return self.clear <= self._bound and not (self.path or self.proof or self.failure)

    def _deepen(self, budget: Budget, seconds: float) -> None:
        while self._base.depth < self.clear:
            budget.check()
            self._base.extend()
        try:
            if reached := self._base.reaches(budget, seconds):
                self.path, self.reachable = self._base.steps(), True
            elif reached is not None:
                self.clear += 1
                self._conclude()
        except Inconclusive as reason:
            self.failure = str(reason)

    def _may_induct(self) -> bool:
        if self.reachable or self.proof or self._inductive or self._step_failed:
            return False
        return self._step is None or self._step.depth <= min(self.clear, self._bound)

    def _induct(self, budget: Budget, seconds: float) -> None:
        step = self._step = self._step or self._unroll(False)
        try:
            if reached := step.reaches(budget, seconds):
                if not _separate_repeats(step):
                    step.extend()
            elif reached is not None:
                self._inductive = True
                self._conclude()
        except Inconclusive:
            self._step_failed = True

    def _conclude(self) -> None:
        if self._inductive and self._step and self._step.depth <= self.clear:
            self.proof = f"{max(1, self._step.depth)}-induction"

    def _may_refine(self) -> bool:
        return not (self.reachable or self.proof) and (not self._pdr or self._pdr[0].depth <= self._bound + 1)

    def _refine(self, netlist: Netlist, budget: Budget, seconds: float) -> None:
        if self._pdr is None:
            self._pdr = (pdr := Pdr(netlist)), pdr.run()
        turn = budget.part(_FIRST_TURN)
        try:
            while turn.remaining() > 0 and self._may_refine():
                next(self._pdr[1])
        except StopIteration as end:
            self.reachable = end.value
            self.proof = None if end.value else "an inductive invariant (PDR)"

    def _may_guess(self) -> bool:
        """Only after 1-induction has had its turn."""
        tried = self._step_failed or (self._step is not None and self._step.depth > min(1, self._bound))
        return tried and bool(self._guessing_turns) and not (self.reachable or self.proof)

    def _guess(self, goal: Goal, budget: Budget, _: float) -> None:
        from bmc.engines.smt.spacer import is_unreachable

        try:
            proved = is_unreachable(goal, budget, self._guessing_turns.pop(0))
        except Inconclusive:
            proved = False
        if proved is not None:
            self._guessing_turns.clear()
            self.proof = "an inductive invariant (Spacer)" if proved else None


def _netlist(goal: Goal, budget: Budget) -> Netlist | None:
    try:
        return Netlist(goal, budget) if is_finite(goal.system) else None
    except NoCircuit:
        return None


def _unroller(goal: Goal, netlist: Netlist | None) -> Callable[[bool], Unrolling]:
    if netlist:
        return partial(ClauseUnrolling, netlist)
    from bmc.engines.smt.theories import TheoryUnrolling

    return partial(TheoryUnrolling, goal)


def _separate_repeats(unrolling: Unrolling) -> bool:
    """A shortest path repeats no state, so rule out each repeat of the path just found. Was there one?"""
    last_seen: dict[Hashable, int] = {}
    states = unrolling.states()
    for step, state in enumerate(states):
        if state in last_seen:
            unrolling.separate(last_seen[state], step)
        last_seen[state] = step
    return len(last_seen) < len(states)
