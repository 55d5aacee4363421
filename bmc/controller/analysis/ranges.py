"""The values that each signal can hold, and the sums that may overflow.

Each sum is bounded twice, by its envelope and by interval arithmetic on its operands, and the tighter stands.
What an overflow adds to a stored value is its *excess*. The argument is an induction over a run's stores:
if all earlier excesses are in the boxes that the envelope assumed, the ranges hold for the next store too.
A float's rounding errors grow with its range, so they are assumed and confirmed in the same way.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import TypeAlias

from encoders.controller.certificate import PartialSum, Ranges
from encoders.controller.datapath import Datapath, Sum
from encoders.controller.domains.intervals import (
    ANY,
    Interval,
    Intervals,
    contains,
    hull,
    is_bounded,
    meet,
    span_of,
)
from encoders.controller.formats import Float, Format, Overflow

Peaks: TypeAlias = Mapping[tuple[str, int, int], Sequence[float]]
"""By a partial sum's key: bounds on its value before its own roundings, and on its negative."""

_INTERVALS = Intervals()
_HAIR = Fraction(1, 4)
_MOST_WATCHED_TERMS = 300
"""The partial sums of a longer sum, as in a long FIR, are left to interval arithmetic."""


def probes_of(node: Sum) -> Iterator[PartialSum]:
    """The total comes first."""
    count = len(node.terms)
    yield PartialSum(node, 0, count)
    if node.saturates_partial_sums and count > 1:
        yield from (PartialSum(node, i, i + 1) for i in range(count))
    if node.saturates_partial_sums or (isinstance(node.type, Float) and count <= _MOST_WATCHED_TERMS):
        yield from (PartialSum(node, 0, stop) for stop in range(2, count))


class OverflowThreshold:
    """Relates a partial sum's value, before any of its own rounding, to its total in the accumulator."""

    def __init__(self, datapath: Datapath, probe: PartialSum) -> None:
        self.probe, plan = probe, datapath.accumulations[probe.node.name]
        self._store, self._products = plan.store, plan.products[probe.start : probe.stop]
        self._rounds = plan.weights is None
        errors = [product.error for product in self._products if self._rounds]
        self._errors = sum(high for _, high in errors), -sum(low for low, _ in errors)

    def threshold(self, side: int) -> Fraction:
        """Below this, the value (or on side 1 its negative) cannot overflow on that side."""
        node = self.probe.node
        if isinstance(node.type, Float):
            return node.type.most - len(node.terms) * node.type.ulp(node.type.most)
        limits: list[Fraction | int] = [self._storable[side]] if self.probe.is_total else []
        limits += [(node.register.most + 1, 1 - node.register.least)[side]] if node.register else []
        return Fraction((min(limits) - self._errors[side]) * self._store.gain)

    def total(self, peaks: Sequence[float], spans: Mapping[str, Interval]) -> Interval:
        operands = [spans.get(term.operand, ANY) for term in self.probe.terms]
        if self._rounds:
            operands = list(map(_INTERVALS.round, operands, self._products))
        total = _INTERVALS.sum([1 if self._rounds else p.numerator for p in self._products], operands)
        if not is_bounded(linear := _span(peaks)):
            return total
        low, high = (
            linear[0] / self._store.gain - self._errors[1],
            linear[1] / self._store.gain + self._errors[0],
        )
        return meet(total, (math.ceil(low), math.floor(high)) if self._store.whole else (low, high))

    def doubtful_sides(self, total: Interval) -> list[int]:
        node = self.probe.node
        pairs = [(self.rounded(total), span_of(node.type))] if self.probe.is_total else []
        pairs += [(total, span_of(node.register))] if node.register else []
        sides = any(got[1] > room[1] for got, room in pairs), any(got[0] < room[0] for got, room in pairs)
        return [side for side in (0, 1) if sides[side]]

    def rounded(self, total: Interval) -> Interval:
        return _INTERVALS.round(total, self._store)

    @cached_property
    def _storable(self) -> list[Fraction]:
        """By side, the size of total below which all round into the format."""
        store, limits = self._store, []
        for sign, end in zip((1, -1), span_of(self.probe.node.type)[::-1], strict=True):
            edges = (sign * end + Fraction(halves, 2) for halves in range(3))
            edge = (
                max(e for e in edges if sign * store.mode.to_integer(sign * (e - _HAIR)) <= sign * end)
                / store.gain
            )
            if store.whole:
                edge = Fraction(math.floor(edge))
                edge += sign * store.of(sign * edge) <= sign * end
            limits.append(edge)
        return limits


