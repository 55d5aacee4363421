"""Build a datapath's nodes: each only once, with constants folded and a static range for every integer."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import StrEnum
from fractions import Fraction
from typing import TypeAlias

from bmc.controller.firmware.ir.places import Place
from bmc.controller.firmware.ir.types import Unsupported
from encoders.controller.datapath import (
    Clamp,
    Compare,
    Constant,
    Fault,
    Literal,
    Node,
    Operation,
    Operator,
    Relation,
    Select,
    Sum,
    Term,
)
from encoders.controller.formats import FLOAT64, TRUTH, Float, Format, signed_bits

MAX_BUILT = 100_000
"""Nodes, counting those that nothing uses in the end."""
ONE = "%0"
"""The literal 1, which is built first."""


class Hazard(StrEnum):
    """What can go wrong at a place, in the words of a report."""

    SIGNED = "signed overflow"
    NARROWING = "a narrowing conversion changes the value"
    CONSTANT = "a constant overflows"
    INFINITE = "a float becomes infinite or NaN"
    CONVERSION = "a float does not fit the integer that it is converted to"
    DIVISION = "division by zero"
    SHIFT = "a shift count is out of range"
    INDEX = "an index is out of range"
    ASSERTION = "an assertion fails"
    UNSET = "a variable is read before it is set"
    LOOP = "a loop runs longer than it was unrolled"
    UNSIGNED = "a narrowing to unsigned"

    @property
    def category(self) -> str:
        """The property that it violates; or `limit`, if only the model ends there."""
        return {Hazard.ASSERTION: "assertion", Hazard.UNSET: "limit", Hazard.LOOP: "limit"}.get(
            self, "overflow"
        )

    @property
    def has_result(self) -> bool:
        """Whether every processor goes on from it in the same way."""
        return self in (Hazard.SIGNED, Hazard.NARROWING, Hazard.CONSTANT, Hazard.INFINITE, Hazard.UNSIGNED)


@dataclass(frozen=True)
class Site:
    hazard: Hazard
    place: Place
    detail: str = ""
    """The text of an assertion, or the name of a variable."""
    allowed: tuple[int, int] | None = None
    in_init: bool = False


@dataclass(eq=False)
class Signal:
    """An input, a delay or a node. An integer is a mathematical one, between `low` and `high`."""

    name: str
    type: Format | Float
    low: int = 0
    high: int = 1
    built: Node | None = None
    terms: "dict[Signal | None, int] | None" = field(default=None, repr=False)
    """If it is an exact sum, its weights. `None` stands for 1."""
    opposite: "Signal | None" = field(default=None, repr=False)
    """Of a condition, once its negation is built."""

    @property
    def node(self) -> Node | None:
        """An exact sum's is made only when it is asked for: most partial sums never are."""
        if self.built is None and self.terms is not None:
            pairs = sorted((part.name if part else ONE, weight) for part, weight in self.terms.items())
            terms = tuple(Term(Constant.of(weight), name) for name, weight in pairs)
            self.built = Sum(self.name, self.type, terms, checked=False)
        return self.built

    @property
    def is_condition(self) -> bool:
        return self.type is TRUTH and self.built is not None


Integer: TypeAlias = int | Signal
Number: TypeAlias = int | float | Signal
Spans: TypeAlias = dict[Signal, tuple[int, int]]


def format_for(low: int, high: int) -> Format:
    return Format(max(2, signed_bits(low, high)), 0)


def is_float(value: object) -> bool:
    return isinstance(value, float) or (isinstance(value, Signal) and isinstance(value.type, Float))


