"""One sample in interval arithmetic, with what each node adds to the linear part of its operands."""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import cached_property
from typing import TypeAlias

from encoders.controller.datapath import Clamp, Datapath, Node, Select, Sum
from encoders.controller.difference import rounding_of
from encoders.controller.domains.intervals import (
    ANY,
    Interval,
    Intervals,
    Maybe,
    hull,
    is_bounded,
    meet,
    over,
)
from encoders.controller.formats import Exact, Float, Format, Overflow
from encoders.controller.step import Weights

NOTHING: Interval = (0, 0)
_MOST_SUBSTITUTIONS = 24

Affine: TypeAlias = tuple[Sequence[tuple[int | Fraction, str]], Interval]


class Spans(Intervals):
    def __init__(
        self, datapath: Datapath, ranges: Mapping[str, Interval], sums: Mapping[str, Interval]
    ) -> None:
        """Assumes the `ranges` of the delays, and those of the `sums` before they are rounded."""
        super().__init__(until_fault=True)
        self.datapath, self.claimed = datapath, sums
        self.exact: dict[str, Interval] = {}
        """Of each plain sum, before it is rounded."""
        self.added: dict[str, Interval] = {}
        """What the rounding adds, for the sums that stay within their type."""
        self.result = over(datapath, self, ranges)
        self.values = self.result.values

    @property
    def _ends_run(self) -> bool:
        return self.node.checked

    def is_plain(self, node: Node) -> bool:
        """Whether it is a sum that is computed exactly and then rounded once."""
        if not isinstance(node, Sum) or node.register is not None or node.sum_frac_bits is not None:
            return False
        if not isinstance(node.type, Float) or len(node.terms) == 1:
            return True
        gains, types = self.datapath.accumulations[node.name].gains, self.datapath.types
        return (
            [*map(int, gains)] in ([1, 1], [1, -1])
            and all(gain.denominator == 1 for gain in gains)
            and all(types[name] == node.type for name in node.operands)
        )

    def sum(self, weights: Weights, values: Sequence[Interval]) -> Interval:
        total, node = super().sum(weights, values), self.node
        if not self.is_plain(node):
            return total
        store = self.datapath.accumulations[node.name].store
        gain = store.gain if isinstance(node.type, Format) else Fraction(1)
        if node.operands and node.name == rounding_of(node.operands[0]) and node.operands[0] in self.added:
            total = self.added[node.operands[0]]
        if claim := self.claimed.get(node.name):
            low, high = claim[0] / gain, claim[1] / gain
            is_whole = isinstance(node.type, Format) and store.whole
            total = meet(total, (math.ceil(low), math.floor(high)) if is_whole else (low, high))
        self.exact[node.name] = (
            (total[0] * gain, total[1] * gain) if gain != 1 and is_bounded(total) else total
        )
        if not isinstance(node.type, Float) or self._is_copy(node, total):
            self.added[node.name] = store.error if isinstance(node.type, Format) else NOTHING
        return total

    def _is_copy(self, node: Node, span: Interval) -> bool:
        """Whether a float has one term, which it holds exactly."""
        assert isinstance(node, Sum) and isinstance(node.type, Float)
        source = self.datapath.types[node.operands[0]]
        if len(node.terms) > 1 or abs(node.terms[0].coefficient.value) != 1 or isinstance(source, Exact):
            return False
        if isinstance(source, Float):
            return source.bits <= node.type.bits and is_bounded(span)
        return bool(max(map(abs, span)) <= 1 << node.type.precision)

    def fit(self, word: Interval, layout: Format, overflow: Overflow) -> tuple[Interval, Maybe]:
        fitted, lost = super().fit(word, layout, overflow)
        if lost is not False:
            self.added.pop(self.node.name, None)
        return fitted, lost

    def to_float(self, value: Interval, layout: Float) -> tuple[Interval, Maybe]:
        rounded, lost = super().to_float(value, layout)
        if lost is False and self.node.name in self.exact:
            error = layout.error(max(map(abs, value)))
            self.added.setdefault(self.node.name, (-error, error))
        elif self._ends_run and (value[0] > layout.most or value[1] < layout.least):
            return (layout.least, layout.most), lost
        return rounded, lost

    def rescaled(self, value: Interval, layout: Float) -> tuple[Interval, Maybe]:
        rounded, lost = self.to_float(value, layout)
        if self.node.name in self.added and value != NOTHING:
            self.added[self.node.name] = meet(self.added[self.node.name], (-layout.ulp(0), layout.ulp(0)))
        return rounded, lost

    def product(self, left: Interval, right: Interval) -> Interval:
        low, high = span = super().product(left, right)
        is_square = len(set(self.node.operands)) == 1 and left is right
        return (max(low, 0), high) if is_square and is_bounded(span) else span

    def quotient(self, left: Interval, right: Interval) -> Interval:
        if self.are_words or not isinstance(self.datapath.types[self.node.operands[1]], Format):
            return super().quotient(left, right)
        parts = [(right[0], min(right[1], -1)), (max(right[0], 1), right[1])]
        spans = [Intervals.quotient(self, left, part) for part in parts if part[0] <= part[1]]
        return (
            hull(spans) if spans and not isinstance(self.node.type, Float) else super().quotient(left, right)
        )

    @cached_property
    def linear(self) -> dict[str, Affine]:
        """For each node, gains on earlier signals, and a range for the rest of its value."""
        forms: dict[str, Affine] = {}
        order = {name: place for place, name in enumerate(self.values)}
        for node in self.datapath.nodes:
            forms[node.name] = self._linear(node)
            if isinstance(node, Select) and not forms[node.name][0]:
                forms[node.name] = either_arm(node, forms, order) or forms[node.name]
        return forms

    def _linear(self, node: Node) -> Affine:
        values = self.values
        if node.name in self.added:
            gains = self.datapath.accumulations[node.name].gains
            return list(zip(gains, node.operands, strict=True)), self.added[node.name]
        if isinstance(node, Select) and (is_zero := self.equal(values[node.condition], NOTHING)) is not None:
            return [(1, node.no if is_zero else node.yes)], NOTHING
        if isinstance(node, Clamp) and all(is_bounded(values[name]) for name in node.operands):
            # The limit may be the signal, as in `fminf(x, 1)`.
            for kept in node.operands if len(node.operands) == 2 else node.operands[:1]:
                ends = [values[end] if end else ANY for end in (node.low, node.high)]
                low, high = values[node.operand]
                if kept == node.operand:
                    passes = (not node.low or ends[0][1] <= low) and (not node.high or high <= ends[1][0])
                else:
                    passes = high <= ends[0][0] if node.low else ends[1][1] <= low
                if passes:
                    return [(1, kept)], NOTHING
        return (), values[node.name]


