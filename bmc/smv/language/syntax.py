"""An SMV file as written: modules, their sections, and expressions with their positions."""

from dataclasses import dataclass
from typing import NamedTuple, TypeAlias


class Node(NamedTuple):
    """An expression or a type.

    `op` is an operator as SMV spells it (`&` and `|` take any number of arguments, `-` one or two), or:

        name number real word TRUE FALSE self     leaves, spelt in `text`
        . call                                    the field or function is `text`
        [] [:] {} case array CONSTARRAY           `case` alternates conditions and values, and covers `? :`
        boolean `word type` `array type` process  types; `text` is a word's sign
    """

    op: str
    args: tuple["Node", ...]
    offset: int
    text: str = ""
    temporal: bool = False
    """Whether a temporal operator occurs in it."""
    window: tuple[int, int | None] | None = None
    """The first and last step of a bounded temporal operator."""
    depth: int = 0


def spelling(node: Node) -> str | None:
    """A name such as `a.b` as written, or None if the node is anything else."""
    if node.op == "." and (base := spelling(node.args[0])) is not None:
        return f"{base}.{node.text}"
    return node.text if node.op == "name" else None


@dataclass(frozen=True)
class Declaration:
    section: str
    """VAR, IVAR or FROZENVAR."""
    target: Node
    type: Node


@dataclass(frozen=True)
class Define:
    target: Node
    value: Node


@dataclass(frozen=True)
class Assignment:
    when: str
    """`init`, `next`, or empty for an assignment that holds in every state."""
    target: Node
    value: Node


@dataclass(frozen=True)
class Constants:
    names: tuple[Node, ...]


@dataclass(frozen=True)
class Isa:
    module: Node


@dataclass(frozen=True)
class Condition:
    section: str
    """INIT, TRANS, INVAR, FAIRNESS, JUSTICE, or COMPASSION with its two expressions."""
    expressions: tuple[Node, ...]
    offset: int


@dataclass(frozen=True)
class SpecText:
    keyword: str
    offset: int
    """Where the text after the keyword begins."""
    name: Node | None = None
    formula: Node | None = None
    """None for PSLSPEC and COMPUTE."""
    context: Node | None = None


Item: TypeAlias = Declaration | Define | Assignment | Constants | Isa | Condition | SpecText


@dataclass(frozen=True)
class Module:
    name: Node
    parameters: tuple[Node, ...]
    items: tuple[Item, ...]
