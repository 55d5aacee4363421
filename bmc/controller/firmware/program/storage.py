"""Which variables are the state, and how the datapath's delays stand for them.

The state is found by running: whatever static memory one run changes is made symbolic in the next, until a
run changes nothing else. So the coefficients in a struct stay constants, beside the state in the same struct.
Two idioms would hide that a filter is linear, and are seen through: a circular buffer becomes a delay line,
and what the first call computes once becomes constant.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeAlias

from bmc.controller.firmware.machine.integers import word
from bmc.controller.firmware.machine.interpreter import MAX_INSTRUCTIONS
from bmc.controller.firmware.machine.signals import Number, Signal
from bmc.controller.firmware.machine.values import Pointer
from bmc.controller.firmware.program.sample import Sample
from bmc.controller.firmware.program.setup import Slot
from encoders.controller.datapath import Relation
from encoders.controller.formats import Float

MAX_STATE = 1024
"""Numbers."""

Values: TypeAlias = dict[Slot, Number]


@dataclass
class Storage:
    plain: list[Slot] = field(default_factory=list)
    rings: list[list[Slot]] = field(default_factory=list)
    """The cells of each circular buffer, in the order in which they are written."""
    clock: list[Values] = field(default_factory=lambda: [{}])
    """What the buffers' indexes hold at each sample of their period."""
    later: Values = field(default_factory=dict)
    """What some variables hold at every sample but the first."""

    @property
    def slots(self) -> list[Slot]:
        """One for each delay. A buffer's cell stands for the age that its value has at sample 0."""
        return [*self.plain, *(slot for ring in self.rings for slot in ring)]

    def names(self) -> list[str]:
        names = [leaf.name for _, leaf in self.plain]
        for ring in self.rings:
            first = ring[0][1].name
            shared = next(
                at
                for at, pair in enumerate(zip(first, ring[1][1].name + " ", strict=False))
                if pair[0] != pair[1] or at + 1 == len(first)
            )
            start = first[:shared].rpartition("[")[0] or first
            end = first[len(start) :].partition("]")[2]
            names += [f"{start}[{len(ring) - place} ago]{end}" for place in range(len(ring))]
        return names

    def moved(self, sample: int) -> dict[Slot, Slot]:
        """Where each buffer's delay is kept at this sample."""
        return {slot: ring[(at + sample) % len(ring)] for ring in self.rings for at, slot in enumerate(ring)}

    def contents(self, delays: Mapping[Slot, Number], sample: int) -> Values:
        """Of memory, but for `later`."""
        moved = self.moved(sample)
        return {moved.get(slot, slot): x for slot, x in delays.items()} | self.clock[sample % len(self.clock)]


class Reading:
    """The step, run on signals."""

    def __init__(self, sample: Sample, storage: Storage) -> None:
        self.sample, self.storage, builder = sample, storage, sample.machine.builder
        self.signals = {
            slot: sample.signal(slot, name) for slot, name in zip(storage.slots, storage.names(), strict=True)
        }
        self.started: Signal | None = None
        """A delay that is 0 at the first sample, and then 1."""
        state = storage.contents(self.signals, 0)
        if storage.later:
            self.started = builder.source("(started)", word(1, False), 0, 1)
            is_first = builder.compare(Relation.EQUAL, self.started, 0)
            for slot, value in storage.later.items():
                layout = kind if isinstance(kind := sample.layout(slot), Float) else None
                state[slot] = builder.select(is_first, sample.number(slot, initial=True), value, layout)
        sample.run(state)

    def following(self, slot: Slot) -> Number:
        return self.sample.number(self._next.get(slot, slot))

    @cached_property
    def _next(self) -> dict[Slot, Slot]:
        return self.storage.moved(1)


def read_state(start: Callable[[], Sample]) -> Reading:
    """`start` gives a new sample, with signals for its inputs."""
    if (storage := _rings(start())) and (reading := _if_alike(start, storage)):
        return reading
    reading = Reading(start(), Storage())
    while new := _changed(reading.sample, set(reading.storage.plain)):
        if len(plain := [*reading.storage.plain, *new]) > MAX_STATE:
            place = reading.sample.writes[new[-1]]
            raise place.error(f"the state has more than the limit of {MAX_STATE:,} numbers")
        reading = Reading(start(), Storage(plain))
    later = _settled(start, reading.storage.plain)
    if len(later) < 2:
        return reading
    return Reading(
        start(), Storage([slot for slot in reading.storage.plain if slot not in later], later=later)
    )


