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
    state, seen = part.initial_state, set[State]()
    for _ in range(_WORK // (len(part.nodes) + 1)):
        if state in seen:
            columns = zip(part.state_names, zip(*seen, strict=True), strict=True)
            return {name: (min(values), max(values)) for name, values in columns}
        seen.add(state)
        sample = step(part, Numbers(), state, [])
        if any(sample.faults.values()) or any(isinstance(value, float) for value in sample.following):
            break
        state = tuple(
            x if isinstance(x, int) else Fraction(x.numerator, x.denominator) for x in sample.following
        )
    return {}
