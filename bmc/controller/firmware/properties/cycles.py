"""What a run does once its inputs are at rest: it repeats, with its output at rest or in a limit cycle."""

from dataclasses import dataclass
from typing import Any

from bmc.controller.firmware.explain.faults import shown
from bmc.controller.semantics.recurrence import period_from
from bmc.controller.semantics.run import Run
from bmc.phrases import counted
from encoders.controller.datapath import Datapath
from encoders.controller.simulate import State

LONGEST_PERIOD, SETTLING = 4096, 2**15


def at_rest(datapath: Datapath) -> list[Any]:
    """For each input, the value of its range that is nearest to zero."""
    return [max(entry.least, min(entry.most, 0)) for entry in datapath.inputs]


def orbit(datapath: Datapath, state: State, most: int = SETTLING) -> tuple[int, Run] | None:
    """With the inputs at rest: some samples after which the state repeats, and one period from there."""
    rest, waited = at_rest(datapath), 0
    while waited <= most:
        if period := period_from(datapath, state, rest, min(LONGEST_PERIOD, 16 + waited)):
            cycle = Run(datapath, [rest] * period, state)
            return None if cycle.first_fault else (waited, cycle)
        if (run := Run(datapath, [rest] * (16 + waited), state)).first_fault:
            break
        state, waited = run.final, waited + len(run)
    return None


def outputs_of(cycle: Run) -> list[tuple[Any, ...]]:
    return list(
        zip(*(column.values for column in cycle.columns(cycle.datapath.outputs).values()), strict=True)
    )


def resting_outputs(datapath: Datapath) -> tuple[Any, ...] | None:
    """What the outputs come to if the inputs never leave rest; None if they come to nothing."""
    found = orbit(datapath, datapath.initial_state)
    return outputs_of(found[1])[0] if found else None


@dataclass(frozen=True)
class Cycle:
    name: str
    values: list[Any]
    rest: Any

    def __str__(self) -> str:
        low, high = min(self.values), max(self.values)
        if low == high:
            return (
                f"with the inputs at rest, {self.name} stays at {shown(low)} for ever, not at "
                f"{shown(self.rest)}"
            )
        period = counted(len(self.values), "sample")
        return (
            f"with the inputs at rest, {self.name} swings from {shown(low)} to {shown(high)} every "
            f"{period}, for ever"
        )


def cycle_in(run: Run, may_settle: bool = False) -> Cycle | None:
    """The limit cycle that a run ends in; or with `may_settle`, that it falls into afterwards."""
    datapath = run.datapath
    period = None if run.first_fault else period_from(datapath, run.final, at_rest(datapath), LONGEST_PERIOD)
    if period is not None:
        cycle = Run(datapath, [at_rest(datapath)] * period, run.final)
    elif may_settle and not run.first_fault and (found := orbit(datapath, run.final)):
        cycle = found[1]
    else:
        return None
    return None if cycle.first_fault else unrest(cycle, resting_outputs(datapath))


def unrest(cycle: Run, rest: tuple[Any, ...] | None) -> Cycle | None:
    for index, values in enumerate(zip(*outputs_of(cycle), strict=True)):
        if set(values) != {values[0] if rest is None else rest[index]}:
            return Cycle(cycle.datapath.outputs[index], list(values), rest and rest[index])
    return None
