"""Proofs over the reals: every rounding, and every overflow that cannot be excluded, is a variable in a box.

A bound from here holds for every input. It may not be reached.
"""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction
from functools import cached_property

import numpy as np

from bmc.controller.analysis.envelope import Box, Envelope
from bmc.controller.analysis.ranges import RangeFinder
from bmc.controller.analysis.response import Floats, Response, responses
from bmc.controller.analysis.roundings import CorrelatedRoundings, onsets, rounding_boxes, roundings
from encoders.controller.certificate import Obligation, PartialSum, Ranges
from encoders.controller.datapath import Constant, Datapath, Sum, Term
from encoders.controller.domains.intervals import contains
from encoders.controller.formats import Exact, Float, Overflow

_MOST_LINKED_LAGS = 256
_MOST_FLOAT_ROUNDS = 16
_HEADROOM = 1 + 2.0**-30


class Analysis:
    """What the proofs for `samples` samples and for all time share."""

    def __init__(self, datapath: Datapath, samples: int) -> None:
        self.datapath, self.samples = datapath, samples
        self.finder = RangeFinder(datapath)
        self.input_boxes = [
            Box(i, float(entry.least), float(entry.most)) for i, entry in enumerate(datapath.inputs)
        ]
        self._linked: dict[str, int] = {}
        self.starts = onsets(datapath)
        self.fixed_boxes = rounding_boxes(datapath, self.starts)
        """Of the roundings to formats, which do not depend on any range."""
        probes = (gauge.probe for gauge in self.finder.gauges.values())
        self._watch([probe for probe in probes if probe.is_total or isinstance(probe.node.type, Float)])
        # Partial sums are many, so only those that interval arithmetic cannot clear get a response.
        while any(node.saturates_partial_sums for node in datapath.sums):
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
        self.responses = responses(self.datapath, probes, self.samples)
        self.bounded, self.unbounded = Bounds(self, self.samples), Bounds(self, None)

    @cached_property
    def rounding_boxes(self) -> list[Box]:
        """Of every rounding for as long as the responses last, if nothing overflows."""
        lasting = Bounds(self, max(self.samples, len(self.responses.sums.values)))
        return self.fixed_boxes + lasting.float_boxes(lasting.float_errors)

    @cached_property
    def typical_boxes(self) -> list[Box]:
        """A guide for searches: the same, were a float's range not widened by the roundings themselves."""
        lasting = Bounds(self, len(self.responses.sums.values))
        return self.fixed_boxes + lasting.float_boxes(lasting.errors_given({}))

    @cached_property
    def links(self) -> CorrelatedRoundings:
        return CorrelatedRoundings(self.datapath)

    @cached_property
    def error_without_overflow(self) -> Envelope:
        """A guide for searches and advice: it is a bound only if nothing overflows."""
        return Envelope(self.responses.error, self.bounded.boxes_before_overflow, self.samples)

    def response_of(self, name: str) -> Response:
        """Of what one signal holds."""
        datapath = self.datapath
        copy = Sum(f"({name})", Exact(datapath.types[name].frac_bits), (Term(Constant.of(1), name),))
        watched = replace(datapath, nodes=(*datapath.nodes, copy))
        return responses(watched, [PartialSum(copy, 0, 1)], self.samples).sums

    def certificate(self) -> dict[str, object]:
        """What `bmc.certificates.responses` needs to recheck the bounds for all time.

        That is a box for all that rounding and overflow add at each sum, and how far to link the roundings.
        """
        ranges, added = self.unbounded.ranges, defaultdict(list)
        for name, error, _ in roundings(self.datapath, self.starts):
            added[name].append(error)
        for name, size in ranges.float_errors.items():
            added[name].append((-size, size))
        for name, excess in ranges.excess.items():
            added[name].append(excess)
        boxes = {
            name: [
                str(sum(map(Fraction, ends)) if all(map(math.isfinite, ends)) else sum(ends))
                for ends in zip(*parts, strict=True)
            ]
            for name, parts in added.items()
            if name in self.starts
        }
        return {
            "method": "responses",
            "added": boxes,
            "linked": dict(self._linked),
            "lags": len(self.responses.sums.values),
        }

    def tightening(self, work: int) -> Floats:
        """What the links between roundings take off the error's envelope, by sample, output and side."""
        response = self.responses.error.values[: min(max(self.samples, 48), _MOST_LINKED_LAGS)]
        total, starts = np.zeros((*response.shape[:2], 2)), self.starts
        for name in self.datapath.columns:
            if self.links.uses[name] and (onset := starts.get(name, math.inf)) < len(total):
                with np.errstate(all="ignore"):
                    span = self.unbounded.ranges.spans[name]
                    tightening = self.links.ceilings(name, span, response, work)[1]
                if lags := int(np.nonzero(tightening)[0].max(initial=-1)) + 1:
                    self._linked[name] = max(lags, self._linked.get(name, 0))
                total[int(onset) :] += tightening[: len(total) - int(onset)]
        return total.cumsum(axis=0)


