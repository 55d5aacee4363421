"""Irrational choices, each named by a rational number beside it.

A ball lands after an irrational time, at which its height is exactly zero. Such a choice is found again as
the root, within a millionth of the number given, of one of the model's comparisons. The root exists by the
intermediate value theorem, and from then on the sides of that comparison are known to be equal.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction

from bmc.hybrid.semantics.truth import exact_part
from encoders.hybrid.logic.cases import solved_for
from encoders.hybrid.logic.formulas import atoms, gap, names, substitute
from encoders.hybrid.logic.intervals import Interval, Real, State, enclose, signs
from encoders.hybrid.logic.syntax import Compare, Formula, Number
from encoders.hybrid.logic.terms import Inexact

WINDOW = Fraction(1, 2**20)


@dataclass(frozen=True)
class Root:
    value: Real
    """If an interval, the least root in it is meant."""
    atom: Compare | None = None
    side: int = 0
    """The sign of the comparison's gap below the root."""


def edges_of(formulas: Iterable[Formula]) -> list[Compare]:
    """The comparisons that hold where their sides are equal, equations first."""
    found = dict.fromkeys(atom for f in formulas for atom in atoms(f) if atom.relation in ("=", "<=", ">="))
    return sorted(found, key=lambda atom: atom.relation != "=")


def root_near(
    value: Fraction,
    state_at: Callable[[Real], State],
    edges: Sequence[Compare],
    changed: Collection[str],
    bits: int,
) -> Root:
    """The value itself if it is a root, or if none is near."""

    def sign(atom: Compare, state: State) -> int | None:
        try:
            found = signs(enclose(gap(atom), state))
        except (Inexact, ZeroDivisionError):
            return None
        return found[0] if len(found) == 1 else None

    if not (edges := [atom for atom in edges if not names(atom).isdisjoint(changed)]):
        return Root(value)
    low, high = value - abs(value) * WINDOW, value + abs(value) * WINDOW
    below, here, above = map(state_at, (low, value, high))
    crossed = [atom for atom in edges if (sign(atom, below) or 0) * (sign(atom, above) or 0) < 0]
    if not crossed or any(sign(atom, here) == 0 for atom in crossed):
        return Root(value)
    side = sign(atom := crossed[0], below) or 0
    for _ in range(bits):
        # Where one point is too near the root for its sign to be known, the other may not be.
        points = (low + (high - low) * share for share in (Fraction(1, 2), Fraction(1, 4), Fraction(3, 4)))
        if not (found := next(((x, s) for x in points if (s := sign(atom, state_at(x)))), None)):
            break
        low, high = (found[0], high) if found[1] == side else (low, found[0])
    bracket = Interval.hull(low, high)
    if sign(atom, state_at(bracket.low)) != side:
        raise Inexact("a root cannot be enclosed")
    enclose(gap(atom), state_at(bracket))  # This raises unless the gap is continuous in the bracket.
    return Root(bracket, atom, side)


def sharpened(state: State, atom: Compare, changed: Iterable[str]) -> dict[str, Real]:
    """A state in which the comparison's sides are equal, with any value that this makes rational."""
    rest = substitute(atom, exact_part(state))
    solved = (
        solved_for(rest, name) for name in changed if isinstance(rest, Compare) and names(rest) == {name}
    )
    return {**state, **{x: v.value for found in solved for x, v in found.items() if isinstance(v, Number)}}
