"""A stochastic model once it is read: plain data, with synchronisation kept factored by module."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import TypeAlias

from bmc.source import Place
from bmc.stochastic.semantics.expression import Expr, State

TIME_TOLERANCE = 2.0**-36
"""Times this close, relative to their size, are one instant: three delays of 0.1 must end at 0.3."""


class ModelType(StrEnum):
    DTMC = "DTMC"
    CTMC = "CTMC"
    GSMP = "GSMP"


@dataclass(frozen=True)
class Variable:
    name: str
    low: int
    high: int
    boolean: bool


@dataclass(frozen=True)
class Update:
    variable: int
    value: Expr
    place: Place


@dataclass(frozen=True)
class Branch:
    """One outcome of a command."""

    active: Expr
    """Its guard holds and its weight is positive."""
    weight: Expr
    """A rate or a probability, held as a double. It means nothing unless the branch is active."""
    updates: tuple[Update, ...]


Party: TypeAlias = tuple[Branch, ...]
"""The branches of one module in one action."""


@dataclass(frozen=True)
class Action:
    """Each party takes one active branch; the weights multiply.

    In a DTMC too the transitions race by weight: each command's weights sum to 1, so that is a uniform choice
    among the enabled combinations of commands.
    """

    name: str
    parties: tuple[Party, ...]
    """The party with the most branches comes first."""
    label: str | None = None
    """What a reward structure calls it."""


@dataclass(frozen=True)
class Delay:
    """`W(scale, shape)`, `L(mean, sigma)` or `U(low, high)`."""

    family: str
    first: float
    second: float


@dataclass(frozen=True)
class TimedEvent:
    """A combination of commands with a general delay. It keeps its clock for as long as it stays enabled."""

    name: str
    """Unlike that of any other event or action."""
    enabled: Expr
    delay: Delay
    updates: tuple[Update, ...]
    label: str | None = None


@dataclass(frozen=True)
class Requirement:
    """Something that must be true of every state that a path visits."""

    holds: Expr
    message: str
    """With `{}` for the value of `shown`."""
    shown: Expr
    place: Place


@dataclass(frozen=True)
class InitialStates:
    """An `init` block that may allow more than one state."""

    condition: Expr
    ranges: Sequence[tuple[int, int]]
    """For each variable, the least and greatest value that it might start with."""


@dataclass(frozen=True, eq=False)
class Model:
    type: ModelType
    variables: Sequence[Variable]
    initial: tuple[int, ...]
    actions: Sequence[Action]
    timed: Sequence[TimedEvent]
    requirements: Sequence[Requirement]
    moving: Expr
    """Some transition changes the state. Otherwise the state lasts for ever, and the path ends."""
    place: Place
    several: InitialStates | None = None
    """If so, `initial` is the first of them."""

    @property
    def size(self) -> int:
        """What one step costs, counted in branches."""
        branches = sum(len(party) for action in self.actions for party in action.parties)
        return 8 + 4 * len(self.timed) + branches

    def row(self, state: State) -> dict[str, str]:
        """As a step of a trace."""
        return {variable.name: str(value) for variable, value in zip(self.variables, state, strict=True)}

    def describe(self, state: State) -> str:
        return ", ".join(
            f"{variable.name}={str(bool(value)).lower() if variable.boolean else value}"
            for variable, value in zip(self.variables, state, strict=True)
        )
