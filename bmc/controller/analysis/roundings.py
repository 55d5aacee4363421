"""What rounding can add to each stored value, in steps of the signal format.

`rounding_boxes` takes every rounding to be free. `CorrelatedRoundings` is tighter: the products of one
word, now and as it moves down a delay line, have errors that are all fixed by that word.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bmc.controller.analysis.envelope import Box
from bmc.controller.analysis.response import Floats
from encoders.controller.certificate import Interval
from encoders.controller.datapath import Datapath, Kind, Node
from encoders.controller.formats import Arithmetic, Rounding, Words


def product_error(arithmetic: Arithmetic, word: int) -> tuple[float, float]:
    lost = arithmetic.product_shift - _trailing_zeros(word) if word else 0
    low, high = _error(arithmetic.rounding, lost)
    return low * 2.0**-arithmetic.store_shift, high * 2.0**-arithmetic.store_shift


def store_error(arithmetic: Arithmetic, node: Node) -> tuple[float, float]:
    """Of the rounding of the total."""
    if node.kind is Kind.SAMPLED:
        return _error(arithmetic.rounding, 1000)
    zeros = [
        max(0, _trailing_zeros(term.word) - arithmetic.product_shift) for term in node.terms if term.word
    ]
    return _error(arithmetic.rounding, arithmetic.store_shift - min(zeros) if zeros else 0)


def onsets(datapath: Datapath) -> dict[str, int]:
    """The first sample at which each signal can be other than zero. One that never is, is left out."""
    found = {entry.name: 0 for entry in datapath.inputs if entry.least or entry.most}
    found |= {delay.name: 0 for delay in datapath.delays if delay.initial.value}
    for sample in range(len(datapath.delays) + 1):
        for node in datapath.nodes:
            if any(term.coefficient.value and term.operand in found for term in node.terms):
                found.setdefault(node.name, sample)
        reached = {d.name: sample + 1 for d in datapath.delays if d.source in found and d.name not in found}
        if not reached:
            break
        found |= reached
    return found


def rounding_boxes(datapath: Datapath, starts: Mapping[str, int]) -> list[Box]:
    arithmetic, boxes = datapath.arithmetic, []
    for node in datapath.fixed_nodes:
        errors = [(node.name, store_error(arithmetic, node))]
        errors += [(term.operand, product_error(arithmetic, term.word)) for term in node.terms]
        column = datapath.columns[node.name]
        boxes += [
            Box(column, *error, starts[name]) for name, error in errors if name in starts and any(error)
        ]
    return boxes


@dataclass(frozen=True)
class _Use:
    """A rounded product of a word, `age` samples after the word was made."""

    column: int
    word: int
    age: int


class CorrelatedRoundings:
    """An *objective* is one row of a response, by lag and column: what each thing that enters is worth."""

    def __init__(self, datapath: Datapath) -> None:
        self._datapath, self._arithmetic = datapath, datapath.arithmetic
        self.uses: dict[str, list[_Use]] = defaultdict(list)
        sources = {delay.name: delay.source for delay in datapath.delays}
        for node in datapath.fixed_nodes:
            for term in node.terms:
                name: str | None = term.operand
                age = 0
                while name is not None and any(product_error(self._arithmetic, term.word)):
                    self.uses[name].append(_Use(datapath.columns[node.name], term.word, age))
                    name, age = sources.get(name), age + 1

    def errors(self, name: str, words: Words) -> Floats:
        """Of each use, for each of a flat array of words."""
        arithmetic, uses = self._arithmetic, self.uses[name]
        errors = np.empty((len(uses), len(words)))
        # Row by row and in place, which keeps the work in the cache.
        for row, use in zip(errors, uses, strict=True):
            products = use.word * words
            bias = arithmetic.rounding.bias(products, arithmetic.product_shift)
            products += bias
            products &= (1 << arithmetic.product_shift) - 1
            row[:] = np.subtract(bias, products, out=products)
        errors *= 2.0**-arithmetic.coefficient.frac_bits
        return errors

    def worth(self, name: str, objective: Floats) -> Floats:
        """What the error of each use is worth, by the lag at which the word is made."""
        worth = np.zeros((*objective.shape[:-1], len(self.uses[name])))
        for index, use in enumerate(self.uses[name]):
            if use.age < len(objective):
                worth[use.age :, ..., index] = objective[: len(objective) - use.age, ..., use.column]
        return worth

    def ceilings(self, name: str, span: Interval, response: Floats, work: int) -> tuple[Floats, Floats]:
        """The most that one word in `span` can add, by lag, row and side; and how much of that is illusory.

        The first takes the roundings as free. The second comes from trying every word, at as many lags as
        `work` allows.
        """
        worth = self.worth(name, response)
        boxes = [product_error(self._arithmetic, use.word) for use in self.uses[name]]
        is_input = any(entry.name == name for entry in self._datapath.inputs)
        if is_input:
            worth = np.concatenate([worth, response[:, :, self._datapath.columns[name], None]], axis=2)
            boxes.append((float(span[0]), float(span[1])))
        low, high = np.array(boxes).reshape(-1, 2).T
        centre, spread = worth @ ((high + low) / 2), np.abs(worth) @ ((high - low) / 2)
        free = np.stack([spread + centre, spread - centre], axis=2)
        tightening = np.zeros_like(free)
        windows = self._windows(span, is_input)
        count = sum(last - first + 1 for first, last in windows)
        lags = min(len(worth), work // (count * worth.shape[1]))
        largest = max(map(abs, span)) * max((abs(use.word) for use in self.uses[name]), default=0)
        if 0 < largest < 2**61 and self._arithmetic.product_shift < 61 and lags >= min(len(worth), 8):
            found = np.full_like(free[:lags], -np.inf)
            chunk = max(256, 2**18 // max(lags * worth.shape[1], len(boxes)))
            for first, last in windows:
                for start in range(first, last + 1, chunk):
                    words = np.arange(start, min(start + chunk, last + 1))
                    entering = np.vstack([self.errors(name, words), *([words] if is_input else [])])
                    added = (worth[:lags].reshape(-1, len(boxes)) @ entering).reshape(lags, -1, len(words))
                    found = np.maximum(found, np.stack([added.max(axis=2), -added.min(axis=2)], axis=2))
            doubt = 1e-9 * (np.abs(worth[:lags]) @ np.maximum(np.abs(low), np.abs(high)))
            tightening[:lags] = np.fmax(free[:lags] - found - doubt[:, :, None], 0)
        return free, tightening

    def _windows(self, span: Interval, both_ends: bool) -> list[Interval]:
        """The words worth trying. Among those of one sign the errors repeat, so one period is enough.

        An input also counts in proportion to its value, and so is best within a period of either end.
        """
        period = 2 << max(0, self._arithmetic.product_shift)
        windows = []
        for low, high in ((span[0], min(span[1], -1)), (max(span[0], 0), span[1])):
            if high - low >= (2 if both_ends else 1) * period:
                windows += [(low, low + period - 1), (high - period + 1, high)][: 2 if both_ends else 1]
            elif low <= high:
                windows.append((low, high))
        return windows


def _error(rounding: Rounding, lost_bits: int) -> tuple[float, float]:
    if lost_bits <= 0:
        return 0.0, 0.0
    most = 1 - 2.0**-lost_bits
    return {Rounding.FLOOR: (-most, 0.0), Rounding.ZERO: (-most, most)}.get(rounding, (-0.5, 0.5))


def _trailing_zeros(word: int) -> int:
    return (word & -word).bit_length() - 1