def either_arm(node: Select, forms: Mapping[str, Affine], order: Mapping[str, int]) -> Affine | None:
    """A form that holds whichever arm is chosen, if they differ only by roundings and constants.

    That is how code rounds by sign, as in `x < 0 ? -(-x >> 4) : x >> 4`. The latest signal on which the arms
    differ is replaced by its own form, until they agree.
    """
    arms: list[dict[str, int | Fraction]] = [{node.yes: 1}, {node.no: 1}]
    rests = [NOTHING, NOTHING]
    for _ in range(_MOST_SUBSTITUTIONS):
        differing = [name for name in arms[0] | arms[1] if arms[0].get(name, 0) != arms[1].get(name, 0)]
        if not differing:
            gains = [(gain, name) for name, gain in arms[0].items() if gain]
            return (gains, hull(rests)) if gains else None
        latest = max(differing, key=order.__getitem__)
        if latest not in forms or not (forms[latest][0] or forms[latest][1][0] == forms[latest][1][1]):
            return None
        for side, arm in enumerate(arms):
            if weight := arm.pop(latest, 0):
                rests[side] = Intervals().sum([1, weight], [rests[side], forms[latest][1]])
                for gain, name in forms[latest][0]:
                    arm[name] = arm.get(name, 0) + weight * gain
    return None
