"""Proofs over the reals: every rounding, and every overflow that cannot be excluded, is a variable in a box.

A bound from here holds for every input. It may not be reached.
"""

import math
from collections.abc import Mapping
from functools import cached_property

import numpy as np

from bmc.controller.analysis.envelope import Box, Envelope
from bmc.controller.analysis.ranges import RangeFinder
from bmc.controller.analysis.response import Floats, responses
from bmc.controller.analysis.roundings import CorrelatedRoundings, onsets, rounding_boxes
from encoders.controller.certificate import Obligation, PartialSum, Ranges
from encoders.controller.datapath import Datapath
from encoders.controller.formats import Overflow

_MOST_LINKED_LAGS = 256


class Analysis:
    """What the proofs for `samples` samples and for all time share."""

    def __init__(self, datapath: Datapath, samples: int) -> None:
        self.datapath, self.samples = datapath, samples
        self.finder = RangeFinder(datapath)
        self.input_boxes = [Box(i, entry.least, entry.most) for i, entry in enumerate(datapath.inputs)]
        self.rounding_boxes = rounding_boxes(datapath, onsets(datapath))
        self._watch([gauge.probe for gauge in self.finder.gauges.values() if gauge.probe.is_total])
        # Partial sums are many, so only those that interval arithmetic cannot clear get a response.
        while datapath.arithmetic.saturates_partial_sums:
            possible_overflows = [
                *self.bounded.before_overflow.possible_overflows,
                *self.unbounded.before_overflow.possible_overflows,
            ]
            if not (
                parts := {probe.key: probe for probe, _ in possible_overflows if probe.key not in self.rows}
            ):
                break
            self._watch([*self.probes, *parts.values()])

    def _watch(self, probes: list[PartialSum]) -> None:
        self.probes = probes
        self.rows = {probe.key: row for row, probe in enumerate(probes)}
        self.responses = responses(self.datapath, [probe.terms for probe in probes], self.samples)
        self.bounded, self.unbounded = Bounds(self, self.samples), Bounds(self, None)

    @cached_property
    def links(self) -> CorrelatedRoundings:
        return CorrelatedRoundings(self.datapath)

    @cached_property
    def error_without_overflow(self) -> Envelope:
        """A guide for searches and advice: it is a bound only if nothing overflows."""
        return Envelope(self.responses.error, self.input_boxes + self.rounding_boxes, self.samples)

    def tightening(self, work: int) -> Floats:
        """What the links between roundings take off the error's envelope, by sample, output and side."""
        response = self.responses.error.values[: min(max(self.samples, 48), _MOST_LINKED_LAGS)]
        total, starts = np.zeros((*response.shape[:2], 2)), onsets(self.datapath)
        for name in self.datapath.columns:
            if self.links.uses[name] and (onset := starts.get(name, math.inf)) < len(total):
                with np.errstate(all="ignore"):
                    tightening = self.links.ceilings(name, self.unbounded.ranges.spans[name], response, work)[
                        1
                    ]
                total[int(onset) :] += tightening[: len(total) - int(onset)]
        return total.cumsum(axis=0)


class Bounds:
    """For some samples, or with None for all time."""

    def __init__(self, analysis: Analysis, samples: int | None) -> None:
        self._analysis, self._samples = analysis, samples
        self._datapath = analysis.datapath

    @cached_property
    def envelope(self) -> Envelope:
        """Of the probes, until something overflows."""
        return self._envelope_with({})

    @cached_property
    def before_overflow(self) -> Ranges:
        """Valid up to and including the first overflow. If no sum can overflow, there is none."""
        return self._ranges_from(self.envelope)

    @cached_property
    def ranges(self) -> Ranges:
        """Valid for every run, whatever overflows."""
        ranges = self.before_overflow
        if not ranges.possible_overflows:
            return ranges
        for _ in range(6 if self._datapath.arithmetic.overflow is Overflow.SATURATE else 1):
            guess = {name: (1.1 * low, 1.1 * high) for name, (low, high) in ranges.excess.items()}
            ranges = self._ranges_from(self._envelope_with(guess))
            if all(
                n in guess and guess[n][0] <= e[0] and e[1] <= guess[n][1] for n, e in ranges.excess.items()
            ):
                return ranges
        return self._ranges_from(self._envelope_with(self._analysis.finder.ranges({}).excess))

    def error_envelope(self, tightening: Floats | None = None) -> Envelope:
        return Envelope(
            self._analysis.responses.error, self._boxes(self.ranges.excess), self._samples, tightening
        )

    def error_peaks(self, envelope: Envelope) -> Floats:
        """By output and side. However it overflows, a stored output stays within its format."""
        if not self.ranges.possible_overflows or self._datapath.has_plant:
            return envelope.peaks
        ideal = Envelope(self._analysis.responses.ideal, self._analysis.input_boxes, self._samples)
        spans = np.array([self.ranges.spans[name] for name in self._datapath.outputs], dtype=float)
        stored, opposite = spans[:, ::-1] * [1, -1], ideal.peaks[:, ::-1]
        plain: Floats = stored + opposite + (np.abs(stored) + np.abs(opposite)) * 2.0**-50
        return np.minimum(envelope.peaks, plain)

    def overflow_obligations(self) -> list[Obligation] | None:
        """None if some envelope is infinite. A sum that interval arithmetic clears needs none."""
        obligations = []
        doubtful = {(probe.key, side) for probe, side in self.before_overflow.possible_overflows}
        for key, row in self._analysis.rows.items():
            for side, peak in enumerate(self.envelope.peaks[row].tolist()):
                threshold = self._analysis.finder.gauges[key].threshold(side)
                if peak < threshold or (key, side) in doubtful:
                    if peak == math.inf:
                        return None
                    obligations.append(Obligation(self.envelope.form(row, side), threshold, strict=True))
        return obligations

    def _boxes(self, excess: Mapping[str, tuple[float, float]]) -> list[Box]:
        overflows = [Box(self._datapath.columns[name], *box) for name, box in excess.items()]
        return self._analysis.input_boxes + self._analysis.rounding_boxes + overflows

    def _envelope_with(self, excess: Mapping[str, tuple[float, float]]) -> Envelope:
        return Envelope(self._analysis.responses.sums, self._boxes(excess), self._samples)

    def _ranges_from(self, envelope: Envelope) -> Ranges:
        return self._analysis.finder.ranges(
            dict(zip(self._analysis.rows, envelope.peaks.tolist(), strict=True))
        )
