"""A length for each signal, and one for the coefficients, with few bits in all: what an FPGA pays for.

Each word adds about c 2^-bits to the error. A trial for each measures its c, and bits are then taken wherever
they cost least error. What that model proposes is proved, and is shortened further one word at a time.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace

from bmc.controller.tuning.requirements import Trial
from bmc.controller.tuning.word_lengths import SHORTEST, Words
from bmc.engines.budget import Budget
from encoders.controller.datapath import Datapath
from encoders.controller.formats import MAX_WORD_BITS, Format

COEFFICIENTS = "the coefficients"
_HEADROOM = 3
"""A word may be so much longer than the common length, if that lets others be shorter."""
_PROBE_STRIDE = 4


def total_bits(datapath: Datapath) -> int:
    """Of every delay, of every other stored value and input, and of every coefficient but the wires."""
    types, arithmetic = datapath.types, datapath.arithmetic
    words = (layout.bits for name in _stored(datapath) if isinstance(layout := types[name], Format))
    return sum(words) + _multipliers(datapath) * (arithmetic.coefficient_bits or arithmetic.coefficient.bits)


def _stored(datapath: Datapath) -> list[str]:
    """A signal that a delay holds is counted there."""
    names = [*(entry.name for entry in datapath.inputs), *(node.name for node in datapath.nodes)]
    delayed = set(datapath.sources)
    return [*datapath.state_names, *(name for name in names if name not in delayed)]


def _multipliers(datapath: Datapath) -> int:
    return sum(abs(coefficient.ideal) != 1 for coefficient in datapath.coefficients())


class Allocation:
    def __init__(self, sweep: Words, start: Trial) -> None:
        """`start` passes, with every word of one length. The inputs keep that."""
        self._sweep, self._bits, self.best = sweep, start.bits, start
        datapath, owners = sweep.requirements.problem(start.design).datapath, sweep.scaling.owners
        self.total = total_bits(datapath)
        inputs = {entry.name for entry in datapath.inputs}
        costs = Counter(owners[name] for name in _stored(datapath) if name in owners)
        costs[COEFFICIENTS] = _multipliers(datapath)
        self._costs = {name: cost for name, cost in costs.most_common() if cost and name not in inputs}
        self._widths = dict.fromkeys(self._costs, start.bits)
        self.untried = list(self._costs)
        """The words that have not been tried with one bit fewer."""

    def search(self, budget: Budget) -> Iterator[Trial]:
        """Yields each trial that is the best so far."""
        for widths in self._proposals(budget):
            if self._take(widths, budget):
                yield self.best
                break
        while self.untried:
            name, stride = self.untried[0], 1
            while self._widths[name] > SHORTEST and stride:
                if self._take({**self._widths, name: max(SHORTEST, self._widths[name] - stride)}, budget):
                    stride *= 2
                    yield self.best
                else:
                    stride = int(stride > 1)
            self.untried.remove(name)

    def _trial(self, widths: Mapping[str, int], budget: Budget) -> Trial:
        scaling = self._sweep.scaling
        every = dict.fromkeys(self._sweep.sizes, self._bits) | dict(widths)
        bits = widths.get(COEFFICIENTS, self._bits)
        trial, _ = self._sweep.fitted(lambda sizes: scaling.own_formats(bits, sizes, every), bits, budget)
        return replace(trial, bits=max(every.values()))

    def _take(self, widths: Mapping[str, int], budget: Budget) -> bool:
        if not (trial := self._trial(widths, budget)).passes:
            return False
        if (total := total_bits(self._sweep.requirements.problem(trial.design).datapath)) >= self.total:
            return False
        self.best, self.total, self._widths = trial, total, dict(widths)
        return True

    def _proposals(self, budget: Budget) -> Iterator[dict[str, int]]:
        """The model's best; then the same with ever more of its last savings given back."""
        if not (limit := float(self._sweep.requirements.limit or 0)) or not self.best.peaks:
            return
        longest = min(MAX_WORD_BITS, self._bits + _HEADROOM)
        widths = dict.fromkeys(self._costs, longest)
        if (base := self._trial(widths, budget).error) is None:
            return
        error, history = float(base), [dict(widths)]
        gains = {name: self._gain(name, widths, error, limit, budget) for name in widths}
        while True:
            added = {name: gains[name] * 2.0 ** -widths[name] for name in widths if widths[name] > SHORTEST}
            affordable = [name for name in added if error + added[name] <= limit]
            if not affordable:
                break
            name = min(affordable, key=lambda name: added[name] / self._costs[name])
            error, widths[name] = error + added[name], widths[name] - 1
            history.append(dict(widths))
        yield from (history[-(2**power)] for power in range(len(history).bit_length()))

    def _gain(self, name: str, widths: Mapping[str, int], base: float, limit: float, budget: Budget) -> float:
        """The c of one word, measured at a length at which its share of the error shows."""
        for bits in range(self._bits, SHORTEST - 1, -_PROBE_STRIDE):
            error = self._trial({**widths, name: bits}, budget).error
            if error is None or error - base > limit / 20:
                return (limit if error is None else float(error) - base) * 2.0**bits
        return limit / 20 * 2.0**SHORTEST
