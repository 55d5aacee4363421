"""One call of the step function: on signals it gives a datapath's nodes, and on numbers it is a replay."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

from bmc.controller.firmware.ir.debug import Leaf, SourceType
from bmc.controller.firmware.ir.places import Place
from bmc.controller.firmware.ir.syntax import Instruction
from bmc.controller.firmware.ir.types import Unsupported
from bmc.controller.firmware.machine.floats import Builder
from bmc.controller.firmware.machine.memory import Stopped
from bmc.controller.firmware.machine.signals import Hazard, Number, Signal, Site
from bmc.controller.firmware.machine.values import Block, Packed, Pointer, Value
from bmc.controller.firmware.program.settings import layout_of
from bmc.controller.firmware.program.setup import Setup, Slot, passed, result_type
from encoders.controller.formats import Float, Format, Rounding


@dataclass
class Interface:
    """The inputs and outputs beside the arguments and the result."""

    inputs: list[Slot] = field(default_factory=list)
    functions: list[str] = field(default_factory=list)
    """Those with no body whose results are inputs."""
    outputs: list[Slot] = field(default_factory=list)
    has_result: bool = True
    """Whether what the step returns is an output."""


Given: TypeAlias = Callable[[Builder, str, SourceType], Number]
"""Supplies an input, by its name and type."""


class Sample:
    def __init__(self, setup: Setup, interface: Interface, given: Given, rounds: int) -> None:
        """`rounds` is how far to unroll a loop that only its data can end."""
        self.setup, self.interface, self.machine = setup, interface, setup.machine()
        self._given, self.machine.rounds = given, rounds
        self.inputs: dict[str, Number] = {}
        self.reads: dict[Slot, Place] = {}
        self.writes: dict[Slot, Place] = {}
        self.written: dict[Slot, Place] = {}
        """By the last run; `reads` and `writes` are of all."""
        self.outputs: list[tuple[Leaf, Number]] = []
        self.has_stopped = False
        """Whether no path returns."""

    def again(self) -> "Sample":
        """A new one, with nodes of its own."""
        return Sample(self.setup, self.interface, self._given, self.machine.rounds)

    def signal(self, slot: Slot, name: str | None = None) -> Signal:
        """For any value of a variable."""
        layout, name = self.layout(slot), name or slot[1].name
        is_taken = any(name == parameter.name for parameter in self.setup.step.parameters)
        return self.machine.builder.source(name + "'" * is_taken, layout, layout.least, layout.most)

    def run(self, state: Mapping[Slot, Number], goes_on: bool = False) -> None:
        """The rest of memory is as the initialization left it; or with `goes_on`, as the last run did."""
        setup, machine, memory, step = self.setup, self.machine, self.machine.memory, self.setup.step
        machine.restart(goes_on)
        self.written, self.has_stopped = {}, False

        def given(name: str, kind: SourceType) -> Number:
            if name not in self.inputs:
                self.inputs[name] = self._given(machine.builder, name, kind)
            return self.inputs[name]

        arguments = list(setup.arguments[-1])
        for index, parameter in enumerate(step.parameters):
            if arguments[index] is None:
                leaves = setup.module.debug.leaves(parameter.type, parameter.name)
                cells = {leaf.offset: (leaf.type.size, given(leaf.name, leaf.type)) for leaf in leaves}
                arguments[index] = cells[0][1] if parameter.type.is_number else Packed(dict(cells))
        for slot, number in state.items():
            memory.write(slot[0], slot[1].offset, slot[1].type.size, self._held(slot, number))
        for block, leaf in self.interface.inputs:
            memory.write(block, leaf.offset, leaf.type.size, given(leaf.name, leaf.type))
        calls: Counter[str] = Counter()

        def supply(name: str, call: Instruction) -> Value:
            if name not in self.interface.functions:
                return setup.supplied(name, call)
            calls[name] += 1
            if calls[name] > 1 or machine.builder.guard() != 1:
                raise Unsupported(
                    f"{name} is an input, so it must be called once in each sample, on every path"
                )
            return given(name, result_type(call, False))

        machine.supply = supply
        memory.on_read = lambda *access: self._note(self.reads, *access)
        memory.on_write = lambda *access: self._note(self.written, *access)
        result = Block("return", step.result.size, step.result)
        try:
            returned = machine.run(
                step.symbol, [Pointer(result)] * step.returns_in_memory + passed(step, arguments)
            )
            if result.size and not step.returns_in_memory:
                size = setup.module.function(step.symbol).result.stored
                memory.write(result, 0, size, returned)
        except Stopped:
            self.has_stopped = True
        self.writes.update(self.written)
        machine.outside, machine.builder.known = step.place, {}
        slots = [(result, leaf) for leaf in memory.leaves(result).values() if leaf.type.is_number]
        slots = slots * self.interface.has_result + self.interface.outputs
        self.outputs = [(slot[1], self.number(slot)) for slot in slots]

    def variables(self) -> dict[str, Number]:
        """The constants that the user's innermost function now has in its parameters and local variables."""
        machine = self.machine
        places = (
            (frame, machine.module.debug.place(frame.function.debug)) for frame in reversed(machine.frames)
        )
        blocks = next((frame.locals for frame, place in places if place and not place.line.library), [])
        named = (
            block for block in blocks if block.type and block.type.is_number and block.name.isidentifier()
        )
        values = {block.name: machine.memory.read(block, 0, block.size) for block in named}
        return {name: value for name, value in values.items() if isinstance(value, int | float)}

    def _note(self, accesses: dict[Slot, Place], block: Block, offset: int, size: int) -> None:
        for leaf in () if block.is_constant else self.machine.memory.overlapping(block, offset, size):
            if (block, leaf) not in accesses:
                accesses[block, leaf] = self.machine.place

    def value(self, slot: Slot, initial: bool = False) -> Value:
        block, leaf = slot
        return self.machine.memory.read(block, leaf.offset, leaf.type.size, block.cells if initial else None)

    def number(self, slot: Slot, initial: bool = False) -> Number:
        """A variable's value. For a pointer, the index of the element that it points to."""
        kind, memory, builder = slot[1].type, self.machine.memory, self.machine.builder
        value = 0 if self.has_stopped and not initial and kind.is_number else self.value(slot, initial)
        try:
            if kind.kind == "float":
                return memory.floating(value, kind.size)
            if kind.kind != "pointer":
                layout = layout_of(kind)
                assert isinstance(layout, Format)
                return builder.fitted(memory.integer(value, kind.size), layout)
            block, stride, phase = self.elements(slot)
            if (
                not isinstance(value, Pointer)
                or value.block is not block
                or any((at - phase) % stride for at in value.offsets)
            ):
                raise Unsupported(
                    f"{slot[1].name} is a pointer that changes, so it must stay within one array"
                )
        except Unsupported as reason:
            raise self.writes.get(slot, self.machine.place).error(str(reason)) from None
        index = builder.divided(builder.linear((1, value.offset), (-1, phase)), stride, Rounding.FLOOR, True)
        builder.require(
            index, 0, block.size // stride, Site(Hazard.INDEX, self.writes.get(slot, self.machine.place))
        )
        return builder.view(index, self.layout(slot).bits, False)

    def layout(self, slot: Slot) -> Format | Float:
        if slot[1].type.kind != "pointer":
            return layout_of(slot[1].type)
        block, stride, _ = self.elements(slot)
        return Format(max(2, (block.size // stride).bit_length()), 0, False)

    def elements(self, slot: Slot) -> tuple[Block, int, int]:
        """Of a pointer in the state: its array, the size of an element, and the offset of the first."""
        start, stride = (
            self.value(slot, initial=True),
            max(1, self.setup.module.debug.target(slot[1].type).size),
        )
        if not isinstance(start, Pointer) or start.block is None or not isinstance(start.offset, int):
            place = self.writes.get(slot, self.setup.step.place)
            raise place.error(f"{slot[1].name} is a pointer that changes, so it must start within an array")
        return start.block, stride, start.offset % stride

    def _held(self, slot: Slot, number: Number) -> Value:
        if slot[1].type.kind != "pointer":
            return number
        block, stride, phase = self.elements(slot)
        assert not isinstance(number, float)
        offset = self.machine.builder.linear((stride, number), (1, phase))
        return Pointer(block, offset, tuple(range(phase, block.size + 1, stride)))
