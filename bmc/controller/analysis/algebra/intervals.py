"""Robust stability of a loop whose plant has coefficients in intervals: a proof, or a plant that breaks it.

The closed loop's characteristic polynomial is multi-affine in the plant's coefficients. A box of plants is
proved by zero exclusion, and is halved where that fails. Unstable members are sought by climbing the largest
pole radius, one coefficient at a time. Every test of a member is exact.
"""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

from bmc.controller.analysis.algebra.exclusion import crossing
from encoders.algebra.matrices import berkowitz, characteristic, dot, integral, transfer_function, transposed
from encoders.algebra.multiaffine import Multiaffine
from encoders.algebra.polynomials import plus, times
from encoders.algebra.schur import is_inside, radius_bounds
from encoders.controller.design import StateSpace

Grid = Sequence[Sequence[Any]]
Plant = Sequence[Grid]
"""A, B, C and D; or a numerator and a denominator of one length, as one row each."""
Choice = Sequence[Fraction]
"""For each uncertain coefficient, its place in its interval, from -1 to 1."""

_STEPS = tuple(Fraction(k, 4) for k in (-4, 4, 0, -2, 2, -3, 3, -1, 1))
_MOST_CLIMBS = 8
_LONGEST_WINDOW = 256


@dataclass(frozen=True)
class IntervalLoop:
    """The controller's input is minus the plant's output, and the loop has a delay."""

    low: Plant
    high: Plant
    controller: StateSpace

    @cached_property
    def unknowns(self) -> list[tuple[int, int, int]]:
        return [
            (part, i, j)
            for part, grid in enumerate(self.low)
            for i, row in enumerate(grid)
            for j, x in enumerate(row)
            if x != self.high[part][i][j]
        ]

    def plant(self, choice: Sequence[Any]) -> Plant:
        parts = [[list(row) for row in grid] for grid in self.low]
        for t, (part, i, j) in zip(choice, self.unknowns, strict=True):
            parts[part][i][j] += (t + 1) * ((self.high[part][i][j] - self.low[part][i][j]) / 2)
        return parts

    def polynomial(self, choice: Choice) -> Sequence[Fraction]:
        plant = self.plant(choice)
        return self._from_polynomials(plant) if len(plant) == 2 else characteristic(self._matrix(plant))

    def family(self) -> list[Multiaffine]:
        plant = self._symbolic_plant()
        polynomial = self._from_polynomials(plant) if len(plant) == 2 else berkowitz(self._matrix(plant))
        return [Multiaffine.of(coefficient) for coefficient in polynomial]

    def has_small_gain(self) -> bool:
        """A quick sufficient test, which needs no expansion of the polynomial.

        With the matrix within M +- E, m samples take |x| to at most (|M^m| + (|M^0| + ... + |M^(m-1)|) E)
        times its largest value meanwhile. If that matrix is stable, every member is.
        """
        if len(self.low) == 2:
            return False
        # Each unknown is in one factor of any product here, so no square was dropped.
        entries = [[Multiaffine.of(x).terms for x in row] for row in self._matrix(self._symbolic_plant())]
        centre, scale = integral([[terms.get(0, Fraction(0)) for terms in row] for row in entries])
        spread = [[sum(abs(x) for mask, x in terms.items() if mask) for terms in row] for row in entries]
        power = total = [[int(i == j) for j in range(len(centre))] for i in range(len(centre))]
        for m in range(1, _LONGEST_WINDOW + 1):
            power = _product(power, centre)
            total = [[x * scale for x in row] for row in total]
            if m & (m - 1) == 0:
                gain = _sum(_absolute(power), _product(total, spread))
                rounded_up = [[Fraction(-(-x * 2**32 // scale**m), 2**32) for x in row] for row in gain]
                if is_inside(characteristic(rounded_up)):
                    return True
            total = _sum(total, _absolute(power))
        return False

    def _symbolic_plant(self) -> Plant:
        return self.plant([Multiaffine({1 << k: Fraction(1)}) for k in range(len(self.unknowns))])

    @cached_property
    def _controller_polynomials(self) -> tuple[Sequence[Fraction], Sequence[Fraction]]:
        system = self.controller
        return transfer_function(system.a, [row[0] for row in system.b], system.c[0], system.d[0][0])

    def _from_polynomials(self, plant: Plant) -> Sequence[Any]:
        (num,), (den,) = plant
        return plus(times(num, self._controller_polynomials[0]), times(den, self._controller_polynomials[1]))

    def _matrix(self, plant: Plant) -> Grid:
        """Of the plant's states and then the controller's."""
        a, b, c, d = plant
        ours, zero = self.controller, Fraction(0)
        after, before = [zero] * ours.states, [zero] * len(a)
        error = [[-x for x in [*row, *after]] for row in c]
        own = control = [[*before, *row] for row in ours.c]
        sensed = error
        # No signal depends on itself within a sample, so substitution comes to rest.
        for _ in range(len(c) + 1 if any(map(any, d)) else 1):
            control = _sum(own, _product(ours.d, sensed))
            sensed = _sum(error, _product([[-x for x in row] for row in d], control))
        return [
            *_sum([[*row, *after] for row in a], _product(b, control)),
            *_sum([[*before, *row] for row in ours.a], _product(ours.b, sensed)),
        ]


def _product(left: Grid, right: Grid) -> list[list[Any]]:
    columns = transposed(right)
    return [[dot(row, column) for column in columns] for row in left]


def _sum(left: Grid, right: Grid) -> list[list[Any]]:
    return [[x + y for x, y in zip(*rows, strict=True)] for rows in zip(left, right, strict=True)]


def _absolute(grid: Grid) -> list[list[Any]]:
    return [list(map(abs, row)) for row in grid]


def unstable_member(loop: IntervalLoop, pause: Callable[[], None]) -> Choice | None:
    """None is a proof that every plant gives a stable loop. Runs until `pause` raises if neither is found."""
    count = len(loop.unknowns)
    middle = [Fraction(0)] * count
    if not is_inside(loop.polynomial(middle)):
        return middle
    if not count or loop.has_small_gain():
        return None
    if found := _climb(loop, middle, pause):
        return found
    pending, climbs = deque([(loop.family(), middle, [Fraction(1)] * count)]), 0
    while pending:
        family, centre, widths = pending.popleft()
        if (suspect := crossing(family, count, pause)) is None:
            # Every box touches the stable middle through a chain of others, so none needs a member tested.
            continue
        choice = [c + w * t for c, w, t in zip(centre, widths, suspect, strict=True)]
        if not is_inside(loop.polynomial(choice)):
            return choice
        if (climbs := climbs + 1) <= _MOST_CLIMBS and (found := _climb(loop, choice, pause)):
            return found
        k = _most_tangled(family, widths)
        for side in (-1, 1):
            moved, narrowed = list(centre), list(widths)
            narrowed[k] /= 2
            moved[k] += side * narrowed[k]
            pending.append(([coefficient.halved(k, side) for coefficient in family], moved, narrowed))
    return None


def _most_tangled(family: Sequence[Multiaffine], widths: Sequence[Fraction]) -> int:
    """The unknown with the largest part in products, since those are what zero exclusion only bounds."""
    products = [(mask, abs(x)) for entry in family for mask, x in entry.terms.items() if mask & (mask - 1)]
    return max(range(len(widths)), key=lambda k: (sum(x for mask, x in products if mask >> k & 1), widths[k]))


def _climb(loop: IntervalLoop, start: Choice, pause: Callable[[], None]) -> Choice | None:
    best, radius = list(start), radius_bounds([loop.polynomial(start)])[1]
    improved = True
    while improved:
        improved = False
        for k in range(len(best)):
            for step in _STEPS:
                pause()
                trial = [*best[:k], step, *best[k + 1 :]]
                polynomial = loop.polynomial(trial)
                if not is_inside(polynomial):
                    return trial
                if radius and not is_inside(polynomial, radius):
                    best, radius, improved = trial, radius_bounds([polynomial])[1], True
    return None
