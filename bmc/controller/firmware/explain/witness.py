"""A run that violates a property at its last sample: what it shows, and its trace. Replay shares this."""

import itertools
from dataclasses import replace
from fractions import Fraction
from typing import Any

from bmc.controller.explain.numbers import brief, down, exact
from bmc.controller.explain.runs import coded_inputs, trace
from bmc.controller.firmware.explain.faults import Event, event_of, shown
from bmc.controller.firmware.question import ASSERTION, ERROR, OVERFLOW, Question
from bmc.controller.semantics.run import Run
from bmc.result import Trace

_MOST_COLUMNS = 8
"""Of the state, in a table."""


def worst_error(question: Question, run: Run) -> tuple[int, str, Fraction]:
    """The sample, the output and the size."""
    if not question.is_compared:
        return run.worst.sample, run.worst.output, run.worst.error
    pairs = zip(run.datapath.outputs, question.model.datapath.outputs, strict=True)
    ends = (
        (run.extreme(error, sign), name, sign) for (error, name), sign in itertools.product(pairs, (1, -1))
    )
    return max(((sample, name, sign * value) for (sample, value), name, sign in ends), key=lambda end: end[2])


class Witness:
    def __init__(self, question: Question, run: Run) -> None:
        self._question, self._run, last = question, run, len(run) - 1
        self.event: Event | None = None
        self.values: dict[str, str] = {"sample": str(last)}
        if question.name in (OVERFLOW, ASSERTION):
            self.event = event_of(question.model, run)
            when = "in the initialization" if self.event.site.in_init else f"at sample {last:,}"
            self.summary = f"{self.event.site.place}: {when}, {self.event}"
            self.values["line"] = str(self.event.site.place.line.number)
        elif question.name == ERROR:
            sample, output, size = worst_error(question, run)
            self.values["reached"] = down(size)
            self.summary = f"{output} is off by {brief(size)} at sample {sample:,}"
            if question.limit is not None:
                self.values["limit"] = exact(question.limit)
                self.summary += (
                    f", {'over' if size > question.limit else 'within'} the limit {brief(question.limit)}"
                )
        else:
            low, high = question.model.response_limit or (Fraction(0), Fraction(0))
            output = next(name for name in run.datapath.outputs if run.outside(name, low, high))
            value = run.columns([output], last)[output].at(0)
            self.summary = (
                f"{output} is {shown(value)} at sample {last:,}, outside [{brief(low)}, {brief(high)}]"
            )

    def trace(self) -> Trace:
        return table(self._question, self._run)

    def recorded(self) -> dict[str, Any]:
        """The `traces` and `evidence` of a result."""
        made = self.trace()
        return {"traces": [made], "evidence": coded_inputs(self._run) if made.first else {}}


def table(question: Question, run: Run, first: int | None = None) -> Trace:
    """The inputs, the state before each call, and the outputs, by their names in the source."""
    graph, datapath = question.model.graph, run.datapath
    ours = [*(entry.name for entry in graph.datapath.inputs), *graph.datapath.outputs]
    ideal = [f"ideal {name}" for name in graph.datapath.outputs] * question.is_compared
    errors = question.name == ERROR and not question.is_compared
    made = trace(run, nodes=[*ours, *ideal], errors=errors, marked=len(run) - 1, first=first)
    kept = {*ours, *ideal, *graph.slots, *datapath.outputs, *(entry.name for entry in datapath.inputs)}
    steps = [
        {key: text for key, text in step.items() if key in kept or key not in datapath.types}
        for step in made.steps
    ]
    hidden = {name for name in graph.slots if name in made.headings}
    hidden |= {*[name for name in graph.slots if name not in hidden][_MOST_COLUMNS:]}
    return replace(made, steps=steps, headings=dict.fromkeys(sorted(hidden), ""))
