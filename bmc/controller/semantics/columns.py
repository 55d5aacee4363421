"""`step` on whole columns of samples, for a long FIR filter: one call simulates a run from rest, exactly.

With no feedback, a delay is its origin's column moved down. So a sum of 4,096 taps is one convolution or, if
each product rounds, 4,096 operations on arrays.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from encoders.controller.datapath import Clamp, Datapath, Literal, Sum
from encoders.controller.formats import FLOAT32, FLOAT64, Exact, Float, Format, Overflow, Scaling
from encoders.controller.simulate import Stimulus
from encoders.controller.step import Domain, Step, Weights, step


@dataclass(frozen=True)
class Signal:
    """An array is made only when it is read, so that thousands of products are never held at once."""

    read: Callable[[], Any]
    """Doubles for a float; otherwise integers, which are what the signal holds times `scale`."""
    scale: int = 1
    tap: tuple[str, int] | None = None
    """Of an input, a node or a delay: the origin, and the age."""


def suits(datapath: Datapath) -> bool:
    """Whether there is no feedback, and machine arithmetic gives each float's exact result."""
    types, known = datapath.types, {entry.name for entry in datapath.inputs}
    for node in datapath.nodes:
        if not isinstance(node, Sum | Clamp | Literal) or node.when is not None:
            return False
        if any(datapath.ages.get(name, (name, 0))[0] not in known for name in node.operands):
            return False
        operands = {types[name] for name in node.operands}
        if isinstance(node.type, Float):
            plan, is_fused = datapath.accumulations.get(node.name), isinstance(node, Sum) and node.fused
            if (
                node.type not in ((FLOAT32,) if is_fused else (FLOAT32, FLOAT64))
                or not all(t == node.type or (isinstance(t, Format) and t.bits <= 24) for t in operands)
                or (plan and not all(_is_float(gain, node.type.precision) for gain in plan.gains))
            ):
                return False
        elif isinstance(node.type, Format) and not all(isinstance(t, Format) for t in operands):
            return False
        known.add(node.name)
    is_ideal = {isinstance(node.type, Exact) for node in datapath.nodes}
    return len(is_ideal) == 1 and all(origin in known for origin, _ in datapath.ages.values())


