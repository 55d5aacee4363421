"""The worst case of a linear response when everything that enters it may be anywhere in a box.

All error of floating point is bounded and added, so every ceiling is a true upper bound, or infinite.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from bmc.controller.analysis.response import EPSILON, Floats, Response
from encoders.controller.certificate import Form

SIGNS = (1, -1)
"""A *side* is an index into this: the bound on a value, or on its negative."""


@dataclass(frozen=True)
class Box:
    """What may enter at a column at every sample from `onset` on. If `onset` is not 0, it holds zero."""

    column: int
    low: float
    high: float
    onset: int = 0


class Envelope:
    """`ceilings[k, row, side]` bounds sample k. Past the response, one more bounds all the rest."""

    def __init__(
        self, response: Response, boxes: Sequence[Box], samples: int | None, tightening: Floats | None = None
    ) -> None:
        """With no `samples`, for all time. `tightening[k]` may be taken off sample k and every later one."""
        unbounded = samples is None or samples > len(response.values)
        self._boxes = [replace(box, onset=0) for box in boxes] if unbounded else boxes
        self._values = values = response.values[:samples]
        length, rows, columns = values.shape
        with np.errstate(all="ignore"):
            magnitudes = np.abs(values)
            centre, spread, size = np.zeros((length, rows)), np.zeros((length, rows)), np.zeros(columns)
            for onset in sorted({box.onset for box in self._boxes if box.onset < length}):
                middle, radius = self._middle_and_radius(onset)
                centre[onset:] += _weighted(values[: length - onset], middle)
                spread[onset:] += _weighted(magnitudes[: length - onset], radius)
                size += np.abs(middle) + radius
            size[-1] = 1
            centre, spread = centre.cumsum(axis=0) + values[:, :, -1], spread.cumsum(axis=0)
            rounding = _weighted(magnitudes, size) * ((length + 2 * len(boxes) + 16) * EPSILON)
            self.slack: Floats = (_weighted(response.errors[:samples], size) + rounding).cumsum(axis=0)
            """How far a sum of the response's values times words can be from the truth, by sample and row."""
            self._margins = np.repeat(self.slack[:, :, None], 2, axis=2)
            if tightening is not None:
                self._margins[: len(tightening)] -= tightening[:length]
                self._margins[len(tightening) :] -= tightening[-1]
            # Twice the slack more, so that a `form`, summed in another order, is under its ceiling too.
            ceilings = np.stack([spread + centre, spread - centre], axis=2) + 2 * self.slack[:, :, None]
            if unbounded:
                rest = np.full(rows, np.inf) if response.tail is None else response.tail @ size
                later = self._margins[-1] + 1.001 * (rest + magnitudes[-1, :, -1])[:, None]
                self._margins = np.concatenate([self._margins, [later]])
                ceilings = np.concatenate([ceilings, ceilings[-1:]])
            ceilings += self._margins
        self.ceilings: Floats = np.where(np.isfinite(ceilings), ceilings, np.inf)
        self.peaks: Floats = self.ceilings.max(axis=0)
        """By row and side."""

    def form(self, row: int, side: int) -> Form:
        """The sample whose ceiling is highest, which must be finite."""
        worst = int(self.ceilings[:, row, side].argmax())
        sample = min(worst, len(self._values) - 1)
        values = SIGNS[side] * self._values[: sample + 1, row]
        constant, weights = values[-1, -1], np.zeros(values.shape[1])
        for onset in {box.onset for box in self._boxes if box.onset <= sample}:
            middle, radius = self._middle_and_radius(onset)
            constant += values[: sample + 1 - onset].sum(axis=0) @ middle
            weights += np.abs(values[: sample + 1 - onset]).sum(axis=0) * radius
        return Form(
            Fraction(constant) + Fraction(self._margins[worst, row, side]),
            {column: Fraction(weight) for column, weight in enumerate(weights) if weight},
        )

    def _middle_and_radius(self, onset: int) -> tuple[Floats, Floats]:
        low, high = np.zeros((2, self._values.shape[2]))
        for box in self._boxes:
            if box.onset == onset:
                low[box.column] += box.low
                high[box.column] += box.high
        return (high + low) / 2, (high - low) / 2


def _weighted(values: Floats, weights: Floats) -> Floats:
    return np.einsum("krc,c->kr", values, weights)  # type: ignore[no-any-return]
