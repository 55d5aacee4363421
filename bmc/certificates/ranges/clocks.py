"""The delays that no input reaches, such as a Kalman filter's variance. They have one run, which repeats."""

from dataclasses import replace
from fractions import Fraction

from encoders.controller.datapath import Datapath
from encoders.controller.difference import needed_by
from encoders.controller.domains.intervals import Interval
from encoders.controller.simulate import Numbers, State
from encoders.controller.step import step

_WORK = 20_000
"""Nodes times samples."""


def undriven_ranges(datapath: Datapath) -> dict[str, Interval]:
    """Their exact ranges; or nothing, if the run overflows or does not repeat soon."""
    names, states, _ = _undriven_run(datapath)
    columns = zip(names, zip(*states, strict=True), strict=False)
    return {name: (min(values), max(values)) for name, values in columns}


def period(datapath: Datapath) -> int:
    """Of their run; or 1."""
    _, states, again = _undriven_run(datapath)
    return len(states) - again or 1


def _undriven_run(datapath: Datapath) -> tuple[tuple[str, ...], list[State], int]:
    """Their names, their states, and which of those follows the last."""
    driven, size = {e.name for e in datapath.inputs} | {d.name for d in datapath.delays if d.exact}, -1
    while size != len(driven):
        size = len(driven)
        for node in datapath.nodes:
            if not driven.isdisjoint(node.operands):
                driven.add(node.name)
        for delay in datapath.delays:
            if delay.source in driven:
                driven.add(delay.name)
    unguarded = replace(datapath, nodes=tuple(replace(node, when=None) for node in datapath.nodes), inputs=())
    part = needed_by(unguarded, [name for name in datapath.state_names if name not in driven])
    state, seen = part.initial_state, dict[State, int]()
    for _ in range(_WORK // (len(part.nodes) + 1)):
        if state in seen:
            return part.state_names, list(seen), seen[state]
        seen[state] = len(seen)
        sample = step(part, Numbers(), state, [])
        if any(sample.faults.values()) or any(isinstance(value, float) for value in sample.following):
            break
        state = tuple(
            x if isinstance(x, int) else Fraction(x.numerator, x.denominator) for x in sample.following
        )
    return (), [], 0
