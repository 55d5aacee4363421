"""SMV text to syntax trees. Trees are built while parsing, so depth costs no stack."""

import re
from collections.abc import Sequence
from typing import Any

from lark import Token, Transformer

from bmc.errors import InputError
from bmc.parsing import Grammar
from bmc.smv.language import syntax
from bmc.smv.language.precedence import Misparse, Operator, branch, group
from bmc.smv.language.syntax import Item, Module, Node, SpecText
from bmc.source import Source
from encoders.limits import MAX_NESTING

_MAX_STEPS = MAX_NESTING // 2
_LEAVES = {"NUMBER": "number", "REAL": "real", "WORD_CONSTANT": "word"}
_SECTIONS = (
    "MODULE|I?VAR|FROZENVAR|M?DEFINE|ASSIGN|CONSTANTS|ISA|INIT|TRANS|INVAR|FAIRNESS|JUSTICE|COMPASSION"
    "|COMPUTE|(?:CTL|LTL|PSL|INVAR)?SPEC"
)
_PIECE = re.compile(r'(/--[\s\S]*?--/|--[^\n]*|\s+)|"[^"\n]*"|[A-Za-z_][\w$#-]*|.')
_SECTION = re.compile(_SECTIONS)
_UNSUPPORTED = re.compile(r"(PSLSPEC|COMPUTE)(?:\s+NAME\s+([^\s:]+)\s*:=)?")
_TIMED = re.compile(r"^(?:(?!--).)*?(?:@TIME_DOMAIN|\bURGENT\b|@[FO]~)")
NO_TIMED_MODELS = "timed nuXmv models (@TIME_DOMAIN, clock, URGENT) are not supported"
_HINTS = (
    (r"~", "negation is written !"),
    (r"(?<==)=", "equality is written ="),
    (r"(?<=&)&|(?<=\|)\|", "write a single & or |"),
    (r"(?<=/)[/*]", "a comment begins with --"),
    (r"#", "run the C preprocessor on this file first; a comment begins with --"),
    (r"%", "the remainder is written mod"),
    (r"[A-Za-z]+(?=\s*:[^:]|\s*:=)", "a reserved word cannot be a name; otherwise, a ; is missing before it"),
)


def parse_model(source: Source) -> tuple[Module, ...]:
    return tuple(_parse(source, "model"))


def parse_specs(source: Source) -> tuple[SpecText, ...]:
    """Specifications, each with its keyword."""
    return tuple(_parse(source, "specs"))


def parse_expression(source: Source) -> Node:
    """An expression or a temporal formula."""
    node: Node = _parse(source, "formula")
    return node


def excerpt(source: Source, start: int, end: int) -> Source:
    """Part of a file, to be parsed alone, that keeps its lines, columns and offsets."""
    return Source.of(source.name, re.sub(r"[^\n]", " ", source.text[:start]) + source.text[start:end])


def begins_with_section(source: Source) -> bool:
    words = (piece[0] for piece in _PIECE.finditer(source.text) if not piece[1])
    return bool(_SECTION.fullmatch(next(words, "")))


def section_text(source: Source, offset: int = 0) -> str:
    """The text from `offset` to the next section, on one line and without comments."""
    pieces = []
    for piece in _PIECE.finditer(source.text, offset):
        if _SECTION.fullmatch(piece[0]):
            break
        pieces.append(" " if piece[1] else piece[0])
    return " ".join("".join(pieces).split()).rstrip("; ")


def _parse(source: Source, start: str) -> Any:
    try:
        return _GRAMMAR.parse(source, start)
    except Misparse as error:
        raise source.error(*error.args) from None
    except InputError as error:
        if error.line and error.column and error.message.startswith("unexpected"):
            line = source.text.split("\n")[error.line - 1]
            if _TIMED.search(line, 0, error.column + 40):
                raise InputError(NO_TIMED_MODELS, *error.args[1:]) from None
            for pattern, hint in _HINTS:
                if re.compile(pattern).match(line, error.column - 1):
                    raise InputError(f"{error.message} ({hint})", *error.args[1:]) from None
        raise


def _at(token: Token) -> int:
    return token.start_pos or 0


def _step(token: Token) -> int:
    if len(token) > 9 or int(token) > _MAX_STEPS:
        raise Misparse(f"a time bound may be at most {_MAX_STEPS:,}", _at(token))
    return int(token)


def _window(first: Token, last: Token) -> tuple[int, int | None]:
    if last == "+oo":
        return _step(first), None
    if _step(first) > _step(last):
        raise Misparse(f"the time bounds {first} to {last} hold no step", _at(first))
    return _step(first), _step(last)


