"""Floating-point arithmetic on constants and signals. A constant is a Python float, of either width."""

import ctypes
import math
from dataclasses import replace
from fractions import Fraction

from bmc.controller.firmware.machine.integers import Integers, term, word
from bmc.controller.firmware.machine.signals import Integer, Number, Signal, Site
from encoders.controller.datapath import Operation, Operator, Relation, Sum
from encoders.controller.formats import FLOAT32, FLOAT64, Float, Format, Overflow, Rounding

FLOATS = {32: FLOAT32, 64: FLOAT64}
_SWAPPED = {"gt": "lt", "ge": "le"}
_OPPOSITE = {"lt": "ge", "le": "gt", "gt": "le", "ge": "lt", "eq": "ne", "ne": "eq"}
_RELATIONS = {"lt": Relation.LESS, "le": Relation.AT_MOST, "eq": Relation.EQUAL}


def narrowed(value: float, layout: Float) -> float:
    return ctypes.c_float(value).value if layout is FLOAT32 else value


class Builder(Integers):
    """Everything that the interpreter computes with."""

    def folded(self, value: float, layout: Float, site: Site, *operands: Number) -> float:
        """A constant result. An infinity that was there before is no new fault."""
        value = narrowed(value, layout)
        test = math.isnan if math.isnan(value) else math.isinf
        if (
            test(value)
            and not any(isinstance(x, float) and test(x) for x in operands)
            and not site.place.is_marked
        ):
            self.fault(1, site, value)
        return value

    def float_sum(self, left: Number, sign: int, right: Number, layout: Float, site: Site) -> Number:
        if not isinstance(left, Signal) and not isinstance(right, Signal):
            return self.folded(left + sign * right, layout, site, left, right)
        if right == 0 or left == 0:
            return left if right == 0 else self.scaled(right, sign, layout, site)
        terms = term(1, self.name(left, layout)), term(sign, self.name(right, layout))
        return self.add(Sum("", layout, terms), site=site)

    def scaled(self, value: Number, gain: float, layout: Float, site: Site) -> Number:
        """Times a finite constant."""
        if not isinstance(value, Signal):
            return self.folded(value * gain, layout, site, value)
        if gain in (0, 1):
            return value if gain else 0.0
        node = Sum("", layout, (term(Fraction(gain), value.name),), checked=False)
        return self.add(node, site=site if abs(gain) > 1 else None)

    def float_product(self, left: Number, right: Number, layout: Float, site: Site) -> Number:
        if not isinstance(left, Signal) and not isinstance(right, Signal):
            return self.folded(left * right, layout, site, left, right)
        for gain, value in ((left, right), (right, left)):
            if isinstance(gain, float) and math.isfinite(gain):
                return self.scaled(value, gain, layout, site)
        return self._float_operation(Operator.PRODUCT, layout, site, left, right)

    def float_quotient(self, left: Number, right: Number, layout: Float, site: Site) -> Number:
        if isinstance(left, Signal) or isinstance(right, Signal):
            return self._float_operation(Operator.QUOTIENT, layout, site, left, right)
        exact = left / right if right else left * math.copysign(math.inf, right)
        return self.folded(exact, layout, site, left, right)

    def fused(self, a: Number, b: Number, c: Number, layout: Float, site: Site) -> Number:
        constants = [x for x in (a, b, c) if isinstance(x, float)]
        if len(constants) < 3:
            return self._float_operation(Operator.MULTIPLY_ADD, layout, site, a, b, c)
        x, y, z = constants
        is_finite = all(map(math.isfinite, constants))
        exact = float(layout.nearest(Fraction(x) * Fraction(y) + Fraction(z))) if is_finite else x * y + z
        return self.folded(exact, layout, site, x, y, z)

    def _float_operation(self, operator: Operator, layout: Float, site: Site, *operands: Number) -> Signal:
        return self.add(
            Operation("", layout, operator, tuple(self.name(x, layout) for x in operands)), site=site
        )

    def to_float(self, value: Number, layout: Float, site: Site) -> Number:
        """From an integer's value, or from the other width."""
        if isinstance(value, Signal):
            can_overflow = value.type is FLOAT64 and layout is FLOAT32
            node = Sum("", layout, (term(1, value.name),), checked=False)
            return self.add(node, site=site if can_overflow else None)
        return self.folded(
            float(layout.nearest(value)) if isinstance(value, int) else value, layout, site, value
        )

    def to_integer(self, value: Number, layout: Format, mode: Rounding, site: Site) -> Integer:
        site = replace(site, allowed=(layout.least, layout.most))
        if isinstance(value, Signal):
            return self.add(Sum("", layout, (term(1, value.name),), mode), layout.least, layout.most, site)
        whole = mode.to_integer(Fraction(value)) if math.isfinite(value) else layout.most + 1
        if not layout.holds(whole, whole):
            self.fault(1, site, value)
        return int(layout.fit(whole, Overflow.WRAP))

    def float_round(self, value: Number, mode: Rounding, layout: Float, site: Site) -> Number:
        """To a whole number. The program asks for it, so the ideal system rounds too."""
        if not isinstance(value, Signal):
            return float(mode.to_integer(Fraction(value))) if math.isfinite(value) else value
        wide, limit = word(layout.precision + 2, True), 2.0**layout.precision
        whole = self.add(Sum("", wide, (term(1, value.name),), mode, checked=False, structural=True))
        is_small = self.both(self.less(-limit, value), self.less(value, limit))
        return self.select(is_small, self.to_float(whole, layout, site), value, layout)

    def magnitude(self, value: Number, layout: Float, site: Site) -> Number:
        negated = self.scaled(value, -1, layout, site)
        return self.select(self.less(value, negated), negated, value, layout) if value else 0.0

    def extreme(self, left: Number, right: Number, is_least: bool, layout: Float) -> Number:
        """`fmin` or `fmax`, which ignore a NaN."""
        left, right = (right, left) if isinstance(left, float) else (left, right)
        is_better = self.float_compare("olt" if is_least else "ogt", left, right, layout)
        if isinstance(left, Signal) and right == (math.inf if is_least else -math.inf):
            return left
        chosen = self.select(is_better, left, right, layout)
        return self.select(self.compare(Relation.EQUAL, right, right), chosen, left, layout)

    def float_compare(self, predicate: str, left: Number, right: Number, layout: Float) -> Integer:
        """With one of LLVM's predicates. Those that start with `u` hold of a NaN."""
        if predicate in ("ord", "uno"):
            ordered = self.both(*(self.compare(Relation.EQUAL, side, side) for side in (left, right)))
            return ordered if predicate == "ord" else self.negation(ordered)
        if predicate[0] == "u":
            return self.negation(self.float_compare("o" + _OPPOSITE[predicate[1:]], left, right, layout))
        if (test := predicate[1:]) == "ne":
            return self.either(*(self.float_compare(each, left, right, layout) for each in ("olt", "ogt")))
        if test in _SWAPPED:
            test, left, right = _SWAPPED[test], right, left
        for limit, value, sign in ((right, left, 1), (left, right, -1)):
            if isinstance(limit, float) and isinstance(value, Signal) and not math.isfinite(limit):
                return (
                    0
                    if math.isnan(limit)
                    else self._with_infinity(test, value, limit, sign * limit > 0, layout)
                )
        return self.compare(_RELATIONS[test], left, right)

    def _with_infinity(
        self, test: str, value: Signal, limit: float, is_outer: bool, layout: Float
    ) -> Integer:
        """In terms of the largest finite float. `is_outer` says that every finite value passes `<`."""
        edge = math.copysign(layout.most, limit)
        inner, outer = (value, edge) if limit > 0 else (edge, value)
        if test == "lt":
            return self.compare(Relation.AT_MOST, inner, outer) if is_outer else 0
        return (
            self.compare(Relation.EQUAL, value, value)
            if test == "le" and is_outer
            else self.less(outer, inner)
        )
