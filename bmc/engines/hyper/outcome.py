"""Who wins the game that `encoders.temporal.hyper` makes of a formula."""

from dataclasses import dataclass

from bmc.engines.answer import Run


@dataclass(frozen=True)
class Outcome:
    won: bool | None
    """Whether the outer runs win on infinite traces: they refute a forall, or witness an exists."""
    method: str
    """How it was decided, or why it was not."""
    run: Run | None = None
    """The outer runs' winning traces, side by side. It is finite only if any way to go on will do."""
    dies: int | None = None
    """The step at which the last candidate of the second block stops satisfying the matrix."""
    clear: int | None = None
    """If undecided: the outer runs cannot win within so many steps."""
    searched: int | None = None
    """If undecided and not clear either: the depth that was searched, where a greater one might decide."""
