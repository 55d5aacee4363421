"""Can a circuit reach its target? Unrolling, k-induction, IC3 and ABC take turns, while it is simplified."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from bmc.engines.budget import Budget
from bmc.engines.sat.abc import Abc, Failed
from bmc.engines.sat.cnf import Step
from bmc.engines.sat.equivalences import equivalences
from bmc.engines.sat.ic3 import Ic3
from bmc.engines.sat.reduction import Path, Reduction
from bmc.engines.sat.unrolling import ClauseUnrolling
from bmc.engines.schedule import Contender
from bmc.engines.solvers.sat import Work, finish
from bmc.engines.unrolling import Methods, Proof, Search
from encoders.transition.circuit import Circuit
from encoders.transition.system import Valuation

_WORTH_A_RESTART = 0.95
"""The engines start again on a circuit that has at most this share of the latches or of the nodes."""


class CircuitSearch(Search):
    """A path gives every word at every step, as an unsigned integer."""

    def __init__(
        self,
        circuit: Circuit,
        bound: int | None,
        clear: int = 0,
        prove: bool = True,
        methods: Methods = "all",
        abc: str | None = None,
    ) -> None:
        """`abc` is the path of that program, if it is to take part."""
        self._reduction = Reduction.of(circuit)
        self._program = abc
        self._abc: Abc | None = None
        super().__init__(bound, clear, prove, methods)
        self._long_path: Sequence[Valuation] | None = None
        self._shortening_ends = math.inf
        self._simplifying: Work[None] | None = self._simplify()
        # Within a bound, unrolling is what the user asked for, and is sure to end.
        share = 1.0 if bound is None else 0.3
        simplifier = Contender(self._go_on_simplifying, self._may_simplify, share=share / 2, trial=share)
        if prove or methods != "ic3":
            self.contenders.insert(0, simplifier)
        if prove and methods != "unrolling":
            self.contenders.append(Contender(self._refine, self._may_refine, share=share, trial=0.1))
            if abc:
                self._outside = Contender(self._consult, self._may_consult, share=share, delay=0.2)
                self.contenders.append(self._outside)

    def close(self) -> None:
        super().close()
        self._simplifying = None

    def _restart(self) -> None:
        super()._restart()
        if self._abc:
            self._abc.close()
        self._abc = None
        self._clauses: Step | None = None
        self._ic3: tuple[Ic3, Work[Path | None]] | None = None

    def _one_step(self) -> Step:
        self._clauses = self._clauses or Step(self._reduction.circuit)
        return self._clauses

    def _unroll(self, initial: bool) -> ClauseUnrolling:
        return ClauseUnrolling(self._reduction, self._one_step(), initial)

    def _induction_certificate(self, steps: int, apart: Sequence[tuple[int, int]]) -> Mapping[str, Any]:
        return self._reduction.certificate(steps=steps, apart=apart)

    def _may_simplify(self) -> bool:
        return self._simplifying is not None and self.is_open()

    def _go_on_simplifying(self, turn: Budget) -> None:
        assert self._simplifying
        finish(self._simplifying, turn)
        self._simplifying = None

    def _simplify(self) -> Work[None]:
        """Merge equal latches, which is cheap and shrinks the next job, and then equal gates."""
        reduction = self._reduction
        for with_gates in (False, True):
            if leaders := (yield from equivalences(reduction, with_gates)):
                reduction = reduction.merged(leaders)
            now = self._reduction
            latches = len(reduction.circuit.nexts) / max(1, len(now.circuit.nexts))
            if reduction is not now and min(latches, reduction.size / now.size) <= _WORTH_A_RESTART:
                self._reduction = reduction
                self._restart()

    def _may_refine(self) -> bool:
        return self._may_prove() and (self._ic3 is None or self._ic3[0].clear <= self.bound + 1)

    def _refine(self, turn: Budget) -> None:
        if self._ic3 is None:
            self._ic3 = (ic3 := Ic3(self._one_step())), ic3.run()
        ic3, work = self._ic3
        try:
            while turn.remaining() > 0 and ic3.clear <= self.bound + 1:
                next(work)
            self._cleared(ic3.clear)
        except StopIteration as end:
            self.clear = max(self.clear, ic3.clear)
            self._conclude(end.value, ic3.invariant, "IC3")

    def _may_consult(self) -> bool:
        return self._may_prove() and self._program is not None and self.clear <= self.bound

    def _consult(self, turn: Budget) -> None:
        assert self._program
        abc = self._abc = self._abc or Abc(self._program, self._reduction.circuit)
        before = abc.seconds
        try:
            self._conclude(abc.run(turn), abc.invariant, "ABC")
        except Failed:
            self._program = None
        finally:
            self._outside.charge(abc.seconds - before)

    def _conclude(self, path: Path | None, invariant: list[list[int]], prover: str) -> None:
        if path is None:
            certificate = self._reduction.certificate(invariant, steps=int(prover == "ABC"))
            self.proof = Proof(f"an inductive invariant ({prover})", certificate)
            return
        steps, self.reachable = self._reduction.steps(path), True
        if len(steps) - 1 <= min(self.clear, self.bound) or not self._unrolling.share:
            self.path = steps
        elif len(steps) - 1 <= self.bound:
            # A shortest run is the easiest to read, so the unrolling gets a little longer to find one.
            spent = sum(contender.spent for contender in self.contenders)
            more = max(0.1, spent / 5) if self.bound == math.inf else max(1.0, spent)
            self._long_path, self._shortening_ends = steps, self._unrolling.spent + more
            self._simplifying = None

    def _may_deepen(self) -> bool:
        return super()._may_deepen() or (self._long_path is not None and self.is_open())

    def _deepen(self, turn: Budget) -> None:
        left = self._shortening_ends - self._unrolling.spent
        if self._long_path and (left <= 0 or len(self._long_path) - 1 <= self.clear):
            self.path = self._long_path
        else:
            super()._deepen(turn.part(max(left, 0.02)))
