"""What rounding can add to each stored value, in its own LSB. A float's errors are in `ranges.py`.

`rounding_boxes` takes every rounding to be free. `CorrelatedRoundings` is tighter: the products of one
word, now and as it moves down a delay line, have errors that are all fixed by that word.
"""

from collections import defaultdict, deque
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from bmc.controller.analysis.envelope import Box
from bmc.controller.analysis.response import Floats
from encoders.controller.datapath import Datapath, Sum
from encoders.controller.domains.intervals import Interval
from encoders.controller.formats import Format, Scaling, Words

_MOST_LINKED_USES = 512


def product_errors(datapath: Datapath, node: Sum) -> list[tuple[str, Interval]]:
    """The operand and the error of each product that rounds."""
    plan = datapath.accumulations[node.name]
    pairs = zip(node.operands, plan.products if plan.weights is None else (), strict=False)
    gain = plan.store.gain
    return [(name, (p.error[0] * gain, p.error[1] * gain)) for name, p in pairs if not p.is_exact]


def store_error(datapath: Datapath, node: Sum) -> Interval:
    """Of the rounding of the total."""
    return datapath.accumulations[node.name].store.error


def onsets(datapath: Datapath) -> dict[str, int]:
    """The first sample at which each signal can be other than zero. One that never is, is left out."""
    readers: dict[str, list[tuple[str, int]]] = defaultdict(list)
    for node in datapath.sums:
        for term in node.terms:
            readers[term.operand] += [(node.name, 0)] if term.coefficient.value else []
    for delay in datapath.delays:
        readers[delay.source].append((delay.name, 1))
    waiting = deque((entry.name, 0) for entry in datapath.inputs if entry.least or entry.most)
    waiting += [(delay.name, 0) for delay in datapath.delays if delay.initial.value]
    found: dict[str, int] = {}
    while waiting:
        name, sample = waiting.popleft()
        if name not in found:
            found[name] = sample
            for reader, later in readers[name]:
                (waiting.append if later else waiting.appendleft)((reader, sample + later))
    return found


def roundings(datapath: Datapath, starts: Mapping[str, int]) -> list[tuple[str, Interval, int]]:
    """Every rounding to a format: its node, its error and its onset."""
    found = []
    for node in datapath.fixed_nodes:
        errors = [(node.name, store_error(datapath, node)), *product_errors(datapath, node)]
        found += [(node.name, error, starts[name]) for name, error in errors if name in starts and any(error)]
    return found


def rounding_boxes(datapath: Datapath, starts: Mapping[str, int]) -> list[Box]:
    """The floats may be an ulp inside the exact ends, which the envelope's slack allows for."""
    columns = datapath.columns
    return [
        Box(columns[name], float(low), float(high), onset)
        for name, (low, high), onset in roundings(datapath, starts)
    ]


@dataclass(frozen=True)
class _Use:
    """A rounded product of a word, `age` samples after the word was made."""

    column: int
    scaling: Scaling
    gain: Fraction
    """From the accumulator to the node."""
    age: int


class CorrelatedRoundings:
    """An *objective* is one row of a response, by lag and column: what each thing that enters is worth."""

    def __init__(self, datapath: Datapath) -> None:
        self._datapath = datapath
        self.uses: dict[str, list[_Use]] = defaultdict(list)
        delays = {delay.name: delay for delay in datapath.delays}
        for node in datapath.fixed_nodes:
            plan = datapath.accumulations[node.name]
            if plan.weights is not None or len(node.terms) > _MOST_LINKED_USES:
                continue
            for name, scaling in zip(node.operands, plan.products, strict=False):
                if scaling.is_exact or not scaling.whole or scaling.denominator.bit_count() > 1:
                    continue
                for age in range(len(delays) + 1):
                    self.uses[name].append(_Use(datapath.columns[node.name], scaling, plan.store.gain, age))
                    if name not in delays or not isinstance(datapath.types[delays[name].source], Format):
                        break
                    name = delays[name].source

    def errors(self, name: str, words: Words) -> Floats:
        """Of each use, for each of a flat array of words."""
        uses = self.uses[name]
        errors = np.empty((len(uses), len(words)))
        # Row by row and in place, which keeps the work in the cache.
        for row, use in zip(errors, uses, strict=True):
            scaling = use.scaling
            products = scaling.numerator * words
            bias = scaling.mode.bias(products, scaling.denominator.bit_length() - 1)
            products += bias
            products &= scaling.denominator - 1
            row[:] = np.subtract(bias, products, out=products)
            row *= float(use.gain) / scaling.denominator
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
        uses = self.uses[name]
        boxes = [
            (float(use.scaling.error[0] * use.gain), float(use.scaling.error[1] * use.gain)) for use in uses
        ]
        is_input = any(entry.name == name for entry in self._datapath.inputs)
        if is_input:
            worth = np.concatenate([worth, response[:, :, self._datapath.columns[name], None]], axis=2)
            boxes.append((float(span[0]), float(span[1])))
        low, high = np.array(boxes).reshape(-1, 2).T
        centre, spread = worth @ ((high + low) / 2), np.abs(worth) @ ((high - low) / 2)
        free = np.stack([spread + centre, spread - centre], axis=2)
        tightening = np.zeros_like(free)
        if not uses:
            return free, tightening
        period = 2 * max(use.scaling.denominator for use in uses)
        windows = _windows(span, period, is_input)
        count = sum(last - first + 1 for first, last in windows)
        lags = min(len(worth), work // (count * worth.shape[1]))
        largest = max(map(abs, span)) * max(abs(use.scaling.numerator) for use in uses)
        if 0 < largest < 2**61 and period < 2**62 and lags >= min(len(worth), 8):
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


def _windows(span: Interval, period: int, both_ends: bool) -> list[Interval]:
    """The words worth trying. Among those of one sign the errors repeat, so one period is enough.

    An input also counts in proportion to its value, and so is best within a period of either end.
    """
    windows = []
    for low, high in ((span[0], min(span[1], -1)), (max(span[0], 0), span[1])):
        if high - low >= (2 if both_ends else 1) * period:
            windows += [(low, low + period - 1), (high - period + 1, high)][: 2 if both_ends else 1]
        elif low <= high:
            windows.append((low, high))
    return windows
