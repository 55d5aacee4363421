"""The functions that have no body in the program: LLVM's intrinsics, and the C library's."""

import math
import re
from collections.abc import Callable

from bmc.controller.firmware.ir.module import source_name
from bmc.controller.firmware.ir.syntax import Instruction
from bmc.controller.firmware.ir.types import Unsupported
from bmc.controller.firmware.machine.floats import FLOATS
from bmc.controller.firmware.machine.instructions import Instructions
from bmc.controller.firmware.machine.integers import word
from bmc.controller.firmware.machine.memory import Stopped
from bmc.controller.firmware.machine.signals import Hazard, Integer, Number, Signal
from bmc.controller.firmware.machine.values import Packed, Pointer, Value
from encoders.controller.datapath import Relation
from encoders.controller.formats import Format, Rounding

_IGNORED = re.compile(
    r"llvm\.(lifetime|invariant|assume|prefetch|stack(save|restore)|experimental\.noalias|arm\.(dmb|dsb|isb))"
    r"|(__cxa_|__aeabi_)?atexit$"
)
_HEAP = re.compile(r"(malloc|calloc|realloc|free|aligned_alloc)$|_Z(nw|na|dl|da)")
_HARMLESS_ASSEMBLY = re.compile(r"\s*(nop|cli|sei|cpsi[de] \w+|[di][sm]b( \w+)?)?\s*", re.IGNORECASE)
_ROUNDINGS = {
    **dict.fromkeys(("floor", "ceil"), Rounding.FLOOR),
    **dict.fromkeys(("round", "lround", "llround"), Rounding.NEAREST),
    **dict.fromkeys(("rint", "nearbyint", "roundeven", "lrint", "llrint"), Rounding.CONVERGENT),
    "trunc": Rounding.ZERO,
}
_ELEMENTARY: dict[str, Callable[..., float]] = {
    name: getattr(math, name)
    for names in (
        "sqrt cbrt exp exp2 expm1 log log2 log10 log1p pow hypot fmod remainder erf erfc",
        "sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh",
    )
    for name in names.split()
}
_EXTREMES = {"minnum": True, "fmin": True, "maxnum": False, "fmax": False}
_FLOAT_FUNCTIONS = {*_ROUNDINGS, *_ELEMENTARY, *_EXTREMES, "fabs", "copysign", "fma", "fmuladd"}


def call(machine: Instructions, name: str, instruction: Instruction, fused: bool) -> Value:
    """The instruction's first operand is the function."""
    if _IGNORED.match(name):
        return 0
    if _HEAP.match(name):
        raise Unsupported("the heap is not supported: give this a static variable")
    stem = name.removeprefix("llvm.").removeprefix("arm.").split(".")[0]
    if stem in ("memset", "memcpy", "memmove"):
        return _copy(machine, stem, instruction)
    if stem in ("__assert_fail", "__assert_func", "__assert", "abort", "trap"):
        machine.builder.fault(1, machine.site(Hazard.ASSERTION, _text(machine, instruction) or f"{stem}()"))
        raise Stopped
    if stem == "expect":
        return machine.value(*instruction.operands[1])
    if stem == "is" and "fpclass" in name:
        return _classify(machine, instruction)
    if found := {stem, stem.removesuffix("f")} & _FLOAT_FUNCTIONS:
        return _float(machine, found.pop(), instruction, fused)
    if instruction.type.kind != "void" and (result := _integer(machine, name, stem, instruction)) is not None:
        return result
    shown = source_name(name)
    how = "add the file that defines it"
    how += "" if instruction.type.kind == "void" else f", or make its result an input with --input {shown}"
    raise Unsupported(f"the function {shown} is not defined: {how}")


def assembly(machine: Instructions, instruction: Instruction) -> Value:
    text = instruction.operands[0][1]
    assert isinstance(text, bytes)
    shown = text.decode(errors="replace")
    if instruction.type.kind == "void" and _HARMLESS_ASSEMBLY.fullmatch(shown):
        return None
    if found := re.fullmatch(r"([su]sat) \$0, \$1, \$2", shown.strip()):
        return _saturate(
            machine, found[1], machine.integer(instruction, 2, True), machine.integer(instruction, 1)
        )
    raise Unsupported(f"inline assembly is not supported: {shown.strip()[:40]!r}")


def _text(machine: Instructions, instruction: Instruction) -> str:
    pointer = machine.value(*instruction.operands[1]) if len(instruction.operands) > 1 else None
    cells = pointer.block.cells.values() if isinstance(pointer, Pointer) and pointer.block else ()
    return bytes(byte for _, byte in cells if isinstance(byte, int) and 0 < byte < 256).decode(
        errors="replace"
    )


