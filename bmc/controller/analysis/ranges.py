"""The words that each signal can hold, and the sums that may overflow.

Each sum is bounded twice, by its envelope and by interval arithmetic on its operands, and the tighter stands.
What an overflow adds to a stored value is its *excess*. The argument is an induction over a run's stores:
if all earlier excesses are in the boxes that the envelope assumed, the ranges hold for the next store too.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction

from bmc.controller.analysis.roundings import product_error
from encoders.controller.certificate import Interval, PartialSum, Ranges
from encoders.controller.datapath import Datapath, Kind, Node
from encoders.controller.formats import Arithmetic, Overflow, quarters

_SAMPLED_SHIFT = 2
"""A sampled value is rounded from its `quarters`."""


def probes_of(arithmetic: Arithmetic, node: Node) -> Iterator[PartialSum]:
    """The total comes first."""
    count = len(node.terms)
    yield PartialSum(node, 0, count)
    if arithmetic.saturates_partial_sums and count > 1:
        yield from (PartialSum(node, i, i + 1) for i in range(count))
        yield from (PartialSum(node, 0, stop) for stop in range(2, count))


class OverflowThreshold:
    """Relates a probe's value before any of its own rounding, in steps, to its total in the accumulator."""

    def __init__(self, arithmetic: Arithmetic, probe: PartialSum) -> None:
        self.probe, self._arithmetic = probe, arithmetic
        sampled = probe.node.kind is Kind.SAMPLED
        self._shift = _SAMPLED_SHIFT if sampled else arithmetic.store_shift
        self._scale = Fraction(2) ** self._shift
        errors = [(-0.25, 0.25)] if sampled else [product_error(arithmetic, t.word) for t in probe.terms]
        low, high = (sum(Fraction(error[end]) for error in errors) for end in (0, 1))
        self._errors = high, -low
        self.register = None if sampled else arithmetic.register
        limits = [self._storable()] if probe.is_total else []
        limits += [(self.register.least, self.register.most)] if self.register else []
        self._limits = min(high for _, high in limits), min(-low for low, _ in limits)

    def threshold(self, side: int) -> Fraction:
        """Below this, the value (or on side 1 its negative) cannot overflow on that side."""
        return (self._limits[side] + 1) / self._scale - self._errors[side]

    def total(self, peaks: Sequence[float], spans: Mapping[str, Interval]) -> Interval | None:
        """None if nothing bounds it, as with an unstable plant."""
        ends: list[list[int]] = [[], []]
        for side, peak in enumerate(peaks):
            if peak < math.inf and self.probe.node.kind is Kind.SAMPLED:
                ends[side].append(quarters(Fraction(peak)))
            elif peak < math.inf:
                ends[side].append(math.floor((Fraction(peak) + self._errors[side]) * self._scale))
        if self.probe.node.kind is Kind.STORED:
            product = self._arithmetic.product
            products = [[product(t.word, end) for end in spans[t.operand]] for t in self.probe.terms]
            ends[0].append(sum(map(max, products)))
            ends[1].append(-sum(map(min, products)))
        return (-min(ends[1]), min(ends[0])) if all(ends) else None

    def doubtful_sides(self, total: Interval | None) -> list[int]:
        return [s for s in (0, 1) if total is None or (total[1], -total[0])[s] > self._limits[s]]

    def rounded(self, total: Interval) -> Interval:
        low, high = (self._arithmetic.rounding.shift(end, self._shift) for end in total)
        return low, high

    def _storable(self) -> Interval:
        """The totals that round into the signal format."""
        signal, bits = self._arithmetic.signal, self._shift
        if bits <= 0:
            return -(-signal.least >> -bits), signal.most >> -bits
        half, shift = 1 << bits - 1, self._arithmetic.rounding.shift
        beyond = (0, half - 1, half, 2 * half - 1)
        lows, highs = (
            [(end << bits) + s * d for d in beyond] for end, s in ((signal.least, -1), (signal.most, 1))
        )
        return (
            min(total for total in lows if shift(total, bits) >= signal.least),
            max(total for total in highs if shift(total, bits) <= signal.most),
        )


class RangeFinder:
    def __init__(self, datapath: Datapath) -> None:
        self._datapath, self._arithmetic = datapath, datapath.arithmetic
        self.gauges = {
            probe.key: OverflowThreshold(self._arithmetic, probe)
            for node in datapath.fixed_nodes
            for probe in probes_of(self._arithmetic, node)
        }
        self._by_node: dict[str, list[OverflowThreshold]] = {}
        for gauge in self.gauges.values():
            self._by_node.setdefault(gauge.probe.node.name, []).append(gauge)

    def ranges(
        self, peaks: Mapping[tuple[str, int, int], Sequence[float]], box: Mapping[str, Interval] | None = None
    ) -> Ranges:
        """From the envelope's bounds on any of the probes, by key, and a `box` known to hold the delays."""
        datapath, signal = self._datapath, self._arithmetic.signal
        spans = {entry.name: (entry.least, entry.most) for entry in datapath.inputs}
        spans |= {delay.name: (signal.least, signal.most) for delay in datapath.delays if not delay.exact}
        spans |= box or {}
        # Each pass is sound by itself, and starts from the delays' ranges of the pass before.
        for _ in range(3):
            wanted, excess, possible_overflows = {}, {}, []
            for name, gauges in self._by_node.items():
                totals = [gauge.total(peaks.get(gauge.probe.key, ()), spans) for gauge in gauges]
                own = [
                    (g.probe, side)
                    for g, t in zip(gauges, totals, strict=True)
                    for side in g.doubtful_sides(t)
                ]
                wanted[name] = None if totals[0] is None else gauges[0].rounded(totals[0])
                register = gauges[0].register
                held = register is None or all(total and register.holds(*total) for total in totals)
                spans[name], added = self._stored(wanted[name], bool(own), held)
                if own:
                    excess[name] = added
                    possible_overflows += own
            for delay, start in zip(datapath.delays, datapath.initial_state, strict=True):
                if not delay.exact:
                    low, high = spans[delay.source]
                    spans[delay.name] = (low, high) if box else (min(low, int(start)), max(high, int(start)))
        return Ranges(spans, wanted, excess, possible_overflows)

    def _stored(
        self, wanted: Interval | None, may_overflow: bool, held: bool
    ) -> tuple[Interval, tuple[float, float]]:
        """The words stored, and the excess."""
        signal = self._arithmetic.signal
        if wanted is None:
            return (signal.least, signal.most), (-math.inf, math.inf)
        if not may_overflow:
            return wanted, (0.0, 0.0)
        low, high = wanted
        if held and self._arithmetic.overflow is Overflow.SATURATE:
            stored = signal.fit(low, Overflow.SATURATE), signal.fit(high, Overflow.SATURATE)
            return stored, (_float(min(0, signal.most - high)), _float(max(0, signal.least - low)))
        return (signal.least, signal.most), (
            _float(min(0, signal.least - high)),
            _float(max(0, signal.most - low)),
        )


def _float(word: int) -> float:
    """Rounded away from zero."""
    return (
        float(word) * (1 + 2.0**-50) if abs(word) < 2**900 else math.copysign(math.inf, 1 if word > 0 else -1)
    )
