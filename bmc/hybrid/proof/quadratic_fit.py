"""Fitting a quadratic Lyapunov function to each mode of a linearised switched system."""

import itertools
import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import TypeAlias

import z3

from bmc.certificates.stability import Lyapunov, System, least_exp
from bmc.hybrid.proof.prover import Prover
from encoders.hybrid.logic.formulas import both, substitute
from encoders.hybrid.logic.polynomial import Polynomial, total
from encoders.hybrid.logic.syntax import FALSE, Formula, Number, Term

Point: TypeAlias = tuple[Fraction, ...]

_NEAR = Fraction(1, 2**20)


class Fit:
    """Quadratic forms that meet the conditions at some points with the widest margin, in exact arithmetic,
    since two forms must often agree exactly where modes meet."""

    def __init__(
        self,
        system: System,
        prover: Prover,
        basis: Sequence[Polynomial],
        matrices: Sequence[Sequence[Sequence[Fraction]]],
        shape: Lyapunov,
        common: bool,
    ) -> None:
        self._system, self._prover, self._basis, self._matrices, self._shape = (
            system,
            prover,
            basis,
            matrices,
            shape,
        )
        modes = range(len(system.modes))
        self._unknowns = [[z3.Real(f"c{0 if common else k},{j}") for j in range(len(basis))] for k in modes]
        self._margin = z3.Real("margin")
        self._solver = z3.Optimize()
        self._solver.add([z3.And(c >= -1, c <= 1) for row in self._unknowns for c in row])
        self._solver.maximize(self._margin)
        gains = shape.gains or [Fraction(0)] * len(system.switches)
        self._switches = [
            (switch.source, switch.target, least_exp(gain), both(*switch.path.facts))
            for switch, gain in zip(system.switches, gains, strict=True)
            if switch.source is not None and not common and prover.possible(system.known, *switch.path.facts)
        ]

    def solution(self, points: Sequence[Point]) -> list[Term] | None:
        for point in points:
            self._require(point)
        self._prover.budget.check()
        self._solver.set(timeout=int(1000 * min(self._prover.budget.remaining(), 30)) + 1)
        if self._solver.check() != z3.sat:
            return None
        model = self._solver.model()
        margin, *_ = found = [
            Fraction(model.eval(c, model_completion=True).as_fraction())
            for c in (self._margin, *itertools.chain(*self._unknowns))
        ]
        values = iter(found[1:])
        forms = [total(square * next(values) for square in self._basis) for _ in self._unknowns]
        scale = math.lcm(*(value.denominator for value in found[1:]))
        return [(form * (scale if scale < 1000 else 1)).term() for form in forms] if margin > 0 else None

    def _require(self, point: Point) -> None:
        pairs = list(itertools.combinations_with_replacement(range(len(point)), 2))
        near = {name: x * _NEAR for name, x in zip(self._system.claim.state, point, strict=True)}
        squares = [point[a] * point[b] for a, b in pairs]

        def form(k: int, numbers: Sequence[Fraction]) -> z3.ArithRef:
            return z3.Sum([z3.RealVal(n) * c for n, c in zip(numbers, self._unknowns[k], strict=True)])

        for k, (mode, matrix) in enumerate(zip(self._system.modes, self._matrices, strict=True)):
            self._solver.add(form(k, squares) >= self._margin)
            if may_hold(mode.domain, near):
                speed = [sum(a * x for a, x in zip(row, point, strict=True)) for row in matrix]
                rate = self._shape.decay + (self._shape.rates[k] if self._shape.rates else 0)
                change = [speed[a] * point[b] + point[a] * (speed[b] + rate * point[b]) for a, b in pairs]
                self._solver.add(form(k, change) <= -self._margin)
        for source, target, factor in {s[:3] for s in self._switches if may_hold(s[3], near)}:
            room = 0 if factor == 1 else self._margin
            self._solver.add(form(target, squares) + room <= form(source, [factor * n for n in squares]))


def scaled(point: Sequence[Fraction]) -> Point:
    size = max(map(abs, point))
    return tuple((x / size).limit_denominator(10**6) for x in point)


def may_hold(formula: Formula, values: Mapping[str, Fraction]) -> bool:
    return substitute(formula, {name: Number(value) for name, value in values.items()}) != FALSE
