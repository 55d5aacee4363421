"""Many runs at once: `step` on NumPy arrays.

Words are exact, and so are floats but for a rare last bit of a fused operation. Exact signals, such as a
plant or the ideal system, are held in floating point and are only a guide.
"""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from encoders.controller.datapath import MAX_SHIFT, Datapath, Operation, Operator, Sum
from encoders.controller.domains.intervals import Interval, Intervals, Maybe, is_bounded, over, span_of
from encoders.controller.formats import FLOAT32, Float, Format, NumberType, Overflow, Rounding, Scaling, Words
from encoders.controller.simulate import BITWISE
from encoders.controller.step import Domain, Weights, step


@dataclass(frozen=True)
class Batch:
    """One sample. Arrays of different shapes broadcast against each other."""

    values: dict[str, Words]
    totals: dict[str, Words]
    """Of the sums in a format, in an accumulator of unlimited range."""
    overflowed: Words
    """Whether anything is at fault."""
    following: list[Words]
    faults: dict[str, Any]
    """As in `Step`."""


class Lanes:
    def __init__(self, datapath: Datapath, delays: Mapping[str, Interval] | None = None) -> None:
        """The caller may promise that some `delays` keep to a range, so that shorter integers will do."""
        self.datapath = datapath
        sizes = _Sizes()
        over(datapath, sizes, delays)
        spans = [(delays or {}).get(d.name) or span_of(d.type) for d in datapath.delays]
        for span in (*spans, *((e.least, e.most) for e in datapath.inputs if isinstance(e.type, Format))):
            sizes.note(span, 2)
        self.dtype: Any = np.int64 if sizes.largest < 2**63 else object
        """NumPy's integers overflow in silence, so longer words are Python's."""
        work = sum(len(node.operands) + 2 for node in datapath.nodes) + 8
        self.cost = work * (12 if self.dtype is object else 1)
        """Of a lane for a sample, in rough machine products."""
        self._domain = _Arrays(self.dtype, sizes.may_overflow)

    def words(self, values: Any, layout: NumberType | None = None) -> Words:
        """An array of words; or, if `layout` is no format, of floats."""
        return np.array(values, dtype=self.dtype if isinstance(layout, Format | None) else float)

    def start(self, count: int) -> list[Words]:
        pairs = zip(self.datapath.delays, self.datapath.initial_state, strict=True)
        return [
            np.full(count, v, self.dtype) if isinstance(d.type, Format) else np.full(count, as_float(v))
            for d, v in pairs
        ]

    def between(self, low: Any, high: Any, shares: Any, layout: NumberType | None = None) -> Words:
        """Values at these shares of the way from `low` to `high`, which may be the smaller."""
        if not isinstance(layout, Format | None):
            ends = float(low), float(high)
            values = (ends[0] * (1 - shares) + ends[1] * shares).clip(min(ends), max(ends))
            return values.astype(np.float32).astype(float) if layout == FLOAT32 else values
        distance = abs(high - low)
        words = _integers(np.floor(shares * float(distance + 1)), self.dtype)
        return low + words.clip(0, distance) * (1 if high >= low else -1)

    def step(self, state: Sequence[Words], inputs: Sequence[Words]) -> Batch:
        self._domain.shape = np.shape([*inputs, *state, 0][0])
        result = step(self.datapath, self._domain, state, inputs)
        flags = (flag for flag in result.faults.values() if flag is not False)
        overflowed = functools.reduce(np.logical_or, flags, np.False_)
        return Batch(result.values, result.totals, overflowed, list(result.following), result.faults)

    def added(self, batch: Batch, node: Sum) -> Any:
        """What overflow and rounding added to a sum, as floats. A format's rounded products are left out."""
        plan, words = self.datapath.accumulations[node.name], batch.values[node.name]
        if isinstance(node.type, Float):
            kind = float if node.type == FLOAT32 else np.longdouble
            pairs = zip(plan.gains, node.operands, strict=True)
            return (
                words - sum(float(gain) * batch.values[name].astype(kind) for gain, name in pairs)
            ).astype(float)
        store, totals = plan.store, batch.totals[node.name]
        if not store.whole:
            return words.astype(float) - totals * float(store.gain)
        if store.is_exact and not batch.overflowed.any() and node.checked and node.when is None:
            return 0.0
        return (words * store.denominator - totals * store.numerator).astype(float) / store.denominator


