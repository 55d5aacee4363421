"""Bring a program to its first sample: make what its parameters point to, apply `--set`, and run `init`."""

import re
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction

from bmc.controller.firmware.ir.debug import Leaf, SourceType
from bmc.controller.firmware.ir.module import Module
from bmc.controller.firmware.ir.syntax import Instruction
from bmc.controller.firmware.ir.types import Unsupported
from bmc.controller.firmware.machine.interpreter import Machine
from bmc.controller.firmware.machine.memory import Stopped
from bmc.controller.firmware.machine.signals import Hazard, Number, Site
from bmc.controller.firmware.machine.values import Block, Packed, Pointer, Value
from bmc.controller.firmware.options import FirmwareOptions
from bmc.controller.firmware.program.entries import Entries, Entry, Parameter
from bmc.controller.firmware.program.settings import SETTINGS, Settings, plain
from bmc.errors import InputError, suggest
from bmc.phrases import listed

Slot = tuple[Block, Leaf]


class Setup:
    def __init__(self, module: Module, options: FirmwareOptions, file: str) -> None:
        self.module, self.options, self.file = module, options, file
        self.settings, self.entries = (
            Settings(options.settings, module.debug.enumerators),
            Entries(module, file),
        )
        self.step = self.entries.one(options.function or "step", "--function")
        self.inits = self._inits()
        self.instances: dict[str, Block] = {}
        """What the pointer parameters point to, by the parameter's name."""
        self.globals: dict[str, Block] = {}
        self.arrays: dict[Block, SourceType] = {}
        """Those that `--set` makes, with their types of element."""
        self.blank: set[Block] = set()
        """Those of them that are written as `zeros(...)`, which asks for room and states no value."""
        self.targets: dict[Pointer, str] = {}
        """The pointers that `--set` gives to the program's own variables, as it writes them."""
        self.given: dict[Slot, Value] = {}
        """What `--set` gives."""
        self.late: set[Slot] = set()
        """Those of them that the initialization overwrites unread, and that are set again after it."""
        self.written: set[Slot] = set()
        """By the initialization."""
        self.faults: list[tuple[Site, Number]] = [
            (Site(Hazard.CONSTANT, place, warned.words), 0)
            for pairs in module.warnings.values()
            for place, warned in pairs
            if warned.is_static
        ]
        """Of the initialization."""
        self._machine = self.machine()
        self.called = self._machine.called
        try:
            self.arguments = [self._arguments(entry) for entry in (*self.inits, self.step)]
            """Of each initializer, then of the step, where None stands for an input."""
            self._set()
            self._initialize()
        except Unsupported as reason:
            raise InputError(str(reason), file) from None

    def machine(self) -> Machine:
        """A new one, on the same variables."""
        machine = Machine(self.module, self.file, bool(self.settings.number("fused")))
        machine.globals, machine.supply = self.globals, self.supplied
        return machine

    def supplied(self, name: str, call: Instruction) -> Value:
        """The result that `--set` gives a function with no body."""
        if name not in self.settings.texts or name in SETTINGS:
            if name in self.options.inputs:
                raise Unsupported(
                    f"{name} is called before the first sample: give that result with --set {name}=0"
                )
            return None
        number = self.settings.number(name) or Fraction(0)
        return self.settings.held(name, number, result_type(call, number < 0)) if call.type.bits else 0

    def _inits(self) -> list[Entry]:
        names, (*scopes, _) = list(self.options.init), self.step.name.split("::")
        if scopes and self.step.parameters and self.step.parameters[0].name == "this":
            constructor = "::".join((*scopes, scopes[-1].partition("<")[0]))
            if not any(entry.name == constructor for name in names for entry in self.entries.named(name)):
                names = [constructor] * (
                    constructor in self.entries.symbols and "this" not in self.settings.texts
                ) + names
        if not self.options.init and "init" in self.entries.symbols and self.step.name != "init":
            names.append("init")
        return [self._overload(name) for name in names if name != "none"]

    def _overload(self, name: str) -> Entry:
        """Of several with one name, the one with the most parameters, all of whose numbers `--set` gives."""
        given = [
            entry
            for entry in self.entries.named(name)
            if all(p.name in self.settings.texts or p.type.kind == "pointer" for p in entry.parameters)
            and not any(
                self._target(p.type).name == self._target(entry.parameters[0].type).name
                for p in entry.parameters[1:]
                if p.type.name.endswith("&")
            )
        ]
        longest = [entry for entry in given if len(entry.parameters) == max(len(e.parameters) for e in given)]
        return longest[0] if len(longest) == 1 else self.entries.one(name, "--init")

    def _target(self, kind: SourceType) -> SourceType:
        return self.module.debug.target(kind)

    def _arguments(self, entry: Entry) -> list[Value]:
        arguments: list[Value] = []
        for parameter in entry.parameters:
            name, kind = parameter.name, parameter.type
            if kind.kind == "pointer":
                arguments.append(
                    self._pointer(parameter, [a.block for a in arguments if isinstance(a, Pointer)])
                )
            elif name not in SETTINGS and self.settings.use(name):
                leaves = list(self.module.debug.leaves(kind, name))
                values = self._values(name, leaves)
                cells = {
                    leaf.offset: (leaf.type.size, value) for leaf, value in zip(leaves, values, strict=True)
                }
                arguments.append(values[0] if kind.is_number else Packed(cells))
            elif entry is self.step:
                arguments.append(None)
            else:
                raise entry.place.error(
                    f"{entry.name} needs a value for {name}: give it with --set {name}=VALUE"
                )
        return arguments

    def _pointer(self, parameter: Parameter, taken: list[Block | None]) -> Pointer:
        """Parameters share a variable if they have one name, or point to one type of struct."""
        name, target = parameter.name, self._target(parameter.type)
        for other, block in self.instances.items():
            is_alike = block.type and self._is_same(block.type, target)
            is_free = target.kind == "struct" and name not in self.settings.texts
            if is_alike and block not in taken and (other == name or is_free):
                return next((pointer for pointer in self.targets if pointer.block is block), Pointer(block))
        if self.settings.use(name):
            pointer = self._pointed(name, target)
        elif target.size:
            pointer = Pointer(Block(name, target.size, target, is_static=True, is_guess=target.is_number))
        else:
            raise InputError(
                f"it is not known what {name} points to: give --set {name}=&VARIABLE or =NULL", self.file
            )
        if pointer.block is not None:
            self.instances[name if name not in self.instances else f"{name}'"] = pointer.block
        return pointer

    def _is_same(self, one: SourceType, other: SourceType) -> bool:
        """Each file has its own description of a type, so they are compared by their members."""
        ours, theirs = (
            [(leaf.name, leaf.offset, leaf.type.kind) for leaf in self.module.debug.leaves(kind, "")]
            for kind in (one, other)
        )
        is_named_alike = one.kind != "struct" or one.node == other.node or one.name == other.name
        return is_named_alike and one.size == other.size and ours == theirs

    def _pointed(self, name: str, target: SourceType) -> Pointer:
        """What `--set` gives a pointer: null, a variable, or the numbers of a new array."""
        text = self.settings.texts[name].strip()
        if text in ("NULL", "nullptr"):
            return Pointer(None)
        if re.fullmatch(r"&?[A-Za-z_][\w.:\[\]]*", text) and (slots := self.slots(text, "--set")):
            self.targets[pointer := Pointer(slots[0][0], slots[0][1].offset)] = text
            return pointer
        count, each = len(self.settings.numbers(name)), list(self.module.debug.leaves(target, ""))
        if not each or not count or count % len(each):
            raise InputError(
                f"--set {name} takes &VARIABLE, NULL, or the numbers of an array of {target.name}"
            )
        count //= len(each)
        block = self._machine.allocate(name, count * target.size, target if count == 1 else None)
        block.is_static, self.arrays[block] = True, target
        if text.startswith("zeros"):
            self.blank.add(block)
        block.leaves = {
            leaf.offset: leaf
            for index in range(count)
            for leaf in self.module.debug.leaves(
                target, f"{name}[{index}]" if count > 1 else name, index * target.size
            )
        }
        leaves = list(block.leaves.values())
        self.given.update(
            ((block, leaf), value) for leaf, value in zip(leaves, self._values(name, leaves), strict=True)
        )
        return Pointer(block)

    def _values(self, name: str, leaves: list[Leaf]) -> list[Value]:
        if len(leaves) == 1 and leaves[0].type.kind == "pointer":
            return [self._pointed(name, self._target(leaves[0].type))]
        if len(numbers := self.settings.numbers(name)) != len(leaves):
            raise InputError(
                f"--set {name} takes {len(leaves)} number{'s' * (len(leaves) > 1)}, not {len(numbers)}"
            )
        return [
            self.settings.held(name, number, leaf.type) for number, leaf in zip(numbers, leaves, strict=True)
        ]

    def _variables(self, text: str) -> Iterator[Block]:
        """Those that might hold something of this name."""
        yield from dict.fromkeys([*self.instances.values(), *(block for block, _ in self.given)])
        for symbol in self.module.globals:
            node = self.module.debug_of(symbol)
            name, kind = self.module.debug.variable(node) if node else ("", None)
            if name and kind and (kind.kind == "struct" or name.split("::")[-1] in text):
                yield self._machine.block(symbol)

    def slots(self, text: str, flag: str) -> list[Slot]:
        """The numbers in the variable or field of this name. Its outer parts may be left out."""
        name = plain(text)
        pattern = re.compile(rf"(.*(?:\.|::))??{re.escape(name)}(?=$|[.\[])")
        found: dict[tuple[Block, str], list[Slot]] = {}
        for block in dict.fromkeys(self._variables(name)):
            for leaf in self._machine.memory.leaves(block).values():
                if match := pattern.match(leaf.name):
                    found.setdefault((block, match[0]), []).append((block, leaf))
        exact = [key for key in found if key[1] == name] or list(found)
        if len(exact) > 1:
            raise InputError(f"{flag} {text} could be any of {listed([key[1] for key in exact])}", self.file)
        return found[exact[0]] if exact else []

    def unknown(self, flag: str, name: str) -> InputError:
        known = [
            leaf.name for block in self._variables("") for leaf in self._machine.memory.leaves(block).values()
        ]
        known += [
            self.module.debug.variable(node)[0]
            for node in map(self.module.debug_of, self.module.globals)
            if node
        ]
        known += [parameter.name for entry in (*self.inits, self.step) for parameter in entry.parameters]
        hint = suggest(
            name, [*known, *(each.split(".")[-1] for each in known), *SETTINGS * (flag == "--set")]
        )
        return InputError(f"{flag} {name}: there is no such variable, field or parameter{hint}", self.file)

    def _set(self) -> None:
        for name in list(self.settings.unused):
            if name in self.module.declared:
                continue
            if not (slots := self.slots(name, "--set")):
                raise self.unknown("--set", name)
            if slots[0][0].is_constant:
                raise InputError(
                    f"--set {name}: it is const, so its value is compiled in; use a macro and -D"
                )
            self.given.update(zip(slots, self._values(name, [leaf for _, leaf in slots]), strict=True))

    def _initialize(self) -> None:
        machine, memory = self._machine, self._machine.memory
        read: set[Slot] = set()

        def slots(block: Block, offset: int, size: int) -> set[Slot]:
            return {(block, leaf) for leaf in memory.overlapping(block, offset, size)}

        def run(symbol: str, arguments: list[Value]) -> None:
            try:
                machine.run(symbol, arguments)
            except Stopped:
                site = self.faults[-1][0]
                raise site.place.error(
                    f"the initialization stops here: {site.hazard} {site.detail}".strip()
                ) from None

        def apply(chosen: set[Slot]) -> None:
            for block, leaf in chosen:
                memory.write(block, leaf.offset, leaf.type.size, self.given[block, leaf])

        machine.builder.happened = lambda site, value: self.faults.append((site, value))
        for symbol in self.module.constructors():
            run(symbol, [])
        apply(set(self.given))
        memory.on_write = lambda *access: self.written.update(slots(*access))
        memory.on_read = lambda *access: read.update(slots(*access) - self.written)
        for entry, arguments in zip(self.inits, self.arguments, strict=False):
            result = [Pointer(Block("result", entry.result.size))] * entry.returns_in_memory
            run(entry.symbol, [*result, *passed(entry, arguments)])
            apply(late := self.written & self.given.keys() - read)
            self.late |= late
        for block, cells in memory.blocks.items():
            block.cells = cells


def passed(entry: Entry, arguments: list[Value]) -> list[Value]:
    """Some targets pass a large struct as a pointer to a copy."""
    return [
        Pointer(Block(parameter.name, parameter.type.size, parameter.type, cells=dict(value.cells)))
        if isinstance(value, Packed) and parameter.passed.kind == "pointer"
        else value
        for parameter, value in zip(entry.parameters, arguments, strict=True)
    ]


def result_type(call: Instruction, is_negative: bool) -> SourceType:
    """Of a function with no body, which has no debug information. Any reading of its bits will do."""
    kind = call.type
    if kind.kind == "float":
        return SourceType("float", f"a float of {kind.bits} bits", kind.size)
    if kind.kind != "int":
        raise Unsupported("only a function that returns a number can be an input")
    is_signed = is_negative or "signext" in call.flags
    made = SourceType("signed" if is_signed else "unsigned", f"an integer of {kind.bits} bits", kind.stored)
    return replace(made, kind="bool") if kind.bits == 1 else made
