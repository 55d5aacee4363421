"""Random numbers as a pure function of (key, path, step, slot), from SplitMix64's output function.

A path is thus the same whichever lane, process or machine draws it, and however often.
"""

import hashlib
from dataclasses import dataclass

from bmc.stochastic.semantics.model import Model

GAMMA = 0x9E3779B97F4A7C15
ROUNDS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB))
LAST_SHIFT = 31
MASK = 2**64 - 1

TIME_SLOT, CHOICE_SLOT = 0, 1


@dataclass(frozen=True)
class Slots:
    """What the numbers of one step are for, after the two above: each further party's branch, then clocks."""

    first_clock: int
    count: int

    @classmethod
    def of(cls, model: Model) -> "Slots":
        first_clock = CHOICE_SLOT + max((len(action.parties) for action in model.actions), default=1)
        return cls(first_clock, first_clock + 2 * len(model.timed))

    def clock(self, index: int) -> int:
        """The first of the two slots of a timed event."""
        return self.first_clock + 2 * index


def key_of(*parts: object) -> int:
    return int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=8).digest(), "little")


def stream_of(key: int, path: int) -> int:
    return _mix(key + path * GAMMA)


def uniform(stream: int, position: int) -> float:
    """Strictly between 0 and 1."""
    return ((_mix(stream + position * GAMMA) >> 12) + 0.5) * 2.0**-52


def _mix(word: int) -> int:
    word &= MASK
    for shift, factor in ROUNDS:
        word = (word ^ word >> shift) * factor & MASK
    return word ^ word >> LAST_SHIFT
