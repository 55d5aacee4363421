"""The one form of every controller: an ordered list of typed nodes, and delays.

At each sample the inputs and the delays have values. The nodes are computed in order, each from those and
from earlier nodes. Then every delay takes the value of its source, all at once. `step.py` gives the meaning.

A signal holds its real value divided by its type's `step`: a word, for a fixed-point format. Coefficients and
initial values are real numbers, whatever the types around them.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import StrEnum
from fractions import Fraction
from functools import cached_property

from encoders.controller.formats import (
    TRUTH,
    Arithmetic,
    Exact,
    Float,
    Format,
    NumberType,
    Overflow,
    Rounding,
    Scaling,
)


@dataclass(frozen=True)
class Constant:
    """A coefficient, a literal or an initial value."""

    name: str
    """As the designer knows it: `A(1,2)`, `-a1`. Empty for a wire of the structure."""
    ideal: Fraction
    value: Fraction
    """After rounding and, if it does not fit, saturation. In the plant, the ideal value."""
    int_bits_needed: int | None = None
    """Set if it does not fit."""

    @classmethod
    def of(cls, value: Fraction | int) -> "Constant":
        """One that the ideal system shares."""
        return cls("", Fraction(value), Fraction(value))

    @property
    def unrounded(self) -> "Constant":
        return Constant(self.name, self.ideal, self.ideal)


@dataclass(frozen=True)
class Term:
    coefficient: Constant
    operand: str


@dataclass(frozen=True)
class Node:
    name: str
    type: NumberType
    label: str = field(default="", kw_only=True)
    """Where it comes from, such as a file, a line and an expression."""
    checked: bool = field(default=True, kw_only=True)
    """Whether an overflow here is a fault. If not, the wrap or the saturation is intended."""
    when: str | None = field(default=None, kw_only=True)
    """A condition without which nothing here is a fault, as on a branch that is not taken."""
    structural: bool = field(default=False, kw_only=True)
    """Whether the ideal system rounds and wraps here too, as it must for an index or a counter."""

    @property
    def operands(self) -> tuple[str, ...]:
        """The signals from which the value is computed."""
        return ()


@dataclass(frozen=True)
class Literal(Node):
    constant: Constant
    """Its value must be one of the type's."""


@dataclass(frozen=True)
class Sum(Node):
    """A sum of products with constants, rounded to the type and then wrapped or saturated.

    Every linear operation is one: with a single term it is a conversion, a shift or a division by a constant.
    In a float, each product and each addition rounds, left to right.
    """

    terms: tuple[Term, ...]
    """In the order of summation. None has an ideal coefficient of zero, and there may be none."""
    rounding: Rounding = Rounding.NEAREST
    overflow: Overflow = Overflow.WRAP
    sum_frac_bits: int | None = None
    """Each product is first rounded to this many fractional bits. By default the sum is exact."""
    register: Format | None = None
    """Holds the products and the partial sums. It has `sum_frac_bits` fractional bits."""
    register_overflow: Overflow = Overflow.WRAP
    fused: bool = False
    """In a float, whether a product and its addition round once."""

    @cached_property
    def operands(self) -> tuple[str, ...]:
        return tuple(term.operand for term in self.terms)

    @property
    def saturates_partial_sums(self) -> bool:
        """If not, the order of the terms does not matter: a partial sum that wraps may come back."""
        return self.register is not None and self.register_overflow is Overflow.SATURATE


class Operator(StrEnum):
    PRODUCT = "*"
    MULTIPLY_ADD = "fma"
    """a b + c, rounded once."""
    QUOTIENT = "/"
    """A divisor of zero is an overflow. Unless the result is a float, it is then taken to be 1."""
    REMAINDER = "%"
    """With the sign of the dividend, as in C. Both operands have the result's step."""
    SHIFT_LEFT = "<<"
    SHIFT_RIGHT = ">>"
    """A product with, or a quotient by, 2^b. A count outside 0 to `MAX_SHIFT` is the nearer of those."""
    AND = "&"
    OR = "|"
    XOR = "^"
    """On the words, in two's complement of unlimited width. On conditions these are the logical operators."""


