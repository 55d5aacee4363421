"""Under a held input the words of a run repeat sooner or later, and then it is known for all time."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from bmc.controller.semantics.balls import Imprecise
from bmc.controller.semantics.record import CERTAIN_BITS, Column, record, simulator_of
from encoders.controller.datapath import Datapath
from encoders.controller.formats import Ratio
from encoders.controller.simulate import State

_NEAR_BITS = 40


def period_from(datapath: Datapath, state: State, held: Sequence[Any], longest: int) -> int | None:
    """The samples after which the words are the same again, and any plant nearly so."""
    columns = record(datapath, [held] * (longest + 1), state, datapath.state_names, (), 0).columns
    periods: Sequence[int] = range(1, longest + 1)
    for delay in sorted(datapath.delays, key=lambda delay: delay.exact):
        values = columns[delay.name].values
        near = columns[delay.name].scale >> _NEAR_BITS
        periods = [k for k in periods if abs(values[k] - values[0]) <= near]
    return periods[0] if periods else None


def steady_outputs(
    datapath: Datapath, state: State, held: Sequence[Any], longest: int
) -> dict[str, Column] | None:
    """One period of the outputs, with radii that cover all later periods; None if the run is not yet locked.

    `state` is the end of a recorded run. A stable plant only approaches its orbit. Were the words to go on
    repeating, all that it could still move is bounded by what it moved in one period. If no rounding is in
    doubt within that distance, then by induction they do go on repeating.
    """
    if (period := period_from(datapath, state, held, longest)) is None:
        return None
    inputs, simulator = [held] * period, simulator_of(datapath)
    once = record(datapath, inputs, state, datapath.outputs, (), 0)
    if not datapath.has_plant:
        return once.columns
    if (growth := simulator.growth(None)) is None or (dropped := simulator.cap(period)) is None:
        return None
    pairs = zip(state, once.final, strict=True)
    moves = (
        abs(Fraction(*a) - Fraction(*b)) for a, b in pairs if isinstance(a, Ratio) and isinstance(b, Ratio)
    )
    distance = growth * (max(moves, default=0) + Fraction(2, 2**CERTAIN_BITS))
    scale = simulator.scale(state, period, 2 * CERTAIN_BITS + dropped.bit_length())
    doubt = int(distance * scale) + 1
    try:
        return simulator.run(inputs, state, scale, doubt + dropped, datapath.outputs, (), 0, doubt).columns
    except Imprecise:
        return None
