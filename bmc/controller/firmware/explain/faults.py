"""A fault in the source's terms.

Its sample is run again on the interpreter, which knows the local variables.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from bmc.controller.explain.numbers import brief
from bmc.controller.firmware.machine.signals import Hazard, Number, Signal, Site
from bmc.controller.firmware.model import Firmware
from bmc.controller.firmware.program.sample import Sample
from bmc.controller.semantics.run import Run
from bmc.errors import ReplayMismatch
from encoders.controller.formats import Float

_WHOLE = (Hazard.NARROWING, Hazard.CONVERSION, Hazard.UNSIGNED)


@dataclass(frozen=True)
class Event:
    site: Site
    value: Number
    variables: dict[str, Number]
    """The numbers that the function has in its parameters and local variables."""

    def __str__(self) -> str:
        site, allowed = self.site, self.site.allowed
        if allowed is None or isinstance(self.value, Signal):
            return described(site)
        offset = f"byte {self.value:,} is outside {site.detail}" if site.detail else ""
        return f"{described(site)}: " + (
            offset or f"{shown(self.value)} is outside [{allowed[0]}, {allowed[1]}]"
        )


def described(site: Site) -> str:
    if site.hazard is Hazard.ASSERTION:
        return f"`{site.detail}` fails" if site.detail else str(site.hazard)
    if site.hazard is Hazard.CONSTANT:
        return f"{site.hazard}: {site.detail}"
    if site.hazard is Hazard.LOOP:
        return str(site.hazard)
    expression = site.place.expression(whole=site.hazard in _WHOLE)
    return f"{site.hazard} in `{expression if len(expression) < 100 else expression[:96] + ' ...'}`"


def shown(value: Any) -> str:
    """An integer in full, unless it is too large for any integer type, as the ends of a float's range are."""
    is_word = isinstance(value, int) and abs(value) < 2**127
    if is_word or (isinstance(value, float) and not math.isfinite(value)):
        return str(value)
    return brief(
        Fraction(value) if isinstance(value, float) else Fraction(value.numerator, value.denominator), 7
    )


def event_of(model: Firmware, run: Run) -> Event:
    """The fault at which a run ends. Raises `ReplayMismatch` if the interpreter does not meet it."""
    assert run.first_fault is not None
    graph, (sample, node) = model.graph, run.first_fault
    site, values = graph.sites[node], run.sample(sample).values
    if site.in_init:
        return next(Event(site, value, {}) for each, value in graph.setup.faults if each.place == site.place)

    def number(name: str) -> Number:
        value: Any = values[name]
        if isinstance(value, float) or not isinstance(run.datapath.types[name], Float):
            return value  # type: ignore[no-any-return]
        return float(value.numerator / value.denominator)

    storage, events = graph.storage, list[Event]()
    again = Sample(
        graph.setup, graph.interface, lambda _, name, kind: number(graph.inputs[name][0].name), graph.rounds
    )
    again.machine.builder.happened = lambda site, value: events.append(Event(site, value, again.variables()))
    delays = {slot: number(name) for name, slot in graph.slots.items() if name in values}
    again.run(storage.contents(delays, sample) | (storage.later if sample else {}))
    for event in events:
        if event.site.hazard is site.hazard:
            return event
    raise ReplayMismatch(
        f"the program, interpreted at sample {sample}, does not meet the fault at {site.place}"
    )
