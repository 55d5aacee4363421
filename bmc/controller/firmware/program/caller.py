"""C that sets a program up and calls its step as the check did. It goes after the program's own text."""

import itertools
import math

from bmc.controller.firmware.ir.debug import SourceType
from bmc.controller.firmware.machine.values import Packed, Pointer, Value
from bmc.controller.firmware.program.entries import Entry, Parameter
from bmc.controller.firmware.program.graph import Graph
from bmc.controller.firmware.program.setup import Slot
from bmc.errors import InputError


def literal(value: int | float) -> str:
    if isinstance(value, float):
        return (
            repr(value)
            if math.isfinite(value)
            else "NAN"
            if math.isnan(value)
            else f"{'-' * (value < 0)}INFINITY"
        )
    if abs(value) < 2**15:
        return str(value)
    return f"({value + 1}LL - 1)" if value == -(2**63) else f"{value}{'U' * (value >= 2**63)}LL"


class Caller:
    def __init__(self, graph: Graph) -> None:
        self._graph, self._setup, self._debug = graph, graph.setup, graph.setup.module.debug
        self._is_cpp = self._debug.is_cpp(self._setup.module.subprograms[self._setup.step.symbol])
        pointers = itertools.chain(self._setup.given.values(), *self._setup.arguments)
        blocks = [value.block for value in pointers if isinstance(value, Pointer) and value.block]
        self._made = {
            block: f"bmc_{index}"
            for index, block in enumerate(dict.fromkeys(b for b in blocks if not b.symbol))
        }
        """The variables that the program does not have itself."""
        self._inputs = {name: f"bmc_row->u{index}" for index, name in enumerate(graph.inputs)}

    def c_type(self, kind: SourceType) -> str:
        if kind.kind == "float":
            return "float" if kind.size == 4 else "double"
        return f"{'' if kind.kind == 'signed' else 'u'}int{8 * kind.size}_t"

    def _declared(self, kind: SourceType) -> str:
        """As the source has it, which a pointer or an overloaded call needs."""
        return self._debug.spelling(kind, self._is_cpp)

    def definitions(self) -> list[str]:
        """Of those variables, and of the functions that had no body."""
        lines = ["#include <new>"] * self._is_cpp
        for block, name in self._made.items():
            kind = block.type or self._setup.arrays[block]
            count = block.size // kind.size
            if self._is_cpp and kind.kind == "struct":
                lines.append(
                    f"alignas(16) static char {name}_bytes[sizeof({self._declared(kind)}) * {count}];"
                )
                lines.append(
                    f"static {self._declared(kind)} *const {name} = ({self._declared(kind)} *){name}_bytes;"
                )
            else:
                lines.append(f"static {self._declared(kind)} {name}[{count}];")
        supplied = self._setup.module.declared & {
            *self._setup.settings.texts,
            *self._graph.interface.functions,
        }
        if supplied:
            raise InputError(f"a test cannot stand in for the function {min(supplied)}", self._setup.file)
        return lines

    def _variable(self, slot: Slot) -> str:
        block, leaf = slot
        rest = leaf.name[len(block.name) :]
        if block not in self._made:
            return leaf.name
        return self._made[block] + (rest if block.type is None else f"[0]{rest}")

    def _value(self, value: Value) -> str:
        if isinstance(value, Pointer) and value.block is not None:
            return self._made.get(value.block) or self._setup.targets[value]
        if isinstance(value, Packed):
            return "{" + ", ".join(self._value(cell[1]) for cell in value.cells.values()) + "}"
        return literal(value) if isinstance(value, int | float) else "0"

    def _assignments(self, slots: list[Slot]) -> list[str]:
        return [f"{self._variable(slot)} = {self._value(self._setup.given[slot])};" for slot in slots]

    def setup(self) -> list[str]:
        setup = self._setup
        lines = self._assignments(list(setup.given))
        for entry, arguments in zip(setup.inits, setup.arguments, strict=False):
            lines.append(f"{self._call(entry, arguments)};")
            lines += self._assignments([slot for slot in setup.given if slot in setup.late])
        return lines

    def step(self) -> list[str]:
        """Leaves the outputs in `y`."""
        graph, entry = self._graph, self._setup.step
        lines = [f"{self._variable(slot)} = {self._inputs[slot[1].name]};" for slot in graph.interface.inputs]
        call = self._call(entry, self._setup.arguments[-1])
        results = [
            leaf.name
            for leaf, _ in graph.sample.outputs[: len(graph.sample.outputs) - len(graph.interface.outputs)]
        ]
        lines.append(f"{self._declared(entry.result)} result = {call};" if results else f"{call};")
        names = [name.replace("return", "result", 1) for name in results] + [
            *map(self._variable, graph.interface.outputs)
        ]
        return lines + [f"y[{index}] = (double){name};" for index, name in enumerate(names)]

    def _call(self, entry: Entry, arguments: list[Value]) -> str:
        texts = [self._argument(*pair) for pair in zip(entry.parameters, arguments, strict=True)]
        if not entry.parameters or entry.parameters[0].name != "this":
            return f"{entry.name}({', '.join(texts)})"
        *scopes, name = entry.name.split("::")
        if name == scopes[-1].partition("<")[0]:
            return f"new ({texts[0]}) {'::'.join(scopes)}({', '.join(texts[1:])})"
        return f"({texts[0]})->{name}({', '.join(texts[1:])})"

    def _argument(self, parameter: Parameter, value: Value) -> str:
        kind = parameter.type
        if kind.kind == "pointer":
            return "*" * kind.name.endswith("&") + self._value(value)
        if value is not None:
            return f"({self._declared(kind)}){self._value(value)}"
        inputs = [self._inputs[leaf.name] for leaf in self._debug.leaves(kind, parameter.name)]
        return f"({self._declared(kind)})" + (inputs[0] if kind.is_number else "{" + ", ".join(inputs) + "}")
