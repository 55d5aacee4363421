"""What each instruction does to the registers and the memory of the present path."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from functools import cache

from bmc.controller.firmware.ir.debug import SourceType
from bmc.controller.firmware.ir.module import Function, Module
from bmc.controller.firmware.ir.places import Line, Place
from bmc.controller.firmware.ir.signs import Signs
from bmc.controller.firmware.ir.syntax import Instruction, Operand
from bmc.controller.firmware.ir.types import Type, Unsupported
from bmc.controller.firmware.machine.floats import FLOATS, Builder
from bmc.controller.firmware.machine.integers import word
from bmc.controller.firmware.machine.memory import Memory, Stopped
from bmc.controller.firmware.machine.signals import Hazard, Integer, Number, Signal, Site
from bmc.controller.firmware.machine.values import Block, Cells, Either, Packed, Pointer, Value
from encoders.controller.datapath import Operator, Relation
from encoders.controller.formats import Rounding

MAX_BYTES = 2**20
"""Of one variable."""
_BITWISE = {"and": Operator.AND, "or": Operator.OR, "xor": Operator.XOR}
_RELATIONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": "<", "ge": "<="}


@dataclass
class Frame:
    symbol: str
    function: Function
    signs: Signs
    registers: dict[str, Value]
    instruction: Instruction | None = None
    """The one being run."""
    locals: list[Block] = field(default_factory=list)


class Instructions(ABC):
    def __init__(self, module: Module, file: str) -> None:
        self.module, self.builder = module, Builder()
        self.memory = Memory(self.builder, module.debug, self.site)
        self.frames: list[Frame] = []
        self.globals: dict[str, Block] = {}
        self.outside = Place(Line(file, 1, "", ""))
        """Stands for the place while no function is running."""
        self.signs = cache(lambda function: Signs(module, function))

    @abstractmethod
    def invoke(self, instruction: Instruction) -> Value: ...

    @property
    def place(self) -> Place:
        """The innermost one in the user's own files."""
        for frame in reversed(self.frames):
            location = frame.instruction.location if frame.instruction else ""
            place = self.module.debug.place(location) or self.module.debug.place(frame.function.debug)
            if place is not None and not place.line.library:
                return place
        return self.outside

    def site(self, hazard: Hazard, detail: str = "") -> Site:
        return Site(hazard, self.place, detail)

    def block(self, symbol: str) -> Block:
        symbol = self.module.aliases.get(symbol, symbol)
        if symbol not in self.globals:
            if symbol not in self.module.globals:
                return self.globals.setdefault(symbol, Block(symbol[1:], 0, symbol=symbol))
            variable = self.module.variable(symbol)
            name, kind = self.module.debug.variable(variable.debug) if variable.debug else ("", None)
            if not variable.is_defined and symbol != "@__dso_handle":
                raise Unsupported(f"{symbol[1:]} is declared but not defined: add the file that defines it")
            block = self.globals[symbol] = self.allocate(name or symbol[1:], variable.type.size, kind)
            block.is_static, block.is_constant, block.symbol = True, variable.is_constant, symbol
            self._lay_out(block.cells, 0, variable.type, variable.initial)
        return self.globals[symbol]

    def allocate(self, name: str, size: int, kind: SourceType | None) -> Block:
        if size > MAX_BYTES:
            raise Unsupported(f"{name} has {size:,} bytes, over the limit of {MAX_BYTES:,}")
        return Block(name, size, kind)

    def _lay_out(self, cells: Cells, offset: int, kind: Type, constant: Operand) -> None:
        if isinstance(constant, tuple):
            for index, (item, member) in enumerate(constant):
                self._lay_out(cells, offset + kind.member(index)[0], item, member)
        elif isinstance(constant, bytes):
            cells.update((offset + index, (1, byte)) for index, byte in enumerate(constant))
        elif constant is not None or kind.bits:
            cells[offset] = kind.stored, self.value(kind, constant)

    def value(self, kind: Type, operand: Operand) -> Value:
        if isinstance(operand, str):
            return self.frames[-1].registers[operand] if operand[0] == "%" else Pointer(self.block(operand))
        if isinstance(operand, Instruction):
            return self.execute(operand)
        if isinstance(operand, tuple | bytes):
            cells: Cells = dict.fromkeys(range(kind.size), (1, 0)) if isinstance(operand, bytes) else {}
            self._lay_out(cells, 0, kind, operand)
            return Packed(cells)
        return Pointer(None) if kind.kind == "pointer" and operand == 0 else operand

    def number(self, instruction: Instruction, index: int) -> Number:
        kind, operand = instruction.operands[index]
        if kind.kind == "float":
            return self.memory.floating(self.value(kind, operand), kind.size)
        return self.integer(instruction, index)

    def integer(self, instruction: Instruction, index: int, signed: bool | None = None) -> Integer:
        """An operand's signed or unsigned value; by default, anything that equals it modulo 2^bits."""
        kind, operand = instruction.operands[index]
        if not kind.bits:
            raise Unsupported("arithmetic on vectors is not supported")
        if type(held := self.value(kind, operand)) is int and not held >> kind.bits - 1:
            return held  # Most are small constants, such as a loop's counter.
        value = self.memory.integer(held, kind.size)
        if signed is not None:
            return self.builder.view(value, kind.bits, signed)
        if isinstance(value, int):
            # Of the constants that stand for these bits, this is the one that unsigned code means.
            quarter = 1 << kind.bits >> 2
            return (value + quarter) % (1 << kind.bits) - quarter
        is_long = max(-value.low, value.high) >> kind.bits + 8
        return self.builder.view(value, kind.bits, False) if is_long else value

    def condition(self, instruction: Instruction) -> Integer:
        return self.builder.compare(Relation.UNEQUAL, self.integer(instruction, 0, False), 0)

    def execute(self, instruction: Instruction) -> Value:
        builder, memory, kind = self.builder, self.memory, instruction.type
        match opcode := instruction.opcode:
            case "load":
                return memory.load(self.value(*instruction.operands[0]), kind.stored)
            case "store":
                value, pointer = (self.value(*operand) for operand in instruction.operands)
                memory.store(pointer, instruction.operands[0][0].stored, value)
                return None
            case "getelementptr":
                return self._element(memory.pointer(self.value(*instruction.operands[0])), instruction)
            case "sext" | "zext":
                return self.integer(instruction, 0, opcode == "sext")
            case "add" | "sub" | "mul" | "sdiv" | "udiv" | "srem" | "urem":
                return self._arithmetic(instruction)
            case "icmp":
                return self._compare(instruction)
            case "call" | "asm":
                return self.invoke(instruction)
            case "alloca":
                return self._local(instruction)
            case "trunc":
                return self._narrow(instruction)
            case "shl" | "lshr" | "ashr":
                return self._shift(instruction)
            case "and" | "or" | "xor":
                signed = kind.bits > 1
                sides = [self.integer(instruction, index) for index in (0, 1)]
                left, right = (builder.view(x, kind.bits, signed) if isinstance(x, int) else x for x in sides)
                return builder.bitwise(_BITWISE[opcode], left, right)
            case "select":
                yes, no = (self.value(*operand) for operand in instruction.operands[1:])
                return memory.merged(self.condition(instruction), yes, no, kind.stored)
            case "ptrtoint" | "inttoptr" | "bitcast" | "addrspacecast" | "freeze":
                return self.value(*instruction.operands[0])
            case "extractvalue" | "insertvalue":
                return self._member(instruction)
            case "unsupported":
                raise Unsupported(instruction.flags[0])
        return self._float(instruction)

    def _local(self, instruction: Instruction) -> Pointer:
        frame, debug = self.frames[-1], self.module.debug
        count = self.integer(instruction, 0) if instruction.operands else 1
        if isinstance(count, Signal):
            raise Unsupported("an array whose length varies is not supported")
        name, kind = (
            "a temporary",
            debug.signature(frame.function.debug)[0] if instruction.result == "%retval" else None,
        )
        if instruction.result in frame.function.variables:
            name, kind = debug.variable(frame.function.variables[instruction.result])
        frame.locals.append(self.allocate(name, count * instruction.type.size, kind))
        return Pointer(frame.locals[-1])

    def _arithmetic(self, instruction: Instruction) -> Integer:
        builder, opcode, bits = self.builder, instruction.opcode, instruction.type.bits
        if opcode == "sub":
            end, start = (self.value(*operand) for operand in instruction.operands)
            if isinstance(end, Pointer) and isinstance(start, Pointer) and end.block is start.block:
                return builder.linear((1, end.offset), (-1, start.offset))
        is_signed = "nsw" in instruction.flags or opcode in ("sdiv", "srem")
        divides = opcode[1:] in ("div", "rem")
        view = is_signed if is_signed or divides else None
        left, right = self.integer(instruction, 0, view), self.integer(instruction, 1, view)
        if divides:
            low, high = builder.span(right)
            if low <= 0 <= high:
                builder.fault(builder.compare(Relation.EQUAL, right, 0), self.site(Hazard.DIVISION))
            exact = builder.quotient(left, right)
        elif opcode == "mul":
            exact = builder.product(left, right)
        else:
            exact = builder.linear((1, left), (1 if opcode == "add" else -1, right))
        if is_signed and not word(bits, True).holds(*builder.span(exact)):
            exact = builder.fitted(exact, word(bits, True), self.site(Hazard.SIGNED))
        return builder.remainder(left, right) if opcode.endswith("rem") else exact

    def _shift(self, instruction: Instruction) -> Integer:
        builder, bits, is_left = self.builder, instruction.type.bits, instruction.opcode == "shl"
        is_signed = self.frames[-1].signs.of_shift(instruction) if is_left else instruction.opcode == "ashr"
        value = self.integer(instruction, 0, None if is_left and not is_signed else is_signed)
        if instruction.result.startswith("%bf.ashr") and isinstance(value, Signal):
            raise Unsupported("a signed bit field that varies is not supported")
        count = self.integer(instruction, 1, True)
        builder.require(count, 0, bits - 1, self.site(Hazard.SHIFT))
        exact = builder.shifted(value, builder.whole(count), bits, is_left)
        return (
            builder.fitted(exact, word(bits, True), self.site(Hazard.SIGNED))
            if is_left and is_signed
            else exact
        )

    def _narrow(self, instruction: Instruction) -> Value:
        builder, bits = self.builder, instruction.type.bits
        if not instruction.result.startswith("%conv"):  # The compiler's own, and no conversion of the source.
            value = self.value(*instruction.operands[0])
            if bits == 1:
                return builder.compare(
                    Relation.UNEQUAL, builder.view(self.memory.integer(value), 1, False), 0
                )
            if isinstance(value, Packed):
                return self.memory.part(value.cells, 0, instruction.type.stored)
            return value
        number = self.integer(instruction, 0, True)
        if word(bits - 1, False).holds(*builder.span(number)):
            return number
        signed = self.frames[-1].signs.of_narrowing(instruction)
        if signed is None:
            raise Unsupported(
                "it is not clear whether this conversion is signed: store its result in a variable"
            )
        return builder.fitted(
            number, word(bits, signed), self.site(Hazard.NARROWING if signed else Hazard.UNSIGNED)
        )

    def _compare(self, instruction: Instruction) -> Integer:
        predicate = instruction.flags[-1]
        order = (1, 0) if predicate[-2] == "g" else (0, 1)
        relation = Relation(_RELATIONS[predicate[-2:]])
        if instruction.type.kind == "pointer":
            return self._compare_pointers(relation, *(self.value(*instruction.operands[i]) for i in order))
        signed = predicate[0] == "s"
        if len(predicate) == 2:
            sides = [self.integer(instruction, index) for index in order]
            signed = any(isinstance(side, Signal) and side.low < 0 for side in sides)
        return self.builder.compare(relation, *(self.integer(instruction, index, signed) for index in order))

    def _compare_pointers(self, relation: Relation, *sides: Value) -> Integer:
        left, right = map(self.memory.pointer, sides)
        if isinstance(left, Either):
            cases = (self._compare_pointers(relation, side, right) for side in (left.yes, left.no))
            return self.builder.choose(left.condition, *cases)
        if isinstance(right, Either):
            cases = (self._compare_pointers(relation, left, side) for side in (right.yes, right.no))
            return self.builder.choose(right.condition, *cases)
        if left.block is right.block:
            return self.builder.compare(relation, left.offset, right.offset)
        if relation not in (Relation.EQUAL, Relation.UNEQUAL):
            raise Unsupported("pointers into two variables have no order")
        return int(relation is Relation.UNEQUAL)

    def _element(self, base: Value, instruction: Instruction) -> Value:
        if isinstance(base, Either):
            return Either(
                base.condition, self._element(base.yes, instruction), self._element(base.no, instruction)
            )
        if not isinstance(base, Pointer):
            return base
        builder, kind = self.builder, instruction.type
        for position in range(1, len(instruction.operands)):
            index = builder.whole(self.integer(instruction, position, True))
            low, high = builder.span(index)
            if position > 1 and kind.kind == "struct":
                offset, kind = kind.member(low)
                base = self._moved(base, 1, offset, offset, offset)
                continue
            if position > 1 and kind.count:
                last = kind.count - self._is_followed(instruction, position)
                if low < 0 or high > last:
                    builder.require(index, 0, last, self.site(Hazard.INDEX))
                    if (low := max(low, 0)) > (high := min(high, last)):
                        raise Stopped
            kind = kind.items[0] if position > 1 else kind
            base = self._moved(base, kind.size, index, low, high)
        return base

    def _is_followed(self, instruction: Instruction, position: int) -> bool:
        """Whether an element is accessed. If not, its address may be one past the end."""
        users = self.frames[-1].signs.users.get(instruction.result, ()) if self.frames else ()
        return position + 1 < len(instruction.operands) or any(
            user.opcode in ("load", "store", "getelementptr")
            and user.operands[user.opcode == "store"][1] == instruction.result
            and not user.result.startswith(("%add.ptr", "%arraydecay"))
            for user in users
        )

    def _moved(self, base: Pointer, scale: int, index: Integer, low: int, high: int) -> Pointer:
        if isinstance(index, int) and isinstance(base.offset, int):
            return Pointer(base.block, base.offset + scale * index)
        size = base.block.size if base.block else 0
        reach = 2 * size // max(scale, 1)
        steps = range(max(low, -reach), min(high, reach) + 1)
        if len(steps) * len(base.offsets) > 4 * MAX_BYTES:
            raise Unsupported("this pointer can have too many values")
        among = {start + scale * step for start in base.offsets for step in steps}
        offset = self.builder.linear((1, base.offset), (scale, index))
        return replace(
            base, offset=offset, among=tuple(sorted(at for at in among if -size <= at <= 2 * size))
        )

    def _member(self, instruction: Instruction) -> Value:
        kind, whole = instruction.operands[0][0], self.value(*instruction.operands[0])
        cells: Cells = dict(whole.cells) if isinstance(whole, Packed) else {0: (kind.size, whole)}
        offset = 0
        for index in instruction.flags:
            start, kind = kind.member(int(index))
            offset += start
        if instruction.opcode == "extractvalue":
            return self.memory.part(cells, offset, kind.stored)
        self.memory.put(cells, offset, kind.stored, self.value(*instruction.operands[1]))
        return Packed(cells)

    def _float(self, instruction: Instruction) -> Number:
        builder, opcode, kind = self.builder, instruction.opcode, instruction.type
        if opcode in ("fptosi", "fptoui"):
            layout = word(kind.bits, opcode == "fptosi")
            return builder.to_integer(
                self.number(instruction, 0), layout, Rounding.ZERO, self.site(Hazard.CONVERSION)
            )
        if kind.kind != "float":
            raise Unsupported("arithmetic on vectors is not supported")
        width, site = FLOATS[kind.bits], self.site(Hazard.INFINITE)
        if opcode in ("sitofp", "uitofp"):
            return builder.to_float(self.integer(instruction, 0, opcode == "sitofp"), width, site)
        left = self.number(instruction, 0)
        if opcode in ("fpext", "fptrunc"):
            return builder.to_float(left, width, site)
        if opcode == "fneg":
            return builder.scaled(left, -1, width, site)
        right = self.number(instruction, 1)
        if opcode == "fcmp":
            return builder.float_compare(instruction.flags[-1], left, right, width)
        if opcode in ("fadd", "fsub"):
            return builder.float_sum(left, 1 if opcode == "fadd" else -1, right, width, site)
        return (builder.float_product if opcode == "fmul" else builder.float_quotient)(
            left, right, width, site
        )