class Bounds:
    """For some samples, or with None for all time."""

    def __init__(self, analysis: Analysis, samples: int | None) -> None:
        self._analysis, self._samples = analysis, samples
        self._datapath = analysis.datapath

    @cached_property
    def float_errors(self) -> Mapping[str, float]:
        """What each sum in a float can be off by, until something overflows."""
        errors: Mapping[str, float] = {}
        for _ in range(_MOST_FLOAT_ROUNDS if self._datapath.has_floats else 0):
            found = self.errors_given(errors)
            if all(error <= errors.get(name, 0) for name, error in found.items()):
                return errors
            errors = {name: max(error * _HEADROOM, errors.get(name, 0)) for name, error in found.items()}
        return self._analysis.finder.ranges({}, until_fault=True).float_errors if errors else {}

    def errors_given(self, errors: Mapping[str, float]) -> Mapping[str, float]:
        """What the floats' roundings can add next, if so far they have added no more than this."""
        if not self._datapath.has_floats:
            return {}
        peaks, gains = self._without_float_errors
        for box in self.float_boxes(errors):
            peaks = peaks + gains[:, box.column, None] * box.high
        peaks = np.where(np.isfinite(peaks), peaks + np.abs(peaks) * 2.0**-40 * bool(errors), np.inf)
        return self._ranges_from(peaks, {}, errors, until_fault=True).float_errors

    @cached_property
    def _without_float_errors(self) -> tuple[Floats, Floats]:
        """The sums' peaks; and by row and column, what an error of 1 at every sample can add to them."""
        return self._envelope_with({}, {}).peaks, self._analysis.responses.sums.gains(self._samples)

    @property
    def boxes_before_overflow(self) -> list[Box]:
        return self._boxes({}, self.float_errors)

    def of_signal(self, name: str) -> Envelope:
        """Bounds on what one signal holds, valid until the first overflow."""
        return Envelope(self._analysis.response_of(name), self.boxes_before_overflow, self._samples)

    @cached_property
    def envelope(self) -> Envelope:
        """Bounds on each partial sum, valid until the first overflow."""
        return self._envelope_with({}, self.float_errors)

    @cached_property
    def before_overflow(self) -> Ranges:
        """Valid up to and including the first overflow. If no sum can overflow, there is none."""
        ranges = self._ranges_from(self.envelope.peaks, {}, self.float_errors, until_fault=True)
        return replace(ranges, float_errors=self.float_errors)

    @cached_property
    def ranges(self) -> Ranges:
        """Valid for every run, whatever overflows."""
        ranges, nodes = self.before_overflow, self._datapath.by_name
        if not ranges.possible_overflows:
            return ranges
        saturates = any(getattr(nodes[name], "overflow", None) is Overflow.SATURATE for name in ranges.excess)
        for _ in range(6 if saturates else 1):
            guess = {name: (1.1 * low, 1.1 * high) for name, (low, high) in ranges.excess.items()}
            errors = {name: error * _HEADROOM for name, error in ranges.float_errors.items()}
            ranges = self._ranges_from(self._envelope_with(guess, errors).peaks, guess, errors)
            if all(n in guess and contains(guess[n], excess) for n, excess in ranges.excess.items()) and all(
                error <= errors.get(name, 0) for name, error in ranges.float_errors.items()
            ):
                return ranges
        plain = self._analysis.finder.ranges({})
        return self._ranges_from(
            self._envelope_with(plain.excess, plain.float_errors).peaks, plain.excess, plain.float_errors
        )

    def error_envelope(self, tightening: Floats | None = None) -> Envelope:
        boxes = self._boxes(self.ranges.excess, self.ranges.float_errors)
        return Envelope(self._analysis.responses.error, boxes, self._samples, tightening)

    def error_peaks(self, envelope: Envelope) -> Floats:
        """By output and side. However it overflows, a stored output stays within its format."""
        if not self.ranges.possible_overflows or self._datapath.has_plant:
            return envelope.peaks
        ideal = Envelope(self._analysis.responses.ideal, self._analysis.input_boxes, self._samples)
        spans = np.array([self.ranges.spans[name] for name in self._datapath.outputs], dtype=float)
        spans *= np.array(self._datapath.output_scales, dtype=float)[:, None]
        stored, opposite = spans[:, ::-1] * [1, -1], ideal.peaks[:, ::-1]
        plain: Floats = stored + opposite + (np.abs(stored) + np.abs(opposite)) * 2.0**-50
        return np.minimum(envelope.peaks, plain)

    def overflow_obligations(self) -> list[Obligation] | None:
        """None if some envelope is infinite. Sums that interval arithmetic shows to fit need none."""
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

    def float_boxes(self, errors: Mapping[str, float]) -> list[Box]:
        columns, starts = self._datapath.columns, self._analysis.starts
        return [
            Box(columns[name], -error, error, starts[name])
            for name, error in errors.items()
            if name in starts
        ]

    def _boxes(self, excess: Mapping[str, tuple[float, float]], errors: Mapping[str, float]) -> list[Box]:
        overflows = [Box(self._datapath.columns[name], *box) for name, box in excess.items()]
        return self._analysis.input_boxes + self._analysis.fixed_boxes + self.float_boxes(errors) + overflows

    def _envelope_with(
        self, excess: Mapping[str, tuple[float, float]], errors: Mapping[str, float]
    ) -> Envelope:
        return Envelope(self._analysis.responses.sums, self._boxes(excess, errors), self._samples)

    def _ranges_from(
        self,
        peaks: Floats,
        excess: Mapping[str, object],
        errors: Mapping[str, float],
        until_fault: bool = False,
    ) -> Ranges:
        """The peaks are the envelope's with this excess and these errors."""
        by_key = dict(zip(self._analysis.rows, peaks.tolist(), strict=True))
        assumed = {**errors, **dict.fromkeys(excess, math.inf)}
        return self._analysis.finder.ranges(by_key, until_fault=until_fault, assumed=assumed)