def _changed(sample: Sample, known: set[Slot]) -> list[Slot]:
    """A zero that is overwritten by zero is nearly always a later tap of a delay line, and counts too."""
    written = (slot for slot in sample.writes if slot not in known and slot not in sample.interface.inputs)
    pairs = ((slot, sample.value(slot), sample.value(slot, initial=True)) for slot in written)
    return [slot for slot, new, old in pairs if (new != old or old == 0) and not sample.has_stopped]


def _settled(start: Callable[[], Sample], state: list[Slot]) -> Values:
    """The variables that the first sample changes to constants, and that no later one changes."""
    (first := start()).run({})
    values = {slot: first.value(slot) for slot in state if slot[1].type.is_number and not first.has_stopped}
    later: Values = {
        slot: x
        for slot, x in values.items()
        if isinstance(x, int | float) and x != first.value(slot, initial=True)
    }
    while len(later) > 1:
        sample = start()
        sample.run({slot: later[slot] if slot in later else sample.signal(slot) for slot in state})
        if len(kept := {slot: x for slot, x in later.items() if sample.value(slot) == x}) == len(later):
            break
        later = kept
    return later


def _rings(sample: Sample, data: tuple[Slot, ...] = ()) -> Storage | None:
    """A guess: run with constant indexes until the same cells are written as at the first sample."""
    signals = {slot: sample.signal(slot) for slot in data}
    state: Values = dict(signals)
    clock: list[Values] = [{}]
    written: list[list[Slot]] = []
    work = 0
    while len(written) < 2 or set(written[-1]) != set(written[0]):
        sample.run(state, goes_on=True)
        work += MAX_INSTRUCTIONS - sample.machine.fuel
        is_stuck = len(written) > 1 and (written[-1] == written[-2] or len(written[-1]) != len(written[0]))
        if (
            sample.has_stopped
            or is_stuck
            or max(len(signals), len(written)) > MAX_STATE
            or work > 2 * MAX_INSTRUCTIONS
        ):
            return None
        clock.append(dict(clock[-1]))
        for slot in sample.written:
            value, is_new = sample.value(slot), slot not in clock[-1]
            is_constant = isinstance(value, int | float) or (isinstance(value, Pointer) and not value.among)
            if (
                slot in signals
                or not is_constant
                or (is_new and value == 0 == sample.value(slot, initial=True))
            ):
                signals[slot] = signals.get(slot) or sample.signal(slot)
                clock[-1].pop(slot, None)
            elif not is_new or value != sample.value(slot, initial=True):
                clock[-1][slot] = sample.number(slot)
        written.append(
            [slot for slot in sample.written if slot in signals and slot not in sample.interface.inputs]
        )
        state = {slot: signals[slot] for slot in written[-1]}
    shared = set(written[0]).intersection(*written)
    rows = [[slot for slot in row if slot not in shared] for row in written[:-1]]
    if len(rows) < 2 or len({len(row) for row in rows}) > 1:
        return None
    first = {slot: sample.number(slot, initial=True) for slot in clock[-1]}
    if drifting := [slot for slot in first if clock[-2].get(slot, first[slot]) != first[slot]]:
        return None if data else _rings(sample.again(), tuple(drifting))
    rings = [list(dict.fromkeys(column)) for column in zip(*rows, strict=True)]
    cells = {slot for ring in rings for slot in ring}
    if (
        len(cells) < sum(map(len, rings))
        or min(map(len, rings), default=0) < 2
        or any(len(rows) % len(ring) for ring in rings)
    ):
        return None
    plain = [slot for slot in signals if slot not in cells and slot not in sample.interface.inputs]
    return Storage(
        plain, rings, [{slot: each.get(slot, x) for slot, x in first.items()} for each in clock[:-2]]
    )


def _if_alike(start: Callable[[], Sample], storage: Storage) -> Reading | None:
    """The reading at sample 0, if every sample of the period builds the very same nodes.

    Each node is built only once, so the same operation on the same signals is the same object.
    """
    reading = Reading(start(), storage)
    sample, known, period = reading.sample, {*storage.slots, *storage.clock[0]}, len(storage.clock)
    effects = []
    for phase in (*range(1, period), 0):
        sample.run(storage.contents(reading.signals, phase))
        ages = {cell: slot for slot, cell in storage.moved(phase + 1).items()}
        others = [
            slot for slot in sample.written if slot not in known and slot not in sample.interface.inputs
        ]
        if sample.has_stopped or any(
            sample.value(slot) != sample.value(slot, initial=True) for slot in others
        ):
            return None
        if any(sample.number(slot) != x for slot, x in storage.clock[(phase + 1) % period].items()):
            return None
        stored = {
            ages.get(slot, slot): sample.number(slot) for slot in sample.written if slot in reading.signals
        }
        effects.append((stored, [number for _, number in sample.outputs], set(sample.machine.builder.met)))
        if effects[-1] != effects[0]:
            return None
    return reading
