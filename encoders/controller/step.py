"""The meaning of a datapath: one sample, written once over a domain of values.

A domain supplies a few primitives. With exact numbers `step` is the simulator; with arrays it runs many
inputs at once; with intervals or affine forms it bounds them all; with solver terms it writes the formula.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, Generic, TypeAlias, TypeVar

from encoders.controller.datapath import (
    MAX_SHIFT,
    Accumulation,
    Clamp,
    Compare,
    Datapath,
    Fault,
    Literal,
    Node,
    Operation,
    Operator,
    Relation,
    Select,
    Sum,
    held,
)
from encoders.controller.formats import TRUTH, Exact, Float, Format, Overflow, Rounding, Scaling

V = TypeVar("V")
Flag: TypeAlias = Any
"""A domain's truth value. Every domain also takes Python's `True` and `False`."""
Weights: TypeAlias = Sequence[int | Fraction]
_ON_BITS = (Operator.AND, Operator.OR, Operator.XOR)


class Domain(ABC, Generic[V]):
    """A primitive is exact unless it says that it rounds. The abstract ones suffice for sums in formats."""

    node: Node
    """The one being computed."""
    are_words = False
    """Whether all its operands are integers."""

    @abstractmethod
    def constant(self, value: int | Fraction) -> V: ...

    @abstractmethod
    def sum(self, weights: Weights, values: Sequence[V]) -> V: ...

    @abstractmethod
    def round(self, value: V, scaling: Scaling) -> V: ...

    @abstractmethod
    def fit(self, word: V, layout: Format, overflow: Overflow) -> tuple[V, Flag]:
        """An integer, wrapped or saturated; and whether that changed it."""

    def to_float(self, value: V, layout: Float) -> tuple[V, Flag]:
        """The nearest float; and whether it is infinite or NaN."""
        raise NotImplementedError

    def rescaled(self, value: V, layout: Float) -> tuple[V, Flag]:
        """The same, of a value whose significand fits: only the range of the exponent can change it."""
        return self.to_float(value, layout)

    def product(self, left: V, right: V) -> V:
        raise NotImplementedError

    def quotient(self, left: V, right: V) -> V:
        """The divisor may be zero only if the result goes to `to_float`."""
        raise NotImplementedError

    def divide(self, left: V, right: V, mode: Rounding) -> V:
        """The quotient, rounded to an integer. The divisor is not zero."""
        return self.round(self.quotient(left, right), Scaling(1, 1, mode, False))

    def remainder(self, left: V, right: V) -> V:
        return self.sum((1, -1), (left, self.product(self.divide(left, right, Rounding.ZERO), right)))

    def power_of_two(self, count: V) -> V:
        """With the count rounded down, and kept from 0 to `MAX_SHIFT`."""
        power = self.constant(1)
        for bits in range(1, MAX_SHIFT + 1):
            if (fewer := self.less(count, self.constant(bits))) is True:
                break
            power = self.select(fewer, power, self.constant(1 << bits))
        return power

    def bitwise(self, operator: Operator, left: V, right: V) -> V:
        raise NotImplementedError

    def less(self, left: V, right: V) -> Flag:
        raise NotImplementedError

    def equal(self, left: V, right: V) -> Flag:
        raise NotImplementedError

    def select(self, condition: Flag, yes: V, no: V) -> V:
        raise NotImplementedError

    def clamp(self, value: V, low: V | None, high: V | None) -> V:
        capped = value if high is None else self.select(self.less(high, value), high, value)
        return capped if low is None else self.select(self.less(value, low), low, capped)

    @abstractmethod
    def either(self, left: Flag, right: Flag) -> Flag: ...

    @abstractmethod
    def negation(self, condition: Flag) -> Flag: ...

    def both(self, left: Flag, right: Flag) -> Flag:
        return self.negation(self.either(self.negation(left), self.negation(right)))

    def stored(self, value: V) -> V:
        """Sees each node's value before later nodes do. A domain may narrow it, or name it."""
        return value


@dataclass
class Step(Generic[V]):
    values: dict[str, V]
    """Every input, delay and node."""
    totals: dict[str, V]
    """Of each sum in a format: its accumulator, were that unlimited."""
    unlimited: dict[str, V]
    """Of each sum and operation that rounds: what it would hold, were no range limited."""
    lost: dict[str, Flag]
    """Of the same nodes: whether it overflowed, intended or not."""
    faults: dict[str, Flag]
    """In order, each `Fault` and each checked node that can overflow: whether it is at fault."""
    following: tuple[V, ...] = ()


