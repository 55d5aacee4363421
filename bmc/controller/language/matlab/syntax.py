"""The syntax tree of a script. `at` is an offset into its text."""

from collections.abc import Iterator
from fractions import Fraction
from typing import Any, NamedTuple


class Literal(NamedTuple):
    at: int
    value: Fraction | complex | str


class Name(NamedTuple):
    at: int
    name: str


class Unary(NamedTuple):
    """A sign, a negation or a transpose."""

    at: int
    operator: str
    operand: "Expression"


class Binary(NamedTuple):
    at: int
    operator: str
    left: "Expression"
    right: "Expression"


class Range(NamedTuple):
    at: int
    parts: tuple["Expression", ...]
    """First, perhaps a step, and last."""


class Brackets(NamedTuple):
    at: int
    rows: tuple[tuple["Expression", ...], ...]
    braces: bool


class Apply(NamedTuple):
    """A call or an index: only the value of `subject` tells which."""

    at: int
    subject: "Expression"
    arguments: tuple["Expression", ...]
    braces: bool


class Field(NamedTuple):
    at: int
    subject: "Expression"
    name: str


class Lambda(NamedTuple):
    at: int
    parameters: tuple[str, ...]
    body: "Expression"


Expression = Literal | Name | Unary | Binary | Range | Brackets | Apply | Field | Lambda


class Assign(NamedTuple):
    at: int
    targets: tuple[Expression, ...]
    """None at all for a statement that only shows its value."""
    value: Expression


class If(NamedTuple):
    at: int
    branches: tuple[tuple[Expression, "Block"], ...]
    otherwise: "Block"


class For(NamedTuple):
    at: int
    variable: Name
    values: Expression
    body: "Block"


class While(NamedTuple):
    at: int
    condition: Expression
    body: "Block"


class Jump(NamedTuple):
    """`break`, `continue` or `return`."""

    at: int
    word: str


Statement = Assign | If | For | While | Jump
Block = tuple[Statement, ...]


class Function(NamedTuple):
    parameters: tuple[str, ...]
    results: tuple[str, ...]
    body: Block


class Script(NamedTuple):
    body: Block
    functions: dict[str, Function]

    @property
    def main(self) -> Function | None:
        """In a file of nothing but functions, the first."""
        return None if self.body else next(iter(self.functions.values()), None)


def shifted(node: Any, offset: int) -> Any:
    """A copy of any part of a tree, with `offset` added to each `at`."""
    if isinstance(node, dict):
        return {name: shifted(part, offset) for name, part in node.items()}
    if not isinstance(node, tuple):
        return node + offset if isinstance(node, int) and not isinstance(node, bool) else node
    parts = [shifted(part, offset) for part in node]
    return type(node)(*parts) if hasattr(node, "_fields") else tuple(parts)


def head(node: Expression) -> str | None:
    """The name that an expression calls or indexes."""
    subject = node.subject if isinstance(node, Apply) else node
    return subject.name if isinstance(subject, Name) else None


def names_in(node: Expression) -> Iterator[str]:
    """Leaves out a name of which only a field is taken."""
    pending: list[object] = [node]
    while pending:
        if isinstance(part := pending.pop(), Name):
            yield part.name
        elif isinstance(part, tuple) and not isinstance(part, Field):
            pending += part


IGNORED = "~"
"""The name in `[~, p] = ...`."""
INPUT_COUNT = "inputs#"
INPUT_VALUES = "inputs[]"
"""The names under which DSVerifier's `inputs = m` and its bracketed `inputs` are kept apart."""
CASE = "case"
"""The operator that compares the subject of a `switch` with a `case`."""
