"""Runs over some of a machine's variables, made into runs over all of them by simulation."""

from collections.abc import Sequence
from dataclasses import replace

from bmc.engines.answer import Run
from bmc.engines.bdd.fixpoints.search import step
from bmc.engines.bdd.manager import Bdd
from bmc.engines.bdd.relation import Machine
from bmc.engines.budget import Budget
from encoders.transition.system import Valuation


def extend(machine: Machine, runs: Sequence[Run], budget: Budget) -> tuple[Run, ...]:
    """Gives no runs if the simulation gets stuck. A loop is repeated until the other variables repeat too."""
    starts = machine.init & _state(machine, runs[0].steps[0])
    if not starts.satisfiable():
        return ()
    start = machine.pick(starts)
    whole: list[Run] = []
    for run in runs:
        first = start if run.parent is None else whole[run.parent[0]].steps[run.parent[1]]
        if (followed := _follow(machine, run, machine.state_of(first), budget)) is None:
            return ()
        whole.append(followed)
    return tuple(whole)


def _state(machine: Machine, taken: Valuation) -> Bdd:
    return machine.space.point({name: value for name, value in taken.items() if name not in machine.inputs})


def _follow(machine: Machine, run: Run, state: Valuation, budget: Budget) -> Run | None:
    steps: list[Valuation] = []
    laps: dict[tuple[object, ...], int] = {}
    index = 0
    while (following := index + 1 if index + 1 < len(run.steps) else run.loop) is not None:
        budget.check()
        if index == run.loop and (loop := laps.setdefault(tuple(state.values()), len(steps))) < len(steps):
            return replace(run, steps=tuple(steps), loop=loop)
        goal = _state(machine, run.steps[following])
        if not (pair := step(machine, state, machine.space.point(run.steps[index]), goal)):
            return None
        steps.append(pair[0])
        index, state = following, pair[1]
    return replace(run, steps=(*steps, state))
