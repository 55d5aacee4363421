"""Integrating an ODE in floating point for as long as it stays in its domain."""

import bisect
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.integrate import DOP853
from scipy.optimize import brentq

from bmc.hybrid.numerical.floats import SLACK, Point, function_of, margin_of
from encoders.hybrid.logic.formulas import atoms, gap
from encoders.hybrid.logic.syntax import Compare, Ode

_LARGEST = 1e9
_WITHIN_A_STEP = np.linspace(0, 1, 13)[1:]


class Trajectory:
    def __init__(self, ode: Ode, start: Point, horizon: float, steps: int) -> None:
        self._start = start
        self._moving = [name for name, _ in ode.rates]
        rates = [function_of(rate) for _, rate in ode.rates]
        first = np.array([start[name] for name in self._moving])

        def speeds(time: float, values: Any) -> list[Any]:
            point = self._point(values)
            return [rate(point) for rate in rates]

        self._pieces: list[Any] = []
        times, columns, inside = [np.zeros(1)], [first[:, None]], margin_of(ode.domain)
        if np.isfinite([*first, *speeds(0, first)]).all():
            solver = DOP853(speeds, 0, first, horizon, rtol=1e-11, atol=1e-13, first_step=horizon / 100)
            while solver.status == "running" and len(times) <= steps and not solver.step():
                self._pieces.append(piece := solver.dense_output())
                times.append(solver.t_old + _WITHIN_A_STEP * (solver.t - solver.t_old))
                columns.append(piece(times[-1]))
                if np.any(inside(self._point(columns[-1])) <= 0) or abs(solver.y).max() > _LARGEST:
                    break
        self.times = np.concatenate(times)
        """From 0 to the longest duration."""
        values = np.concatenate(columns, axis=1)
        outside = np.flatnonzero(np.broadcast_to(inside(self._point(values)) <= 0, self.times.shape)[1:])
        self.points = self._point(values)
        """The state at each of `times`."""
        if outside.size:
            last, end = outside[0], self._exit(ode, outside[0])
            self.times = np.append(self.times[: last + 1], end)
            ending = [self.at(end)[name] for name in self._moving]
            self.points = self._point(np.column_stack([values[:, : last + 1], ending]))

    def at(self, time: float) -> Point:
        if not time:
            return self._start
        place = bisect.bisect_left(self._pieces, time, hi=len(self._pieces) - 1, key=lambda piece: piece.t)
        return self._point(self._pieces[place](time))

    def crossings(self, atom: Compare) -> Iterator[float]:
        """The moments at which its gap changes sign."""
        signs = np.sign(np.broadcast_to(function_of(gap(atom))(self.points), self.times.shape))
        for k in np.flatnonzero(signs[:-1] * signs[1:] < 0).tolist():
            if (moment := self._root(atom, k)) is not None:
                yield moment

    def _exit(self, ode: Ode, last: int) -> float:
        """When it meets the edge of the domain after a sample, or a little earlier if that edge is open."""
        roots = [root for atom in atoms(ode.domain) if (root := self._root(atom, last)) is not None]
        before = float(self.times[last])
        moments = (moment for root in sorted(roots) for moment in (root, root - (root - before) / 100))
        return next((moment for moment in moments if margin_of(ode.domain)(self.at(moment)) > 0), before)

    def _root(self, atom: Compare, k: int) -> float | None:
        """Between a sample and the next. From a start on the edge, it is where the motion comes back."""
        distance = function_of(gap(atom))

        def height(time: float) -> Any:
            return np.nan_to_num(distance(self.at(time)))

        low, high = map(float, self.times[k : k + 2])
        if abs(height(low)) < SLACK:
            low += (high - low) / 10**4
        return (
            float(brentq(height, low, high, xtol=1e-15, disp=False))
            if height(low) * height(high) < 0
            else None
        )

    def _point(self, values: Any) -> Point:
        return {**self._start, **dict(zip(self._moving, values, strict=True))}