class _Builder(Transformer[Token, Any]):
    """A method for each rule of smv.lark. A section gives a list of items."""

    def model(self, modules: list[Module]) -> list[Module]:
        return modules

    def specs(self, sections: list[list[Item]]) -> list[Item]:
        return [item for section in sections for item in section]

    def formula(self, parts: list[Node]) -> Node:
        return parts[0]

    label = context = formula

    def module(self, parts: list[Any]) -> Module:
        return Module(parts[0], tuple(parts[1]), tuple(self.specs(parts[2:])))

    def parameters(self, parts: list[Any]) -> list[Any]:
        return parts

    declaration = defines = assignments = parameters

    def variables(self, parts: list[Any]) -> list[Item]:
        return [syntax.Declaration(str(parts[0]), *pair) for pair in parts[1:]]

    def define(self, parts: list[Node]) -> Item:
        return syntax.Define(*parts)

    def assignment(self, parts: list[Any]) -> Item:
        return syntax.Assignment(str(parts[0]) if len(parts) == 3 else "", *parts[-2:])

    def constants(self, names: list[Node]) -> list[Item]:
        return [syntax.Constants(tuple(names))]

    def isa(self, names: list[Node]) -> list[Item]:
        return [syntax.Isa(names[0])]

    def constraint(self, parts: list[Any]) -> list[Item]:
        return [syntax.Condition(str(parts[0]), tuple(parts[1:]), _at(parts[0]))]

    compassion = constraint

    def spec(self, parts: list[Any]) -> list[Item]:
        return [SpecText(str(parts[0]), parts[0].end_pos, *parts[1:])]

    def unsupported(self, parts: list[Token]) -> list[Item]:
        head = _UNSUPPORTED.match(parts[0])
        assert head
        name = Node("name", (), _at(parts[0]), head[2]) if head[2] else None
        return [SpecText(head[1], _at(parts[0]) + head.end(1), name)]

    def boolean_type(self, parts: list[Token]) -> Node:
        return Node("boolean", (), _at(parts[0]))

    def word_type(self, parts: list[Any]) -> Node:
        return branch("word type", parts[2:], _at(parts[1]), str(parts[0] or "unsigned"))

    def array_type(self, parts: list[Any]) -> Node:
        return branch("array type", parts[1:], _at(parts[0]))

    def process_type(self, parts: list[Any]) -> Node:
        return branch("process", parts[1:], _at(parts[0]))

    def expression(self, parts: list[Any]) -> Node:
        return self.formula(parts) if len(parts) == 1 else group(self.chain(parts))

    def chain(self, parts: Sequence[Any]) -> list[Node | Operator]:
        return [
            Operator("V" if part == "R" else part.value, _at(part)) if type(part) is Token else part
            for part in parts
        ]

    def choice(self, parts: list[Any]) -> Operator:
        return Operator("?", _at(parts[0]), middle=parts[1])

    def window(self, parts: list[Token]) -> tuple[int, int | None]:
        return _window(*parts)

    def bounded_prefix(self, parts: list[Any]) -> Operator:
        if parts[0] not in ("F", "G", "O", "H", "U", "S"):
            raise Misparse(f"{parts[0]} takes no time bounds", _at(parts[0]))
        return Operator(str(parts[0]), _at(parts[0]), parts[1])

    bounded_infix = bounded_prefix

    def bounded_ctl(self, parts: list[Token]) -> Operator:
        op, first, dots, last = parts
        if dots != "..":
            raise Misparse(f"{op} takes a range of steps, such as 0..3", _at(dots))
        return Operator("BU" if op == "BU" else op.replace("B", ""), _at(op), _window(first, last))

    def quantified(self, parts: list[Any]) -> Node:
        """Between `A [` and `]`, the until binds more loosely than any other operator."""
        quantifier, chain = parts[0], self.chain(parts[1:])
        for position, item in enumerate(chain):
            if isinstance(item, Operator) and item.op in ("U", "BU"):
                sides = group(chain[:position]), group(chain[position + 1 :])
                return branch(f"{quantifier}U", sides, _at(quantifier), window=item.window)
        raise Misparse(f"expected {quantifier} [ p U q ]", _at(quantifier))

    def name(self, parts: list[Token]) -> Node:
        return Node("name", (), _at(parts[0]), parts[0].value)

    def leaf(self, parts: list[Token]) -> Node:
        token = parts[0]
        return Node(_LEAVES.get(token.type, token.value), (), _at(token), token.value)

    def set(self, parts: list[Any]) -> Node:
        return branch("{}", parts[1:], _at(parts[0]))

    def array(self, parts: list[Any]) -> Node:
        return branch("array", parts[1:], _at(parts[0]))

    def case(self, parts: list[Any]) -> Node:
        return branch(str(parts[0]), parts[1:], _at(parts[0]))

    constant_array = case

    def dot(self, parts: list[Any]) -> Node:
        return branch(".", parts[:1], parts[0].offset, parts[1].value)

    def index(self, parts: list[Node]) -> Node:
        return branch("[]", parts, parts[0].offset)

    def bits(self, parts: list[Node]) -> Node:
        return branch("[:]", parts, parts[0].offset)

    def call(self, parts: list[Any]) -> Node:
        return branch("call", parts[1:], _at(parts[0]), parts[0].value)


_GRAMMAR = Grammar("bmc.smv.language", "smv.lark", _Builder(), ("model", "specs", "formula"), "basic")
