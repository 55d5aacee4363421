"""The bit-exact simulator: `step` on exact numbers. The ideal system is the same on `Datapath.ideal`.

A word is an integer, a finite float a `Fraction`, and an exact signal a `Ratio`. Infinities and NaN are
Python's floats. A zero has no sign.
"""

import math
import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from math import lcm
from operator import mul
from typing import Any, TypeAlias

from encoders.controller import step as meaning
from encoders.controller.datapath import Datapath, Node, Operator
from encoders.controller.formats import Arithmetic, Float, Format, Overflow, Ratio, Scaling, Value, Words
from encoders.controller.linear import linear_system
from encoders.controller.step import Domain, Weights

State: TypeAlias = tuple[Value, ...]
Stimulus: TypeAlias = Sequence[Sequence[Any]]
"""For each sample, what each input holds: a word, or a float's `Fraction`."""

BITWISE = {Operator.AND: operator.and_, Operator.OR: operator.or_, Operator.XOR: operator.xor}
_BEYOND_ANY_WORD = 1 << 1000


@dataclass(frozen=True)
class Sample:
    values: Mapping[str, Value]
    """Every input, delay and node."""
    overflows: Mapping[str, Any]
    """The checked nodes that overflowed, in order, each with what unlimited range would have given."""
    following: State
    faults: Sequence[str] = ()
    """Those nodes and the `Fault` nodes that hold, in order."""


class Numbers(Domain[Any]):
    def constant(self, value: int | Fraction) -> Any:
        return value

    def sum(self, weights: Weights, values: Sequence[Any]) -> Any:
        kinds = {*map(type, values), *map(type, weights)}
        if kinds <= {int}:
            return sum(map(mul, weights, values))
        if float in kinds:
            return sum(_sign(w) * x for w, x in zip(weights, values, strict=True) if isinstance(x, float))
        return exact_sum(zip(weights, values, strict=True))

    def round(self, value: Any, scaling: Scaling) -> Any:
        if isinstance(value, float):
            return _BEYOND_ANY_WORD if value * scaling.numerator > 0 else -_BEYOND_ANY_WORD
        return scaling.of_words(value) if isinstance(value, int) else scaling.of(value)

    def fit(self, word: int, layout: Format, overflow: Overflow) -> tuple[int, bool]:
        return (word, False) if layout.least <= word <= layout.most else (layout.fit(word, overflow), True)

    def to_float(self, value: Any, layout: Float) -> tuple[Any, bool]:
        nearest = value if isinstance(value, float) else layout.nearest(value)
        return nearest, isinstance(nearest, float)

    def product(self, left: Any, right: Any) -> Any:
        if isinstance(left, float) or isinstance(right, float):
            return _sign(left) * _sign(right)
        if isinstance(left, int) and isinstance(right, int):
            return left * right
        return Ratio(left.numerator * right.numerator, left.denominator * right.denominator)

    def quotient(self, left: Any, right: Any) -> Any:
        if isinstance(right, float):
            return math.nan if isinstance(left, float) or math.isnan(right) else 0
        if isinstance(left, float) or not right.numerator:
            return _sign(left) * math.copysign(math.inf, _sign(right))
        sign = -1 if right.numerator < 0 else 1
        return Ratio(sign * left.numerator * right.denominator, left.denominator * abs(right.numerator))

    def bitwise(self, operator: Operator, left: int, right: int) -> Any:
        return BITWISE[operator](left, right)

    def less(self, left: Any, right: Any) -> bool:
        if isinstance(left, float) or isinstance(right, float):
            return _sign(left) < _sign(right)
        return bool(left.numerator * right.denominator < right.numerator * left.denominator)

    def equal(self, left: Any, right: Any) -> bool:
        if isinstance(left, float) or isinstance(right, float):
            return _sign(left) == _sign(right)
        return bool(left.numerator * right.denominator == right.numerator * left.denominator)

    def select(self, condition: bool, yes: Any, no: Any) -> Any:
        return yes if condition else no

    def either(self, left: bool, right: bool) -> bool:
        return left or right

    def negation(self, condition: bool) -> bool:
        return not condition


def _sign(value: Any) -> float:
    """Beside an infinity or a NaN, only the sign of a finite number matters."""
    return value if isinstance(value, float) else float((value.numerator > 0) - (value.numerator < 0))


