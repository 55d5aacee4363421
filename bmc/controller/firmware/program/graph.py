"""Read the step function as a datapath.

The state is found by running: whatever static memory one run changes is made symbolic in the next, until a
run changes nothing else. So the coefficients in a struct stay constants, beside the state in the same struct.
"""

import math
import re
from dataclasses import replace
from fractions import Fraction

from bmc.controller.firmware.ir.debug import SourceType
from bmc.controller.firmware.machine.integers import term
from bmc.controller.firmware.machine.signals import Hazard, Number, Signal, Site
from bmc.controller.firmware.machine.values import Pointer
from bmc.controller.firmware.program.sample import Interface, Sample
from bmc.controller.firmware.program.settings import layout_of, within
from bmc.controller.firmware.program.setup import Setup, Slot
from bmc.errors import InputError
from encoders.controller.datapath import (
    Constant,
    Datapath,
    Delay,
    Fault,
    Input,
    Node,
    Operation,
    Operator,
    Sum,
)
from encoders.controller.formats import Float, Format

MAX_STATE = 1024
"""Numbers."""
MAX_NODES = 20_000
MAX_INPUTS = 32
_INITIALIZER = re.compile(r"init|setup|begin|config", re.IGNORECASE)


class Graph:
    def __init__(self, setup: Setup) -> None:
        self.setup, self.interface = setup, Interface()
        self.inputs: dict[str, tuple[Input, SourceType]] = {}
        """By the name in the source."""
        self.slots: dict[str, Slot] = {}
        """Of each delay that matters."""
        self._state: list[Signal] = []
        self._declare()
        while self._grow(sample := self._run()):
            pass
        self.sample = sample
        self.datapath = self._datapath(sample)
        self.sites: dict[str, Site] = sample.machine.builder.sites
        self._refuse_guesses(sample)

    def _declare(self) -> None:
        setup, interface = self.setup, self.interface
        for flag, names, slots in (
            ("--input", setup.options.inputs, interface.inputs),
            ("--output", setup.options.outputs, interface.outputs),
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
        if len(names := list(dict.fromkeys(names))) > MAX_INPUTS:
            raise setup.step.place.error(f"there are {len(names)} inputs, over the limit of {MAX_INPUTS}")
        return names

    def _run(self) -> Sample:
        sample, names = Sample(self.setup, self.interface), self._input_names()
        builder, rows = sample.machine.builder, self._rows(names)
        made: dict[str, tuple[Input, SourceType]] = {}

        def given(name: str, kind: SourceType) -> Number:
            if not kind.is_number or kind.size > 8:
                raise self.setup.step.place.error(f"the input {name} is {kind.name}, which is not supported")
            row = rows.get(name)
            if name in self.interface.functions and kind.kind == "unsigned" and row and row[0] < 0:
                kind = replace(kind, kind="signed")
            low, high = within(row, name, kind)
            signal = builder.source(name, layout_of(kind), math.floor(low), math.ceil(high))
            made[name] = Input(signal.name, signal.type, low, high), kind
            return signal

        self._state = []
        for slot in self.interface.state:
            layout = sample.layout(slot)
            name = slot[1].name + "'" * (slot[1].name in names)
            self._state.append(builder.source(name, layout, layout.least, layout.most))
        for site, _ in self.setup.faults:
            builder.fault(1, replace(site, in_init=True))
        sample.run(given, self._state)
        self.inputs = {name: made[name] for name in names if name in made}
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

    def _grow(self, sample: Sample) -> bool:
        """Add to the interface what this run has shown, and say whether there was anything."""
        interface, setup = self.interface, self.setup
        known = {*interface.state, *interface.inputs}
        # A zero that is overwritten by zero is nearly always a later tap of a delay line.
        new = [
            slot
            for slot in sample.writes
            if slot not in known
            and (sample.value(slot) != (old := sample.value(slot, initial=True)) or old == 0)
            and not sample.has_stopped
        ]
        if len(interface.state) + len(new) > MAX_STATE:
            raise sample.writes[new[-1]].error(f"the state has more than the limit of {MAX_STATE:,} numbers")
        interface.state += new
        if new:
            return True
        bare = [slot for slot in self._bare(sample) if slot not in interface.inputs]
        sources = [slot for slot in bare if slot in sample.reads and slot not in sample.writes]
        results = [
            slot for slot in self._bare(sample) if slot in sample.writes and slot not in interface.outputs
        ]
        interface.inputs += sources
        interface.outputs += [] if setup.options.outputs else results
        return bool(sources or (results and not setup.options.outputs))

    def _bare(self, sample: Sample) -> list[Slot]:
        """The single numbers that the step's parameters point to, and that nothing has set."""
        blocks = [
            value.block for value in self.setup.arguments[-1] if isinstance(value, Pointer) and value.block
        ]
        slots = [(block, sample.machine.memory.leaves(block)[0]) for block in blocks if block.is_guess]
        return [slot for slot in slots if slot not in self.setup.written]

    def _datapath(self, sample: Sample) -> Datapath:
        builder = sample.machine.builder
        self.setup.settings.intervals("input_range", self._input_names())
        outputs = []
        for leaf, number in sample.outputs:
            copy = (term(1, builder.name(number, layout_of(leaf.type))),)
            output = builder.source(leaf.name, layout_of(leaf.type))
            output.node = Sum(output.name, output.type, copy, checked=False)
            outputs.append(output.name)
        state = dict(zip((signal.name for signal in self._state), self.interface.state, strict=True))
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
                    delays[name] = self._delay(sample, builder.by_name[name], state[name])
                    wanted.append(delays[name].source)
        self.slots = {name: slot for name, slot in state.items() if name in live}
        nodes = [signal.node for signal in builder.by_name.values() if signal.node and signal.name in live]
        if len(nodes) > MAX_NODES:
            raise self.setup.step.place.error(
                f"unrolled, the step has {len(nodes):,} operations, over the limit of {MAX_NODES:,}"
            )
        inputs = tuple(entry for entry, _ in self.inputs.values())
        return _with_wraps_kept(
            Datapath(inputs, tuple(map(delays.__getitem__, self.slots)), tuple(nodes), tuple(outputs))
        )

    def _checked(self, sample: Sample) -> list[str]:
        builder = sample.machine.builder
        nodes = (builder.by_name[name].node for name in builder.sites)
        return [node.name for node in nodes if node and (isinstance(node, Fault) or node.checked)]

    def _delay(self, sample: Sample, signal: Signal, slot: Slot) -> Delay:
        initial = sample.number(slot, initial=True)
        assert not isinstance(initial, Signal)
        if not math.isfinite(initial):
            raise sample.writes[slot].error(
                f"{signal.name} starts as {initial}, but the state must start finite"
            )
        source = sample.machine.builder.name(sample.number(slot), signal.type)
        return Delay(signal.name, signal.type, source, Constant.of(Fraction(initial)))

    def constants(self) -> list[Slot]:
        """The variables that the step reads, and that are no input and never change."""
        varying = {*self.interface.state, *self.interface.inputs}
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
        for slot in self._bare(sample):
            if slot in self.slots.values():
                name = slot[1].name
                raise sample.reads.get(slot, setup.step.place).error(
                    f"*{name} keeps a value from before the call: give --set {name}=0 if it is state, "
                    f"or --input {name} if it is an input"
                )
        for name in self.datapath.by_name.keys() & self.sites.keys():
            node, site = self.datapath.by_name[name], self.sites[name]
            if site.hazard is Hazard.UNSET and self.datapath.by_name[node.operands[0]].operands == ():
                raise site.place.error(f"{site.detail or site.place.expression()} is used before it is set")


def _with_wraps_kept(datapath: Datapath) -> Datapath:
    """The ideal system keeps an intended wrap wherever its operand is a whole number there too."""
    fractional = {name for name, layout in datapath.types.items() if isinstance(layout, Float)}

    def has_fraction(node: Node) -> bool:
        if node.structural or (
            isinstance(node.type, Format) and node.type.bits == 1 and not isinstance(node, Sum)
        ):
            return False
        if isinstance(node, Operation) and node.operator in (Operator.AND, Operator.OR, Operator.XOR):
            return False
        divides = isinstance(node, Operation) and node.operator is Operator.QUOTIENT
        divides |= isinstance(node, Sum) and any(
            each.coefficient.value.denominator > 1 for each in node.terms
        )
        return divides or not fractional.isdisjoint(node.operands)

    size = -1
    while size != len(fractional):
        size = len(fractional)
        for node in datapath.nodes:
            if node.name not in fractional and has_fraction(node):
                fractional.add(node.name)
        for delay in datapath.delays:
            if delay.source in fractional:
                fractional.add(delay.name)

    def is_kept(node: Node) -> bool:
        is_wrap = (
            isinstance(node, Sum) and not node.checked and [t.coefficient.value for t in node.terms] == [1]
        )
        return is_wrap and node.name not in fractional

    return replace(
        datapath, nodes=tuple(replace(n, structural=True) if is_kept(n) else n for n in datapath.nodes)
    )
