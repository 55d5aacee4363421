"""All that the statistical method needs of a system. It knows nothing else of the model."""

from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

from bmc.engines.budget import Budget
from bmc.errors import InputError
from bmc.stochastic.semantics.expression import State
from bmc.stochastic.semantics.formula import Formula, Path, Reward, Stay

S = TypeVar("S")

NO, YES, UNDECIDED = range(3)
CODES = {False: NO, True: YES, None: UNDECIDED}
MEASURED_PATHS = 64


@dataclass(frozen=True)
class Batch:
    outcomes: bytes
    """A code for each path, in the order of their numbers."""
    lengths: Sequence[int]
    """The transitions of each of the first `MEASURED_PATHS` paths."""
    error: InputError | None = None
    """What went wrong on the path after the last outcome. It counts only if the test gets that far."""
    rewards: Sequence[float] = ()


class System(Protocol[S]):
    """Path number n from a state is a function of the key and n alone."""

    @property
    def initial(self) -> S: ...

    @property
    def has_time(self) -> bool:
        """As opposed to steps alone."""

    @property
    def states(self) -> float:
        """No fewer than there are."""

    @property
    def size(self) -> int:
        """What one step of `stays` costs, in about microseconds."""

    @property
    def steps_per_batch(self) -> int:
        """About a twentieth of a second's work."""

    def values(self, state: S) -> State:
        """What the variables of expressions stand for."""

    def row(self, state: S) -> Mapping[str, str]:
        """The state as a step of a trace."""

    def stays(self, start: S, key: int, number: int) -> Iterator[Stay[S]]: ...

    def known_caught(self, path: Path, state: S) -> bool:
        """Whether sampling has found that the path formula's target is out of reach from here."""

    def sample(
        self,
        measured: Path | Reward,
        start: S,
        key: int,
        numbers: range,
        holds: Callable[[Formula, S], bool | None],
        budget: Budget,
    ) -> Batch:
        """The outcomes, or rewards, of these paths. `holds` decides an operand that has a P in it."""


def column(title: str, variables: Container[str]) -> str:
    """The name in a trace of the `time` or the `event`, which a variable may have taken."""
    return f"({title})" if title in variables else title
