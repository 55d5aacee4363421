"""A linked program: its globals and functions, each parsed when it is first needed."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache

from bmc.controller.firmware.ir.debug import Debug
from bmc.controller.firmware.ir.places import Line, Place
from bmc.controller.firmware.ir.syntax import Instruction, Operand, Parser
from bmc.controller.firmware.ir.types import Layout, Type

_NAME = r'(?:"[^"]*"|[-\w.$]+)'
_DEFINITION = re.compile(rf"^define ([^@\n]*)(@{_NAME})\(([^\n]*)\{{\n(.*?)^\}}", re.MULTILINE | re.DOTALL)
_DECLARE = re.compile(rf"#dbg_declare\(ptr (%{_NAME}), !(\d+)")


@dataclass(frozen=True)
class Global:
    type: Type
    initial: Operand
    is_defined: bool
    is_constant: bool
    is_static: bool
    debug: str


@dataclass(eq=False)
class Function:
    debug: str
    result: Type
    parameters: list[tuple[Type, str]]
    returns_in_memory: bool
    """The first parameter points to where the result goes."""
    copied: dict[str, int]
    """The pointer parameters that stand for a struct passed by value, with its size."""
    blocks: list[list[Instruction]] = field(default_factory=list)
    labels: dict[str, int] = field(default_factory=dict)
    variables: dict[str, str] = field(default_factory=dict)
    """The debug information of each register that holds a variable's address."""


class Module:
    def __init__(self, text: str, lines: Mapping[int, Line]) -> None:
        def table(pattern: str) -> dict[str, str]:
            return dict(re.findall(pattern, text, re.MULTILINE))

        self.layout = Layout("".join(re.findall(r'^target datalayout = "(.*)"', text, re.MULTILINE)))
        self.debug = Debug(table(r"^!(\d+) = (.*)"), lines, self.layout.pointer.size)
        self.warnings = {
            line: [(Place(line, each.column), each) for each in line.warnings]
            for line in lines.values()
            if line.warnings and not Place(line).is_marked
        }
        """Where the compiler saw a constant overflow."""
        self._types = table(rf"^(%{_NAME}) = type (.*)")
        symbols = table(rf"^(@{_NAME}) = (.*)")
        self.aliases = {
            name: line.split()[-1] for name, line in symbols.items() if re.match(r"[\w ]*\balias ", line)
        }
        self.globals = {name: line for name, line in symbols.items() if name not in self.aliases}
        self._bodies = {found[2]: found for found in _DEFINITION.finditer(text)}
        self.subprograms = {name: _debug_of(found[3]) for name, found in self._bodies.items()}
        """The debug information of each function that is defined."""
        self.declared = set(map(source_name, re.findall(rf"^declare [^@\n]*(@{_NAME})", text, re.MULTILINE)))
        """The names of the functions that have no body."""
        self.named, self.function, self.variable = (
            cache(self._named),
            cache(self._function),
            cache(self._variable),
        )

    def _parser(self, text: str) -> Parser:
        return Parser(text, self.layout, self.named)

    def _named(self, name: str) -> Type:
        return self._parser(self._types[name]).type()

    def constructors(self) -> list[str]:
        """The functions that construct global objects, in order."""
        found = re.findall(rf"i32 (\d+), ptr[^@,]*(@{_NAME})", self.globals.get("@llvm.global_ctors", ""))
        return [symbol for _, symbol in sorted(found, key=lambda pair: int(pair[0]))]

    def mentioning(self, symbol: str) -> list[str]:
        """The functions that refer to a global, other than to load from it."""
        use = re.compile(rf"^(?!.* = load ).*{re.escape(symbol)}(?![-\w.$])", re.MULTILINE)
        return [name for name, found in self._bodies.items() if symbol in found[4] and use.search(found[4])]

    def debug_of(self, symbol: str) -> str:
        return _debug_of(self.globals[symbol])

    def _variable(self, symbol: str) -> Global:
        parser = self._parser(self.globals[symbol])
        words = parser.words()
        kind, is_defined = parser.type(), not {"external", "extern_weak"} & set(words)
        initial = parser.operand(kind) if is_defined else None
        return Global(
            kind, initial, is_defined, "constant" in words, "internal" in words, self.debug_of(symbol)
        )

    def _function(self, symbol: str) -> Function:
        before, _, after, body = self._bodies[symbol].groups()
        head, parser = self._parser(before), self._parser(after)
        head.words()
        parameters = []
        while parser.peek() not in (")", "..."):
            kind, name = parser.typed()
            parameters.append((kind, str(name)))
            parser.accept(",")
        by_value = re.findall(rf"byval\((%{_NAME})\)[^,%]*(%{_NAME})", after)
        copied = {name: self.named(kind).size for kind, name in by_value}
        function = Function(self.subprograms[symbol], head.type(), parameters, "sret(" in after, copied)
        for line in re.sub(r"\n    (?=i\d)|\n  (?=\])", " ", body).split("\n"):  # A switch has a line a case.
            if label := re.match(rf"({_NAME}):", line):
                function.labels[f"%{label[1]}"] = len(function.blocks)
                function.blocks.append([])
            elif declared := _DECLARE.search(line):
                function.variables[declared[1]] = declared[2]
            elif line.strip() and not line.lstrip().startswith("#dbg"):
                if not function.blocks:
                    function.blocks.append([])
                function.blocks[-1].append(Parser.instruction(line, self.layout, self.named))
        return function


def _debug_of(line: str) -> str:
    return "".join(re.findall(r"!dbg !(\d+)", line)[:1])


def source_name(symbol: str) -> str:
    """Of a function with no debug information.

    A C++ symbol starts with the lengths and texts of its names.
    """
    symbol = symbol.removeprefix("@")
    parts: list[str] = []
    rest = symbol[2:].lstrip("NKL") if symbol.startswith("_Z") else ""
    while (digits := re.match(r"\d+", rest)) and (symbol.startswith("_ZN") or not parts):
        end = digits.end() + int(digits[0])
        parts.append(rest[digits.end() : end])
        rest = rest[end:]
    return "::".join(parts) or symbol