class Signals:
    """A condition is 0, 1 or a signal of type `TRUTH`."""

    def __init__(self) -> None:
        self.by_name: dict[str, Signal] = {}
        self.sites: dict[str, Site] = {}
        self.met: set[Signal] = set()
        """The nodes with a site that this sample has asked for."""
        self.known: Spans = {}
        """What the branches that led here say of integers. It is never part of a signal's own range."""
        self.guard: Callable[[], Integer] = lambda: 1
        """The condition of being here."""
        self.happened: Callable[[Site, Number], None] = lambda site, value: None
        """Told of each fault that is certain once this place is reached, with the value at fault."""
        self._built: dict[object, Signal] = {}
        self.name(1)

    def _next_name(self) -> str:
        if len(self._built) >= MAX_BUILT:
            raise Unsupported(f"unrolling the step builds more than the limit of {MAX_BUILT:,} operations")
        return f"%{len(self._built)}"

    def exact_sum(self, terms: "dict[Signal | None, int]") -> Signal:
        if (found := self._built.get(key := frozenset(terms.items()))) is None:
            low = high = 0
            for part, weight in terms.items():
                least, most = (weight * part.low, weight * part.high) if part else (weight, weight)
                low, high = (low + least, high + most) if weight > 0 else (low + most, high + least)
            found = Signal(self._next_name(), format_for(low, high), low, high, terms=terms)
            self._built[key] = self.by_name[found.name] = found
        return found

    def source(self, name: str, layout: Format | Float, low: int = 0, high: int = 0) -> Signal:
        """An input or a delay."""
        while name in self.by_name:
            name += "'"
        self.by_name[name] = Signal(name, layout, low, high)
        return self.by_name[name]

    def add(self, node: Node, low: int = 0, high: int = 1, site: Site | None = None) -> Signal:
        """The node has no name yet. With a site it is checked, on the present path."""
        if site is not None and site.hazard is not Hazard.UNSIGNED and not isinstance(node, Fault):
            is_intended = site.place.is_marked and site.hazard in (Hazard.NARROWING, Hazard.INFINITE)
            guard = self.guard()
            node = replace(
                node, checked=not is_intended, when=guard.name if isinstance(guard, Signal) else None
            )
        if (found := self._built.get(node)) is None:
            named = replace(node, name=self._next_name(), label=str(site.place) if site else "")
            assert isinstance(node.type, Format | Float)
            found = self._built[node] = self.by_name[named.name] = Signal(
                named.name, node.type, low, high, named
            )
            if site is not None:
                self.sites[named.name] = site
        if site is not None:
            self.met.add(found)
        return found

    def name(self, value: Number, layout: Format | Float | None = None) -> str:
        """Of a signal, or of a literal. A float's literal needs its type."""
        if isinstance(value, Signal):
            return value.name
        if isinstance(value, int):
            kind = TRUTH if layout is TRUTH else format_for(value, value)
            return self.add(Literal("", kind, Constant.of(value), checked=False), value, value).name
        layout = layout or FLOAT64
        if math.isfinite(value):
            return self.add(Literal("", layout, Constant.of(Fraction(value)), checked=False)).name
        sign = 0.0 if math.isnan(value) else math.copysign(1.0, value)
        arguments = self.name(sign, layout), self.name(0.0, layout)
        return self.add(Operation("", layout, Operator.QUOTIENT, arguments, checked=False)).name

    def span(self, value: Integer) -> tuple[int, int]:
        """On the present path."""
        return (value, value) if isinstance(value, int) else self.known.get(value, (value.low, value.high))

    def fault(self, condition: Integer, site: Site, value: Number = 0) -> None:
        if condition == 1:
            self.happened(site, value)
        if condition != 0 and (reached := self.both(self.guard(), condition)) != 0:
            # The label keeps apart the faults that two places have under one condition.
            label = f"{site.hazard} {site.place} {site.place.column}"
            self.add(
                Fault("", TRUTH, self.name(reached, TRUTH), site.hazard.category, label=label), site=site
            )

    def require(self, value: Integer, low: int, high: int, site: Site) -> None:
        least, most = self.span(value)
        below = self.less(value, low) if least < low else 0
        above = self.less(high, value) if most > high else 0
        self.fault(self.either(below, above), replace(site, allowed=(low, high)), value)

    def less(self, left: Number, right: Number) -> Integer:
        return self.compare(Relation.LESS, left, right)

    def compare(self, relation: Relation, left: Number, right: Number) -> Integer:
        """Static ranges decide nothing here: the ideal system shares the comparison, but not the ranges."""
        if not isinstance(left, Signal) and not isinstance(right, Signal):
            holds = {"<": left < right, "<=": left <= right, "==": left == right, "!=": left != right}
            return int(holds[relation])
        for condition, flipped in ((left, False), (right, True)):
            if isinstance(condition, Signal) and condition.is_condition:
                cases = [(left, bit) if flipped else (bit, right) for bit in (1, 0)]
                return self.choose(condition, *(self.compare(relation, *case) for case in cases))
        if relation is Relation.UNEQUAL:
            return self.negation(self.compare(Relation.EQUAL, left, right))
        if relation is Relation.AT_MOST and not is_float(left):
            return self.negation(self.less(right, left))
        if left is right and not is_float(left):
            return int(relation is Relation.EQUAL)
        layout = next(side.type for side in (left, right) if isinstance(side, Signal))
        return self.add(Compare("", TRUTH, relation, self.name(left, layout), self.name(right, layout)))

    def negation(self, condition: Integer) -> Integer:
        if isinstance(condition, int):
            return 1 - condition
        if condition.opposite is None:
            condition.opposite = self._logic(Operator.XOR, condition, 1)
            condition.opposite.opposite = condition
        return condition.opposite

    def both(self, left: Integer, right: Integer) -> Integer:
        return self._connect(Operator.AND, 0, left, right)

    def either(self, left: Integer, right: Integer) -> Integer:
        return self._connect(Operator.OR, 1, left, right)

    def _connect(self, operator: Operator, decisive: int, left: Integer, right: Integer) -> Integer:
        if isinstance(left, int):
            return decisive if left == decisive else right
        if isinstance(right, int) or left is right:
            return decisive if right == decisive else left
        return decisive if left.opposite is right else self._logic(operator, left, right)

    def _logic(self, operator: Operator, left: Signal, right: Integer) -> Signal:
        return self.add(Operation("", TRUTH, operator, (left.name, self.name(right, TRUTH)), checked=False))

    def choose(self, condition: Integer, yes: Integer, no: Integer) -> Integer:
        """Between conditions."""
        if isinstance(yes, int):
            return self.either(condition, no) if yes else self.both(self.negation(condition), no)
        if isinstance(no, int):
            return self.choose(self.negation(condition), no, yes)
        return self.either(self.both(condition, yes), self.both(self.negation(condition), no))

    def select(self, condition: Integer, yes: Number, no: Number, layout: Float | None = None) -> Number:
        """Floats need their `layout`. What takes the lesser or the greater of two values becomes a clamp."""
        if isinstance(condition, int) or yes == no:
            return yes if condition else no
        are_truths = all(
            side.is_condition if isinstance(side, Signal) else side in (0, 1) for side in (yes, no)
        )
        if are_truths and not isinstance(yes, float) and not isinstance(no, float):
            return self.choose(condition, yes, no)
        if isinstance(condition.opposite, Signal) and isinstance(condition.opposite.node, Compare):
            condition, yes, no = condition.opposite, no, yes
        arms = [side.built if isinstance(side, Signal) else None for side in (yes, no)]
        for index, arm in enumerate(arms):
            if isinstance(arm, Select) and arm.condition == condition.name:
                inner = self._value(arm.no if index else arm.yes)
                return self.select(condition, *((yes, inner) if index else (inner, no)), layout)
        if isinstance(condition.node, Compare) and (clamp := self._clamp(condition.node, yes, no, layout)):
            return clamp
        low, high = min(_ends(yes)[0], _ends(no)[0]), max(_ends(yes)[1], _ends(no)[1])
        names = condition.name, self.name(yes, layout), self.name(no, layout)
        return self.add(Select("", layout or format_for(low, high), *names), low, high)

    def _value(self, name: str) -> Number:
        """The inverse of `name`."""
        if not isinstance(node := self.by_name[name].node, Literal):
            return self.by_name[name]
        return float(node.constant.value) if isinstance(node.type, Float) else int(node.constant.value)

    def _clamp(self, test: Compare, yes: Number, no: Number, layout: Float | None) -> Signal | None:
        chosen, other = self.name(yes, layout), self.name(no, layout)
        if test.relation is Relation.EQUAL or chosen not in test.operands:
            return None
        is_upper, tested = chosen == test.left, test.right if chosen == test.left else test.left
        limits = [None, chosen] if is_upper else [chosen, None]
        inner = no.built if isinstance(no, Signal) else None
        if other == tested:
            # The two orders differ only for a NaN, and the analyses like the limit to be the constant.
            if layout is None and isinstance(no, int):
                tested, limits = chosen, [None, other] if is_upper else [other, None]
        elif (
            isinstance(inner, Clamp) and inner.operand == tested and (inner.low, inner.high)[is_upper] is None
        ):
            limits[not is_upper] = (inner.low, inner.high)[not is_upper]
            ends = [self.by_name[str(name)].node for name in limits]
            values = [end.constant.value for end in ends if isinstance(end, Literal)]
            if len(values) < 2 or values[0] > values[1]:
                return None
        else:
            return None
        pick = min if is_upper else max
        low, high = (pick(pair) for pair in zip(_ends(yes), _ends(no), strict=True))
        return self.add(Clamp("", layout or format_for(low, high), tested, *limits), low, high)

    def implied(self, condition: Signal) -> Spans:
        """`known`, with what a condition adds to it."""
        holds = isinstance(condition.node, Compare)
        test = condition.node if holds or condition.opposite is None else condition.opposite.node
        if not isinstance(test, Compare) or test.relation is not Relation.LESS:
            return self.known
        lesser, greater = (self.by_name[name] for name in test.operands[:: 1 if holds else -1])
        if is_float(lesser):
            return self.known
        (a, b), (c, d) = self.span(lesser), self.span(greater)
        found = {lesser: (a, max(a, min(b, d - holds))), greater: (min(d, max(c, a + holds)), d)}
        return self.known | {key: span for key, span in found.items() if not isinstance(key.built, Literal)}


def _ends(value: Number) -> tuple[int, int]:
    if isinstance(value, Signal):
        return value.low, value.high
    return (value, value) if isinstance(value, int) else (0, 1)