def as_float(value: Any) -> float:
    """A number as a float, with huge ones cut down, which is good enough to guide a search."""
    return float(max(-1e300, min(1e300, value)))


def as_exact(value: Any) -> int | Fraction:
    """An element of an array, as the exact simulator takes it."""
    return Fraction(value) if isinstance(value, float | Fraction) else int(value)


def _integers(floats: Any, dtype: Any) -> Words:
    return np.asarray(floats).astype(np.int64) if dtype is np.int64 else np.frompyfunc(int, 1, 1)(floats)


def _is_float(value: Any) -> bool:
    return isinstance(value, float) or (not isinstance(value, int) and value.dtype.kind == "f")


class _Arrays(Domain[Any]):
    def __init__(self, dtype: Any, may_overflow: set[str]) -> None:
        self._dtype, self._may_overflow = dtype, may_overflow
        self.shape: tuple[int, ...] = ()

    def _floats(self, value: Any) -> Any:
        """Wide enough that rounding the result once more is as good as rounding the exact one."""
        node = self.node
        fuses = (
            node.fused if isinstance(node, Sum) else isinstance(node, Operation) and len(node.arguments) > 2
        )
        is_long = fuses and isinstance(node.type, Float) and node.type != FLOAT32
        return np.asarray(value, np.longdouble if is_long else float)

    def constant(self, value: int | Fraction) -> Any:
        return value if isinstance(value, int) else float(value)

    def sum(self, weights: Weights, values: Sequence[Any]) -> Any:
        pairs: list[tuple[Any, Any]] = list(zip(weights, values, strict=True))
        if not (
            isinstance(self.node.type, Format)
            and all(isinstance(w, int) and not _is_float(x) for w, x in pairs)
        ):
            pairs = [(as_float(weight), self._floats(value)) for weight, value in pairs]
        products = [value if weight == 1 else weight * value for weight, value in pairs]
        return sum(products[1:], products[0]) if products else 0

    def round(self, value: Any, scaling: Scaling) -> Any:
        if not _is_float(value):
            return scaling.of_words(value)
        most = 2.0 ** (60 if self._dtype is np.int64 else 200)
        doubled = np.nan_to_num(2 * float(scaling.gain) * np.asarray(value, float), nan=-most).clip(
            -most, most
        )
        halves = np.floor(doubled)
        return scaling.mode.shift(
            2 * _integers(halves, self._dtype) + (halves != doubled).astype(np.int64), 2
        )

    def fit(self, word: Any, layout: Format, overflow: Overflow) -> tuple[Any, Any]:
        if self.node.name not in self._may_overflow:
            return word, False
        fitted = layout.fit(word, overflow)
        return fitted, fitted != word

    def to_float(self, value: Any, layout: Float) -> tuple[Any, Any]:
        rounded = np.asarray(self._floats(value), np.float32 if layout == FLOAT32 else float).astype(float)
        return rounded, self.node.name in self._may_overflow and ~np.isfinite(rounded)

    def product(self, left: Any, right: Any) -> Any:
        if isinstance(self.node.type, Format) and not (_is_float(left) or _is_float(right)):
            return left * right
        return self._floats(left) * self._floats(right)

    def quotient(self, left: Any, right: Any) -> Any:
        return self._floats(left) / (self._floats(right) + 0.0)

    def divide(self, left: Any, right: Any, mode: Rounding) -> Any:
        if _is_float(left) or _is_float(right):
            return super().divide(left, right, mode)
        halves = 2 * left // right
        return mode.shift(2 * halves + 1 * (halves * right != 2 * left), 2)

    def remainder(self, left: Any, right: Any) -> Any:
        if isinstance(self.node.type, Format):
            return super().remainder(left, right)
        return np.fmod(self._floats(left), self._floats(right))

    def power_of_two(self, count: Any) -> Any:
        count = np.asarray(count).clip(0, MAX_SHIFT)
        if isinstance(self.node.type, Format) and not _is_float(count):
            return 1 << count
        return np.exp2(np.floor(count.astype(float)))

    def bitwise(self, operator: Operator, left: Any, right: Any) -> Any:
        return BITWISE[operator](left, right)

    def less(self, left: Any, right: Any) -> Any:
        return left < right

    def equal(self, left: Any, right: Any) -> Any:
        return left == right

    def select(self, condition: Any, yes: Any, no: Any) -> Any:
        if isinstance(condition, bool):
            return yes if condition else no
        if self._dtype is object and not (_is_float(yes) or _is_float(no)):
            yes = np.asarray(yes, object)
        return np.where(condition, yes, no)

    def either(self, left: Any, right: Any) -> Any:
        return right if left is False else left if right is False else left | right

    def negation(self, condition: Any) -> Any:
        return not condition if isinstance(condition, bool) else ~condition

    def stored(self, value: Any) -> Any:
        dtype = self._dtype if isinstance(self.node.type, Format) else float
        return np.asarray(value, dtype) if np.ndim(value) else np.full(self.shape, value, dtype)


