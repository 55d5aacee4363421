"""The transfer functions of a datapath's linear part, found without dense matrices."""

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

from encoders.algebra.circle import Integers
from encoders.algebra.matrices import characteristic_factors
from encoders.algebra.polynomials import primitive, product, times, trimmed
from encoders.controller.datapath import Constant, Datapath, Sum
from encoders.controller.formats import Exact
from encoders.controller.linear import ZERO, Combination, Linearization


@dataclass(frozen=True)
class Ratio:
    """Two integer polynomials in 1/z, lowest power first and of one length."""

    top: Integers
    bottom: Integers

    @classmethod
    def of(cls, top: tuple[Fraction | int, ...], bottom: tuple[Fraction | int, ...]) -> "Ratio":
        top, bottom = trimmed(top[::-1])[::-1], trimmed(bottom[::-1])[::-1]
        length = max(len(top), len(bottom))
        both = primitive([*top, *[0] * (length - len(top)), *bottom, *[0] * (length - len(bottom))])
        return cls(both[:length], both[length:])

    @property
    def inverse(self) -> "Ratio":
        return Ratio(self.bottom, self.top)


class Transfer:
    def __init__(self, datapath: Datapath, ideal: bool = False) -> None:
        self.linear = Linearization(datapath, ideal)
        self._datapath, self._rows = datapath, self.linear.following
        self._readers: dict[int, list[tuple[int, Fraction]]] = defaultdict(list)
        for state, row in enumerate(self._rows):
            for column, weight in row.items():
                if weight:
                    self._readers[column].append((state, weight))

    @cached_property
    def factors(self) -> list[tuple[Fraction, ...]]:
        """Of the characteristic polynomial, less the poles at 0 of delays that no loop feeds."""
        count = len(self._rows)
        waiting = [
            sum(column < count and weight != 0 for column, weight in row.items()) for row in self._rows
        ]
        free = deque(state for state in range(count) if not waiting[state])
        while free:
            for reader, _ in self._readers[free.popleft()]:
                waiting[reader] -= 1
                if not waiting[reader]:
                    free.append(reader)
        fed = [state for state in range(count) if waiting[state]]
        return characteristic_factors([[self._rows[i].get(j, ZERO) for j in fed] for i in fed])

    @cached_property
    def denominator(self) -> tuple[Fraction, ...]:
        return trimmed(product(self.factors)[::-1])[::-1]

    def numerator(self, source: str, target: Combination) -> tuple[Fraction, ...]:
        """Over `denominator`: from an input, or from what is added at a node that rounds.

        It relates what the signals hold, each in its own steps.
        """
        impulse = list(self._impulse(len(self._rows) + self._datapath.columns[source], target))
        return trimmed(times(self.denominator, impulse)[: len(impulse)][::-1])[::-1]

    def real_numerator(
        self, source: str, target: str, part: Combination | None = None
    ) -> tuple[Fraction, ...]:
        """The same between real values: to a signal, or to a part of its sum."""
        scale = self._datapath.types[target].step / self._datapath.types[source].step
        return tuple(scale * value for value in self.numerator(source, part or self.linear.signals[target]))

    def between(self, source: str, target: str, part: Combination | None = None) -> Ratio:
        return Ratio.of(self.real_numerator(source, target, part), self.denominator)

    def _impulse(self, column: int, target: Combination) -> Iterator[Fraction]:
        active = {column: Fraction(1)}
        for _ in range(len(self._rows) + 1):
            yield sum((target.get(place, ZERO) * value for place, value in active.items()), ZERO)
            following: Combination = defaultdict(Fraction)
            for place, value in active.items():
                for state, weight in self._readers.get(place, ()):
                    following[state] += weight * value
            active = following


def loop_gains(datapath: Datapath, ideal: bool = False) -> dict[str, Ratio]:
    """For each signal that drives the plant, L of the loop that is cut there while the others stay closed.

    A gain k at the cut makes the characteristic polynomial D + k N, so two values of k give L = N / D.
    """
    plant = [node for node in datapath.sums if isinstance(node.type, Exact)]
    read = dict.fromkeys(name for node in plant for name in node.operands)
    closed, loops = Transfer(datapath, ideal).denominator, {}
    for control in (name for name in read if not isinstance(datapath.types[name], Exact)):
        cut = {node.name: _without(node, control) for node in plant}
        nodes = tuple(cut.get(node.name, node) for node in datapath.nodes)
        both = Ratio.of(closed, Transfer(replace(datapath, nodes=nodes), ideal).denominator)
        loops[control] = Ratio(tuple(a - b for a, b in zip(both.top, both.bottom, strict=True)), both.bottom)
    return loops


def _without(node: Sum, operand: str) -> Sum:
    zero = Constant.of(0)
    return replace(
        node, terms=tuple(replace(t, coefficient=zero) if t.operand == operand else t for t in node.terms)
    )
