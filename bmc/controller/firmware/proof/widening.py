"""Ranges for all time, by iteration from the initial state with widening, and then narrowing.

Going up from the initial state keeps a clamp a wire until it is seen to act, so a saturating filter that
never saturates gets the bounds of its impulse response.
"""

import math
from collections import Counter
from collections.abc import Mapping
from fractions import Fraction

from bmc.certificates.ranges.certificate import Certificate
from bmc.certificates.ranges.responses import Responses, rounded_in
from bmc.certificates.ranges.spans import Spans
from bmc.engines.budget import Budget
from encoders.controller.datapath import Datapath
from encoders.controller.domains.intervals import ANY, Interval, contains, hull, is_bounded, meet, span_of
from encoders.controller.formats import Exact, Float, Format, NumberType

_MARGINS = (2**-26, 2**-26, 2**-20, 2**-14, 2**-8, 2**-3, 1, 2**4, 2**8, 2**16, 2**32, 2**64)
"""What an end gains beyond its need, as a share of the range's size, each time that it has to grow."""
_MOST_ROUNDS, _NARROWINGS = 80, 6
_EXACT = Exact()

Ranges = dict[str, Interval]


def whole_range(layout: NumberType) -> Interval:
    return (layout.least, layout.most) if isinstance(layout, Float) else span_of(layout)


def from_any_state(datapath: Datapath, given: Mapping[str, Interval]) -> Ranges:
    """What the delays keep to after a few samples, wherever they started."""
    ranges = {delay.name: given.get(delay.name) or whole_range(delay.type) for delay in datapath.delays}
    for _ in range(3):
        before, after = ranges, _following(datapath, Spans(datapath, ranges, {}))
        ranges = {name: span if name in given else meet(span, after[name]) for name, span in ranges.items()}
        ranges |= {name: ANY for name, span in after.items() if not is_bounded(span) and name not in given}
        if ranges == before:
            break
    return ranges


def _following(datapath: Datapath, spans: Spans) -> Ranges:
    """With the initial values. A delay line is followed to its end at once."""
    starts = dict(zip(datapath.state_names, datapath.initial_state, strict=True))
    sources, found = dict(zip(datapath.state_names, datapath.sources, strict=True)), Ranges()
    for name in starts:
        line = []
        while name in starts and name not in found and name not in line:
            line.append(name)
            name = sources[name]
        span = found.get(name) or spans.values[name]
        for tap in reversed(line):
            span = found[tap] = hull([span, (starts[tap], starts[tap])])
    return found


class Widening:
    def __init__(self, datapath: Datapath, given: Mapping[str, Interval]) -> None:
        """The `given` ranges are shown in some other way."""
        self._datapath, self._given = datapath, given
        self._caps = from_any_state(datapath, given)
        self._grown: Counter[tuple[str, int]] = Counter()

    def certificate(self, budget: Budget) -> Certificate:
        datapath, best = self._datapath, Certificate(self._caps)
        ranges = {name: (v, v) for name, v in zip(datapath.state_names, datapath.initial_state, strict=True)}
        ranges |= self._given
        sums: Ranges = {}
        narrowings = 0
        for count in range(_MOST_ROUNDS):
            budget.check()
            spans = Spans(datapath, ranges, {name: span for name, span in sums.items() if is_bounded(span)})
            needs, targets, bounds = self._needs(spans)
            if not count:
                sums = {name: _padded(span, _MARGINS[0], _EXACT) for name, span in bounds.items()}
            short = [name for name, need in needs.items() if not contains(ranges[name], need)]
            loose = [name for name, span in sums.items() if not contains(span, bounds.get(name, ANY))]
            if (short or loose or (sums and not count)) and narrowings < _NARROWINGS // 2:
                for name in short:
                    grown = self._widened(
                        name, ranges[name], needs[name], targets[name], datapath.types[name]
                    )
                    ranges[name] = meet(self._caps[name], grown)
                for name in loose:
                    bound = bounds.get(name, ANY)
                    sums[name] = self._widened(name, sums[name], bound, bound, _EXACT)
                continue
            if short or loose:
                break
            best = Certificate(dict(ranges), {name: span for name, span in sums.items() if is_bounded(span)})
            tighter = {n: _within(ranges[n], need, datapath.types[n]) for n, need in needs.items()}
            closer = {name: _within(sums.get(name, ANY), bound, _EXACT) for name, bound in bounds.items()}
            gains = [_gains(ranges[n], span) for n, span in tighter.items()]
            if (narrowings := narrowings + 1) > _NARROWINGS or not (
                any(gains) or any(_gains(sums.get(name, ANY), span) for name, span in closer.items())
            ):
                break
            ranges, sums = ranges | tighter, closer
            self._grown.clear()
        return best

    def _needs(self, spans: Spans) -> tuple[Ranges, Ranges, Ranges]:
        """For each delay, the least range that is confirmed, and the one to aim for; and the sums' bounds."""
        datapath = self._datapath
        after = {name: span for name, span in _following(datapath, spans).items() if name not in self._given}
        responses = Responses(spans)
        bounds = {
            n: rounded_in(span, isinstance(datapath.types[n], Format)) for n, span in responses.delays.items()
        }
        needs = {name: meet(span, bounds.get(name, ANY)) for name, span in after.items()}
        return needs, {name: bounds.get(name, span) for name, span in after.items()}, responses.sums

    def _widened(
        self, name: str, old: Interval, need: Interval, target: Interval, layout: NumberType
    ) -> Interval:
        if not is_bounded(target):
            return ANY
        ends = list(old)
        for side, sign in enumerate((-1, 1)):
            if sign * need[side] > sign * old[side] or sign * target[side] > sign * old[side]:
                times = self._grown[name, side]
                self._grown[name, side] += 1
                if times >= len(_MARGINS):
                    return whole_range(layout)
                is_exact = isinstance(layout, Format) and times < 3
                ends[side] = (target if is_exact else _padded(target, _MARGINS[times], layout))[side]
        return hull([old, (ends[0], ends[1])])


def _padded(span: Interval, share: float, layout: NumberType) -> Interval:
    """Outward to short numbers. Far out they are powers of two, at which a float absorbs what is added."""
    size = max(map(abs, span))
    if not size:
        return span
    if not is_bounded(span) or size * share > 10**300:
        return whole_range(layout)
    unit = Fraction(2) ** math.frexp(size * Fraction(share))[1]
    unit = max(unit, Fraction(1)) if isinstance(layout, Format) else unit
    low, high = (math.floor(span[0] / unit) - 1) * unit, (math.ceil(span[1] / unit) + 1) * unit
    return (int(low), int(high)) if unit >= 1 else (low, high)


def _within(old: Interval, need: Interval, layout: NumberType) -> Interval:
    """A narrower range that still holds the need. Short numbers are taken as they are."""
    if not is_bounded(need):
        return old
    padded = need if isinstance(layout, Format) else _padded(need, _MARGINS[0], _EXACT)
    if isinstance(layout, Float):
        padded = tuple(
            end if layout.rounded(end) == end else far for end, far in zip(need, padded, strict=True)
        )
    return meet(old, padded)


def _gains(old: Interval, new: Interval) -> bool:
    return is_bounded(new) and (not is_bounded(old) or (old[1] - old[0]) * 999 > (new[1] - new[0]) * 1000)
