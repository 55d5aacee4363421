"""What a register or a cell of memory can hold, beside a number."""

from dataclasses import dataclass, field
from typing import TypeAlias

from bmc.controller.firmware.ir.debug import Leaf, SourceType
from bmc.controller.firmware.machine.signals import Integer, Number, Signal

Cells: TypeAlias = dict[int, tuple[int, "Value"]]
"""By offset, a size and a value. Cells do not overlap."""


@dataclass(eq=False)
class Block:
    """A variable, or a function as something to point to."""

    name: str
    size: int
    type: SourceType | None = None
    is_static: bool = False
    """It lasts from sample to sample, and starts as zeros where it has no cell."""
    is_constant: bool = False
    is_guess: bool = False
    """It was made for a pointer parameter, which may have meant an array."""
    symbol: str = ""
    """Its name in the IR, if it is a global or a function."""
    cells: Cells = field(default_factory=dict, repr=False)
    """What it holds until a path writes to it."""
    leaves: dict[int, Leaf] | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Pointer:
    block: Block | None
    """None for a plain address, such as null."""
    offset: Integer = 0
    among: tuple[int, ...] = ()
    """The values that a symbolic offset can have, in order, if it is near the block."""

    @property
    def offsets(self) -> tuple[int, ...]:
        return (self.offset,) if isinstance(self.offset, int) else self.among


@dataclass(frozen=True, eq=False)
class Packed:
    """Several values that move as one, as a small struct does in a register."""

    cells: Cells


@dataclass(frozen=True, eq=False)
class Either:
    """A choice that is no number: between pointers to two variables, or with a side that was never set."""

    condition: Signal
    yes: "Value"
    no: "Value"


Value: TypeAlias = Number | Pointer | Packed | Either | None
"""None is what a variable holds before it is set."""
