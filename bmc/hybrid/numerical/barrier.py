"""Fitting a barrier certificate by linear programming.

A barrier is a polynomial B that is negative where a motion starts, is positive where it is unsafe, and falls
wherever it is zero. Each condition at one point is linear in B's coefficients. Points at which a fit fails,
found by sampling or by a solver, are added until one passes or none is left.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from fractions import Fraction
from typing import Any, Literal, TypeAlias

import numpy as np
from scipy.optimize import linprog

from bmc.hybrid.numerical.darboux import monomials
from bmc.hybrid.numerical.floats import Point, function_of, margin_of, shortened
from encoders.hybrid.logic.polynomial import Polynomial, constant, total, variable
from encoders.hybrid.logic.syntax import Formula, Term

Condition: TypeAlias = Literal["start", "unsafe", "edge"]

_FOLLOWED, _STEPS = 60, 150
_ROWS_AT_ONCE, _MOST_FITS = 40, 30
_LEAST_MARGIN = 1e-6


class Samples:
    """Points, one a row, on each side of any barrier, and others all over the domain."""

    def __init__(
        self, rates: Mapping[str, Term], domain: Formula, unsafe: Formula, points: Sequence[Point]
    ) -> None:
        """`points` are those of the start, of the unsafe states and of the domain."""
        self.symbols, self.chance = list(rates), np.random.default_rng(0)
        self._rates, self._domain = list(map(function_of, rates.values())), margin_of(domain)
        first, bad, anywhere = (np.column_stack(np.broadcast_arrays(*(p[x] for x in rates))) for p in points)
        self.centre = shortened(np.median(first, axis=0), 2)
        bad = bad[np.argsort(abs(bad - self.centre).sum(axis=1))]
        spread = np.maximum(
            np.median(abs(first - self.centre), axis=0), abs(bad[: len(bad) // 10] - self.centre).mean(axis=0)
        )
        self.scale = 2 ** np.round(np.log2(np.maximum(spread, max(spread.max() / 16, 1e-3))))
        self.centre = np.round(self.centre / self.scale) * self.scale
        self.reached = np.vstack([first, *self._followed(first[:_FOLLOWED], 1)])
        self.doomed = np.vstack([bad, *self._followed(bad[:: len(bad) // _FOLLOWED // 2][:_FOLLOWED], -1)])
        self.is_refuted = bool(np.any(margin_of(unsafe)(self._named(self.reached)) > 1e-3))
        """Whether a simulated motion is unsafe, so that there is no barrier."""
        near = self.centre + self.scale * self.chance.standard_t(2, (2 * len(anywhere), len(rates)))
        self.anywhere = np.vstack([anywhere, near[self.inside(near)]])

    def inside(self, points: Any) -> Any:
        return np.broadcast_to(self._domain(self._named(points)) > 0, len(points))

    def speeds(self, points: Any) -> Any:
        named = self._named(points)
        return np.column_stack([np.broadcast_to(rate(named), len(points)) for rate in self._rates])

    def _named(self, points: Any) -> Point:
        return dict(zip(self.symbols, points.T, strict=True))

    def _followed(self, points: Any, direction: int) -> Iterator[Any]:
        """By Runge-Kutta steps along each orbit, at a pace that suits its distance from the centre."""

        def heading(x: Any) -> Any:
            speeds = self.speeds(x)
            pace = 1 + np.linalg.norm((x - self.centre) / self.scale, axis=1, keepdims=True)
            return (
                direction
                * speeds
                * pace
                / (np.linalg.norm(speeds / self.scale, axis=1, keepdims=True) + floor)
                / 20
            )

        floor = np.median(np.linalg.norm(self.speeds(points) / self.scale, axis=1)) / 4 + 1e-12
        for step in range(_STEPS):
            a = heading(points)
            b = heading(points + a / 2)
            c = heading(points + b / 2)
            points = points + (a + 2 * b + 2 * c + heading(points + c)) / 6
            points = points[np.isfinite(points).all(axis=1) & self.inside(points)]
            if step % 5 == 0:
                yield points


class Fit:
    """A barrier of one degree. Where a fit does not fall, it is made to have B' < growth*B there."""

    def __init__(self, samples: Samples, degree: int, growth: float, check: Callable[[], None]) -> None:
        self._samples, self._growth, self._check = samples, growth, check
        self._basis = monomials(samples.symbols, degree)
        self._powers = np.array([[dict(m).get(x, 0) for x in samples.symbols] for m in self._basis])
        self._sides = np.vstack([self._rows("start", samples.reached), self._rows("unsafe", samples.doomed)])
        self._chosen = self._sides[:: len(self._sides) // _ROWS_AT_ONCE + 1]
        self._fits_left = _MOST_FITS

    def require(self, condition: Condition, point: Point) -> None:
        row = self._rows(condition, np.array([[point[x] for x in self._samples.symbols]]))
        self._chosen = np.vstack([self._chosen, row])

    def candidate(self) -> Polynomial | None:
        """One that passes at every sample, with as few digits as will do."""
        count = len(self._basis)
        while self._fits_left:
            self._check()
            self._fits_left -= 1
            limits = np.column_stack([self._chosen, np.ones(len(self._chosen))])
            best = linprog([0] * count + [-1], limits, np.zeros(len(limits)), bounds=(-1, 1))
            if best.status or (margin := best.x[-1]) < _LEAST_MARGIN:
                return None
            roundings = (np.round(best.x[:-1], digits) for digits in range(1, 10))
            weights = next((w for w in roundings if (self._chosen @ w).max() < -margin / 2), best.x[:-1])
            edge = self._edge(weights)
            failing = [rows[rows @ weights > -margin / 4] for rows in (self._sides, self._rows("edge", edge))]
            if not any(map(len, failing)):
                return self._polynomial(weights)
            for rows in failing:
                worst = rows[np.argsort(-(rows @ weights))]
                self._chosen = np.vstack([self._chosen, worst[:: len(worst) // _ROWS_AT_ONCE + 1]])
        return None

    def _values(self, points: Any, powers: Any) -> Any:
        scaled = (points - self._samples.centre) / self._samples.scale
        table = np.ones((powers.max() + 1, *scaled.T.shape))
        table[1:] = scaled.T
        return np.cumprod(table, axis=0)[powers, np.arange(powers.shape[1])].prod(axis=1).T

    def _rows(self, condition: Condition, points: Any) -> Any:
        """Each is to have a negative product with the coefficients."""
        rows = self._values(points, self._powers) * (-1 if condition == "unsafe" else 1)
        if condition == "edge":
            speeds, lower = (
                self._samples.speeds(points) / self._samples.scale,
                np.eye(points.shape[1], dtype=int),
            )
            slopes = (
                self._values(points, np.maximum(self._powers - unit, 0)) * self._powers[:, k] * speeds[:, [k]]
                for k, unit in enumerate(lower)
            )
            rows = sum(slopes) - self._growth * rows
        rows = rows / np.linalg.norm(rows, axis=1, keepdims=True)
        return rows[np.isfinite(rows).all(axis=1)]

    def _edge(self, weights: Any) -> Any:
        """Points of the domain at which B is zero, by bisection between points on its two sides."""
        points = np.vstack([self._samples.anywhere, self._samples.reached[::8], self._samples.doomed[::8]])
        above = self._values(points, self._powers) @ weights > 0
        if above.all() or not above.any():
            return points[:0]
        low, high = (self._samples.chance.choice(points[side], 600) for side in (~above, above))
        for _ in range(18):
            half = (low + high) / 2
            above = (self._values(half, self._powers) @ weights > 0)[:, None]
            low, high = np.where(above, low, half), np.where(above, half, high)
        return low[self._samples.inside(low)]

    def _polynomial(self, weights: Any) -> Polynomial:
        samples = self._samples
        scaled = {
            x: (variable(x) - constant(Fraction(centre))) * (1 / Fraction(scale))
            for x, centre, scale in zip(samples.symbols, samples.centre, samples.scale, strict=True)
        }
        found = total(
            math.prod((scaled[x] ** k for x, k in monomial), start=constant(Fraction(f"{weight:.9f}")))
            for monomial, weight in zip(self._basis, weights, strict=True)
        )
        return found * math.lcm(*(value.denominator for value in found.coefficients.values()))
