"""A flat SMV model: its variables, and the conditions on its runs."""

from collections.abc import Mapping
from dataclasses import dataclass

from encoders.smv.expr import Expr, Place, Variable

SCHEDULER = "_process_selector_"
"""The input that says which process takes a step, under NuSMV's name for it."""


@dataclass(frozen=True)
class Constraint:
    expr: Expr
    title: str
    """`TRANS`, or `the assignment to next(x)`."""
    place: Place


@dataclass(frozen=True)
class Assignments:
    """The value, or set of values, that ASSIGN gives each variable. None depends on itself."""

    initial: Mapping[Variable, Expr]
    always: Mapping[Variable, Expr]
    following: Mapping[Variable, Expr]
    """With the turns of processes worked in, and frozen variables kept."""


@dataclass(frozen=True, eq=False)
class FlatModel:
    variables: tuple[Variable, ...]
    init: tuple[Constraint, ...]
    invar: tuple[Constraint, ...]
    trans: tuple[Constraint, ...]
    """These three hold the assignments too."""
    justice: tuple[Constraint, ...]
    compassion: tuple[tuple[Constraint, Constraint], ...]
    assignments: Assignments
    order: tuple[str, ...] = ()

    @property
    def total(self) -> bool:
        """Whether every state has a successor because only assignments constrain a step."""
        return not any(each.title in ("INVAR", "TRANS") for each in (*self.invar, *self.trans))

    @property
    def plainly_fair(self) -> bool:
        """Whether a fair path leaves every state, for the same reason and for want of fairness."""
        return self.total and not self.justice and not self.compassion

    @property
    def plainly_consistent(self) -> bool:
        return self.plainly_fair and not any(each.title == "INIT" for each in self.init)
