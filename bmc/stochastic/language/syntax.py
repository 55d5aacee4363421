"""Parsing, and positions in what was parsed."""

import re
from typing import Any, Protocol

from lark import Token

from bmc.errors import InputError
from bmc.parsing import Grammar
from bmc.source import Place, Source

_GRAMMAR = Grammar("bmc.stochastic.language", "prism.lark", starts=("model", "properties", "expression"))
_INNER_PATH = re.compile(r"[^\[\s]\s*\b[FGX]\s*([<>]=?\s*[\w.]+\s*)?$|\(\s*[FGX]\b.*\)\s*$")


class Node(Protocol):
    """A rule of the grammar, as lark builds it. Its children are nodes, tokens and None."""

    data: str
    children: list[Any]


def parse(source: Source, start: str) -> Node:
    try:
        tree: Node = _GRAMMAR.parse(source, start)
    except InputError as error:
        raise _explained(error, source, start != "model") from None
    return tree


def _explained(error: InputError, source: Source, in_property: bool) -> InputError:
    """Names two things that the grammar leaves out, and would report only as an unexpected token."""
    if error.line is None or error.column is None:
        return error
    line = source.text.split("\n")[error.line - 1]
    before, after = line[: error.column - 1][-200:], line[error.column - 1 :]
    if in_property and (re.match(r"[UWR]\b", after) or _INNER_PATH.search(before)) and "[" in before:
        message = "a path formula inside another (LTL) is not supported: put the inner one in its own P"
    elif after.startswith("(") and (name := re.search(r"[A-Za-z_]\w*$", before)):
        message = f"there is no function {name[0]}; there are min, max, floor, ceil, round, pow, mod and log"
    else:
        return error
    return InputError(message, error.file, error.line, error.column)


def subnodes(node: Node) -> list[Node]:
    return [child for child in node.children if not isinstance(child, Token | None)]


def place_of(source: Source, node: Node | Token) -> Place:
    return Place(source, _edge(node, 0).start_pos or 0)


def text_of(source: Source, node: Node) -> str:
    """An expression as it was written, on one line and without comments."""
    lines = source.text[_edge(node, 0).start_pos : _edge(node, -1).end_pos].split("\n")
    return " ".join(line.split("//")[0].strip() for line in lines)


def _edge(node: Node | Token, side: int) -> Token:
    while not isinstance(node, Token):
        node = [child for child in node.children if child is not None][side]
    return node
