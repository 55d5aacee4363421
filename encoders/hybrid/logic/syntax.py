"""Terms, formulas and hybrid programs of differential dynamic logic, as frozen data.

Formulas are first-order and always in negation normal form. Definitions are already expanded.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import Literal, TypeAlias

Operator: TypeAlias = Literal["+", "neg", "*", "/", "^", "abs", "min", "max", "pow", "sin", "cos", "exp"]
Relation: TypeAlias = Literal["=", "!=", "<", "<=", ">", ">="]


class _Node:
    """Nodes are the keys of every cache, and hashing a tree anew each time took a third of a proof's time."""

    @cached_property
    def _hash(self) -> int:
        return hash(tuple(value for name, value in vars(self).items() if name != "text"))

    def __getstate__(self) -> dict[str, object]:
        """Another process hashes names differently."""
        return {name: value for name, value in vars(self).items() if name != "_hash"}

    def __init_subclass__(cls) -> None:
        cls.__hash__ = lambda self: self._hash  # type: ignore[method-assign, attr-defined]


@dataclass(frozen=True)
class Number(_Node):
    value: Fraction


@dataclass(frozen=True)
class Name(_Node):
    name: str


@dataclass(frozen=True)
class Apply(_Node):
    """Sums and products take any number of arguments. The exponent of `^` is a whole `Number` above 1.

    `pow` is a root, whose exponent is 1/n, or a power whose exponent is not a number.
    """

    operator: Operator
    arguments: tuple["Term", ...]


Term: TypeAlias = Number | Name | Apply


@dataclass(frozen=True)
class _Written(_Node):
    text: str = field(default="", compare=False, repr=False, kw_only=True)
    """How the user wrote the formula, if it is one of theirs."""


@dataclass(frozen=True)
class Compare(_Written):
    left: Term
    relation: Relation
    right: Term


@dataclass(frozen=True)
class And(_Written):
    parts: tuple["Formula", ...]


@dataclass(frozen=True)
class Or(_Written):
    parts: tuple["Formula", ...]


@dataclass(frozen=True)
class Quantified(_Written):
    """Made by `formulas.quantified`, which names the variable so that no substitution can capture it."""

    every: bool
    variable: str
    body: "Formula"


Formula: TypeAlias = Compare | And | Or | Quantified

TRUE = And(())
FALSE = Or(())
ZERO = Number(Fraction(0))
ONE = Number(Fraction(1))


@dataclass(frozen=True)
class Assign:
    variable: str
    value: Term | None
    """None for `x := *`."""


@dataclass(frozen=True)
class Assume:
    """The test `?condition`."""

    condition: Formula


@dataclass(frozen=True)
class Ode:
    rates: tuple[tuple[str, Term], ...]
    domain: Formula = TRUE
    claims: tuple[Formula, ...] = ()
    """Its `@invariant` list, in which the names `old(x)` and `x'` stand for x's first value and its rate."""


@dataclass(frozen=True)
class Block:
    steps: tuple["Program", ...]


@dataclass(frozen=True)
class Choice:
    branches: tuple["Program", ...]


@dataclass(frozen=True)
class Loop:
    body: "Program"
    claims: tuple[Formula, ...] = ()
    """Its `@invariant` list, in which `old(x)` stands for x's value on entry."""


Program: TypeAlias = Assign | Assume | Ode | Block | Choice | Loop


def old(variable: str) -> str:
    return f"old({variable})"


def primed(variable: str) -> str:
    return f"{variable}'"


def post(variable: str) -> str:
    """The name, in a monitor, of a variable's value after the step."""
    return f"{variable}post"


def statements(program: Program) -> Iterator[Program]:
    """The program and all its parts, in reading order."""
    yield program
    match program:
        case Block(parts) | Choice(parts):
            for part in parts:
                yield from statements(part)
        case Loop(body):
            yield from statements(body)


def written(program: Program) -> tuple[str, ...]:
    found: dict[str, object] = {}
    for statement in statements(program):
        if isinstance(statement, Assign):
            found[statement.variable] = None
        elif isinstance(statement, Ode):
            found.update(statement.rates)
    return tuple(found)


def loops(program: Program) -> list[Loop]:
    return [statement for statement in statements(program) if isinstance(statement, Loop)]


def conditions(program: Program) -> list[Formula]:
    """Its tests and domains."""
    found = (statement for statement in statements(program) if isinstance(statement, Assume | Ode))
    return [statement.domain if isinstance(statement, Ode) else statement.condition for statement in found]
