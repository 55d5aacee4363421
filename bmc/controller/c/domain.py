"""C as a domain of `step`: running one sample on it writes the statements of that sample.

Every integer carries its range over all inputs and states that the formats hold. The range chooses its type,
and drops the checks that cannot fail. It assumes nothing of `input_range`, so the code equals the simulator
for an input beyond that too.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import TypeAlias

from bmc.controller.c.expressions import (
    FLOATS,
    WIDE,
    Body,
    Expression,
    Paragraph,
    holding,
    identifier,
    literal,
    type_of,
    widest,
)
from bmc.controller.c.sums import Product, Total, float_sum, in_pieces, integer_sum, suffix
from bmc.controller.explain.numbers import brief
from bmc.output import c_comment
from encoders.controller.datapath import Constant, Literal, Node, Sum
from encoders.controller.domains.intervals import Intervals, contains, hull, span_of
from encoders.controller.formats import TRUTH, Float, Format, Overflow, Scaling
from encoders.controller.step import Domain, Weights

Value: TypeAlias = Expression | Total


@dataclass
class Condition:
    alternatives: tuple[str, ...]
    """It holds if any of these does."""

    @property
    def text(self) -> str:
        if len(self.alternatives) == 1:
            return self.alternatives[0]
        return " || ".join(f"({each})" if "&&" in each else each for each in self.alternatives)

    @property
    def operand(self) -> str:
        return self.text if len(self.alternatives) == 1 else f"({self.text})"


Flag: TypeAlias = Condition | bool


class Statements(Domain[Value]):
    """It has what the nodes of a script need: sums, clamps, comparisons and selections."""

    def __init__(self, body: Body) -> None:
        self.body = body
        self.paragraphs: dict[str, Paragraph] = {}
        """By node."""
        self._intervals = Intervals()
        self._name, self._remarks = "", dict[str, str]()

    @property
    def node(self) -> Node:
        return self._node

    @node.setter
    def node(self, node: Node) -> None:
        self._node = self._intervals.node = node
        self._name = identifier(node.name)
        terms = node.terms if isinstance(node, Sum) else ()
        self._remarks = {t.operand: _remark(t.coefficient) for t in terms if t.coefficient.name}
        heading = c_comment(f"{node.name}, in {node.type}") if isinstance(node, Sum) else ""
        is_apart = heading or not self.body.paragraphs
        self.paragraphs[node.name] = self.body.begin(heading) if is_apart else self.body.paragraphs[-1]

    def constant(self, value: int | Fraction) -> Value:
        if isinstance(self.node.type, Float):
            kind = type_of(self.node.type)
            return Expression(literal(value, kind), kind, is_plain=True)
        self.body.arithmetic((int(value), int(value)))
        return Expression.constant(int(value))

    def sum(self, weights: Weights, values: Sequence[Value]) -> Value:
        pairs = list(zip(map(Fraction, weights), values, strict=True))
        if isinstance(self.node.type, Float):
            return self._float_sum(pairs)
        products: list[Product] = []
        units: list[Fraction] = []
        for weight, value in pairs:
            if isinstance(value, Total) and weight == 1 and len(value.products) == 1 and not value.written:
                products.append(value.products[0])
                units.append(value.unit)
            elif weight:
                operand, unit = self._integer(value)
                products.append(Product(weight, operand, remark=self._remarks.get(operand.signal, "")))
                units.append(unit)
        finest = min(units, default=Fraction(1))
        scaled = zip(products, units, strict=True)
        return Total([p if u == finest else replace(p, gain=p.gain * u / finest) for p, u in scaled], finest)

    def _float_sum(self, pairs: Sequence[tuple[Fraction, Value]]) -> Total:
        """`step` adds one term at a time: a product that it has rounded, or a signal times a gain."""
        products: list[Product] = []
        for gain, value in pairs:
            if isinstance(value, Total):
                products += value.products
            else:
                remark = self._remarks.get(value.signal, "")
                products.append(Product(gain, value, fused=bool(products), remark=remark))
        return Total(products)

    def to_float(self, value: Value, layout: Float) -> tuple[Value, Flag]:
        """An infinity or a NaN stays one to the end of its sum, so only the node's value is tested."""
        return value, Condition((f"!isfinite({self._name})",))

    def round(self, value: Value, scaling: Scaling) -> Value:
        products = value.products if isinstance(value, Total) and value.unit == 1 else ()
        if pieces := in_pieces(self.body, self._name, products, scaling):
            return pieces
        operand, unit = self._integer(value)
        remark = self._remarks.get(operand.signal, "") if isinstance(value, Expression) else ""
        return Total([Product(scaling.gain * unit, operand, scaling.mode, remark=remark)])

    def fit(self, word: Value, layout: Format, overflow: Overflow) -> tuple[Value, Flag]:
        if contains(span_of(layout), (whole := self._written(word)).span):
            return whole, False
        name = self._name if layout is self.node.type else f"{self._name}_kept"
        return self.fitted(name, self._plain(whole, f"{self._name}_unlimited"), layout, overflow)

    def fitted(self, name: str, word: Expression, layout: Format, mode: Overflow) -> tuple[Expression, Flag]:
        """A variable for a plain expression, within a format; and whether that changed it."""
        least, most = map(Expression.constant, span_of(layout))
        kind = self.body.arithmetic(word.span, span_of(layout))
        if mode is Overflow.SATURATE:
            value = self._clamped(word, least, most)
        else:
            self.body.arithmetic((word.span[0] - 2**layout.bits, word.span[1] + 2**layout.bits))
            value = Expression(f"wrap{suffix(kind)}({word.to(kind).text}, {layout.bits})", kind)
        stored = self.body.declare(name, replace(value, span=Intervals().fit(word.span, layout, mode)[0]))
        if kind == WIDE:
            return stored, self.either(self.less(word, least), self.less(most, word))
        return stored, Condition((f"{stored.text} != {word.text}",))

    def less(self, left: Value, right: Value) -> Flag:
        a, b = self._written(left), self._written(right)
        if (known := self._intervals.less(a.span, b.span)) is not None:
            return known
        if WIDE in (a.type, b.type):
            return Condition((f"is_less({a.to(WIDE).text}, {b.to(WIDE).text})",))
        is_literal = a.text.lstrip("-")[0].isdigit()
        return Condition((f"{b.operand} > {a.operand}" if is_literal else f"{a.operand} < {b.operand}",))

    def select(self, condition: Flag, yes: Value, no: Value) -> Value:
        if isinstance(condition, bool):
            return yes if condition else no
        if self.node.type == TRUTH:
            # Later nodes get the condition itself, so from now on that is this variable.
            value = self.body.declare(self._name, Expression(condition.text, "int8_t", (0, 1)))
            condition.alternatives = (value.text,)
            return value
        return self._chosen(condition, self._written(yes), self._written(no))

    def _chosen(self, condition: Flag, yes: Expression, no: Expression) -> Expression:
        if isinstance(condition, bool):
            return yes if condition else no
        kind = yes.type if yes.type in FLOATS else widest(yes.type, no.type)
        a, b = (each.to(kind) if kind == WIDE else each for each in (yes, no))
        return Expression(f"{condition.operand} ? {a.operand} : {b.text}", kind, hull([a.span, b.span]), True)

    def clamp(self, value: Value, low: Value | None, high: Value | None) -> Value:
        operand = self._plain(self._written(value), f"{self._name}_unlimited")
        ends = [None if end is None else self._written(end) for end in (low, high)]
        span = self._intervals.clamp(operand.span, *(end.span if end else None for end in ends))
        return replace(self._clamped(operand, *ends), span=span)

    def _clamped(self, value: Expression, low: Expression | None, high: Expression | None) -> Expression:
        above, below = high is not None and self.less(high, value), low is not None and self.less(value, low)
        if low and high and above and below and not {value.type, low.type, high.type} & {WIDE, *FLOATS}:
            kind = widest("int32_t", value.type, low.type, high.type)
            return Expression(f"clamp{suffix(kind)}({value.text}, {low.text}, {high.text})", kind)
        capped = value if high is None else self._chosen(above, high, value)
        return capped if low is None else self._chosen(below, low, capped)

    def either(self, left: Flag, right: Flag) -> Flag:
        if isinstance(left, bool) or isinstance(right, bool):
            return left is True or right is True or left or right
        return Condition(tuple(dict.fromkeys(left.alternatives + right.alternatives)))

    def both(self, left: Flag, right: Flag) -> Flag:
        if isinstance(left, bool) or isinstance(right, bool):
            return right if left is True else left and (left if right is True else right)
        return Condition((f"{left.operand} && {right.operand}",))

    def negation(self, condition: Flag) -> Flag:
        return not condition if isinstance(condition, bool) else Condition((f"!({condition.text})",))

    def stored(self, value: Value) -> Value:
        node = self.node
        if isinstance(value, Total) and isinstance(node.type, Float):
            value = float_sum(self.body, self._name, type_of(node.type), value.products)
        value = self._written(value)
        is_own_sum = value.text == f"{self._name}_sum" and value.type == holding(value.span)
        if not (value.text == self._name or is_own_sum or isinstance(node, Literal)):
            value = self.body.declare(self._name, value)
        return replace(value, signal=node.name)

    def _written(self, value: Value) -> Expression:
        if isinstance(value, Expression):
            return value
        if value.written is None:
            value.written = integer_sum(self.body, f"{self._name}_sum", value.products)
            if len(value.products) == 1 and (remark := value.products[0].remark):
                value.written = self.body.declare(f"{self._name}_product", value.written, remark)
        return value.written

    def _plain(self, value: Expression, name: str) -> Expression:
        return value if value.is_plain else self.body.declare(name, value)

    def _integer(self, value: Value) -> tuple[Expression, Fraction]:
        """An integer, and what it counts. A float is a whole number of its smallest subnormal."""
        if isinstance(value, Total):
            return self._written(value), value.unit
        if (layout := FLOATS.get(value.type)) is None:
            return value, Fraction(1)
        unit = layout.ulp(0)
        bits = unit.denominator.bit_length() - 1
        beyond = bits + 2 * layout.most.bit_length()
        text = f"exactly({value.to('double').text}, {bits}, {beyond})"
        return Expression(text, WIDE, (-(2**beyond), 2**beyond), signal=value.signal), unit


def _remark(coefficient: Constant) -> str:
    fault = ", which does not fit and is saturated" if coefficient.int_bits_needed else ""
    return f" {c_comment(f'{coefficient.name} = {brief(coefficient.ideal, 10)}{fault}')}"
