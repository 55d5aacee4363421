"""An SMV model as it was read: the flat model, with its specifications and the names that they may use."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from bmc.smv.language.names import Names, Scope
from bmc.smv.language.syntax import Node
from encoders.smv.expr import INPUT, NEXT, Expr
from encoders.smv.model import FlatModel
from encoders.temporal.formula import Formula, atoms


class Logic(StrEnum):
    """In the order in which NuSMV numbers specifications."""

    CTL = "CTLSPEC"
    COMPUTE = "COMPUTE"
    LTL = "LTLSPEC"
    PSL = "PSLSPEC"
    INVARIANT = "INVARSPEC"


@dataclass(frozen=True)
class Spec:
    label: str
    """Its name, or else its text."""
    logic: Logic
    formula: Formula[Expr] | None
    """One atom for an invariant; None for what is not supported."""
    named: bool = False
    parts: Mapping[Formula[Expr], Node] = field(default_factory=dict)
    """Where each path quantifier of a CTL formula was written."""
    watched: Mapping[str, Expr] = field(default_factory=dict)
    """The DEFINEs that it names, which its traces show."""

    @property
    def atoms(self) -> list[Expr]:
        return atoms(self.formula) if self.formula else []

    @property
    def about_steps(self) -> bool:
        return any(atom.flags & (INPUT | NEXT) for atom in self.atoms)


@dataclass(frozen=True, eq=False, kw_only=True)
class Model(FlatModel):
    specs: tuple[Spec, ...]
    names: Names
    scope: Scope
    """That of main."""
    remarks: tuple[str, ...] = ()

    @property
    def infinite(self) -> bool:
        return self.names.terms.unbounded