MAX_SHIFT = 127
_UNCHANGED = Scaling(1, 1, Rounding.FLOOR, True)
_INTEGERS = Arithmetic(Format(32, 0), Format(32, 0))


@dataclass(frozen=True)
class Operation(Node):
    """The exact result of an operator on signals, rounded to the type and then wrapped or saturated."""

    operator: Operator
    arguments: tuple[str, ...]
    rounding: Rounding = Rounding.FLOOR
    """C's `/` is `ZERO`, and its `>>` is `FLOOR`."""
    overflow: Overflow = Overflow.WRAP

    @property
    def operands(self) -> tuple[str, ...]:
        return self.arguments


class Relation(StrEnum):
    """Between real values. Only `UNEQUAL` holds of a NaN."""

    LESS = "<"
    AT_MOST = "<="
    EQUAL = "=="
    UNEQUAL = "!="


@dataclass(frozen=True)
class Compare(Node):
    """Its type is `TRUTH`."""

    relation: Relation
    left: str
    right: str

    @property
    def operands(self) -> tuple[str, ...]:
        return self.left, self.right


@dataclass(frozen=True)
class Select(Node):
    """`yes` if the condition is not zero, else `no`. The type must hold both without rounding."""

    condition: str
    yes: str
    no: str

    @property
    def operands(self) -> tuple[str, ...]:
        return self.condition, self.yes, self.no


@dataclass(frozen=True)
class Clamp(Node):
    """`low` if the operand is below it, else `high` if it is above that, else the operand. It is no fault.

    The limits are signals, usually literals. The type must hold the result without rounding.
    """

    operand: str
    low: str | None
    high: str | None

    @property
    def operands(self) -> tuple[str, ...]:
        return tuple(name for name in (self.operand, self.low, self.high) if name is not None)


@dataclass(frozen=True)
class Fault(Node):
    """It is a fault for the condition to be other than zero. The node's value says whether there is one."""

    condition: str
    category: str = "overflow"
    """The property that it violates."""

    @property
    def operands(self) -> tuple[str, ...]:
        return (self.condition,)


@dataclass(frozen=True)
class Delay:
    name: str
    type: NumberType
    """With its source's step, and wide enough for its source's values."""
    source: str
    initial: Constant

    @property
    def exact(self) -> bool:
        """Whether it is a state of the plant."""
        return isinstance(self.type, Exact)


@dataclass(frozen=True)
class Input:
    name: str
    type: NumberType
    least: int | Fraction
    most: int | Fraction
    """The range: words, or for other types values that the type holds."""


@dataclass(frozen=True)
class Accumulation:
    """A `Sum` in the units of its signals. The total is in the accumulator's LSB."""

    gains: tuple[Fraction, ...]
    """For each term, the factor from what its operand holds to what the node holds."""
    products: tuple[Scaling, ...] = ()
    """From each operand to the accumulator. Empty unless the type is a format."""
    weights: tuple[int, ...] | None = None
    """The same as integers, if no product rounds."""
    store: Scaling = _UNCHANGED
    """From the total to the word."""
    lossless: tuple[bool, ...] = ()
    """In a float, for each term: whether the product has no more significant bits than the type."""


