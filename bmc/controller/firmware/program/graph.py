"""Read the step function as a datapath."""

import math
import random
import re
from collections.abc import Collection
from dataclasses import replace
from fractions import Fraction

from bmc.controller.firmware.ir.debug import SourceType
from bmc.controller.firmware.machine.floats import Builder
from bmc.controller.firmware.machine.integers import term
from bmc.controller.firmware.machine.signals import Hazard, Number, Signal, Site
from bmc.controller.firmware.machine.values import Block, Pointer
from bmc.controller.firmware.program.sample import Interface, Sample
from bmc.controller.firmware.program.settings import layout_of, within
from bmc.controller.firmware.program.setup import Setup, Slot
from bmc.controller.firmware.program.storage import Reading, read_state
from bmc.controller.firmware.program.wraps import with_residues, with_wraps_kept
from bmc.controller.semantics.run import Run
from bmc.errors import InputError
from encoders.controller.datapath import (
    Constant,
    Datapath,
    Delay,
    Fault,
    Input,
    Sum,
)
from encoders.controller.formats import Float

MAX_NODES = 20_000
MAX_INPUTS = 32
ROUNDS = (4, 16, 64, 256)
"""How far a loop that only its data can end is unrolled: the first of these that trial runs stay within."""
_INITIALIZER = re.compile(r"init|setup|begin|config", re.IGNORECASE)


