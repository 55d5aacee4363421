"""Runs a counterexample's inputs on the design as it was read, in integers and with no solver."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, cycle, islice

from bmc.errors import ReplayMismatch
from bmc.hardware.options import HardwareOptions
from bmc.hardware.read import Model
from bmc.hardware.traces import choices_of, trace_of
from bmc.result import Replay, Result
from encoders.hardware.design import Design, Property
from encoders.hardware.simulate import Content, Values, equal, run

_MOST_LAPS = 64
"""For which a loop's inputs are repeated on an edited design, to see it come back to a state."""


def replay(model: Model, options: HardwareOptions, result: Result, edited: bool) -> Replay:
    if not result.traces:
        return Replay(None, "that there is no run rests on an exhaustive search")
    design, (trace,) = model.design, result.traces
    named = model.named(result.property)
    # Yosys names an assertion by its place in the source, which an edit moves. Then all of them are tried.
    candidates = [named] if named else design.properties if edited else []
    properties = [each for each in candidates if each.is_justice == (trace.loop is not None)]
    if not properties:
        return Replay(None if edited else False, f"the design has no such property as {result.property}")
    try:
        choices = [choices_of(design, step) for step in trace.steps]
    except ReplayMismatch as mismatch:
        return Replay(None if edited else False, str(mismatch))
    if trace.loop is None:
        found = _finite(design, properties, choices)
    else:
        found = _lasso(design, properties, choices, trace.loop, _MOST_LAPS if edited else 1)
    if not edited and not (found.reproduced and _agree(found.traces[0].steps, trace.steps)):
        return Replay(
            False, "the recorded values are not the design's" if found.reproduced else found.summary
        )
    return found


def _finite(
    design: Design, properties: Sequence[Property], choices: Sequence[Mapping[int, Content]]
) -> Replay:
    reproduced, summary = False, f"no bad state in its {len(choices)} steps"

    def watched() -> Iterator[Values]:
        nonlocal reproduced, summary
        for step, values in enumerate(run(design, choices)):
            yield values
            if not all(values[constraint] for constraint in design.constraints):
                summary = f"a constraint rules it out at step {step}"
                return
            if bad := next((each for each in properties if values[each.conditions[0]]), None):
                reproduced, summary = True, f"{bad.name} fails at step {step}"
                return

    trace = trace_of(design, watched(), None)
    return Replay(reproduced, summary, [trace if reproduced else replace(trace, marked=None)])


def _lasso(
    design: Design,
    properties: Sequence[Property],
    choices: Sequence[Mapping[int, Content]],
    loop: int,
    laps: int,
) -> Replay:
    if not 0 <= loop < len(choices):
        return Replay(False, "the loop starts outside the run")
    lap, steps = len(choices) - loop, list[Values]()
    for values in islice(run(design, chain(choices, cycle(choices[loop:]))), loop + laps * lap + 1):
        if not all(values[constraint] for constraint in design.constraints):
            return Replay(False, f"a constraint rules it out at step {len(steps)}")
        for start in range(loop, len(steps), lap) if (len(steps) - loop) % lap == 0 else ():
            if all(equal(design.nodes[s].sort, steps[start][s], values[s]) for s in design.states):
                traces = [trace_of(design, steps, start)]
                for each in properties:
                    if all(
                        any(at[bit] for at in steps[start:]) for bit in (*each.conditions, *design.fairness)
                    ):
                        return Replay(True, f"{each.name} fails in the loop from step {start}", traces)
                return Replay(False, "its loop leaves a justice or fairness condition unmet", traces)
        steps.append(values)
    return Replay(None, "the run does not come back to an earlier state")


def _agree(found: Sequence[Mapping[str, str]], recorded: Sequence[Mapping[str, str]]) -> bool:
    """A cell that only holds its array's default need not be listed in both."""
    return len(found) == len(recorded) and all(
        ours.get(name, value) == value
        for ours, step in zip(found, recorded, strict=True)
        for name, value in step.items()
    )
