"""What a problem claims that is about stability."""

from dataclasses import dataclass

from encoders.hybrid.logic.syntax import Term
from encoders.hybrid.logic.terms import names_in


@dataclass(frozen=True)
class Stability:
    """A claim about the origin of the variables in `norm`, a weighted sum of their squares.

    Unless it `attracts`: runs that start near enough keep `norm` below `bound`, whatever positive value that
    has. If it does: they have `norm` below `bound` once enough time has passed.
    """

    norm: Term
    bound: Term
    attracts: bool
    everywhere: bool
    """The runs that are attracted start in any ball, and not only in a small one."""
    constants: frozenset[str]
    """What is fixed before the claim's "exists", so that a Lyapunov function may depend on it."""
    hints: tuple[Term, ...]
    """The entry's own definitions that could be Lyapunov functions."""

    @property
    def state(self) -> list[str]:
        return sorted(names_in(self.norm))