@dataclass
class _Stored:
    """What is found of one node."""

    span: Interval
    wanted: Interval
    doubts: list[tuple[PartialSum, int]]
    excess: tuple[float, float] = (-math.inf, math.inf)
    float_error: float = 0.0


class RangeFinder:
    def __init__(self, datapath: Datapath) -> None:
        self._datapath = datapath
        self._by_node = {
            node.name: [OverflowThreshold(datapath, probe) for probe in probes_of(node)]
            for node in datapath.fixed_nodes
        }
        self._last_in_float: dict[str, tuple[object, _Stored]] = {}
        self.gauges = {gauge.probe.key: gauge for gauges in self._by_node.values() for gauge in gauges}

    def ranges(
        self,
        peaks: Peaks,
        box: Mapping[str, Interval] | None = None,
        until_fault: bool = False,
        assumed: Mapping[str, float] | None = None,
    ) -> Ranges:
        """From the envelope's bounds on any of the partial sums, and a `box` known to hold the delays.

        The envelope `assumed` that rounding and overflow add no more than this to each float.
        """
        datapath = self._datapath
        spans = {entry.name: (entry.least, entry.most) for entry in datapath.inputs}
        spans |= {delay.name: span_of(delay.type) for delay in datapath.delays if not delay.exact}
        spans |= box or {}
        if assumed is not None and datapath.has_floats:
            # A float's type bounds nothing, so the delays start from what the envelope says of the past.
            for node in datapath.fixed_nodes:
                linear = _span(peaks.get((node.name, 0, len(node.terms)), ()))
                added = _span([assumed.get(node.name, 0.0)] * 2) if isinstance(node.type, Float) else ANY
                spans[node.name] = meet(span_of(node.type), _INTERVALS.sum([1, 1], [linear, added]))
            self._delay(spans)
        # Each pass is sound by itself, and starts from the delays' ranges of the pass before.
        for _ in range(3):
            found: dict[str, _Stored] = {}
            before = dict(spans)
            for node in datapath.fixed_nodes:
                found[node.name] = (
                    self._remembered(node, node.type, peaks, spans, until_fault)
                    if isinstance(node.type, Float)
                    else self._in_format(node, peaks, spans)
                )
                spans[node.name] = found[node.name].span
            self._delay(spans, from_the_start=not box)
            if spans == before:
                break
        return Ranges(
            spans,
            {name: each.wanted if is_bounded(each.wanted) else None for name, each in found.items()},
            {name: each.excess for name, each in found.items() if each.doubts},
            [doubt for each in found.values() for doubt in each.doubts],
            {name: each.float_error for name, each in found.items() if each.float_error},
        )

    def _delay(self, spans: dict[str, Interval], from_the_start: bool = True) -> None:
        for delay, start in zip(self._datapath.delays, self._datapath.initial_state, strict=True):
            if not delay.exact:
                source = spans.get(delay.source, span_of(delay.type))
                spans[delay.name] = hull([source, (start, start)]) if from_the_start else source

    def _in_format(self, node: Sum, peaks: Peaks, spans: Mapping[str, Interval]) -> _Stored:
        gauges, layout = self._by_node[node.name], node.type
        assert isinstance(layout, Format)
        totals = [gauge.total(peaks.get(gauge.probe.key, ()), spans) for gauge in gauges]
        doubts = [
            (g.probe, side) for g, t in zip(gauges, totals, strict=True) for side in g.doubtful_sides(t)
        ]
        low, high = wanted = gauges[0].rounded(totals[0])
        if not doubts:
            return _Stored(wanted, wanted, doubts, (0.0, 0.0))
        if not is_bounded(wanted):
            return _Stored(span_of(layout), wanted, doubts)
        held = node.register is None or all(contains(span_of(node.register), total) for total in totals)
        if held and node.overflow is Overflow.SATURATE:
            stored = layout.fit(low, Overflow.SATURATE), layout.fit(high, Overflow.SATURATE)
            return _Stored(stored, wanted, doubts, _outward(layout.most - high, layout.least - low))
        # A total that the accumulator changed is rounded anew, which can add one more.
        excess = _outward(layout.least - high - (not held), layout.most - low + (not held))
        return _Stored(span_of(layout), wanted, doubts, excess)

    def _remembered(
        self, node: Sum, layout: Float, peaks: Peaks, spans: Mapping[str, Interval], until_fault: bool
    ) -> _Stored:
        """A long sum is left to interval arithmetic, which is slow; but most passes ask it the same again."""
        if len(node.terms) <= _MOST_WATCHED_TERMS:
            return self._in_float(node, layout, peaks, spans, until_fault)
        operands, last = list(map(spans.get, node.operands)), self._last_in_float.get(node.name)
        if last is None or last[0] != operands or last[1].doubts:
            last = operands, self._in_float(node, layout, {}, spans, until_fault)
            self._last_in_float[node.name] = last
        return last[1]

    def _in_float(
        self, node: Sum, layout: Float, peaks: Peaks, spans: Mapping[str, Interval], until_fault: bool
    ) -> _Stored:
        """Each rounding errs by at most half an ulp of the largest value that it can be given."""
        plan, types = self._datapath.accumulations[node.name], self._datapath.types
        finite, total, error, fits = (layout.least, layout.most), (0, 0), Fraction(0), True

        def rounded(span: Interval, lossless: bool) -> Interval:
            nonlocal error, fits
            fits = fits and contains(finite, span)
            size = max(map(abs, meet(span, finite)))
            error += layout.error(min(size, layout.ulp(0)) if lossless else size)
            low, high = meet(finite, span)
            return layout.rounded(low), layout.rounded(high)

        for index, (gain, name) in enumerate(zip(plan.gains, node.operands, strict=True)):
            product = _INTERVALS.sum([gain], [spans.get(name, ANY)])
            linear = _span(peaks.get((node.name, 0, index + 1), ()))
            if not index:
                product = meet(product, linear)
            if not (gain in (1, -1) and types[name] == layout) and not (node.fused and index):
                product = rounded(product, plan.lossless[index])
            total = meet(
                _INTERVALS.sum([1, 1], [total, product]), _INTERVALS.sum([1, 1], [linear, (-error, error)])
            )
            total = rounded(total, False) if index else total
        if fits:
            return _Stored(total, total, [], (0.0, 0.0), _outward(0, error)[1])
        doubts = [(self._by_node[node.name][0].probe, side) for side in (0, 1)]
        return _Stored(total if until_fault else ANY, ANY, doubts, float_error=_outward(0, error)[1])


def _span(peaks: Sequence[float]) -> Interval:
    return (-Fraction(peaks[1]), Fraction(peaks[0])) if peaks and max(peaks) < math.inf else ANY


def _outward(low: int | Fraction, high: int | Fraction) -> tuple[float, float]:
    """A box of floats that holds these and zero."""
    below, above = (
        0.0 if size <= 0 else max(float(size), 1e-300) * (1 + 2.0**-50) if size < 2**1000 else math.inf
        for size in (-low, high)
    )
    return -below, above
