"""What a search asks of a solver that holds the first steps of a system."""

from collections.abc import Hashable
from typing import Protocol

from bmc.engines.budget import Budget
from encoders.transition.system import Valuation


class Inconclusive(Exception):
    """The solver gave up, for the reason given, and more time would not help."""


class Unrolling(Protocol):
    """It starts as one state: an initial one, or for induction any."""

    @property
    def depth(self) -> int:
        """The number of transitions."""

    def extend(self) -> None:
        """Add a transition, out of a last state that from now on is not the target."""

    def reaches(self, budget: Budget, seconds: float) -> bool | None:
        """Whether the last state can be the target; None if that takes longer."""

    def steps(self) -> list[Valuation]:
        """The path just found. Its last step has no inputs."""

    def states(self) -> list[Hashable]:
        """The same path, only to tell which states are equal."""

    def separate(self, first: int, second: int) -> None:
        """Demand that the states at two steps differ."""
