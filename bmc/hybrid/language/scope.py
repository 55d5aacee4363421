"""The symbols that an entry declares."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, TypeAlias

from lark import Token, Tree

from bmc.hybrid.language.archive import Block
from bmc.parsing import Grammar
from bmc.source import Source

Node: TypeAlias = Tree[Token]
Sort: TypeAlias = Literal["term", "formula", "program", "imported"]

GRAMMAR = Grammar(
    "bmc.hybrid.language", "kyx.lark", starts=("declarations", "formula", "program"), spans=True
)


@dataclass(frozen=True)
class Symbol:
    sort: Sort
    source: Source
    parameters: tuple[str, ...] = ()
    body: Node | None = None


def declared(blocks: Iterable[Block]) -> dict[str, Symbol]:
    symbols: dict[str, Symbol] = {}

    def declare(name: Token, symbol: Symbol) -> None:
        before = symbols.setdefault(str(name), symbol)
        if (before.sort, before.parameters, before.body) != (symbol.sort, symbol.parameters, symbol.body):
            raise symbol.source.error(f"{name} is declared twice", name.start_pos or 0)

    for block in blocks:
        block.refuse_unsupported()
        for item in GRAMMAR.parse(block, "declarations").children:
            if isinstance(item, Token):
                for name in re.findall(r"\w+", item.partition("math.")[2]):
                    symbols.setdefault(name, Symbol("imported", block))
            elif item.data == "procedure":
                declare(item.children[0], Symbol("program", block, (), item.children[1]))
            else:
                sort: Sort = "term" if item.children[0] in ("R", "Real") else "formula"
                for name, parameters, body in (symbol.children for symbol in item.children[1:]):
                    # The old style gives parameters no names, and writes them as dots.
                    given = enumerate(parameters.children if parameters else ())
                    names = tuple(str(parameter.children[1] or f"._{k}") for k, parameter in given)
                    declare(name, Symbol(sort, block, names, body))
    return symbols
