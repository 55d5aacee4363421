"""Integer arithmetic on constants and signals.

A register of N bits holds any integer that equals its bits modulo 2^N. It is wrapped only when something
needs its signed or its unsigned value, so that unsigned arithmetic stays linear for as long as it can.
"""

from dataclasses import replace
from fractions import Fraction
from functools import cache, cached_property
from math import gcd

from bmc.controller.firmware.machine.signals import (
    Hazard,
    Integer,
    Signal,
    Signals,
    Site,
    format_for,
    is_float,
)
from encoders.controller.datapath import Constant, Operation, Operator, Relation, Sum, Term
from encoders.controller.difference import rewired
from encoders.controller.formats import Format, Overflow, Rounding, signed_bits

_MOST_TERMS = 64
_FOLD = {Operator.AND: int.__and__, Operator.OR: int.__or__, Operator.XOR: int.__xor__}


@cache
def word(bits: int, signed: bool) -> Format:
    return Format(bits, 0, signed)


def term(weight: int | Fraction, operand: str) -> Term:
    return Term(Constant.of(weight), operand)


class Integers(Signals):
    def linear(self, *pairs: tuple[int, Integer]) -> Integer:
        """The exact sum of weights times values."""
        terms: dict[Signal | None, int] = {}
        for weight, value in pairs:
            parts: dict[Signal | None, int]
            parts = {None: value} if isinstance(value, int) else value.terms or {value: 1}
            if len(parts) > _MOST_TERMS:  # Copying them into each partial sum would take quadratic time.
                assert isinstance(value, Signal)
                parts = {value: 1}
            if weight == 1 and not terms and not isinstance(value, int):
                terms = dict(parts)
                continue
            for part, factor in parts.items():
                terms[part] = terms.get(part, 0) + weight * factor
                if not terms[part]:
                    del terms[part]
        if len(terms) == 1 and (only := next(iter(terms))) is not None and terms[only] == 1:
            return only
        return self.exact_sum(terms) if len(terms) > (None in terms) else terms.get(None, 0)

    def fitted(
        self, value: Integer, layout: Format, site: Site | None = None, structural: bool = False
    ) -> Integer:
        """Wrapped into a format. With a site, that is a fault."""
        if layout.holds(*self.span(value)):
            return value
        site = site and replace(site, allowed=(layout.least, layout.most))
        is_checked = site is not None and site.hazard is not Hazard.UNSIGNED
        if isinstance(value, int):
            if site and is_checked and not (site.hazard is Hazard.NARROWING and site.place.is_marked):
                self.fault(1, site, value)
            return int(layout.fit(value, Overflow.WRAP))
        if not is_checked and (inner := self._unwrapped(value, layout.bits)):
            return self.fitted(inner, layout, site, structural)
        node = Sum("", layout, (term(1, value.name),), Rounding.FLOOR, checked=False, structural=structural)
        return self.add(node, layout.least, layout.most, site)

    def _unwrapped(self, value: Signal, bits: int) -> Signal | None:
        """The operand of a plain wrap that a wrap to these bits makes needless."""
        node = value.built
        if (
            not isinstance(node, Sum)
            or node.checked
            or node.structural
            or value.terms
            or value.type.bits < bits
        ):
            return None
        operand = self.by_name[node.operands[0]]
        return operand if node.terms[0].coefficient.value == 1 and isinstance(operand.type, Format) else None

    def view(self, value: Integer, bits: int, signed: bool) -> Integer:
        return self.fitted(value, word(bits, signed))

    def whole(self, value: Integer) -> Integer:
        """The same integer, which the ideal system too works out with the program's roundings: an index."""
        if isinstance(value, int):
            return value
        made = self._whole(value)
        if value in self.known:
            self.known = self.known | {made: self.known[value]}
        return made

    @cached_property
    def _wholes(self) -> dict[Signal, Signal]:
        return {}

    def _whole(self, value: Signal) -> Signal:
        node = value.node
        if value in self._wholes or value.is_condition:
            return self._wholes.get(value, value)
        if node is None:
            node = Sum("", value.type, (term(1, value.name),), Rounding.FLOOR, checked=False)
        else:
            inner = (self.by_name[name] for name in node.operands)
            names = {each.name: each.name if is_float(each) else self._whole(each).name for each in inner}
            node = replace(rewired(node, "", names.__getitem__), label="")
        made = self._wholes[value] = self.add(replace(node, structural=True), value.low, value.high)
        self._wholes[made] = made
        return made

    def product(self, left: Integer, right: Integer) -> Integer:
        if isinstance(left, int):
            return self.linear((left, right))
        if isinstance(right, int):
            return self.linear((right, left))
        corners = [a * b for a in (left.low, left.high) for b in (right.low, right.high)]
        return self._operation(Operator.PRODUCT, left, right, min(corners), max(corners))

    def divided(self, value: Integer, divisor: int, mode: Rounding, structural: bool = False) -> Integer:
        """By a constant other than zero; it is negative only if the rounding is toward zero."""
        if divisor < 0:
            value, divisor = self.linear((-1, value)), -divisor
        if isinstance(value, int) or divisor == 1:
            return int(mode.divide(value, divisor)) if isinstance(value, int) else value
        low, high = (int(mode.divide(end, divisor)) for end in (value.low, value.high))
        terms, mode = (term(Fraction(1, divisor), value.name),), Rounding.FLOOR if value.low >= 0 else mode
        return self.add(
            Sum("", format_for(low, high), terms, mode, checked=False, structural=structural), low, high
        )

    def quotient(self, left: Integer, right: Integer) -> Integer:
        """Toward zero. A divisor of zero is taken to be 1."""
        if isinstance(right, int):
            return self.divided(left, right or 1, Rounding.ZERO)
        low, high = (left, left) if isinstance(left, int) else (left.low, left.high)
        low, high = (min(low, -high), max(high, -low)) if right.low < 0 else (min(low, 0), max(high, 0))
        return self._operation(Operator.QUOTIENT, left, right, low, high, Rounding.ZERO)

    def remainder(self, left: Integer, right: Integer) -> Integer:
        """With the sign of the dividend. A divisor of zero is taken to be 1."""
        if isinstance(left, int) and isinstance(right, int):
            return left - (right or 1) * int(Fraction(left, right or 1))
        low, high = (left, left) if isinstance(left, int) else (left.low, left.high)
        most = max(abs(right) if isinstance(right, int) else max(-right.low, right.high), 1) - 1
        return self._operation(
            Operator.REMAINDER, left, right, max(min(low, 0), -most), min(max(high, 0), most)
        )

    def shifted(self, value: Integer, count: Integer, bits: int, left: bool) -> Integer:
        """Exact if to the left, and rounded down if to the right. A bad count is the nearest good one."""
        if isinstance(count, int):
            power = 1 << max(0, min(bits - 1, count))
            return self.linear((power, value)) if left else self.divided(value, power, Rounding.FLOOR)
        shifted = self.shifted(value, min(count.high, bits - 1), bits, left)
        for each in reversed(range(max(count.low, 0), min(count.high, bits - 1))):
            chosen = self.select(self.less(count, each + 1), self.shifted(value, each, bits, left), shifted)
            assert not isinstance(chosen, float)
            shifted = chosen
        return shifted

    def bitwise(self, operator: Operator, left: Integer, right: Integer) -> Integer:
        if isinstance(left, int):
            if isinstance(right, int):
                return _FOLD[operator](left, right)
            left, right = right, left
        assert isinstance(left, Signal)
        if left.is_condition and (right.is_condition if isinstance(right, Signal) else right in (0, 1)):
            if operator is Operator.XOR:
                return self.choose(right, self.negation(left), left)
            return (self.both if operator is Operator.AND else self.either)(left, right)
        if isinstance(right, int):
            if operator is Operator.AND and (masked := self._masked(left, right)) is not None:
                return masked
            if right in (0, -1) and (operator is Operator.XOR or not right):
                return self.linear((-1 if right else 1, left), (1, right))
        if operator is not Operator.AND and (_apart(left, right) or _apart(right, left)):
            return self.linear((1, left), (1, right))
        spans = [(side, side) if isinstance(side, int) else (side.low, side.high) for side in (left, right)]
        top = 1 << max(signed_bits(*span) for span in spans) - 1
        natural = [high for low, high in spans if low >= 0]
        if operator is Operator.AND and natural:
            return self._operation(operator, left, right, 0, min(natural))
        return self._operation(operator, left, right, 0 if len(natural) == 2 else -top, top - 1)

    def _masked(self, value: Signal, mask: int) -> Integer | None:
        """A mask of one run of ones is a shift and a wrap."""
        lowest = mask & -mask
        if not mask or (above := mask // lowest + 1) & above - 1:
            return None if mask else 0
        kept = self.divided(value, lowest, Rounding.FLOOR, structural=True)
        if above:
            kept = self.fitted(kept, word(above.bit_length() - 1, False), structural=True)
        return self.linear((lowest, kept))

    def at(self, relation: Relation, offset: Integer, constant: int) -> Integer:
        """Whether an offset is equal to, or less than, a constant; in terms of the index that it scales."""
        parts = dict(offset.terms or {}) if isinstance(offset, Signal) else {}
        rest = constant - parts.pop(None, 0)
        if len(parts) == 1:
            ((index, scale),) = parts.items()
            if index is not None and scale > 0 and not rest % scale:
                return self.compare(relation, index, rest // scale)
        return self.compare(relation, offset, constant)

    def _operation(
        self,
        operator: Operator,
        left: Integer,
        right: Integer,
        low: int,
        high: int,
        mode: Rounding = Rounding.FLOOR,
    ) -> Signal:
        arguments = self.name(left), self.name(right)
        return self.add(
            Operation("", format_for(low, high), operator, arguments, mode, checked=False), low, high
        )


def _apart(upper: Integer, lower: Integer) -> bool:
    """Whether every bit that `lower` can have lies below every bit that `upper` can have."""
    factor = upper if isinstance(upper, int) else gcd(*(upper.terms or {None: 1}).values())
    low, high = (lower, lower) if isinstance(lower, int) else (lower.low, lower.high)
    return low >= 0 and high < factor & -factor
