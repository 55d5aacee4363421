"""A picture of evidence: the whole automaton if it is small, and else the part that the runs take."""

import itertools
from collections.abc import Sequence

from bmc.des.explain.traces import EVENT, STATE
from bmc.des.findings import TooLarge
from bmc.des.limits import reachable_part
from bmc.engines.budget import Budget
from bmc.result import Diagram, Edge, Trace
from encoders.des.automata import Plant, contains

_MOST_STATES = 20
_MOST_EDGES = 60


def diagrams(plant: Plant, traces: Sequence[Trace], shade_secrets: bool) -> list[Diagram]:
    """Nothing where the runs alone are too large, so that they are drawn as waveforms."""
    runs = [trace for trace in traces if STATE in trace.steps[0]]
    taken: dict[tuple[str, str, str], dict[str, None]] = {}
    for run in runs:
        for before, step in itertools.pairwise(run.steps):
            if step[EVENT]:
                taken.setdefault((before[STATE], step[EVENT], step[STATE]), {})[run.name] = None
    if not runs or len({step[STATE] for run in runs for step in run.steps}) > _MOST_STATES:
        return []
    edges, initial, shaded = list(taken), [run.steps[0][STATE] for run in runs], []
    if (whole := _if_small(plant)) is not None:
        (automaton,), names = whole.components, whole.components[0].states
        edges = [(name, event, names[y]) for x, name in enumerate(names) for event, y in automaton.moves(x)]
        initial = [names[x] for x in sorted(automaton.initial)]
        shaded = [name for x, name in enumerate(names) if shade_secrets and contains(whole.secret, (x,))]
    title = "the automaton" if whole else "the part of the automaton that the runs take"
    drawn = [
        Edge(x, y, event, not plant.symbols[event], list(taken.get((x, event, y), ())))
        for x, event, y in edges
    ]
    return [Diagram(title + (" (secret states are shaded)" if shaded else ""), initial, drawn, shaded)]


def _if_small(plant: Plant) -> Plant | None:
    try:
        whole = reachable_part(plant, Budget(), _MOST_EDGES)
    except TooLarge:
        return None
    return whole if len(whole.components[0].states) <= _MOST_STATES else None
