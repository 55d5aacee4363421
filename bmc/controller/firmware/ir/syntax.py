"""One line of LLVM IR, as LLVM prints it: a type, a constant or an instruction.

llvmlite parses, links and prints the IR, but shows neither metadata nor an instruction's flags and types.
"""

import re
import struct
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeAlias

from bmc.controller.firmware.ir.types import VOID, Layout, Type, Unsupported, array_of, struct_of

_TOKEN = re.compile(r'[%@c]?"[^"]*"|[%@!#]?[-\w.$+]+|<\{|\}>|\S')
_ATTACHED = re.compile(r"(,? ![a-z][\w.]* !\d+)+$")
_TYPE_WORDS = re.compile(r"i\d+$|(ptr|void|float|double|half|bfloat|fp128|x86_fp80|<\{|[\[{<])$|%")
_LITERALS: dict[str, int | bytes | None] = {
    "true": 1,
    "false": 0,
    "null": 0,
    "zeroinitializer": b"",
    "undef": None,
    "poison": None,
}
_CASTS = "trunc zext sext fptrunc fpext fptosi fptoui sitofp uitofp ptrtoint inttoptr bitcast addrspacecast"
_BINARY = "add sub mul sdiv udiv srem urem shl lshr ashr and or xor fadd fsub fmul fdiv frem icmp fcmp"

Operand: TypeAlias = "str | int | float | bytes | Instruction | tuple[Typed, ...] | None"
"""`%local` or `@global`, a number, bytes followed by zeros, a constant expression, an aggregate, or undef."""
Typed: TypeAlias = "tuple[Type, Operand]"


@dataclass(eq=False)
class Instruction:
    opcode: str
    type: Type = VOID
    """Of the result; for `alloca` and `getelementptr`, of what is pointed to."""
    operands: list[Typed] = field(default_factory=list)
    flags: list[str] = field(default_factory=list)
    """Such as `nsw`, or a predicate. For an instruction that cannot be read, why not."""
    labels: list[str] = field(default_factory=list)
    result: str = ""
    location: str = ""
    """The number of its debug location."""
    is_hint: bool = False
    """Part of a sanitizer's check, which tells of types and is not run."""