def store(arithmetic: Arithmetic, node: Node, values: Mapping[str, Words]) -> tuple[Words, Words, Words]:
    """A stored node's word, the total in an accumulator of unlimited range, and whether it overflowed."""
    shift, register = arithmetic.rounding.shift, arithmetic.register
    products = [arithmetic.product(term.word, values[term.operand]) for term in node.terms]
    held = total = sum(products[1:], products[0]) if products else 0
    lost: Words = False
    if register is not None and arithmetic.saturates_partial_sums:
        held, lost = saturating_sum(register, products)
    elif register is not None:
        held = register.fit(total, Overflow.WRAP)
        lost = held != total
    rounded = shift(held, arithmetic.store_shift)
    word = arithmetic.signal.fit(rounded, arithmetic.overflow)
    return word, total, lost | (word != rounded)


def saturating_sum(register: Format, products: Iterable[Words]) -> tuple[Words, Words]:
    """The sum, and whether a product or a partial sum saturated."""
    held, lost = 0, False
    for product in products:
        kept = register.fit(product, Overflow.SATURATE)
        partial = held + kept
        held = register.fit(partial, Overflow.SATURATE)
        lost = lost | (kept != product) | (held != partial)
    return held, lost


def exact_sum(products: Iterable[tuple[Fraction | int, Value]]) -> Ratio:
    ratios = [(a.numerator * b.numerator, a.denominator * b.denominator) for a, b in products]
    common = lcm(*(denominator for _, denominator in ratios))
    return Ratio(sum(numerator * (common // denominator) for numerator, denominator in ratios), common)


def same_state(left: State, right: State) -> bool:
    return all(Numbers().equal(a, b) for a, b in zip(left, right, strict=True))


def step(datapath: Datapath, state: Sequence[Value], inputs: Sequence[Value]) -> Sample:
    result = meaning.step(datapath, Numbers(), state, inputs)
    faults = [name for name, holds in result.faults.items() if holds]
    overflows = {name: result.unlimited[name] for name in faults if name in result.unlimited}
    return Sample(result.values, overflows, result.following, faults)


def run(datapath: Datapath, inputs: Iterable[Sequence[Any]], state: State | None = None) -> Iterator[Sample]:
    """From the initial state, unless another is given."""
    state = datapath.initial_state if state is None else state
    for words in inputs:
        sample = step(datapath, state, words)
        state = sample.following
        yield sample


class IdealSystem:
    """The exact coefficients, with no rounding and no limit on range."""

    def __init__(self, datapath: Datapath) -> None:
        system = linear_system(datapath, ideal=True)
        rows = [left + right for left, right in zip(system.a + system.c, system.b + system.d, strict=True)]
        self._inputs = system.inputs
        self._scale = lcm(*(value.denominator for row in rows for value in row))
        self._rows = [[int(value * self._scale) for value in row] for row in rows]
        start = [value / datapath.arithmetic.signal.step for value in system.x0]
        self._start_scale = lcm(*(value.denominator for value in start))
        self._start = [int(value * self._start_scale) for value in start]

    def run(self, inputs: Iterable[Sequence[int]], at_rest: bool = False) -> Iterator[list[Ratio]]:
        """The outputs at each sample, from the initial state or from zero."""
        state, denominator = [0 if at_rest else value for value in self._start], self._start_scale
        for words in inputs:
            operands = [*state, *(word * denominator for word in words)]
            sums = [sum(map(mul, row, operands)) for row in self._rows]
            state, denominator = sums[: len(state)], denominator * self._scale
            yield [Ratio(numerator, denominator) for numerator in sums[len(state) :]]

    def responses(self, samples: int) -> tuple[list[list[Fraction]], list[list[list[Fraction]]]]:
        """By sample and output: the response to the initial state, and to an impulse at each input."""

        def reduced(first: list[int], at_rest: bool) -> list[list[Fraction]]:
            inputs = [first, *[[0] * self._inputs] * (samples - 1)]
            return [[Fraction(*value) for value in outputs] for outputs in self.run(inputs, at_rest)]

        impulses = [[int(i == j) for j in range(self._inputs)] for i in range(self._inputs)]
        return reduced([0] * self._inputs, False), [reduced(impulse, True) for impulse in impulses]
