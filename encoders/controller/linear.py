"""The datapath without its roundings: a linear system, in exact rationals."""

from fractions import Fraction
from typing import TypeAlias

from encoders.algebra.matrices import characteristic_factors
from encoders.algebra.schur import is_inside
from encoders.controller.datapath import Datapath, Sum
from encoders.controller.design import Matrix, StateSpace

ZERO = Fraction(0)

Combination: TypeAlias = dict[int, Fraction]
"""Weights by column: first the delays, then the inputs, then a disturbance added at each fixed node."""


class Linearization:
    """Every signal of one sample as a linear combination, with the ideal or the quantized coefficients.

    The weights relate what the signals hold: each is in its own type's steps.
    """

    def __init__(self, datapath: Datapath, ideal: bool) -> None:
        if not all(isinstance(node, Sum) for node in datapath.nodes):
            raise ValueError("only sums are linear")
        self.datapath, self.ideal = datapath, ideal
        self._gains = (datapath.ideal if ideal else datapath).accumulations
        names = [*datapath.state_names, *(entry.name for entry in datapath.inputs)]
        self.signals: dict[str, Combination] = {name: {i: Fraction(1)} for i, name in enumerate(names)}
        for node in datapath.sums:
            self.signals[node.name] = self.sum(node, 0, len(node.terms))
            if node.name in datapath.columns:
                self.signals[node.name][len(datapath.delays) + datapath.columns[node.name]] = Fraction(1)

    def sum(self, node: Sum, start: int, stop: int) -> Combination:
        """Of some of a node's terms."""
        total: Combination = {}
        for gain, operand in zip(
            self._gains[node.name].gains[start:stop], node.operands[start:stop], strict=True
        ):
            for column, weight in self.signals[operand].items():
                total[column] = total.get(column, ZERO) + gain * weight
        return total

    @property
    def following(self) -> list[Combination]:
        """The delays' next values."""
        return [self.signals[delay.source] for delay in self.datapath.delays]

    @property
    def outputs(self) -> list[Combination]:
        """In `Datapath.unit`."""
        pairs = zip(self.datapath.outputs, self.datapath.output_scales, strict=True)
        return [
            {column: scale * weight for column, weight in self.signals[name].items()} for name, scale in pairs
        ]


def linear_system(datapath: Datapath, ideal: bool = False) -> StateSpace:
    """From the inputs to the outputs, around the loop if it is closed. The states are the delays."""

    linear = Linearization(datapath, ideal)
    steps = [datapath.types[entry.name].step for entry in (*datapath.delays, *datapath.inputs)]  # type: ignore[attr-defined]
    states, inputs = range(len(datapath.delays)), range(len(datapath.delays), len(steps))
    following = list(zip(linear.following, steps, strict=False))
    outputs = [(row, datapath.unit) for row in linear.outputs]

    def block(rows: list[tuple[Combination, Fraction]], columns: range) -> Matrix:
        """Between real values."""
        return tuple(
            tuple(row[c] * step / steps[c] if c in row else ZERO for c in columns) for row, step in rows
        )

    return StateSpace(
        block(following, states),
        block(following, inputs),
        block(outputs, states),
        block(outputs, inputs),
        tuple(delay.initial.ideal if ideal else delay.initial.value for delay in datapath.delays),
    )


def is_stable(datapath: Datapath, ideal: bool = False) -> bool:
    return all(map(is_inside, characteristic_factors(linear_system(datapath, ideal).a)))