class _Sizes(Intervals):
    """Finds a bound on every integer met in a sample, or in working out what its roundings lost."""

    def __init__(self) -> None:
        super().__init__()
        self.largest, self._denominator = 0, 1
        self.may_overflow: set[str] = set()

    def note(self, span: Interval, factor: int = 1, extra: int = 0) -> Interval:
        if is_bounded(span):
            self.largest = max(self.largest, max(map(abs, span)) * factor + extra)
        return span

    def _integer(self, span: Interval, factor: int = 1) -> Interval:
        return self.note(span, factor) if isinstance(self.node.type, Format) else span

    def sum(self, weights: Weights, values: Sequence[Interval]) -> Interval:
        if isinstance(self.node.type, Format) and all(
            isinstance(end, int) for span in values for end in span
        ):
            size = sum(
                max(w, -w) * max(1, -span[0], span[1]) for w, span in zip(weights, values, strict=True)
            )
            self.note((0, size))
        return super().sum(weights, values)

    def round(self, value: Interval, scaling: Scaling) -> Interval:
        layout, denominator = self.node.type, scaling.denominator
        self._denominator = (
            denominator
            if scaling.whole and getattr(self.node, "sum_frac_bits", None) != layout.frac_bits
            else 1
        )
        if isinstance(layout, Format) and not scaling.whole:
            self.note(span_of(layout), 256)
        elif isinstance(layout, Format):
            twice = 2 if denominator & denominator - 1 else 1
            self.note((value[0], max(value[1], 1)), twice * abs(scaling.numerator), 4 * denominator)
        return super().round(value, scaling)

    def fit(self, word: Interval, layout: Format, overflow: Overflow) -> tuple[Interval, Maybe]:
        fitted, lost = super().fit(word, layout, overflow)
        if lost is not False:
            self.may_overflow.add(self.node.name)
            self.note((0, self._last_size(word)), 1, 2 << layout.bits)
            self.note(span_of(layout), 2 * self._denominator)
        self._denominator = 1
        return fitted, lost

    def _last_size(self, word: Interval) -> int:
        return max(map(abs, word)) if self.are_words and is_bounded(word) else 0

    def to_float(self, value: Interval, layout: Float) -> tuple[Interval, Maybe]:
        rounded, lost = super().to_float(value, layout)
        if lost is not False:
            self.may_overflow.add(self.node.name)
        return rounded, lost

    def product(self, left: Interval, right: Interval) -> Interval:
        return self._integer(super().product(left, right))

    def divide(self, left: Interval, right: Interval, mode: Rounding) -> Interval:
        self._integer(left, 8)
        self._integer(right, 2)
        return super().divide(left, right, mode)

    def remainder(self, left: Interval, right: Interval) -> Interval:
        self.divide(left, right, Rounding.ZERO)
        return super().remainder(left, right)

    def select(self, condition: Maybe, yes: Interval, no: Interval) -> Interval:
        self._integer(yes)
        self._integer(no)
        return super().select(condition, yes, no)