class Graph:
    def __init__(self, setup: Setup) -> None:
        self.setup, self.interface = setup, Interface()
        self.inputs: dict[str, tuple[Input, SourceType]] = {}
        """By the name in the source."""
        self.slots: dict[str, Slot] = {}
        """Of each delay that matters."""
        self.rounds = ROUNDS[0]
        self._guessed: list[Slot] = []
        self._declare()
        self._name_pointers()
        for rounds in ROUNDS:
            self.rounds = rounds
            reading = read_state(self._start)
            self.sample, self.storage = reading.sample, reading.storage
            self._take_results(self.sample)
            self.datapath = self._datapath(reading)
            self.sites: dict[str, Site] = self.sample.machine.builder.sites
            if not _runs_out(self.datapath, self.sites):
                break
        self._refuse_guesses(self.sample)

    def _declare(self) -> None:
        setup, interface = self.setup, self.interface
        interface.has_result = not setup.options.outputs or "return" in setup.options.outputs
        for flag, names, slots in (
            ("--input", setup.options.inputs, interface.inputs),
            ("--output", [name for name in setup.options.outputs if name != "return"], interface.outputs),
        ):
            for name in names:
                found = [slot for slot in setup.slots(name, flag) if "+" not in slot[1].name]
                if not found and flag == "--input" and name in setup.module.declared:
                    interface.functions.append(name)
                elif not found:
                    raise setup.unknown(flag, name)
                elif not all(leaf.type.is_number and not block.is_constant for block, leaf in found):
                    raise InputError(
                        f"{flag} {name}: it must be made of numbers, and not be const", setup.file
                    )
                slots += [slot for slot in found if slot not in slots]

    def _input_names(self) -> list[str]:
        """In the order of `input_range`: the parameters, then the rest as `--input` gives them."""
        setup, names = self.setup, []
        for parameter, value in zip(setup.step.parameters, setup.arguments[-1], strict=True):
            if value is None:
                names += [leaf.name for leaf in setup.module.debug.leaves(parameter.type, parameter.name)]
            elif isinstance(value, Pointer):
                names += [leaf.name for block, leaf in self.interface.inputs if block is value.block]
        for name in setup.options.inputs:
            names += [leaf.name for _, leaf in setup.slots(name, "--input") if "+" not in leaf.name] or [name]
        names += [leaf.name for _, leaf in self.interface.inputs]
        if len(names := list(dict.fromkeys(names))) > MAX_INPUTS:
            raise setup.step.place.error(f"there are {len(names)} inputs, over the limit of {MAX_INPUTS}")
        return names

    def _start(self) -> Sample:
        """A sample whose inputs are signals."""
        rows = self._rows(self._input_names())

        def given(builder: Builder, name: str, kind: SourceType) -> Number:
            if not kind.is_number or kind.size > 8:
                raise self.setup.step.place.error(f"the input {name} is {kind.name}, which is not supported")
            row = rows.get(name)
            if name in self.interface.functions and kind.kind == "unsigned" and row and row[0] < 0:
                kind = replace(kind, kind="signed")
            low, high = within(row, name, kind)
            signal = builder.source(name, layout_of(kind), math.floor(low), math.ceil(high))
            self.inputs[name] = Input(signal.name, signal.type, low, high), kind
            return signal

        sample = Sample(self.setup, self.interface, given, self.rounds)
        for site, _ in self.setup.faults:
            sample.machine.builder.fault(1, replace(site, in_init=True))
        return sample

    def _rows(self, names: list[str]) -> dict[str, list[Fraction]]:
        """A pointer may yet turn out to be an input, so rows that do not fit are refused only at the end."""
        settings = self.setup.settings
        try:
            rows = settings.intervals("input_range", names) or []
        except InputError:
            return {}
        # In a loop the last input is read from the plant, and a single row is the reference's.
        if self.setup.options.plant is not None and rows and len(settings.rows("input_range")) == 1:
            rows = rows[:-1]
        return dict(zip(names, rows, strict=False))

    def _name_pointers(self) -> None:
        """What a pointer to a number or to a buffer points to, and the step only reads, is an input."""
        while pointed := [*self._bare(sample := self._start()), *self._buffers()]:
            sample.run(
                {slot: sample.signal(slot) for slot in self._buffers() if slot not in self.interface.inputs}
            )
            bare = [slot for slot in pointed if slot not in self.interface.inputs]
            if not (
                sources := self._untouched([slot for slot in bare if slot in sample.reads], sample.writes)
            ):
                break
            self.interface.inputs += sources
            self._guessed += sources

    def _take_results(self, sample: Sample) -> None:
        """And one that it writes is an output, unless `--output` names others."""
        results = [*self._bare(sample), *self._untouched(self._buffers(), sample.reads)]
        for slot in results if not self.setup.options.outputs else ():
            if slot in sample.writes and slot not in self.interface.outputs:
                self.interface.outputs.append(slot)
                sample.outputs.append((slot[1], sample.number(slot)))

    def _untouched(self, slots: list[Slot], accesses: Collection[Slot]) -> list[Slot]:
        """An array that is no parameter of the step may be its state, so it counts only as a whole."""
        touched = {block for block, _ in accesses}.difference(self._passed())
        return [slot for slot in slots if slot not in accesses and slot[0] not in touched]

    def _passed(self) -> list[Block]:
        """What the step's parameters point to."""
        return [
            value.block for value in self.setup.arguments[-1] if isinstance(value, Pointer) and value.block
        ]

    def _bare(self, sample: Sample) -> list[Slot]:
        """The single numbers that the step's parameters point to, and that nothing has set."""
        slots = [
            (block, sample.machine.memory.leaves(block)[0]) for block in self._passed() if block.is_guess
        ]
        return [slot for slot in slots if slot not in self.setup.written]

    def _buffers(self) -> list[Slot]:
        """The elements of the arrays of zeros that `--set` makes, and that no init function fills."""
        setup, slots = self.setup, list[Slot]()
        for block in (block for block, element in setup.arrays.items() if element.is_number):
            own = [slot for slot in setup.given if slot[0] is block]
            is_room = block in setup.blank or (len(own) > 1 and block in self._passed())
            if is_room and all(setup.given[slot] == 0 and slot not in setup.written for slot in own):
                slots += own
        return slots

    def _datapath(self, reading: Reading) -> Datapath:
        sample, builder, names = reading.sample, reading.sample.machine.builder, self._input_names()
        self.setup.settings.intervals("input_range", names)
        self.inputs = {name: self.inputs[name] for name in names if name in sample.inputs}
        outputs = []
        for leaf, number in sample.outputs:
            copy = (term(1, builder.name(number, layout_of(leaf.type))),)
            output = builder.source(leaf.name, layout_of(leaf.type))
            output.built = Sum(output.name, output.type, copy, checked=False)
            outputs.append(output.name)
        state = {signal.name: slot for slot, signal in reading.signals.items()}
        delays: dict[str, Delay] = {}
        live: set[str] = set()
        while wanted := [name for name in (*outputs, *self._checked(sample)) if name not in live]:
            while wanted:
                if (name := wanted.pop()) in live:
                    continue
                live.add(name)
                if node := builder.by_name[name].node:
                    wanted += [*node.operands, *filter(None, (node.when,))]
                elif name in state:
                    delays[name] = self._delay(reading, state[name])
                    wanted.append(delays[name].source)
                elif reading.started and name == reading.started.name:
                    delays[name] = Delay(name, reading.started.type, builder.name(1), Constant.of(0))
                    wanted.append(delays[name].source)
        self.slots = {name: slot for name, slot in state.items() if name in live}
        nodes = [signal.node for signal in builder.by_name.values() if signal.name in live and signal.node]
        if len(nodes) > MAX_NODES:
            raise self.setup.step.place.error(
                f"unrolled, the step has {len(nodes):,} operations, over the limit of {MAX_NODES:,}"
            )
        inputs = tuple(entry for entry, _ in self.inputs.values())
        ordered = tuple(delays[name] for name in builder.by_name if name in delays)
        return with_wraps_kept(with_residues(Datapath(inputs, ordered, tuple(nodes), tuple(outputs))))

    def _checked(self, sample: Sample) -> list[str]:
        builder = sample.machine.builder
        nodes = (builder.by_name[name].node for name in builder.sites)
        return [node.name for node in nodes if node and (isinstance(node, Fault) or node.checked)]

    def _delay(self, reading: Reading, slot: Slot) -> Delay:
        sample, signal = reading.sample, reading.signals[slot]
        initial = sample.number(slot, initial=True)
        assert not isinstance(initial, Signal)
        if not math.isfinite(initial):
            raise sample.writes[slot].error(
                f"{signal.name} starts as {initial}, but the state must start finite"
            )
        source = sample.machine.builder.name(reading.following(slot), signal.type)
        return Delay(signal.name, signal.type, source, Constant.of(Fraction(initial)))

    def constants(self) -> list[Slot]:
        """The variables that the step reads, and that are no input and never change."""
        varying = {*self.storage.slots, *self.storage.clock[0], *self.storage.later, *self.interface.inputs}
        return [slot for slot in self.sample.reads if slot not in varying and "+" not in slot[1].name]

    def _refuse_guesses(self, sample: Sample) -> None:
        """What nothing sets is not taken to be zero: everything would hold of a controller with no gain."""
        setup = self.setup
        for slot in self.constants():
            block, leaf = slot
            if slot in setup.given or slot in sample.writes:
                continue
            how = f"give --set {leaf.name}=VALUE, or --input {leaf.name} if it changes"
            if leaf.type.volatile:
                raise sample.reads[slot].error(
                    f"{leaf.name} is volatile, so something else may write it: {how}"
                )
            if slot in setup.written:
                continue
            if not block.symbol:
                raise sample.reads[slot].error(f"{leaf.name} is read but never set: {how}, or name an --init")
            if not setup.inits and not setup.options.init and sample.value(slot) == 0:
                for name in filter(_INITIALIZER.search, setup.entries.symbols):
                    raise sample.reads[slot].error(
                        f"{leaf.name} is 0 unless {name} runs first: give --init {name}, or --init none"
                    )
        for block, _ in (slot for slot in self._buffers() if slot in sample.reads and not self.inputs):
            if block in self._passed():
                raise setup.step.place.error(
                    f"there is no input: give --input {block.name} if it holds the samples"
                )
        if "input_range" in setup.settings.texts and not self.inputs:
            raise setup.step.place.error(
                "input_range is given, but the step reads no input: name the variables that vary with --input"
            )
        for slot in self._bare(sample):
            if slot in self.slots.values() or (slot in self._guessed and slot in sample.writes):
                name = slot[1].name
                raise sample.reads.get(slot, setup.step.place).error(
                    f"*{name} keeps a value from before the call: give --set {name}=0 if it is state, "
                    f"or --input {name} if it is an input"
                )
        for name in self.datapath.by_name.keys() & self.sites.keys():
            node, site = self.datapath.by_name[name], self.sites[name]
            is_certain = site.hazard is Hazard.UNSET and not self.datapath.by_name[node.operands[0]].operands
            if is_certain and not site.place.line.warnings:  # A constant that overflows has no value either.
                raise site.place.error(f"{site.detail or site.place.expression()} is used before it is set")


def _runs_out(datapath: Datapath, sites: dict[str, Site]) -> bool:
    """Whether extreme, small or scattered inputs take a loop further than it is unrolled."""
    if not (loops := {name for name, site in sites.items() if site.hazard is Hazard.LOOP}):
        return False
    draw = random.Random(0)

    def near(entry: Input, share: float) -> int | Fraction:
        rest = max(entry.least, min(entry.most, 0))
        value = rest + Fraction(abs(share)) * ((entry.most if share > 0 else entry.least) - rest)
        return entry.type.rounded(value) if isinstance(entry.type, Float) else round(value)

    held = [[near(entry, share) for entry in datapath.inputs] for share in (0, 1, -1) for _ in range(40)]
    noise = [
        [near(entry, draw.uniform(-1, 1) ** power) for entry in datapath.inputs] for power in (1, 7) * 100
    ]
    return Run(datapath, [*held, *noise], faults=loops).first_fault is not None
