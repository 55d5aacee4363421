"""Inputs that programs are sensitive to: their own constants, each input by itself, and slow ramps."""

import itertools
import math
import random
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any

from bmc.controller.search.deep import level
from bmc.controller.semantics.record import simulator_of
from encoders.controller.datapath import Datapath, Input, Literal
from encoders.controller.formats import Float
from encoders.controller.simulate import Stimulus


def nearest(entry: Input, number: Fraction | int) -> Any:
    """The input's value that is nearest."""
    held = entry.type.rounded(number) if isinstance(entry.type, Float) else round(number)
    return max(entry.least, min(entry.most, held))


class Stimuli:
    def __init__(self, datapath: Datapath, hints: Sequence[Sequence[Fraction]] = ()) -> None:
        """`hints` are inputs worth holding."""
        self._datapath, self._inputs, self._random = datapath, datapath.inputs, random.Random(1)
        self._hints = list(dict.fromkeys(tuple(map(nearest, self._inputs, hint)) for hint in hints))
        constants = [node.constant.value for node in datapath.nodes if isinstance(node, Literal)]
        near = {
            sign * value + shift
            for value in (Fraction(0), *constants)
            for sign in (1, -1)
            for shift in (-1, 0, 1)
        }
        self._special = [sorted({nearest(entry, value) for value in near}) for entry in self._inputs]

    def of(self, work: float, longest: int) -> Iterator[Stimulus]:
        cost = simulator_of(self._datapath).cost + 10
        lengths = sorted(
            {max(1, min(length, longest, int(work / cost / 8))) for length in (64, 4096, longest)}
        )
        for length in lengths:
            count = max(2, int(work / len(lengths) / (cost * length + 5000)))
            yield from ([hint] * length for hint in self._hints[-count:])
            yield from itertools.islice(self._patterns(length), count)

    def _value(self, index: int) -> Any:
        entry, draw = self._inputs[index], self._random
        if (kind := draw.random()) < 0.3:
            return draw.choice((entry.least, entry.most))
        if kind < 0.6:
            return draw.choice(self._special[index])
        return level(entry, draw.uniform(-1, 1) * (1 if kind < 0.8 else 2 ** -draw.uniform(0, 16)))

    def _row(self) -> list[Any]:
        return [self._value(index) for index in range(len(self._inputs))]

    def _patterns(self, length: int) -> Iterator[Stimulus]:
        ramps = self._ramps(length)
        while True:
            yield from itertools.islice(ramps, 1)
            yield [self._row()] * length
            rows = [self._row() for _ in range(min(length, 64))]
            dwell = self._random.choice((1, 1, 2, 5, 40, 1 + length // 3))
            yield [row for row in self._random.choices(rows, k=length // dwell + 1) for _ in range(dwell)][
                :length
            ]
            # A small change is lost on a large state, so first drive it up.
            size = 2 ** -self._random.uniform(6, 26)
            small = [level(entry, size * self._random.choice((1, -1))) for entry in self._inputs]
            yield ([self._row()] * self._random.choice((1, 3, 10, 100)) + [small] * length)[:length]
            # A pattern that repeats makes the same roundings again and again.
            noise = [
                [level(entry, self._random.uniform(-1, 1)) for entry in self._inputs]
                for _ in range(self._random.choice((3, 5, 7, 11, 37)))
            ]
            yield (noise * (length // len(noise) + 1))[:length]

    def _ramps(self, length: int) -> Iterator[Stimulus]:
        """As a clock or an encoder's count goes, with the other inputs held. The fastest come first."""
        counts = [(at, entry) for at, entry in enumerate(self._inputs) if not isinstance(entry.type, Float)]
        for share in itertools.cycle((2, -2, 64, 4096, math.inf, -math.inf)) if counts else ():
            for at, entry in counts:
                size, held = int(entry.most - entry.least) + 1, self._row()
                pace = int((size - 1) / share) or (1 if share > 0 else -1)
                values = (entry.least + (held[at] - entry.least + pace * k) % size for k in range(length))
                yield [[*held[:at], value, *held[at + 1 :]] for value in values]
