"""Whether a narrowing or a left shift is signed, which the IR's own instructions do not say."""

from collections.abc import Iterator

from bmc.controller.firmware.ir.module import Function, Module
from bmc.controller.firmware.ir.syntax import Instruction

_SIGNED = {"sext", "sitofp", "sdiv", "srem", "ashr", "nsw", "slt", "sle", "sgt", "sge"}
_UNSIGNED = {"zext", "uitofp", "udiv", "urem", "lshr", "ult", "ule", "ugt", "uge", "add", "sub", "mul"}


class Signs:
    def __init__(self, module: Module, function: Function) -> None:
        self._module, self._function = module, function
        self.users: dict[str, list[Instruction]] = {}
        self._signed_shifts: set[str] = set()
        for instruction in (instruction for block in function.blocks for instruction in block):
            if instruction.result.startswith("%shl.check"):
                self._signed_shifts.add(instruction.location)
            for _, operand in instruction.operands:
                if isinstance(operand, str):
                    self.users.setdefault(operand, []).append(instruction)

    def of_shift(self, shift: Instruction) -> bool:
        return shift.location in self._signed_shifts

    def of_narrowing(self, narrowing: Instruction) -> bool | None:
        """From the sanitizer if it is implicit; else from the cast's text; else from the result's use."""
        debug = self._module.debug
        for user in self.users.get(narrowing.result, ()):
            if user.is_hint and user.opcode in ("sext", "zext"):
                return user.opcode == "sext"
        place = debug.place(narrowing.location)
        cast = place and place.cast(debug.is_cpp(self._function.debug))
        named = debug.integer_named(cast, narrowing.type.bits) if cast else None
        return next(self._by_use(narrowing.result), None) if named is None else named

    def _by_use(self, register: str) -> Iterator[bool]:
        debug = self._module.debug
        for user in self.users.get(register, ()):
            words, operands = {user.opcode, *user.flags}, [operand for _, operand in user.operands]
            if words & (_SIGNED | _UNSIGNED):
                yield bool(words & _SIGNED)
            elif user.opcode == "ret" or (user.opcode == "store" and operands[1] == "%retval"):
                yield debug.signature(self._function.debug)[0].kind == "signed"
            elif user.opcode == "store" and operands[1] in self._function.variables:
                yield debug.variable(self._function.variables[str(operands[1])])[1].kind == "signed"
            elif user.opcode == "call" and operands[0] in self._module.subprograms:
                types = debug.signature(self._module.subprograms[str(operands[0])])
                if len(types) == len(operands):
                    yield types[operands.index(register)].kind == "signed"
            elif user.opcode in ("phi", "select", "and", "or", "xor"):
                yield from self._by_use(user.result)