def step(datapath: Datapath, domain: Domain[V], state: Sequence[V], inputs: Sequence[V]) -> Step[V]:
    values = dict(zip(datapath.state_names, state, strict=True))
    values.update(zip([entry.name for entry in datapath.inputs], inputs, strict=True))
    result: Step[V] = Step(values, {}, {}, {}, {})
    evaluator = _Evaluator(datapath, domain, result)
    for node, are_words in zip(datapath.nodes, datapath.on_words, strict=True):
        domain.node, domain.are_words = node, are_words
        values[node.name] = domain.stored(evaluator.value(node))
    result.following = tuple(map(values.__getitem__, datapath.sources))
    return result


class _Evaluator(Generic[V]):
    def __init__(self, datapath: Datapath, domain: Domain[V], result: Step[V]) -> None:
        self._datapath, self._domain, self._result = datapath, domain, result
        self._values = result.values
        self._flags: dict[str, Flag] = {}

    def value(self, node: Node) -> V:
        domain = self._domain
        match node:
            case Sum():
                return self._sum(node)
            case Literal():
                return domain.constant(held(node.constant.value, node.type))
            case Clamp():
                low, high = (
                    None if end is None else self._aligned(end, node) for end in (node.low, node.high)
                )
                return domain.clamp(self._aligned(node.operand, node), low, high)
            case Select():
                yes, no = self._aligned(node.yes, node), self._aligned(node.no, node)
                return domain.select(self._holds(node.condition), yes, no)
            case Compare():
                return self._condition(node, self._compare(node))
            case Operation():
                return self._on_bits(node) if node.operator in _ON_BITS else self._arithmetic(node)
            case Fault():
                self._result.faults[node.name] = fault = self._guarded(node, self._holds(node.condition))
                return self._condition(node, fault)
        raise TypeError(f"{node.name} is no kind of node")

    def _sum(self, node: Sum) -> V:
        domain, plan, layout = self._domain, self._datapath.accumulations[node.name], node.type
        operands = list(map(self._values.__getitem__, node.operands))
        if isinstance(layout, Exact):
            return domain.sum(plan.gains, operands)
        if isinstance(layout, Float):
            return self._float_sum(node, layout, plan, operands)
        if (weights := plan.weights) is None:
            pairs = list(zip(operands, plan.products, strict=True))
            weights = tuple(p.numerator if p.is_exact else 1 for _, p in pairs)
            operands = [x if p.is_exact else domain.round(x, p) for x, p in pairs]
        self._result.totals[node.name] = total = domain.sum(weights, operands)
        unlimited = rounded = self._rounded(total, plan.store)
        lost: Flag = False
        if node.register is not None:
            if node.saturates_partial_sums:
                kept, lost = self._saturating_sum(node.register, weights, operands)
            else:
                kept, lost = domain.fit(total, node.register, Overflow.WRAP)
            if lost is not False:
                rounded = self._rounded(kept, replace(plan.store, grain=1))
        word, outside = domain.fit(rounded, layout, node.overflow)
        return self._recorded(node, word, unlimited, domain.either(lost, outside))

    def _saturating_sum(self, register: Format, weights: Weights, operands: Sequence[V]) -> tuple[V, Flag]:
        domain = self._domain
        kept, lost = domain.constant(0), False
        for weight, operand in zip(weights, operands, strict=True):
            product, large = domain.fit(domain.sum((weight,), (operand,)), register, Overflow.SATURATE)
            kept, full = domain.fit(domain.sum((1, 1), (kept, product)), register, Overflow.SATURATE)
            lost = domain.either(lost, domain.either(large, full))
        return kept, lost

    def _float_sum(self, node: Sum, layout: Float, plan: Accumulation, operands: Sequence[V]) -> V:
        domain, types = self._domain, self._datapath.types
        total, lost = domain.constant(0), False
        unlimited = total
        for index, (gain, operand, name) in enumerate(zip(plan.gains, operands, node.operands, strict=True)):
            is_wire = gain in (1, -1) and types[name] == layout
            if not is_wire and not (node.fused and index):
                unlimited = domain.sum((gain,), (operand,))
                rounded = domain.rescaled if plan.lossless[index] else domain.to_float
                (operand, infinite), gain = rounded(unlimited, layout), Fraction(1)
                lost = domain.either(lost, infinite)
            if index:
                unlimited = domain.sum((1, gain), (total, operand))
                total, infinite = domain.to_float(unlimited, layout)
                lost = domain.either(lost, infinite)
            else:
                total = operand if gain == 1 else domain.sum((gain,), (operand,))
        return self._recorded(node, total, unlimited, lost)

    def _arithmetic(self, node: Operation) -> V:
        domain, operator, layout = self._domain, node.operator, node.type
        types = [self._datapath.types[name] for name in node.arguments]
        left, right, *addend = (self._values[name] for name in node.arguments)
        whole, by_zero = domain.are_words, False
        gain, other = types[0].step / layout.step, types[1].step
        if operator in (Operator.SHIFT_LEFT, Operator.SHIFT_RIGHT):
            right, other = domain.power_of_two(right), Fraction(1)
        elif operator in (Operator.QUOTIENT, Operator.REMAINDER):
            by_zero = domain.equal(right, domain.constant(0))
            if not isinstance(layout, Float) or operator is Operator.REMAINDER:
                right = domain.select(by_zero, domain.constant(1), right)
        if operator is Operator.REMAINDER:
            exact, gain = domain.remainder(left, right), Fraction(1)
        elif operator in (Operator.QUOTIENT, Operator.SHIFT_RIGHT):
            ratio, gain = gain / other, Fraction(1)
            left, right = self._times(left, ratio.numerator), self._times(right, ratio.denominator)
            whole = isinstance(layout, Format)
            exact = domain.divide(left, right, node.rounding) if whole else domain.quotient(left, right)
        else:
            exact, gain = domain.product(left, right), gain * other
            if addend:
                second = types[2].step / layout.step
                finer = min(gain, second)
                exact, gain = domain.sum((int(gain / finer), int(second / finer)), (exact, *addend)), finer
        if isinstance(layout, Format):
            unlimited = self._rounded(exact, Scaling.by(gain, node.rounding, whole))
            value, lost = domain.fit(unlimited, layout, node.overflow)
        else:
            unlimited = self._times(exact, gain)
            value, lost = (
                (unlimited, False) if isinstance(layout, Exact) else domain.to_float(unlimited, layout)
            )
        return self._recorded(node, value, unlimited, domain.either(by_zero, lost))

    def _on_bits(self, node: Operation) -> V:
        domain, types = self._domain, self._datapath.types
        if node.type == TRUTH and all(types[name] == TRUTH for name in node.arguments):
            a, b = map(self._holds, node.arguments)
            if node.operator is Operator.XOR:
                return self._condition(
                    node, domain.both(domain.either(a, b), domain.negation(domain.both(a, b)))
                )
            return self._condition(
                node, (domain.both if node.operator is Operator.AND else domain.either)(a, b)
            )
        # In the ideal system an operand may have a fraction, which has no bits.
        left, right = (
            self._rounded(self._values[name], Scaling(1, 1, Rounding.FLOOR, isinstance(types[name], Format)))
            for name in node.arguments
        )
        assert isinstance(node.type, Format)
        unlimited = domain.bitwise(node.operator, left, right)
        word, lost = domain.fit(unlimited, node.type, node.overflow)
        return self._recorded(node, word, unlimited, lost)

    def _compare(self, node: Compare) -> Flag:
        domain, types = self._domain, [self._datapath.types[name] for name in node.operands]
        ratio = types[0].step / types[1].step
        left = self._times(self._values[node.left], ratio.numerator)
        right = self._times(self._values[node.right], ratio.denominator)
        if node.relation is Relation.LESS:
            return domain.less(left, right)
        if node.relation is not Relation.AT_MOST:
            equal = domain.equal(left, right)
            return equal if node.relation is Relation.EQUAL else domain.negation(equal)
        if any(isinstance(layout, Float) for layout in types):
            return domain.either(domain.less(left, right), domain.equal(left, right))
        return domain.negation(domain.less(right, left))

    def _rounded(self, value: V, scaling: Scaling) -> V:
        return (
            self._times(value, scaling.numerator) if scaling.is_exact else self._domain.round(value, scaling)
        )

    def _times(self, value: V, gain: int | Fraction) -> V:
        if gain == 1:
            return value
        return self._domain.sum((gain.numerator if gain.denominator == 1 else gain,), (value,))

    def _aligned(self, name: str, node: Node) -> V:
        """A signal in a node's units."""
        bits = node.type.frac_bits - self._datapath.types[name].frac_bits
        return self._times(self._values[name], Fraction(2) ** bits) if bits else self._values[name]

    def _holds(self, name: str) -> Flag:
        if name not in self._flags:
            domain = self._domain
            self._flags[name] = domain.negation(domain.equal(self._values[name], domain.constant(0)))
        return self._flags[name]

    def _condition(self, node: Node, flag: Flag) -> V:
        self._flags[node.name] = flag
        return self._domain.select(flag, self._domain.constant(1), self._domain.constant(0))

    def _guarded(self, node: Node, flag: Flag) -> Flag:
        return flag if node.when is None else self._domain.both(self._holds(node.when), flag)

    def _recorded(self, node: Node, value: V, unlimited: V, lost: Flag) -> V:
        result = self._result
        result.unlimited[node.name], result.lost[node.name] = unlimited, lost
        if node.checked:
            result.faults[node.name] = self._guarded(node, lost)
        return value