@dataclass(frozen=True)
class Datapath:
    """Names are for people (`x1'`, `y1[-2]`, `section2.w`) and are not identifiers."""

    inputs: tuple[Input, ...]
    delays: tuple[Delay, ...]
    nodes: tuple[Node, ...]
    outputs: tuple[str, ...]
    arithmetic: Arithmetic = _INTEGERS
    """The settings from which a script's nodes were built, for reports. The meaning is in the nodes."""

    @cached_property
    def types(self) -> dict[str, NumberType]:
        return {entry.name: entry.type for part in (self.inputs, self.delays, self.nodes) for entry in part}

    @cached_property
    def by_name(self) -> dict[str, Node]:
        return {node.name: node for node in self.nodes}

    @cached_property
    def state_names(self) -> tuple[str, ...]:
        return tuple(delay.name for delay in self.delays)

    @cached_property
    def sources(self) -> tuple[str, ...]:
        return tuple(delay.source for delay in self.delays)

    @cached_property
    def ages(self) -> dict[str, tuple[str, int]]:
        """For each delay, the signal of which it holds a past value, and how many samples old that is.

        The signal is an input or a node; or, where delays form a ring, one of those.
        """
        sources = dict(zip(self.state_names, self.sources, strict=True))
        ages: dict[str, tuple[str, int]] = {}
        for name in sources:
            chain: dict[str, None] = {}
            while name in sources and name not in ages and name not in chain:
                chain[name], name = None, sources[name]
            origin, age = ages.get(name, (name, 0))
            ages.update((link, (origin, age + more)) for more, link in enumerate(reversed(chain), 1))
        return ages

    @cached_property
    def on_words(self) -> tuple[bool, ...]:
        """For each node, whether all its operands are integers."""
        return tuple(
            all(isinstance(self.types[name], Format) for name in node.operands) for node in self.nodes
        )

    @cached_property
    def has_floats(self) -> bool:
        return any(isinstance(layout, Float) for layout in self.types.values())

    @cached_property
    def unit(self) -> Fraction:
        """Errors are counted in this: the first output's step."""
        return self.types[self.outputs[0]].step if self.outputs else Fraction(1)

    @cached_property
    def output_scales(self) -> tuple[Fraction, ...]:
        """From what each output holds to that unit."""
        return tuple(self.types[name].step / self.unit for name in self.outputs)

    @cached_property
    def has_plant(self) -> bool:
        return any(isinstance(node.type, Exact) for node in self.nodes)

    @cached_property
    def is_integral(self) -> bool:
        """Whether every signal is a word."""
        return all(isinstance(layout, Format) for layout in self.types.values())

    @cached_property
    def is_linear(self) -> bool:
        """But for rounding and overflow."""
        return all(isinstance(node, Sum) and not node.structural for node in self.nodes)

    @cached_property
    def sums(self) -> tuple[Sum, ...]:
        return tuple(node for node in self.nodes if isinstance(node, Sum))

    @cached_property
    def fixed_nodes(self) -> tuple[Sum, ...]:
        """The sums that round, and can overflow."""
        return tuple(node for node in self.sums if not isinstance(node.type, Exact))

    def is_reading(self, node: Node) -> bool:
        """Whether it converts a value of the plant for the controller."""
        from_plant = any(isinstance(self.types[name], Exact) for name in node.operands)
        return from_plant and not isinstance(node.type, Exact)

    @cached_property
    def accumulations(self) -> dict[str, Accumulation]:
        return {node.name: self._accumulation(node) for node in self.sums}

    def _accumulation(self, node: Sum) -> Accumulation:
        types = [self.types[name] for name in node.operands]
        gains = tuple(
            _doubled(term.coefficient.value, node.type.frac_bits - layout.frac_bits)
            for term, layout in zip(node.terms, types, strict=True)
        )
        if isinstance(node.type, Exact):
            return Accumulation(gains)
        if isinstance(node.type, Float):
            bits = (_significant_bits(gain, layout) for gain, layout in zip(gains, types, strict=True))
            return Accumulation(gains, lossless=tuple(count <= node.type.precision for count in bits))
        whole = [
            isinstance(layout, Format) or (isinstance(layout, Exact) and layout.whole) for layout in types
        ]
        if node.sum_frac_bits is None:
            scale = Fraction(math.lcm(*(gain.denominator for gain in gains)))
        else:
            scale = Fraction(2) ** (node.sum_frac_bits - node.type.frac_bits)
        products = tuple(Scaling.by(g * scale, node.rounding, w) for g, w in zip(gains, whole, strict=True))
        rounds = node.sum_frac_bits is not None and not all(product.is_exact for product in products)
        weights = tuple(product.numerator if product.is_exact or not rounds else 1 for product in products)
        store = Scaling.by(1 / scale, node.rounding, node.sum_frac_bits is not None or all(whole))
        return Accumulation(
            gains, products, None if rounds else weights, replace(store, grain=math.gcd(*weights))
        )

    @cached_property
    def initial_state(self) -> tuple[int | Fraction, ...]:
        return tuple(held(delay.initial.value, delay.type) for delay in self.delays)

    @cached_property
    def columns(self) -> dict[str, int]:
        """Numbers the places where something enters the linear system: the inputs, then the fixed nodes."""
        names = [entry.name for entry in self.inputs] + [node.name for node in self.fixed_nodes]
        return {name: column for column, name in enumerate(names)}

    @cached_property
    def can_idle(self) -> bool:
        """Whether it can wait in its initial state, so that what happens at one sample can happen later."""
        at_rest = self.is_linear and not any(delay.initial.ideal for delay in self.delays)
        return at_rest and all(entry.least <= 0 <= entry.most for entry in self.inputs)

    @cached_property
    def ideal(self) -> "Datapath":
        """The same graph with the ideal constants, and with no rounding or wrapping. Its clamps stay.

        Every signal keeps its name and its step, so the two systems' values can be subtracted.
        """
        delays = tuple(
            Delay(delay.name, Exact(delay.type.frac_bits), delay.source, delay.initial.unrounded)
            for delay in self.delays
        )
        return replace(self, delays=delays, nodes=tuple(map(_unrounded, self.nodes)))

    @cached_property
    def plant(self) -> "Datapath":
        """The exact part alone. Its inputs are the other signals that it reads, with their types' ranges."""
        nodes = tuple(node for node in self.nodes if isinstance(node.type, Exact))
        read = {name: self.types[name] for node in nodes for name in node.operands}
        inputs = tuple(
            Input(name, t, t.least, t.most) for name, t in read.items() if not isinstance(t, Exact)
        )
        return Datapath(inputs, tuple(delay for delay in self.delays if delay.exact), nodes, ())

    def coefficients(self) -> Iterator[Constant]:
        """The named coefficients that are quantized, each once."""
        terms = (term for node in self.fixed_nodes for term in node.terms)
        yield from {
            term.coefficient.name: term.coefficient for term in terms if term.coefficient.name
        }.values()


