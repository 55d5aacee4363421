"""Exact runs of the fixed-point and the ideal system, and the traces that record them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

from bmc.controller.explain.numbers import exact
from bmc.errors import ReplayMismatch
from bmc.result import Trace
from encoders.controller.datapath import Datapath
from encoders.controller.formats import Ratio, Value
from encoders.controller.simulate import IdealSystem, Sample, State, Stimulus, exact_sum, run

_NUMBER = re.compile(r"[-+]?(\d{1,2000}/0*[1-9]\d{0,2000}|\d{1,2000}(\.\d{0,2000})?([eE][-+]?\d{1,3})?)")
_HEXADECIMAL = re.compile(r"(-?0x[0-9a-f]{1,50000})/(0x[1-9a-f][0-9a-f]{0,50000})")


@dataclass(frozen=True)
class Worst:
    sample: int
    output: str
    error: Fraction
    """Its magnitude, as a real number and not in steps."""


class Run:
    def __init__(self, datapath: Datapath, inputs: Stimulus, start: State | None = None) -> None:
        self.datapath, self.inputs = datapath, inputs
        self.samples: Sequence[Sample] = list(run(datapath, inputs, start))

    @cached_property
    def first_overflow(self) -> tuple[int, str] | None:
        """The sample and the node."""
        return next(((k, name) for k, sample in enumerate(self.samples) for name in sample.overflows), None)

    @cached_property
    def ideal(self) -> list[list[Ratio]]:
        return list(IdealSystem(self.datapath).run(self.inputs))

    @cached_property
    def errors(self) -> list[list[Ratio]]:
        """Fixed less ideal, by sample and output."""
        return [
            [
                exact_sum([(1, sample.values[name]), (-1, y)])
                for name, y in zip(self.datapath.outputs, ys, strict=True)
            ]
            for sample, ys in zip(self.samples, self.ideal, strict=True)
        ]

    @cached_property
    def worst(self) -> Worst:
        """The first of the largest errors."""
        cells = [(k, row, error) for k, errors in enumerate(self.errors) for row, error in enumerate(errors)]
        # A short quotient picks out the few that are worth reducing.
        rough = [(abs(error.numerator) << 200) // error.denominator for _, _, error in cells]
        top = max(rough)
        close = [
            (k, row, abs(Fraction(*e))) for (k, row, e), size in zip(cells, rough, strict=True) if size == top
        ]
        sample, row, error = max(close, key=lambda cell: cell[2])
        return Worst(sample, self.datapath.outputs[row], error * self.datapath.arithmetic.signal.step)

    def first_over(self, limit: Fraction) -> int | None:
        """The first sample at which an output is more than `limit` off."""
        steps = limit / self.datapath.arithmetic.signal.step
        for k, errors in enumerate(self.errors):
            if any(
                abs(error.numerator) * steps.denominator > steps.numerator * error.denominator
                for error in errors
            ):
                return k
        return None

    def trace(
        self,
        name: str,
        last: int,
        *,
        nodes: Iterable[str] = (),
        errors: bool = False,
        loop: int | None = None,
        marked: int | None = None,
    ) -> Trace:
        """Samples 0 to `last`: the inputs, the delays, any other `nodes`, and the outputs."""
        datapath, steps = self.datapath, []
        names = [entry.name for entries in (datapath.inputs, datapath.delays) for entry in entries]
        names += [*nodes, *datapath.outputs]
        for k, sample in enumerate(self.samples[: last + 1]):
            values: dict[str, Value] = {column: sample.values[column] for column in names}
            for row, output in enumerate(datapath.outputs if errors else ()):
                values |= {f"ideal_{output}": self.ideal[k][row], f"error_{output}": self.errors[k][row]}
            steps.append({key: exact(v, datapath.arithmetic.signal.frac_bits) for key, v in values.items()})
        return Trace(name, steps, loop=loop, marked=marked)


def stimulus(datapath: Datapath, trace: Trace, adapt: bool = False) -> list[list[int]]:
    """A trace's inputs, as words. With `adapt`, each becomes the nearest that this model allows."""
    signal, inputs = datapath.arithmetic.signal, []
    for k, step in enumerate(trace.steps):
        words = []
        for entry in datapath.inputs:
            value = number(step, entry.name)
            words.append(max(entry.least, min(entry.most, signal.nearest(value))))
            if words[-1] * signal.step != value and not adapt:
                raise ReplayMismatch(
                    f"{entry.name} at sample {k} is not a value of {signal} in the input's range"
                )
        inputs.append(words)
    if not inputs:
        raise ReplayMismatch("the trace has no samples")
    return inputs


def plant_evidence(datapath: Datapath, state: State) -> dict[str, str]:
    """The plant's part of a state, in hexadecimal: on a cycle it may have more digits than a trace keeps."""
    step = datapath.arithmetic.signal.step
    pairs = zip(datapath.delays, state, strict=True)
    values = {d.name: Fraction(value.numerator, value.denominator) * step for d, value in pairs if d.exact}
    return {name: f"{value.numerator:#x}/{value.denominator:#x}" for name, value in values.items()}


def start_state(
    datapath: Datapath, trace: Trace, adapt: bool = False, plant: Mapping[str, Any] | None = None
) -> State:
    """The delays at a trace's first sample. With `adapt`, each word is the nearest that the format holds."""
    signal = datapath.arithmetic.signal
    state: list[Value] = []
    for delay in datapath.delays:
        value = number(trace.steps[0] if trace.steps else {}, delay.name)
        if delay.exact and (long := _HEXADECIMAL.fullmatch(str((plant or {}).get(delay.name)))):
            value = Fraction(int(long[1], 16), int(long[2], 16))
        word = max(signal.least, min(signal.most, signal.nearest(value)))
        if not (delay.exact or adapt or word * signal.step == value):
            raise ReplayMismatch(f"{delay.name} is not a value of {signal}")
        state.append(value / signal.step if delay.exact else word)
    return tuple(state)


def number(values: Mapping[str, str], name: str) -> Fraction:
    if not _NUMBER.fullmatch(text := str(values.get(name))):
        raise ReplayMismatch(f"there is no number for {name}")
    return Fraction(text)
