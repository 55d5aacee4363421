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
from encoders.controller.datapath import Datapath, Operator
from encoders.controller.formats import Float, Format, Overflow, Ratio, Scaling, Value
from encoders.controller.step import Domain, Weights

State: TypeAlias = tuple[Value, ...]
Stimulus: TypeAlias = Sequence[Sequence[Any]]
"""For each sample, what each input holds: a word, or a float's `Fraction`."""

BITWISE = {Operator.AND: operator.and_, Operator.OR: operator.or_, Operator.XOR: operator.xor}
_BEYOND_ANY_WORD = 1 << 2000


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
    """The exact coefficients, with no rounding and no limit on range. Outputs are in `Datapath.unit`."""

    def __init__(self, datapath: Datapath) -> None:
        self._datapath = datapath

    def run(self, inputs: Iterable[Sequence[Any]], at_rest: bool = False) -> Iterator[list[Ratio]]:
        """The outputs at each sample, from the initial state or from zero."""
        ideal = self._datapath.ideal
        for sample in run(ideal, inputs, (0,) * len(ideal.delays) if at_rest else None):
            yield outputs(ideal, sample)

    def responses(self, samples: int) -> tuple[list[list[Fraction]], list[list[list[Fraction]]]]:
        """By sample and output: the response to the initial state, and to an impulse at each input."""
        count = len(self._datapath.inputs)

        def reduced(first: list[int], at_rest: bool) -> list[list[Fraction]]:
            inputs = [first, *[[0] * count] * (samples - 1)]
            return [[Fraction(*value) for value in row] for row in self.run(inputs, at_rest)]

        impulses = [[int(i == j) for j in range(count)] for i in range(count)]
        return reduced([0] * count, False), [reduced(impulse, True) for impulse in impulses]


def outputs(datapath: Datapath, sample: Sample) -> list[Ratio]:
    """In `Datapath.unit`. One that is infinite or NaN counts as far beyond any float."""
    pairs = zip(datapath.output_scales, map(sample.values.__getitem__, datapath.outputs), strict=True)
    return [
        Ratio(-_BEYOND_ANY_WORD if y < 0 else _BEYOND_ANY_WORD, 1)
        if isinstance(y, float)
        else Ratio(scale.numerator * y.numerator, scale.denominator * y.denominator)
        for scale, y in pairs
    ]
