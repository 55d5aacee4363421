"""Inputs aimed by a linear system's impulse response, which says both what to apply and for how long."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from bmc.controller.analysis.bounds import Analysis
from bmc.controller.analysis.envelope import SIGNS, Envelope
from bmc.controller.analysis.response import Floats, Response
from bmc.controller.search.deep import matched
from encoders.controller.simulate import Stimulus


class Reach:
    """How far each row of a response can be driven by each sample, as long as nothing overflows."""

    def __init__(self, analysis: Analysis, response: Response, samples: int | None = None) -> None:
        self._analysis, self._response = analysis, response
        self._samples = min(samples or len(response.values), len(response.values))
        boxes = analysis.input_boxes + analysis.rounding_boxes
        self.ceilings = Envelope(response, boxes, self._samples).ceilings
        """By sample, row and side."""

    @cached_property
    def _without_rounding(self) -> Floats:
        return Envelope(self._response, self._analysis.input_boxes, self._samples).ceilings

    def objective(self, row: int, side: int, sample: int) -> Floats:
        return SIGNS[side] * self._response.values[: sample + 1, row]

    def ranked(self) -> list[tuple[int, int]]:
        """The rows and sides, those that go furthest first."""
        peaks = _finite(self.ceilings).max(axis=0)
        return sorted(((row, side) for row, side in np.ndindex(peaks.shape)), key=lambda aim: -peaks[aim])

    def first(self, row: int, side: int, level: float) -> int | None:
        """The first sample at which the level may be reached."""
        return _first(self.ceilings[:, row, side] >= level - abs(level) * 1e-15)

    def settled(self, row: int, side: int, share: float) -> int:
        """The first sample at which it comes within a share of the furthest that it ever does."""
        ceilings = _finite(self.ceilings[:, row, side])
        return _first(ceilings >= ceilings.max() - share * abs(ceilings.max())) or 0

    def stimuli(self, row: int, side: int, level: float, longest: int) -> Iterator[Stimulus]:
        """Inputs that may reach a level, long enough if all roundings help, if none do, or if all hinder."""
        if self.first(row, side, level) is None:
            return
        plain = self._without_rounding[:, row, side]
        rounding = self.ceilings[:, row, side] - plain
        firsts = [_first(plain + share * rounding >= level) for share in (1, 0.5, 0, -1)]
        samples = {sample for sample in firsts if sample is not None}
        if firsts[-1] is None:
            samples.add(self.settled(row, side, 1e-4))
        for sample in sorted(sample for sample in samples if sample < longest):
            yield matched(self._analysis.datapath, self.objective(row, side, sample))


def _finite(values: Floats) -> Floats:
    return np.where(np.isfinite(values), values, -np.inf)


def _first(truths: NDArray[np.bool]) -> int | None:
    return int(truths.argmax()) if truths.any() else None
