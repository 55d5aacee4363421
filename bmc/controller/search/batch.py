"""Many runs at once, in numpy. Words are exact; a plant is in floating point, and so only a guide."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from encoders.controller.datapath import Datapath, Kind
from encoders.controller.formats import Words
from encoders.controller.simulate import store


@dataclass(frozen=True)
class Batch:
    """One sample. Arrays of different shapes broadcast against each other."""

    values: dict[str, Words]
    totals: dict[str, Words]
    """Of the stored nodes, in an accumulator of unlimited range."""
    overflowed: Words
    following: list[Words]


class Lanes:
    def __init__(self, datapath: Datapath) -> None:
        self.datapath = datapath
        self.dtype: Any = np.int64 if _largest_number(datapath) < 2**63 else object
        """numpy's integers overflow in silence, so longer words are Python's."""
        self.cost = (sum(len(node.terms) + 2 for node in datapath.nodes) + 8) * (
            12 if self.dtype is object else 1
        )
        """Of a lane for a sample, in rough machine products."""

    def words(self, values: Any) -> Words:
        return np.array(values, dtype=self.dtype)

    def start(self, count: int) -> list[Words]:
        pairs = zip(self.datapath.delays, self.datapath.initial_state, strict=True)
        return [np.full(count, as_float(v)) if d.exact else np.full(count, v, self.dtype) for d, v in pairs]

    def between(self, low: int, high: int, shares: Any) -> Words:
        """Words at these shares of the way from `low` to `high`, which may be the smaller."""
        distance = abs(high - low)
        offsets = np.floor(shares * float(distance + 1))
        words = offsets.astype(np.int64) if self.dtype is np.int64 else np.frompyfunc(int, 1, 1)(offsets)
        return low + words.clip(0, distance) * (1 if high >= low else -1)

    def step(self, state: Sequence[Words], inputs: Sequence[Words]) -> Batch:
        datapath, arithmetic = self.datapath, self.datapath.arithmetic
        values = {delay.name: value for delay, value in zip(datapath.delays, state, strict=True)}
        values.update((entry.name, words) for entry, words in zip(datapath.inputs, inputs, strict=True))
        totals, overflowed, nothing = {}, np.False_, inputs[0] * 0
        for node in datapath.nodes:
            if not node.terms:
                values[node.name] = totals[node.name] = nothing
            elif node.kind is Kind.STORED:
                values[node.name], totals[node.name], lost = store(arithmetic, node, values)
                overflowed = overflowed | lost
            elif node.kind is Kind.SAMPLED:
                rounded = self._rounded(np.asarray(values[node.terms[0].operand], dtype=float))
                values[node.name] = arithmetic.signal.fit(rounded, arithmetic.overflow)
                overflowed = overflowed | (values[node.name] != rounded)
            else:
                products = (
                    as_float(t.coefficient.value) * np.asarray(values[t.operand], float) for t in node.terms
                )
                values[node.name] = sum(products)
        return Batch(values, totals, overflowed, [values[delay.source] for delay in datapath.delays])

    def _rounded(self, exact: Any) -> Words:
        most = 2.0 ** (self.datapath.arithmetic.signal.bits + 4)
        doubled = np.nan_to_num(2 * exact).clip(-most, most)
        halves = np.floor(doubled)
        words = halves.astype(np.int64) if self.dtype is np.int64 else np.frompyfunc(int, 1, 1)(halves)
        return self.datapath.arithmetic.rounding.shift(2 * words + (halves != doubled).astype(np.int64), 2)


def as_float(value: Any) -> float:
    """Huge numbers are cut down, which is good enough for a guide."""
    return float(max(-1e300, min(1e300, value)))


def _largest_number(datapath: Datapath) -> int:
    """A bound on every integer met in a sample, or in working out what its roundings lost."""
    arithmetic = datapath.arithmetic
    word, shift = 1 << arithmetic.signal.bits - 1, arithmetic.product_shift
    largest = [word << 8, 2 << (arithmetic.register.bits if arithmetic.register else 0)]
    for node in datapath.fixed_nodes:
        products = [abs(term.word) * word for term in node.terms]
        largest += [product + (2 << max(0, shift)) for product in products]
        total = sum(arithmetic.rounding.shift(product, shift) + 1 for product in products)
        largest.append(
            (total << max(0, -arithmetic.store_shift)) + (word + 2 << max(0, arithmetic.store_shift))
        )
    return max(largest) + 2 * word