def held(value: Fraction, layout: NumberType) -> int | Fraction:
    """What a signal of this type holds for a real value, which must be one of the type's."""
    scaled = _doubled(value, layout.frac_bits)
    return int(scaled) if isinstance(layout, Format) else scaled


def _significant_bits(gain: Fraction, layout: NumberType) -> float:
    """Of a product. Only a power of two is taken to add none."""
    if isinstance(layout, Exact) or (abs(gain.numerator) * gain.denominator).bit_count() > 1:
        return math.inf
    return layout.precision if isinstance(layout, Float) else layout.bits - layout.signed


def _doubled(value: Fraction, times: int) -> Fraction:
    return value * Fraction(2) ** times if times else value


def _unrounded(node: Node) -> Node:
    on_bits = isinstance(node, Operation) and node.operator in (Operator.AND, Operator.OR, Operator.XOR)
    if node.structural or on_bits or isinstance(node, Compare | Fault):
        return node
    if node.type == TRUTH and isinstance(node, Literal):
        return node
    exact = Exact(node.type.frac_bits)
    if isinstance(node, Sum):
        terms = tuple(Term(term.coefficient.unrounded, term.operand) for term in node.terms)
        return Sum(node.name, exact, terms, label=node.label)
    if isinstance(node, Literal):
        return replace(node, type=exact, constant=node.constant.unrounded)
    return replace(node, type=exact)
