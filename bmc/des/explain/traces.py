"""Runs and observations as traces. Saved counterexamples hold these columns, so their names are fixed.

Step 0 is the start. Each later step has an event, or none while the run waits, and the state after it.
"""

from collections.abc import Iterable, Sequence

from bmc.des.semantics import Observer
from bmc.result import Trace
from encoders.des.automata import Plant, State

EVENT, STATE, SEEN, ESTIMATE = "event", "state", "seen", "estimate"


def run_rows(plant: Plant, run: Iterable[tuple[str, State]], with_seen: bool = True) -> list[dict[str, str]]:
    return [
        {EVENT: event, STATE: plant.name(state)} | ({SEEN: plant.symbols.get(event, "")} if with_seen else {})
        for event, state in run
    ]


def observation_trace(
    observer: Observer, symbols: Sequence[str], instant: int, cycle: int | None, at_start: bool = False
) -> Trace:
    """An observation with the estimate after each symbol and, if finite, the delayed one at `instant`."""
    rows = [{SEEN: symbol, ESTIMATE: str(observer.estimate(k))} for k, symbol in enumerate(["", *symbols])]
    if cycle is None and (at_start or instant < len(symbols)):
        column = "initial state" if at_start else f"state at step {instant}"
        for row, estimate in zip(rows[instant:], observer.hindsight(instant, at_start), strict=True):
            row[column] = str(estimate)
    return Trace("observation", rows, loop=None if cycle is None else cycle + 1, marked=instant)