class Parser:
    def __init__(self, text: str, layout: Layout, named: Callable[[str], Type]) -> None:
        self._tokens = ["", *reversed(_TOKEN.findall(text))]
        self._layout, self._named = layout, named

    @classmethod
    def instruction(cls, line: str, layout: Layout, named: Callable[[str], Type]) -> Instruction:
        """What is not supported becomes the opcode `unsupported`, and is refused only if it is reached."""
        attached = _ATTACHED.search(line)
        parser = cls(line[: attached.start()] if attached else line, layout, named)
        result = parser.take() if parser.peek().startswith("%") else ""
        parser.accept("=")
        try:
            instruction = parser._operation()
        except Unsupported as reason:
            instruction = Instruction("unsupported", flags=[str(reason)])
        instruction.result = result
        if attached:
            location = re.search(r"!dbg !(\d+)", attached[0])
            instruction.location = location[1] if location else ""
            instruction.is_hint = "!nosanitize" in attached[0]
        return instruction

    def peek(self) -> str:
        return self._tokens[-1]

    def take(self) -> str:
        if len(self._tokens) == 1:
            raise Unsupported("the compiler's output for this line cannot be read")
        return self._tokens.pop()

    def accept(self, token: str) -> bool:
        return self.peek() == token and bool(self.take())

    def words(self) -> list[str]:
        """The keywords and attributes up to the next type."""
        found = []
        while not _TYPE_WORDS.match(self.peek()) and self.peek() != "(":
            found.append(self.take())
            if found[-1] not in ("inbounds", "nuw", "nusw"):
                self._skip_parentheses()
        return found

    def type(self) -> Type:
        token = self.take()
        if token.startswith("%"):
            return self._named(token)
        if token == "ptr":
            if self.accept("addrspace"):
                self._skip_parentheses()
            return self._layout.pointer
        if token in ("[", "<"):  # A vector is laid out as an array, which is all that passing one needs.
            count, _, item, _ = int(self.take()), self.take(), self.type(), self.take()
            return array_of(item, count)
        if token in ("{", "<{"):
            items = []
            while not (self.accept("}") or self.accept("}>")):
                items.append(self.type())
                self.accept(",")
            return struct_of(items, token == "<{")
        if token in ("float", "double"):
            return self._layout.floating(32 if token == "float" else 64)
        if token in ("void", "opaque"):
            return VOID
        if re.fullmatch(r"i\d+", token):
            return self._layout.integer(int(token[1:]))
        raise Unsupported(f"the type {token} is not supported: floats have 32 or 64 bits")

    def typed(self) -> Typed:
        kind = self.type()
        return kind, self.operand(kind)

    def operand(self, kind: Type) -> Operand:
        while True:
            if self.peek() == "getelementptr" or self.peek() in _CASTS.split():
                return self._operation()
            token = self.take()
            if token[0] in "%@":
                return token
            if token in _LITERALS:
                return _LITERALS[token]
            if token.startswith('c"'):
                return unescaped(token[2:-1])
            if token in ("[", "{", "<{", "<"):
                return tuple(self._list("]", "}", "}>", ">"))
            if token[0] in "-0123456789":
                return _number(token, kind)
            if token == "align":
                self.take()
            self._skip_parentheses()  # Anything else is an attribute.

    def _list(self, *ends: str) -> list[Typed]:
        items = []
        while self.peek() not in (*ends, ""):
            items.append(self.typed())
            self.accept(",")
        self.accept(self.peek() or ends[0])
        return items

    def _skip_parentheses(self) -> None:
        depth = int(self.accept("("))
        while depth:
            depth += {"(": 1, ")": -1}.get(self.take(), 0)

    def _label(self) -> str:
        self.accept(",")
        self.accept("label")
        return self.take()

    def _operation(self) -> Instruction:
        opcode = self.take()
        opcode = self.take() if opcode in ("tail", "musttail", "notail") else opcode
        if opcode == "unreachable":
            return Instruction(opcode)
        if opcode == "br" and self.peek() == "label":
            return Instruction(opcode, labels=[self._label()])
        made = Instruction(opcode, flags=self.words())
        if opcode in _BINARY.split():
            made.operands = [self.typed()]
            made.type = made.operands[0][0]
            self.accept(",")
            made.operands.append((made.type, self.operand(made.type)))
        elif opcode in _CASTS.split():
            self.accept("(")
            made.operands, _, made.type = [self.typed()], self.take(), self.type()
            self.accept(")")
        elif opcode in ("alloca", "load", "getelementptr"):
            self.accept("(")
            made.type = self.type()
            self.accept(",")
            made.operands = self._list(")", "align", "monotonic", "acquire", "seq_cst")
        elif opcode == "ret" and self.accept("void"):
            pass
        elif opcode in ("store", "ret", "select", "fneg", "freeze"):
            made.operands = self._list("align", "monotonic", "release", "seq_cst")
            made.type = made.operands[-1][0]
        elif opcode in ("extractvalue", "insertvalue"):
            for _ in range(1 + (opcode == "insertvalue")):
                made.operands.append(self.typed())
                self.accept(",")
            made.flags = [token for token in reversed(self._tokens) if token.isdigit()]
        elif opcode == "br":
            made.operands, made.labels = [self.typed()], [self._label(), self._label()]
        elif opcode == "switch":
            made.operands, made.labels, _ = [self.typed()], [self._label()], self.take()
            while not self.accept("]"):
                made.operands.append(self.typed())
                made.labels.append(self._label())
        elif opcode == "phi":
            made.type = self.type()
            while self.accept("["):
                made.operands.append((made.type, self.operand(made.type)))
                made.labels.append(self._label())
                self.accept("]")
                self.accept(",")
        elif opcode == "call":
            self._call(made)
        else:
            raise Unsupported(f"the operation `{opcode}` is not supported")
        return made

    def _call(self, made: Instruction) -> None:
        """The function is the first operand. For inline assembly, that is its text."""
        made.type = self.type()
        self._skip_parentheses()
        if self.accept("asm"):
            while not self.peek().startswith('"'):
                self.take()
            made.opcode, made.operands = "asm", [(VOID, unescaped(self.take()[1:-1]))]
            while self.peek() != "(":
                self.take()
        else:
            made.operands = [(self._layout.pointer, self.operand(self._layout.pointer))]
        self.take()
        made.operands += self._list(")")


def unescaped(text: str) -> bytes:
    pattern = rb"\\(\\|[0-9A-Fa-f]{2})"
    return re.sub(pattern, lambda m: m[1] if m[1] == b"\\" else bytes.fromhex(m[1].decode()), text.encode())


def _number(token: str, kind: Type) -> int | float:
    if kind.kind != "float":
        return int(token)
    if token.startswith("0x"):
        return float(struct.unpack(">d", bytes.fromhex(token[2:].zfill(16)))[0])
    return float(token)