def _copy(machine: Instructions, name: str, instruction: Instruction) -> Value:
    memory, target = machine.memory, machine.value(*instruction.operands[1])
    if isinstance(size := machine.integer(instruction, 3, False), Signal):
        raise Unsupported(f"{name} with a length that varies is not supported")
    if size and name != "memset":
        memory.store(target, size, memory.load(machine.value(*instruction.operands[2]), size))
    elif size:
        memory.check(target, size)  # Before anything so long is built.
        byte, sizes = machine.builder.view(machine.integer(instruction, 2), 8, False), {}
        if isinstance(target, Pointer) and target.block and isinstance(start := target.offset, int):
            sizes = {
                leaf.offset - start: leaf.type.size for leaf in memory.overlapping(target.block, start, size)
            }
        filled, at = Packed({}), 0
        while at < size:
            length = sizes.get(at, 1) if at + sizes.get(at, 1) <= size else 1
            filled.cells[at] = length, machine.builder.linear((256**length // 255, byte))
            at += length
        memory.store(target, size, filled)
    return target


def _float(machine: Instructions, name: str, instruction: Instruction, fused: bool) -> Number:
    builder, site = machine.builder, machine.site(Hazard.INFINITE)
    layout = FLOATS[instruction.operands[1][0].bits]
    first, *rest = (machine.number(instruction, index) for index in range(1, len(instruction.operands)))
    if name == "fmuladd" and not fused:
        return builder.float_sum(
            builder.float_product(first, rest[0], layout, site), 1, rest[1], layout, site
        )
    if name in ("fma", "fmuladd"):
        return builder.fused(first, rest[0], rest[1], layout, site)
    if name in _EXTREMES:
        return builder.extreme(first, rest[0], _EXTREMES[name], layout)
    if name in ("fabs", "copysign"):
        size = builder.magnitude(first, layout, site)
        is_negative = builder.less(rest[0], 0.0) if rest else 0
        return builder.select(is_negative, builder.scaled(size, -1, layout, site), size, layout)
    if instruction.type.kind == "int":
        return builder.to_integer(
            first, word(instruction.type.bits, True), _ROUNDINGS[name], machine.site(Hazard.CONVERSION)
        )
    if name in _ROUNDINGS:
        sign = -1 if name == "ceil" else 1
        whole = builder.float_round(builder.scaled(first, sign, layout, site), _ROUNDINGS[name], layout, site)
        return builder.scaled(whole, sign, layout, site)
    if any(isinstance(operand, Signal) for operand in (first, *rest)):
        if name == "pow" and rest[0] == 2:
            return builder.float_product(first, first, layout, site)
        raise Unsupported(f"{name} is supported only of constants, as in init; here its argument varies")
    try:
        value = _ELEMENTARY[name](first, *rest)
    except (ValueError, OverflowError):
        value = math.nan
    return builder.folded(value, layout, site, first, *rest)


def _classify(machine: Instructions, instruction: Instruction) -> Integer:
    """`isnan`, `isinf` and `isfinite`, by the bits of LLVM's mask of classes."""
    builder, layout = machine.builder, FLOATS[instruction.operands[1][0].bits]
    value, mask = machine.number(instruction, 1), instruction.operands[2][1]
    top = float(layout.most)
    tests = {
        0x003: builder.compare(Relation.UNEQUAL, value, value),
        0x004: builder.less(value, -top),
        0x200: builder.less(top, value),
        0x1F8: builder.both(
            *(builder.compare(Relation.AT_MOST, *pair) for pair in ((-top, value), (value, top)))
        ),
    }
    holds: Integer = 0
    for bits, test in tests.items():
        if not isinstance(mask, int) or mask & bits not in (0, bits):
            raise Unsupported("of the classes of floats, only isnan, isinf and isfinite are supported")
        holds = builder.either(holds, test if mask & bits else 0)
    return holds


def _integer(machine: Instructions, name: str, stem: str, instruction: Instruction) -> Value:
    """None if there is no such function."""
    builder, bits = machine.builder, instruction.type.bits
    if stem in ("abs", "labs", "llabs"):
        value = machine.integer(instruction, 1, True)
        negated = builder.linear((-1, value))
        size = builder.select(builder.less(value, negated), negated, value)
        assert not isinstance(size, float)
        return builder.fitted(size, word(bits, True), machine.site(Hazard.SIGNED))
    if not name.startswith("llvm."):
        return None
    if stem in ("ssat", "usat"):
        return _saturate(
            machine, stem, machine.integer(instruction, 1, True), machine.integer(instruction, 2)
        )
    if stem == "ctlz":
        value = machine.integer(instruction, 1, False)
        return builder.linear(*((1, builder.less(value, 1 << bit)) for bit in range(bits)))
    if not re.fullmatch(r"[suq](add|sub|mul)", stem):
        return None
    layout = word(instruction.operands[1][0].bits, stem[0] != "u")
    left, right = (machine.integer(instruction, index, layout.signed) for index in (1, 2))
    sign = 1 if stem.endswith("add") else -1
    exact = builder.product(left, right) if stem.endswith("mul") else builder.linear((1, left), (sign, right))
    if "with.overflow" not in name:
        return _clamped(machine, exact, layout)
    outside = builder.either(builder.less(exact, layout.least), builder.less(layout.most, exact))
    return Packed({0: (layout.bits // 8, exact), instruction.type.offsets[1]: (1, outside)})


def _saturate(machine: Instructions, name: str, value: Integer, bits: Integer) -> Number:
    assert isinstance(bits, int)
    return _clamped(machine, value, word(bits, name == "ssat"))


def _clamped(machine: Instructions, value: Integer, layout: Format) -> Number:
    builder = machine.builder
    raised = builder.select(builder.less(value, layout.least), layout.least, value)
    return builder.select(builder.less(layout.most, value), layout.most, raised)
