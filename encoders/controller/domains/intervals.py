"""Interval arithmetic on exact rationals, as a domain of `step`. A flag that may go either way is None."""

import math
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from typing import Any, TypeAlias

from encoders.controller.datapath import Datapath, Operator
from encoders.controller.formats import Float, Format, NumberType, Overflow, Rounding, Scaling, signed_bits
from encoders.controller.simulate import BITWISE
from encoders.controller.step import Domain, Step, Weights, step

Interval: TypeAlias = tuple[Any, Any]
"""Both ends are integers or `Fraction`s; or it is `ANY`."""
Maybe: TypeAlias = bool | None

ANY: Interval = (-math.inf, math.inf)
"""Any number; and in a float, an infinity or NaN too."""


def is_bounded(span: Interval) -> bool:
    return not isinstance(span[0], float)


def span_of(layout: NumberType) -> Interval:
    return (layout.least, layout.most) if isinstance(layout, Format) else ANY


def hull(spans: Iterable[Interval]) -> Interval:
    lows, highs = zip(*spans, strict=True)
    return min(lows), max(highs)


def meet(left: Interval, right: Interval) -> Interval:
    """If they do not meet, no run comes here, and any answer is sound."""
    low, high = max(left[0], right[0]), min(left[1], right[1])
    return (low, high) if low <= high else left


def contains(outer: Interval, inner: Interval) -> bool:
    return bool(outer[0] <= inner[0] and inner[1] <= outer[1])


class Intervals(Domain[Interval]):
    def __init__(self, known: Mapping[str, Interval] | None = None, until_fault: bool = False) -> None:
        """`known` narrows some nodes. With `until_fault` the results hold up to a run's first fault only."""
        self._known, self._until_fault = known or {}, until_fault

    @property
    def _ends_run(self) -> bool:
        return self._until_fault and self.node.checked and self.node.when is None

    def constant(self, value: int | Fraction) -> Interval:
        return value, value

    def sum(self, weights: Weights, values: Sequence[Interval]) -> Interval:
        low = high = 0
        for weight, span in zip(weights, values, strict=True):
            if is_bounded(span):
                low, high = low + weight * span[weight < 0], high + weight * span[weight >= 0]
            elif weight:
                return ANY
        return low, high

    def round(self, value: Interval, scaling: Scaling) -> Interval:
        if not is_bounded(value):
            return ANY
        low, high = sorted(map(scaling.of, value))
        return low, high

    def fit(self, word: Interval, layout: Format, overflow: Overflow) -> tuple[Interval, Maybe]:
        whole = span_of(layout)
        if contains(whole, word):
            return word, False
        if not is_bounded(word):
            return whole, None
        lost = True if word[1] < layout.least or word[0] > layout.most else None
        mode = Overflow.SATURATE if self._ends_run else overflow
        low, high = (layout.fit(int(end), mode) for end in word)
        is_cut = mode is Overflow.WRAP and high - low != int(word[1]) - int(word[0])
        return whole if is_cut else (low, high), lost

    def to_float(self, value: Interval, layout: Float) -> tuple[Interval, Maybe]:
        span = (layout.rounded(value[0]), layout.rounded(value[1])) if is_bounded(value) else ANY
        if contains(finite := (layout.least, layout.most), span):
            return span, False
        return meet(finite, span) if self._ends_run else ANY, None

    def product(self, left: Interval, right: Interval) -> Interval:
        if not (is_bounded(left) and is_bounded(right)):
            return ANY
        corners = [a * b for a in left for b in right]
        return min(corners), max(corners)

    def quotient(self, left: Interval, right: Interval) -> Interval:
        if right[0] <= 0 <= right[1]:
            return ANY
        return self.product(left, (1 / Fraction(right[1]), 1 / Fraction(right[0])))

    def divide(self, left: Interval, right: Interval, mode: Rounding) -> Interval:
        if not (self.are_words and is_bounded(right)):
            return super().divide(left, right, mode)
        parts = [(right[0], min(right[1], -1)), (max(right[0], 1), right[1])]
        quotients = [self.quotient(left, part) for part in parts if part[0] <= part[1]]
        return self.round(hull(quotients or [ANY]), Scaling(1, 1, mode, False))

    def remainder(self, left: Interval, right: Interval) -> Interval:
        if not is_bounded(right) or not (self.are_words or is_bounded(left)):
            return ANY
        most = max(map(abs, right)) - self.are_words
        if left[0] == left[1] and right[0] == right[1] != 0:
            return super().remainder(left, right)
        return max(-most, min(left[0], 0)), min(most, max(left[1], 0))

    def bitwise(self, operator: Operator, left: Interval, right: Interval) -> Interval:
        if left[0] == left[1] and right[0] == right[1]:
            return self.constant(BITWISE[operator](int(left[0]), int(right[0])))
        if operator is Operator.AND and (masks := [span[1] for span in (left, right) if span[0] >= 0]):
            return 0, min(masks)
        if not is_bounded(both := hull([left, right])):
            return ANY
        top = 1 << signed_bits(int(both[0]), int(both[1])) - 1
        return -top if both[0] < 0 else 0, top - 1

    def less(self, left: Interval, right: Interval) -> Maybe:
        return True if left[1] < right[0] else False if left[0] >= right[1] else None

    def equal(self, left: Interval, right: Interval) -> Maybe:
        if left[1] < right[0] or right[1] < left[0]:
            return False
        return True if left[0] == left[1] == right[0] == right[1] else None

    def select(self, condition: Maybe, yes: Interval, no: Interval) -> Interval:
        return hull([yes, no]) if condition is None else yes if condition else no

    def clamp(self, value: Interval, low: Interval | None, high: Interval | None) -> Interval:
        given = [span for span in (value, low, high) if span is not None]
        if isinstance(self.node.type, Float) and not all(map(is_bounded, given)):
            return ANY  # A NaN passes through.
        capped = value if high is None else (min(value[0], high[0]), min(value[1], high[1]))
        if low is not None:
            floor = low[0] if high is None else min(low[0], high[0])
            capped = max(capped[0], floor), max(capped[1], low[1]) if value[0] < low[1] else capped[1]
        return ANY if any(isinstance(end, float) for end in capped) else capped

    def either(self, left: Maybe, right: Maybe) -> Maybe:
        return True if left or right else None if left is None or right is None else False

    def negation(self, condition: Maybe) -> Maybe:
        return None if condition is None else not condition

    def stored(self, value: Interval) -> Interval:
        return meet(meet(span_of(self.node.type), value), self._known.get(self.node.name, ANY))


def over(
    datapath: Datapath, domain: Intervals, delays: Mapping[str, Interval] | None = None
) -> Step[Interval]:
    """One sample, for every input. A delay that is not given may hold any value of its type."""
    state = [(delays or {}).get(delay.name) or span_of(delay.type) for delay in datapath.delays]
    return step(datapath, domain, state, [(entry.least, entry.most) for entry in datapath.inputs])
