"""Can a target be reached? Unrolling finds a shortest path, and k-induction proves that there is none.

Induction adds simple-path constraints on demand (Eén and Sörensson), and counts only once its base case is
covered. `Search` lets the two take turns on any solver; its subclasses add the provers that their solver has.
"""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any, Literal, Protocol, TypeAlias

from bmc.engines.budget import Budget, OutOfTime
from bmc.engines.schedule import Contender, take_turn
from encoders.transition.system import Valuation

Methods: TypeAlias = Literal["all", "unrolling", "ic3"]
"""The last two are halves of the first, for two processes. Without a circuit, there is no IC3."""

_LARGEST_BASE, _LARGEST_STEP = 3_000_000, 700_000
"""The sizes at which unrolling without a bound stops, which keep it well under a gigabyte."""
_ALWAYS_TOLD, _QUIET_SECONDS = 100, 0.05


class Inconclusive(Exception):
    """The solver gave up, for the reason given, and more time would not help."""


class Unrolling(Protocol):
    """The first steps of a system, in a solver. It starts as one state: an initial one, or any."""

    @property
    def depth(self) -> int:
        """The number of transitions."""

    @property
    def size(self) -> int:
        """The solver's memory, roughly, in clauses."""

    def extend(self) -> None:
        """Add a transition, out of a last state that from now on is not the target."""

    def reaches(self, budget: Budget) -> bool:
        """Whether the last state can be the target. After `OutOfTime` it can be asked again."""

    def steps(self) -> Sequence[Valuation]:
        """The path just found."""

    def states(self) -> list[Hashable]:
        """The same path, only to tell which states are equal."""

    def separate(self, first: int, second: int) -> None:
        """Demand that the states at two steps differ."""


@dataclass(frozen=True)
class Proof:
    method: str
    certificate: Mapping[str, Any]
    """As `bmc.certificates.invariant` takes it."""


class Search(ABC):
    def __init__(self, bound: int | None, clear: int, prove: bool, methods: Methods = "all") -> None:
        """Paths have at most `bound` transitions. The caller may know that none has fewer than `clear`."""
        self.bound = math.inf if bound is None else bound
        self.clear = clear
        """No path to the target has fewer transitions."""
        self.path: Sequence[Valuation] | None = None
        """A shortest one if it has `clear` transitions."""
        self.reachable = False
        """May be known before the path is, which may be beyond the bound."""
        self.proof: Proof | None = None
        self.failure: str | None = None
        """Why the unrolling stopped short of the bound."""
        self._restart()
        self._unrolling = Contender(self._deepen, self._may_deepen, share=float(methods != "ic3"))
        if prove and methods == "all" and bound is None:
            # Most faults are shallow, and beyond them only a prover can end the search.
            self._unrolling.share, self._unrolling.trial = 0.3, 0.3
        induction = Contender(
            self._induct, self._may_induct, share=0.08 * (prove and methods != "ic3"), trial=0.04
        )
        self.contenders = [self._unrolling, induction]

    def is_open(self) -> bool:
        """Whether a path within the bound is neither found nor ruled out."""
        return self.clear <= self.bound and not (self.path or self.proof or self.failure)

    def close(self) -> None:
        """Free the solvers now: contenders refer back to the search, so it would wait for the collector."""
        self._restart()

    def run(
        self,
        budget: Budget,
        patience: float,
        cleared: Callable[[int], None],
        helpers: Sequence[Contender] = (),
    ) -> None:
        """Until there is a path, a proof, or nothing more to try. `cleared` is told as `clear` grows.

        Once the bound is reached, the provers go on for `patience` seconds.
        """
        with closing(self):
            self._run([*self.contenders, *helpers], budget, patience, cleared)

    def _run(
        self, contenders: Sequence[Contender], budget: Budget, patience: float, cleared: Callable[[int], None]
    ) -> None:
        told, quiet_until = self.clear, 0.0
        while self.is_open() and take_turn(contenders, budget):
            # Telling costs more than a step of a small system, of which there can be very many.
            if told < self.clear and (self.clear <= _ALWAYS_TOLD or time.monotonic() >= quiet_until):
                told, quiet_until = self.clear, time.monotonic() + _QUIET_SECONDS
                budget.progress(f"clear to depth {told - 1}")
                cleared(int(min(told, self.bound + 1)))
        if told < self.clear:
            cleared(int(min(self.clear, self.bound + 1)))
        extra = budget.part(patience)
        try:
            while not (self.path or self.proof) and take_turn(contenders, extra):
                pass
        except OutOfTime:
            budget.check()

    @abstractmethod
    def _unroll(self, initial: bool) -> Unrolling: ...

    @abstractmethod
    def _induction_certificate(self, steps: int, apart: Sequence[tuple[int, int]]) -> Mapping[str, Any]: ...

    def _restart(self) -> None:
        self._base: Unrolling | None = None
        self._step: Unrolling | None = None
        self._apart: list[tuple[int, int]] = []
        self._inductive = self._step_failed = False

    def _may_prove(self) -> bool:
        return not (self.reachable or self.proof)

    def _may_deepen(self) -> bool:
        return self.is_open() and self._has_room(self._base, _LARGEST_BASE)

    def _deepen(self, turn: Budget) -> None:
        base = self._base = self._base or self._unroll(True)
        while base.depth < self.clear:
            turn.check()
            if not self._may_deepen():
                return
            base.extend()
        try:
            if base.reaches(turn):
                self.path, self.reachable = base.steps(), True
            else:
                self._cleared(self.clear + 1)
        except Inconclusive as reason:
            self.failure = str(reason)

    def _may_induct(self) -> bool:
        if not self._may_prove() or self._inductive or self._step_failed:
            return False
        step = self._step
        return not step or (step.depth <= min(self.clear, self.bound) and self._has_room(step, _LARGEST_STEP))

    def _induct(self, turn: Budget) -> None:
        step = self._step = self._step or self._unroll(False)
        try:
            if not step.reaches(turn):
                self._inductive = True
                self._cleared(self.clear)
            elif not self._separate_repeats(step):
                step.extend()
        except Inconclusive:
            self._step_failed = True

    def _cleared(self, clear: int) -> None:
        self.clear = max(self.clear, clear)
        if self._inductive and self._step and (steps := self._step.depth) <= self.clear:
            self.proof = Proof(f"{max(1, steps)}-induction", self._induction_certificate(steps, self._apart))

    def _separate_repeats(self, unrolling: Unrolling) -> bool:
        """A shortest path repeats no state, so rule out each repeat of the path just found. Was there one?"""
        last_seen: dict[Hashable, int] = {}
        states = unrolling.states()
        for step, state in enumerate(states):
            if state in last_seen:
                unrolling.separate(last_seen[state], step)
                self._apart.append((last_seen[state], step))
            last_seen[state] = step
        return len(last_seen) < len(states)

    def _has_room(self, unrolling: Unrolling | None, largest: int) -> bool:
        return self.bound < math.inf or unrolling is None or unrolling.size < largest