def run(datapath: Datapath, inputs: Stimulus) -> Step[Signal]:
    """Each flag is False, or an array. A column has one row more than the run, for the last delays."""
    domain = _Columns(len(inputs) + 1)
    in_floats = any(isinstance(node.type, Float) for node in datapath.nodes)
    for entry, values in zip(datapath.inputs, zip(*inputs, strict=True), strict=True):
        if isinstance(entry.type, Float) and in_floats:
            domain.keep(entry.name, Signal(np.array([*values, 0], float).view))
        else:
            scale = math.lcm(*(value.denominator for value in values))
            words = [value.numerator * (scale // value.denominator) for value in (*values, 0)]
            domain.keep(entry.name, Signal(_fitting(np.array(words, object), 1).view, scale))
    state = [domain.tap(*datapath.ages[name]) for name in datapath.state_names]
    with np.errstate(all="ignore"):
        result = step(datapath, domain, state, [domain.tap(entry.name, 0) for entry in datapath.inputs])
    result.values = {name: domain.resolved(signal) for name, signal in result.values.items()}
    return result


class _Columns(Domain[Signal]):
    def __init__(self, length: int) -> None:
        self._length = length
        self._origins: dict[str, tuple[Any, int]] = {}

    def keep(self, name: str, signal: Signal) -> None:
        self._origins[name] = signal.read(), signal.scale

    def tap(self, origin: str, age: int) -> Signal:
        def read() -> Any:
            column, age_here = self._origins[origin][0], min(age, self._length)
            return np.concatenate([np.zeros(age_here, column.dtype), column[: self._length - age_here]])

        return Signal(read, tap=(origin, age))

    def resolved(self, signal: Signal) -> Signal:
        """With its scale, which a tap learns only once its origin is computed."""
        return Signal(signal.read, self._origins[signal.tap[0]][1], signal.tap) if signal.tap else signal

    def stored(self, value: Signal) -> Signal:
        if isinstance(self.node.type, Float):
            value = Signal(value.read().astype(float).view)
        elif isinstance(self.node.type, Format) and value.scale != 1:
            value = Signal((value.read() // value.scale).view)
        self.keep(self.node.name, self.resolved(value))
        return self.tap(self.node.name, 0)

    def constant(self, value: int | Fraction) -> Signal:
        if isinstance(self.node.type, Float):
            return Signal(np.full(self._length, float(value)).view)
        return Signal(np.full(self._length, value.numerator, object).view, value.denominator)

    def sum(self, weights: Weights, values: Sequence[Signal]) -> Signal:
        if isinstance(self.node.type, Float):
            parts = [float(weight) * value.read() for weight, value in zip(weights, values, strict=True)]
            add = _added_to_odd if getattr(self.node, "fused", False) else np.add
            return Signal((add(*parts) if len(parts) == 2 else parts[0]).view)
        values = list(map(self.resolved, values))
        scale = math.lcm(*{w.denominator * value.scale for w, value in zip(weights, values, strict=True)})
        total, kernels = np.zeros(self._length, np.int64), defaultdict[str, dict[int, int]](dict)
        for weight, value in zip(weights, values, strict=True):
            factor = weight.numerator * (scale // (weight.denominator * value.scale))
            if value.tap is None:
                total = _fitting(total, 1) + _fitting(value.read(), factor) * factor
            elif (age := value.tap[1]) < self._length:
                kernels[value.tap[0]][age] = kernels[value.tap[0]].get(age, 0) + factor
        for origin, kernel in kernels.items():
            taps = [kernel.get(age, 0) for age in range(max(kernel) + 1)]
            total = total + np.array(_convolved(self._origins[origin][0].tolist(), taps), object)
        return Signal(_fitting(total, 1).view, scale)

    def round(self, value: Signal, scaling: Scaling) -> Signal:
        room = 2 * scaling.numerator
        return Signal(lambda: scaling.of_words(_fitting(value.read(), room, scaling.denominator)))

    def fit(self, word: Signal, layout: Format, overflow: Overflow) -> tuple[Signal, Any]:
        words = _fitting(word.read(), 1, 1 << layout.bits)
        fitted = layout.fit(words, overflow)
        return Signal(_fitting(fitted, 1).view), fitted != words

    def to_float(self, value: Signal, layout: Float) -> tuple[Signal, Any]:
        # A double has over twice a single's digits, so rounding to it first changes nothing (Figueroa, 1995).
        rounded = value.read().astype(np.float32 if layout == FLOAT32 else float)
        return Signal(rounded.astype(float).view), ~np.isfinite(rounded)

    def clamp(self, value: Signal, low: Signal | None, high: Signal | None) -> Signal:
        given = [None if each is None else self.resolved(each) for each in (value, low, high)]
        scale = math.lcm(*(each.scale for each in given if each))
        kind = float if isinstance(self.node.type, Float) else object
        scaled: list[Any] = [each and each.read().astype(kind) * (scale // each.scale) for each in given]
        x, floor, ceiling = scaled
        capped = x if ceiling is None else np.where(ceiling < x, ceiling, x)
        return Signal((capped if floor is None else np.where(x < floor, floor, capped)).view, scale)

    def either(self, left: Any, right: Any) -> Any:
        return left | right

    def negation(self, condition: Any) -> Any:
        return np.logical_not(condition)


def _is_float(gain: Fraction, precision: int) -> bool:
    """Whether it has at most so many significant bits, and is a normal double."""
    size = abs(gain.numerator)
    is_short = size.bit_length() - (size & -size).bit_length() < precision
    return is_short and gain.denominator.bit_count() == 1 and max(size, gain.denominator) < 1 << 800


def _fitting(words: Any, factor: int, extra: int = 0) -> Any:
    """NumPy's integers, if they leave room for this product and sum; otherwise Python's."""
    largest = max(1, int(words.max()), -int(words.min())) * max(1, abs(factor)) + extra
    return words.astype(np.int64 if largest < 2**61 else object, copy=False)


def _added_to_odd(left: Any, right: Any) -> Any:
    """An inexact sum is given an odd last bit, so that rounding it to a single is rounding the exact sum."""
    total = left + right
    share = total - left
    lost = (left - (total - share)) + (right - share)
    is_open = (lost != 0) & (total.view(np.int64) & 1 == 0) & np.isfinite(total)
    return np.where(is_open, np.nextafter(total, np.copysign(np.inf, lost)), total)


def _convolved(values: Sequence[int], kernel: Sequence[int]) -> list[int]:
    """As long as `values`. Each sequence is packed into one integer, and those are multiplied (Kronecker)."""
    width = (max(1, *map(abs, values)) * max(1, sum(map(abs, kernel)))).bit_length() // 8 + 1
    half, size = 1 << 8 * width - 1, width * len(values)

    def biased(numbers: Sequence[int]) -> int:
        return int.from_bytes(b"".join((n + half).to_bytes(width, "little") for n in numbers), "little")

    left, right = (biased(numbers) - biased([0] * len(numbers)) for numbers in (values, kernel))
    digits = ((left * right + biased([0] * len(values))) & (1 << 8 * size) - 1).to_bytes(size, "little")
    return [int.from_bytes(digits[i : i + width], "little") - half for i in range(0, size, width)]
