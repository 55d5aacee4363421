"""Affine forms with exact weights, as a domain of `step`.

A value is a weighted sum of symbols, and an interval. Whatever is not linear adds a new symbol, confined to a
box: a rounding adds its error; a wrap, a saturation or a clamp adds its *excess*, which is zero if it cannot
act; any other operation is a symbol by itself. So the forms are true of every run for some values of the
symbols, and a wrap or a clamp has the same linear part whether or not it acts.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

from encoders.controller.datapath import Operator
from encoders.controller.domains.intervals import ANY, Interval, Intervals, Maybe, is_bounded, meet
from encoders.controller.formats import Float, Format, Overflow, Rounding, Scaling
from encoders.controller.step import Domain, Weights

ONE = 0
"""The symbol whose value is 1. The domain adds the later integers; any other symbol is the caller's."""
NOTHING: Interval = (0, 0)


@dataclass(frozen=True, eq=False)
class Form:
    weights: Mapping[Hashable, int | Fraction]
    span: Interval


class Affine(Domain[Form]):
    def __init__(self, intervals: Intervals | None = None) -> None:
        self.intervals = intervals or Intervals()
        self.boxes: dict[Hashable, Interval] = {ONE: (1, 1)}

    def symbol(self, box: Interval, name: Hashable = None) -> Form:
        name = len(self.boxes) if name is None else name
        self.boxes[name] = box
        return Form({name: 1}, box)

    def extent(self, weights: Mapping[Hashable, int | Fraction]) -> Interval:
        """With every symbol anywhere in its box."""
        return self.intervals.sum(list(weights.values()), [self.boxes[symbol] for symbol in weights])

    def bound(self, value: Form) -> Interval:
        """The best interval known. It is asked for wherever a range decides what an operation adds."""
        return meet(value.span, self.extent(value.weights))

    def _spans(self) -> Intervals:
        self.intervals.node, self.intervals.are_words = self.node, self.are_words
        return self.intervals

    def _plus(self, value: Form, box: Interval, span: Interval) -> Form:
        added = {} if box == NOTHING else self.symbol(box).weights
        return Form({**value.weights, **added}, span)

    def constant(self, value: int | Fraction) -> Form:
        return Form({ONE: value} if value else {}, (value, value))

    def sum(self, weights: Weights, values: Sequence[Form]) -> Form:
        total: dict[Hashable, int | Fraction] = {}
        for factor, value in zip(weights, values, strict=True):
            if factor == 1 and not total:
                total = dict(value.weights)
                continue
            for symbol, weight in value.weights.items():
                total[symbol] = total.get(symbol, 0) + factor * weight
                if not total[symbol]:
                    del total[symbol]
        span = self.intervals.sum(weights, [value.span for value in values])
        return Form(total, span)

    def round(self, value: Form, scaling: Scaling) -> Form:
        span = multiples(self.bound(value), scaling.grain or 1) if scaling.whole else self.bound(value)
        error = NOTHING if span == NOTHING else scaling.error
        return self._plus(self.sum([scaling.gain], [value]), error, self.intervals.round(span, scaling))

    def fit(self, word: Form, layout: Format, overflow: Overflow) -> tuple[Form, Maybe]:
        low, high = span = multiples(self.bound(word), 1)
        fitted, lost = self._spans().fit(span, layout, overflow)
        if lost is False or not is_bounded(span):
            return self._plus(word, NOTHING if lost is False else ANY, fitted), lost
        top, bottom = (
            (layout.most, layout.least) if overflow is Overflow.SATURATE else (layout.least, layout.most)
        )
        excess = (top - high if high > layout.most else 0, bottom - low if low < layout.least else 0)
        return self._plus(word, excess, fitted), lost

    def to_float(self, value: Form, layout: Float, lossless: bool = False) -> tuple[Form, Maybe]:
        span = self.bound(value)
        rounded, lost = self._spans().to_float(span, layout)
        if not is_bounded(rounded):
            return self._plus(value, ANY, rounded), lost
        size = min(max(map(abs, span)), 2 * layout.most)
        error = layout.error(min(size, layout.ulp(0)) if lossless else size)
        return self._plus(value, (-error, error), rounded), lost

    def rescaled(self, value: Form, layout: Float) -> tuple[Form, Maybe]:
        return self.to_float(value, layout, lossless=True)

    def product(self, left: Form, right: Form) -> Form:
        return self.symbol(self.intervals.product(self.bound(left), self.bound(right)))

    def quotient(self, left: Form, right: Form) -> Form:
        return self.symbol(self.intervals.quotient(self.bound(left), self.bound(right)))

    def divide(self, left: Form, right: Form, mode: Rounding) -> Form:
        return self.symbol(self._spans().divide(self.bound(left), self.bound(right), mode))

    def remainder(self, left: Form, right: Form) -> Form:
        return self.symbol(self._spans().remainder(self.bound(left), self.bound(right)))

    def bitwise(self, operator: Operator, left: Form, right: Form) -> Form:
        return self.symbol(self.intervals.bitwise(operator, self.bound(left), self.bound(right)))

    def less(self, left: Form, right: Form) -> Maybe:
        if left.weights == right.weights:
            return False
        return self.intervals.less(self.bound(left), self.bound(right))

    def equal(self, left: Form, right: Form) -> Maybe:
        return self.intervals.equal(self.bound(left), self.bound(right))

    def select(self, condition: Maybe, yes: Form, no: Form) -> Form:
        either = self.intervals.select(None, self.bound(yes), self.bound(no))
        return self.symbol(either) if condition is None else yes if condition else no

    def clamp(self, value: Form, low: Form | None, high: Form | None) -> Form:
        span = self.bound(value)
        floor, ceiling = (None if end is None else self.bound(end) for end in (low, high))
        clamped = self._spans().clamp(span, floor, ceiling)
        if not all(is_bounded(each) for each in (span, floor, ceiling) if each):
            return self._plus(value, ANY, clamped)
        excess = (min(0, ceiling[0] - span[1]) if ceiling else 0, max(0, floor[1] - span[0]) if floor else 0)
        return self._plus(value, excess, clamped)

    def either(self, left: Maybe, right: Maybe) -> Maybe:
        return self.intervals.either(left, right)

    def negation(self, condition: Maybe) -> Maybe:
        return self.intervals.negation(condition)

    def stored(self, value: Form) -> Form:
        span = self._spans().stored(self.bound(value))
        return Form(value.weights, multiples(span, 1) if isinstance(self.node.type, Format) else span)


def multiples(span: Interval, grain: int) -> Interval:
    """The least and the greatest multiple in an interval."""
    if not is_bounded(span):
        return span
    low, high = -(-span[0] // grain) * grain, span[1] // grain * grain
    return min(low, high), max(low, high)
