"""A symbolic transition system: what SMV models, automata and hybrid programs are lowered to.

Terms are pySMT terms of the system's own environment (`system.env.formula_manager`), never of the
process-wide one. Finite systems use only Booleans and bit-vectors, which both the SMT and the BDD engines
read; integers and reals leave only the SMT route.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain
from typing import Any, TypeAlias

Term: TypeAlias = Any
"""A pySMT `FNode`."""


@dataclass(frozen=True)
class Memory:
    """The value of an array of words: `cells`, and `default` at every other index."""

    default: int
    cells: Mapping[int, int]


Value: TypeAlias = bool | int | Fraction
"""A bit-vector's value is its unsigned integer. Only circuits have arrays, and only they meet a `Memory`."""

Valuation: TypeAlias = Mapping[str, Value]


@dataclass(frozen=True)
class Variable:
    name: str
    now: Term
    next: Term | None
    """None for an input, which belongs to the step that leaves a state and not to the state."""


@dataclass(frozen=True, eq=False)
class System:
    """Each tuple of terms is a conjunction, kept apart so that engines can partition and slice it."""

    env: Any
    variables: tuple[Variable, ...]
    """States and inputs, in the order of their declaration."""
    init: tuple[Term, ...]
    trans: tuple[Term, ...]
    """Over states, inputs and next states."""
    invar: tuple[Term, ...] = ()
    """Over states; true in every state. A variable's range belongs here, an input's in `trans`."""
    justice: tuple[Term, ...] = ()
    """Over states and inputs; each is true infinitely often on a fair path."""
    compassion: tuple[tuple[Term, Term], ...] = ()
    """On a fair path, if the first is true infinitely often, so is the second."""
    order: tuple[str, ...] = ()
    """A variable order that the user gave."""
    total: bool = False
    """Every state has a successor, by construction. Whoever adds a constraint must clear this."""

    @property
    def states(self) -> tuple[Variable, ...]:
        return tuple(variable for variable in self.variables if variable.next is not None)

    @property
    def has_fairness(self) -> bool:
        return bool(self.justice or self.compassion)


@dataclass(frozen=True)
class Goal:
    """A reachability question: can the system reach a state of the target?"""

    system: System
    target: Term
    """Over the state. A circuit's may read inputs too, as may its `invar`; unrolling and IC3 allow that."""


def compose(systems: Sequence[System]) -> System:
    """The systems in lockstep. They share an environment and no variable."""
    fields = ("variables", "init", "trans", "invar", "justice", "compassion", "order")
    joined: dict[str, Any] = {
        field: tuple(chain.from_iterable(getattr(system, field) for system in systems)) for field in fields
    }
    return System(systems[0].env, **joined, total=all(system.total for system in systems))
