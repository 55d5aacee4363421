"""What local processes and a cluster both offer.

Values come in the order of their items, never of completion, so results do not depend on where they ran.
"""

from collections.abc import Callable, Generator, Iterable
from typing import Protocol, TypeVar

from bmc.engines.budget import Budget
from bmc.processes.workers import Failure

Item = TypeVar("Item")
Value = TypeVar("Value")


class Executor(Protocol):
    @property
    def slots(self) -> int:
        """How many jobs run at once."""

    def map(
        self, function: Callable[[Item, Budget], Value], items: Iterable[Item]
    ) -> Generator[Value | Failure, None, None]:
        """`items` is read as needed and may be endless; closing the generator stops the jobs under way."""
