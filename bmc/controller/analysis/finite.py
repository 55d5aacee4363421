"""Impulse responses that end, in exact rationals: those of a FIR of any length, or of a CIC filter.

A weight is passed from a sum back to its operands, and through their delays to later lags. That costs one
operation for each product that matters, however many delays there are.
"""

from collections import defaultdict
from collections.abc import Iterable
from fractions import Fraction
from typing import TypeAlias

from encoders.controller.datapath import Datapath

Taps: TypeAlias = dict[tuple[int, str], Fraction]
"""By lag, and by the input or the node at which something enters."""


def taps(datapath: Datapath, weights: Iterable[tuple[str, Fraction]]) -> Taps | None:
    """Of a weighted sum of signals. None if it is not quickly seen to end, or if the start is not at rest."""
    if any(datapath.initial_state):
        return None
    pending: dict[int, dict[str, Fraction]] = defaultdict(lambda: defaultdict(Fraction))
    work = 5000 + 4 * sum(len(node.terms) for node in datapath.sums)

    def add(name: str, lag: int, weight: Fraction) -> None:
        origin, age = datapath.ages.get(name, (name, 0))
        pending[lag + age][origin] += weight

    for name, weight in weights:
        add(name, 0, weight)
    found: Taps = {}
    for lag in range(len(datapath.delays) + 1):
        now = pending[lag]
        for node in reversed(datapath.sums):
            if weight := now.get(node.name, Fraction(0)):
                if (work := work - len(node.terms)) < 0:
                    return None
                for name, gain in zip(node.operands, datapath.accumulations[node.name].gains, strict=True):
                    add(name, lag, weight * gain)
        found |= {(lag, name): weight for name, weight in pending.pop(lag).items() if weight}
    # One that ends at all does so within as many lags as there are delays.
    return None if any(any(later.values()) for later in pending.values()) else found
