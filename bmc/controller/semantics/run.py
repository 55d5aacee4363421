"""One run of the implementation, beside the ideal system's on the same inputs."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

from bmc.controller.semantics.balls import INFINITE
from bmc.controller.semantics.record import RECENT, Column, Record, record
from encoders.controller.datapath import Datapath
from encoders.controller.formats import Float
from encoders.controller.simulate import Sample, State, Stimulus, step


@dataclass(frozen=True)
class Worst:
    sample: int
    output: str
    error: Fraction
    """Its magnitude, as a real number. In a long run, rounded down by far less than an LSB."""


class Run:
    """`faults` names the nodes whose faults count; by default all do. Any attribute may raise `Imprecise`."""

    def __init__(
        self,
        datapath: Datapath,
        inputs: Stimulus,
        start: State | None = None,
        faults: Collection[str] | None = None,
    ) -> None:
        self.datapath, self.inputs, self.start, self._faults = datapath, inputs, start, faults

    def __len__(self) -> int:
        return len(self.inputs)

    def until(self, last: int) -> "Run":
        """Samples 0 to `last`."""
        if last + 1 >= len(self):
            return self
        return Run(self.datapath, self.inputs[: last + 1], self.start, self._faults)

    @cached_property
    def record(self) -> Record:
        return record(self.datapath, self.inputs, self.start, self.datapath.outputs, self._faults)

    @cached_property
    def ideal(self) -> "Run":
        return Run(self.datapath.ideal, self.inputs, faults=())

    @property
    def first_fault(self) -> tuple[int, str] | None:
        """The sample and the node."""
        return self.record.fault

    @property
    def final(self) -> State:
        return self.record.final

    def sample(self, k: int) -> Sample:
        """Every detail of one sample."""
        before = self.until(k - 1).final if k else self.start or self.datapath.initial_state
        return step(self.datapath, before, self.inputs[k])

    def columns(self, names: Sequence[str], first: int = 0) -> dict[str, Column]:
        """From sample `first` on. The outputs, and the last samples of any signal, cost no second pass."""
        if len(self) - first <= RECENT:
            found, skipped = {name: self.record.recent(name) for name in names}, max(0, len(self) - RECENT)
        elif set(names) <= self.record.columns.keys():
            found, skipped = self.record.columns, 0
        else:
            found, skipped = record(self.datapath, self.inputs, self.start, names, (), 0).columns, 0
        return {name: found[name].since(first - skipped) for name in names}

    def reals(self, name: str) -> list[float]:
        """A signal's real values, roughly."""
        return self.columns([name])[name].floats(self.datapath.types[name].step)

    def errors(self, output: str) -> Column:
        """The output less the ideal one."""
        return self._errors[output]

    @cached_property
    def _errors(self) -> dict[str, Column]:
        found = {}
        for name in self.datapath.outputs:
            ours, ideal = self._integers(name), self.ideal._integers(name)
            scale = math.lcm(ours.scale, ideal.scale)
            left, right = scale // ours.scale, scale // ideal.scale
            values = [a * left - b * right for a, b in zip(ours.values, ideal.values, strict=True)]
            found[name] = Column(values, scale, ours.radius * left + ideal.radius * right)
        return found

    @cached_property
    def worst(self) -> Worst:
        """The first of the largest errors."""
        found = []
        for name, errors in self._errors.items():
            sizes = list(map(abs, errors.values))
            size = Fraction(max(0, max(sizes) - errors.radius), errors.scale)
            found.append(Worst(sizes.index(max(sizes)), name, size * self.datapath.types[name].step))
        return max(found, key=lambda worst: (worst.error, -worst.sample))

    def first_over(self, limit: Fraction) -> int | None:
        """The first sample at which an output is more than `limit` off."""
        found = []
        for name, errors in self._errors.items():
            most = limit / self.datapath.types[name].step
            found += errors.outside(-most, most)[:1]
        return min(found, default=None)

    def outside(
        self, output: str, low: Fraction | None, high: Fraction | None, surely: bool = True
    ) -> list[int]:
        """The samples at which an output is surely, or else possibly, beyond these real values."""
        size = self.datapath.types[output].step
        return self._integers(output).outside(low and low / size, high and high / size, surely)

    def extreme(self, output: str, sign: int) -> tuple[int, Fraction]:
        """The first sample with the highest value, or for a sign of -1 the lowest; and a value it reaches."""
        column = self._integers(output)
        value = (max if sign > 0 else min)(column.values)
        reached = Fraction(value - sign * column.radius, column.scale)
        return column.values.index(value), reached * self.datapath.types[output].step

    def _integers(self, output: str) -> Column:
        column = self.record.columns[output]
        if not isinstance(self.datapath.types[output], Float):
            return column
        ratios = [
            value.as_integer_ratio() if math.isfinite(value) else (-INFINITE if value < 0 else INFINITE, 1)
            for value in column.values
        ]
        scale = max(denominator for _, denominator in ratios)
        return Column([numerator * (scale // denominator) for numerator, denominator in ratios], scale)
