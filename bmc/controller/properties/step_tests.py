"""What `settling-time` and `overshoot` demand of the implementation's response to a step."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

from bmc.controller.explain.numbers import brief
from bmc.controller.explain.runs import references
from bmc.controller.model import Controller
from bmc.controller.properties.algebra.question import Question
from bmc.controller.properties.algebra.steps import channels
from bmc.controller.semantics.run import Run
from encoders.controller.datapath import Constant, Datapath, Input, held

NAMES = ("settling-time", "overshoot")


@dataclass(frozen=True)
class StepTest:
    """One input steps and the others rest. From sample `first` on, one output must be in a band."""

    datapath: Datapath
    """Starts from rest, and has the held inputs as its only ones."""
    input: int
    output: int
    """Both count from 1."""
    final: Fraction | None
    """Of the ideal system; None if that is not stable."""
    first: int
    low: Fraction | None
    high: Fraction | None

    def __str__(self) -> str:
        entry = self.datapath.inputs[self.input - 1]
        size = entry.most * entry.type.step
        step = "a unit step" if size == 1 else f"a step of {brief(size)}"
        name = references(self.datapath).get(entry.name, entry.name)
        return f"after {step}{f' at {name}' * (len(self.datapath.inputs) > 1)}, {self.signal}"

    @property
    def signal(self) -> str:
        return self.datapath.outputs[self.output - 1]

    @property
    def held(self) -> tuple[Any, ...]:
        return tuple(entry.most for entry in self.datapath.inputs)

    def run(self, samples: int) -> Run:
        return Run(self.datapath, [self.held] * samples)

    def breach(self, run: Run) -> int | None:
        return next((k for k in run.outside(self.signal, self.low, self.high) if k >= self.first), None)


def step_tests(name: str, model: Controller, datapath: Datapath) -> Iterator[StepTest]:
    question = Question(name, linear := model.without_limits(), linear.datapath())
    ideal = list(channels(question, question.ideal))
    delays = tuple(replace(delay, initial=Constant.of(0)) for delay in datapath.delays)
    for number in range(1, len(datapath.inputs) + 1):
        levels = [
            _step(e) if i == number else max(e.least, min(e.most, 0))
            for i, e in enumerate(datapath.inputs, 1)
        ]
        inputs = tuple(replace(e, least=v, most=v) for e, v in zip(datapath.inputs, levels, strict=True))
        stepped = replace(datapath, inputs=inputs, delays=delays)
        sizes = [entry.most * entry.type.step for entry in inputs]
        for channel in (channel for channel in ideal if channel.input == number):
            parts = [c for c in ideal if c.output == channel.output and sizes[c.input - 1]]
            demand = channel.demand
            if not all(part.response for part in parts):
                yield StepTest(stepped, number, channel.output, None, demand.first, None, None)
                continue
            final = sum((c.response.final * sizes[c.input - 1] for c in parts if c.response), Fraction(0))
            room = abs(final) * demand.limit
            low = final - room if demand.both_sides or final <= 0 else None
            high = final + room if demand.both_sides or final >= 0 else None
            yield StepTest(stepped, number, channel.output, final, demand.first, low, high)


def _step(entry: Input) -> int | Fraction:
    """The size of the step: 1 if the input's range has it, and otherwise the largest in range."""
    if entry.least <= (one := held(Fraction(1), entry.type)) <= entry.most and one:
        return one
    return (
        entry.most if entry.most > 0 and entry.most + 1 >= -entry.least * Fraction(999, 1000) else entry.least
    )
